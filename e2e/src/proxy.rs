//! A proxy before an API server, which spoils the requests that a test picks.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};

use axum::body::{Body, Bytes};
use axum::extract::{Request, State};
use axum::response::Response;
use axum::serve::{Listener, ListenerExt};
use futures::StreamExt;
use http::header;
use http::request::Parts;
use kube::config::AuthInfo;
use rcgen::{CertificateParams, Issuer, KeyPair};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use crate::runtime::{RUNTIME, block};
use crate::{Cluster, TlsListener};

/// What becomes of a request.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// It is turned away with 503 and `Retry-After`, as by a server that is shutting down.
    TurnedAway,
    /// It is refused, as by a server that has yet to read its roles.
    Forbidden,
    /// A load balancer answers 502 in the server's place.
    BadGateway,
    /// It takes effect, and the answer is etcd's failure.
    StorageFailure,
    /// It takes effect, and the connection breaks.
    AnswerLost,
    /// Nothing is ever heard of it.
    Silence,
}

type Rule = Box<dyn FnMut(&Parts) -> Option<Fault> + Send>;

/// It listens until it is dropped.
pub struct Proxy {
    shared: Arc<Shared>,
    address: SocketAddr,
    folder: TempDir,
    _task: AbortOnDropHandle<()>,
}

struct Shared {
    rule: Mutex<Rule>,
    /// The path whose answers have stopped.
    stalled: OnceLock<String>,
    administrator: kube::Client,
    /// For requests that bring a token.
    anonymous: kube::Client,
}

impl Proxy {
    /// Starts one on loopback that passes everything on.
    pub fn before(cluster: &Cluster) -> Self {
        let proxy = Self::start(cluster.config(), Ipv4Addr::LOCALHOST.into(), |listener| {
            ListenerExt::tap_io(listener, |it| drop(it.set_nodelay(true)))
        });
        let server = format!("http://{}", proxy.address);
        let kubeconfig = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "proxy",
            "clusters": [{"name": "proxy", "cluster": {"server": server}}],
            "contexts": [{"name": "proxy", "context": {"cluster": "proxy"}}],
        });
        std::fs::write(proxy.kubeconfig(), kubeconfig.to_string()).expect("a writable folder");
        proxy
    }

    /// Starts one that the pods of a local cluster reach at `host`, and take for the API server.
    pub fn for_pods(cluster: &Cluster, host: IpAddr) -> Self {
        let [certificate, key] = ["pki/ca.crt", "pki/ca.key"].map(|name| {
            let file = cluster.kubeconfig().with_file_name(name);
            std::fs::read_to_string(file).expect("a local cluster's CA")
        });
        let signed = || {
            let issuer = Issuer::from_ca_cert_pem(&certificate, KeyPair::from_pem(&key)?)?;
            let (params, key) = (
                CertificateParams::new([host.to_string()])?,
                KeyPair::generate()?,
            );
            Ok::<_, rcgen::Error>((params.signed_by(&key, &issuer)?, key))
        };
        let (certificate, key) = signed().expect("a certificate");
        let mut config = cluster.config();
        config.auth_info = AuthInfo::default();
        Self::start(config, host, |tcp| TlsListener::new(tcp, &certificate, key))
    }

    fn start<L: Listener<Addr = SocketAddr>>(
        mut config: kube::Config,
        host: IpAddr,
        listen: impl FnOnce(TcpListener) -> L,
    ) -> Self {
        config.default_retry = false;
        let shared = block(async move {
            let administrator = config.clone().try_into().expect("a client");
            config.auth_info = AuthInfo::default();
            Arc::new(Shared {
                rule: Mutex::new(Box::new(|_| None)),
                stalled: OnceLock::new(),
                administrator,
                anonymous: config.try_into().expect("a client"),
            })
        });
        let listener = listen(block(TcpListener::bind((host, 0))).expect("a free port"));
        let router = (axum::Router::new().fallback(pass_on)).with_state(Arc::clone(&shared));
        Self {
            shared,
            address: listener.local_addr().expect("an address"),
            folder: TempDir::with_prefix("pinnace-proxy-").expect("a temporary folder"),
            _task: AbortOnDropHandle::new(RUNTIME.spawn(async move {
                axum::serve(listener, router).await.expect("serving");
            })),
        }
    }

    /// An administrator's kubeconfig that leads through one made by [`Self::before`].
    pub fn kubeconfig(&self) -> PathBuf {
        self.folder.path().join("kubeconfig")
    }

    /// The `env` of a container whose requests go through one made by [`Self::for_pods`].
    pub fn environment(&self) -> Value {
        json!([
            {"name": "KUBERNETES_SERVICE_HOST", "value": self.address.ip()},
            {"name": "KUBERNETES_SERVICE_PORT", "value": self.address.port().to_string()},
        ])
    }

    /// From now on, asks `rule` about each request.
    pub fn spoil(&self, rule: impl FnMut(&Parts) -> Option<Fault> + Send + 'static) {
        *self.shared.rule.lock().expect("no rule has panicked") = Box::new(rule);
    }

    /// From now on, watches of this path stay open and bring no news.
    pub fn stall(&self, path: &str) {
        (self.shared.stalled.set(path.to_owned())).expect("only one stalled path");
    }
}

fn answer(code: u16, body: Body) -> Response {
    let answer = Response::builder().status(code).body(body);
    answer.expect("a valid answer")
}

fn failure(code: u16, message: &str) -> Response {
    let status = json!({"kind": "Status", "status": "Failure", "code": code, "message": message});
    answer(code, status.to_string().into())
}

async fn pass_on(State(shared): State<Arc<Shared>>, request: Request) -> Response {
    let (head, body) = request.into_parts();
    let body = axum::body::to_bytes(body, usize::MAX)
        .await
        .unwrap_or_default();
    let fault = (shared.rule.lock().expect("no rule has panicked"))(&head);
    match fault {
        None if (head.uri.query()).is_some_and(|query| query.contains("watch=true")) => {
            let path = head.uri.path().to_owned();
            let reply = shared.forward(head, body).await;
            let flows = move |_: &_| std::future::ready(shared.stalled.get() != Some(&path));
            reply.map(|events| Body::from_stream(events.into_data_stream().filter(flows)))
        }
        None => shared.forward(head, body).await,
        Some(Fault::Silence) => std::future::pending().await,
        Some(Fault::Forbidden) => failure(403, "forbidden"),
        Some(Fault::BadGateway) => answer(502, "<h1>Bad Gateway</h1>".into()),
        Some(Fault::TurnedAway) => {
            let mut answer = failure(503, "apiserver is shutting down");
            answer.headers_mut().insert(header::RETRY_AFTER, 0.into());
            answer
        }
        Some(Fault::StorageFailure) => {
            shared.forward(head, body).await;
            failure(500, "etcdserver: request timed out")
        }
        Some(Fault::AnswerLost) => {
            shared.forward(head, body).await;
            answer(
                200,
                Body::from_stream(futures::stream::iter([Err::<Bytes, _>("cut")])),
            )
        }
    }
}

impl Shared {
    async fn forward(&self, mut head: Parts, body: Bytes) -> Response {
        head.headers.remove(header::HOST);
        head.headers.remove(header::ACCEPT_ENCODING);
        let client = if head.headers.contains_key(header::AUTHORIZATION) {
            &self.anonymous
        } else {
            &self.administrator
        };
        let Ok(mut reply) = client.send(Request::from_parts(head, body.into())).await else {
            return answer(502, Body::empty());
        };
        reply.headers_mut().remove(header::TRANSFER_ENCODING);
        reply.map(Body::new)
    }
}
