//! An admission webhook that shows a test each write of a Helm record before it lands.

use std::sync::mpsc;

use axum::{body::Bytes, extract::State};
use base64::prelude::{BASE64_STANDARD, Engine};
use pinnace_e2e::{Case, Cluster, Object, TlsListener, eventually};
use serde_json::json;
use tokio::{net::TcpListener, runtime::Runtime, sync::oneshot};

/// A write that waits for its verdict. Dropping it lets the write through.
pub struct Write {
    request: Object,
    verdict: oneshot::Sender<bool>,
}

impl Write {
    /// The runner that left the stored record pending, if one did.
    pub fn pending_by(&self) -> &str {
        (self.request).text("/oldObject/metadata/labels/pinnace.dev~1writer")
    }

    /// The record's Secret, and the status that it is to have.
    pub fn record(&self) -> (&str, &str) {
        let status = self.request.text("/object/metadata/labels/status");
        (self.request.text("/object/metadata/name"), status)
    }

    /// The pod that sent it.
    pub fn pod(&self) -> &str {
        (self.request).text("/userInfo/extra/authentication.kubernetes.io~1pod-name/0")
    }

    pub fn refuse(self) {
        let _abandoned = self.verdict.send(false);
    }
}

pub struct Webhook {
    cluster: Cluster,
    name: String,
    runtime: Option<Runtime>,
}

impl Webhook {
    /// Returns once the API server calls it for the records in the case's namespace.
    pub fn install(case: &Case) -> (Self, mpsc::Receiver<Write>) {
        let host = case.artifacts().address().ip();
        let certified = rcgen::generate_simple_self_signed([host.to_string()]).unwrap();
        let runtime = Runtime::new().unwrap();
        let tcp = runtime.block_on(TcpListener::bind((host, 0))).unwrap();
        let address = tcp.local_addr().unwrap();
        let (sender, writes) = mpsc::channel();
        let router = axum::Router::new().fallback(review).with_state(sender);
        let listener = TlsListener::new(tcp, &certified.cert, certified.signing_key);
        runtime.spawn(axum::serve(listener, router).into_future());

        let name = case.namespace().to_owned();
        case.cluster().apply(&json!({
            "apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration",
            "metadata": {"name": name},
            "webhooks": [{
                "name": "records.e2e.pinnace.dev", "admissionReviewVersions": ["v1"],
                "sideEffects": "None", "failurePolicy": "Ignore", "timeoutSeconds": 30,
                "clientConfig": {
                    "url": format!("https://{address}/"),
                    "caBundle": BASE64_STANDARD.encode(certified.cert.pem()),
                },
                "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": name}},
                "objectSelector": {"matchLabels": {"owner": "helm"}},
                "rules": [{
                    "apiGroups": [""], "apiVersions": ["v1"], "resources": ["secrets"],
                    "operations": ["CREATE", "UPDATE"],
                }],
            }],
        }));
        let probe = json!({
            "apiVersion": "v1", "kind": "Secret",
            "metadata": {"name": "probe", "namespace": name, "labels": {"owner": "helm"}},
        });
        eventually("the webhook to be called", || {
            case.cluster().try_apply(&probe).err()
        });
        let webhook = Self {
            cluster: case.cluster().clone(),
            name,
            runtime: Some(runtime),
        };
        (webhook, writes)
    }
}

impl Drop for Webhook {
    fn drop(&mut self) {
        let delete = ["delete", "validatingwebhookconfiguration", &self.name];
        let _already_gone = self.cluster.kubectl(&self.name).try_run(&delete);
        self.runtime.take().unwrap().shutdown_background();
    }
}

async fn review(
    State(writes): State<mpsc::Sender<Write>>,
    body: Bytes,
) -> ([(&'static str, &'static str); 1], String) {
    let mut review: serde_json::Value = serde_json::from_slice(&body).unwrap();
    let request = Object(review["request"].take());
    let uid = request["uid"].clone();
    let allowed = request["name"] != "probe" && {
        let (verdict, answer) = oneshot::channel();
        drop(writes.send(Write { request, verdict }));
        answer.await.unwrap_or(true)
    };
    review["response"] = json!({"uid": uid, "allowed": allowed});
    ([("content-type", "application/json")], review.to_string())
}
