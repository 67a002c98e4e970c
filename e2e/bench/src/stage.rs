//! A fresh one-node cluster with Flux's CRDs, and what can be read off its API server.

use std::path::PathBuf;

use futures::{StreamExt, stream};
use pinnace_e2e::{Artifact, Chart, Cluster, Server, Source, Tool, kind, repository};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

/// The namespace of either controller.
pub const SYSTEM: &str = "flux-system";
/// The service account of every release. Several of the charts hold cluster roles.
pub const ACCOUNT: &str = "deployer";

pub struct Stage {
    pub dir: PathBuf,
    pub cluster: Cluster,
    pub client: kube::Client,
    pub runtime: Runtime,
    server: Server,
}

/// A request whose body is JSON.
pub fn request(
    method: &str,
    path: &str,
    content_type: &str,
    body: &Value,
) -> http::Request<Vec<u8>> {
    let builder = http::Request::builder()
        .method(method)
        .uri(path)
        .header("Content-Type", content_type);
    builder
        .body(body.to_string().into_bytes())
        .expect("a valid request")
}

/// A forced server-side apply.
pub fn apply(object: &Value, default_namespace: &str) -> http::Request<Vec<u8>> {
    let text = |pointer| object.pointer(pointer).and_then(Value::as_str);
    let (version, kind) = (
        text("/apiVersion").expect("an apiVersion"),
        text("/kind").expect("a kind"),
    );
    let collection = kind::collection_path(
        version,
        kind,
        text("/metadata/namespace").unwrap_or(default_namespace),
    );
    let path = format!(
        "{collection}/{}?fieldManager=bench&force=true",
        text("/metadata/name").expect("a name")
    );
    request("PATCH", &path, "application/apply-patch+yaml", object)
}

/// The sum of the series that start with `prefix` and contain `label`.
pub fn total(metrics: &str, prefix: &str, label: &str) -> f64 {
    let series = metrics
        .lines()
        .filter(|line| line.starts_with(prefix) && line.contains(label));
    series
        .filter_map(|line| line.rsplit(' ').next()?.parse::<f64>().ok())
        .sum()
}

impl Stage {
    pub fn start() -> Self {
        let dir = tempfile::TempDir::with_prefix("pinnace-bench-")
            .expect("a temporary folder")
            .keep();
        let owner = std::process::id().to_string();
        Tool::new(repository("e2e/cluster")).run(&[
            "up",
            &dir.to_string_lossy(),
            "--node",
            "--owner",
            &owner,
        ]);
        let cluster = Cluster::connect(&dir.join("kubeconfig"));
        cluster.install_flux_crds();
        cluster
            .apply(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": SYSTEM}}));
        let host = std::fs::read_to_string(dir.join("host")).expect("the cluster's host address");
        // The chart is installed with this range of ports as its artifact hosts.
        let addresses: Vec<_> = (9790..9798)
            .map(|port| format!("{}:{port}", host.trim()))
            .collect();
        let server = Server::on_first_free(&addresses.join(","));
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .expect("a runtime");
        let mut config = cluster.config();
        config.disable_compression = true;
        let client = runtime.block_on(async { pinnace_client::connect(config).expect("a client") });
        Self {
            dir,
            cluster,
            client,
            runtime,
            server,
        }
    }

    /// A new tenant's namespace, ready for pods.
    pub fn tenant(&self, prefix: &str) -> String {
        let namespace = self.cluster.namespace(prefix);
        self.cluster.admin_account(&namespace, ACCOUNT);
        self.cluster
            .api(kind::CONFIG_MAP, &namespace)
            .wait("kube-root-ca.crt", "creation", |_| true);
        namespace
    }

    /// Serves a chart from a HelmChart named after it.
    pub fn publish(&self, namespace: &str, chart: &Chart, artifact: &Artifact) {
        let name = chart.field("name");
        let source = Source::new(
            &self.cluster,
            &self.server,
            kind::HELM_CHART,
            namespace,
            name,
        );
        source.create();
        self.server
            .put(&source.path(artifact), artifact.bytes.clone());
        source.announce(artifact, &json!({"observedChartName": name}));
    }

    pub async fn send(&self, request: http::Request<Vec<u8>>) {
        let path = request.uri().to_string();
        if let Err(error) = self.client.request_text(request).await {
            panic!("{path}: {error}");
        }
    }

    pub async fn send_all(
        &self,
        requests: impl IntoIterator<Item = http::Request<Vec<u8>>>,
        at_once: usize,
    ) {
        stream::iter(requests)
            .for_each_concurrent(at_once, |request| self.send(request))
            .await;
    }

    pub fn read(&self, path: &str) -> Option<String> {
        let request = http::Request::get(path)
            .body(Vec::new())
            .expect("a valid request");
        self.runtime
            .block_on(self.client.request_text(request))
            .ok()
    }

    /// Requests so far by service accounts. Only the controllers under test use one here.
    pub fn requests(&self) -> f64 {
        let metrics = self.read("/metrics").expect("the API server's metrics");
        total(
            &metrics,
            "apiserver_flowcontrol_dispatched_requests_total",
            "flow_schema=\"service-accounts\"",
        )
    }

    /// Pods created so far.
    pub fn pods_started(&self) -> f64 {
        let metrics = self.read("/metrics").expect("the API server's metrics");
        total(
            &metrics,
            "apiserver_request_total{code=\"201\"",
            "resource=\"pods\",scope=\"resource\",subresource=\"\"",
        )
    }

    /// The ID of one of the cluster's processes, which leads its process group.
    pub fn process(&self, name: &str) -> String {
        let file = std::fs::read_to_string(self.dir.join(format!("run/{name}.pid")))
            .expect("a process ID");
        file.split(' ').next().unwrap_or_default().to_owned()
    }

    /// Pauses kube-controller-manager, so that no chart's pods compete for the machine.
    pub fn pause_controllers(&self) {
        Tool::new("bash").run(&[
            "-c",
            r#"kill -STOP -- "-$0""#,
            &self.process("controller-manager"),
        ]);
    }
}

impl Drop for Stage {
    fn drop(&mut self) {
        if let Err(output) =
            Tool::new(repository("e2e/cluster")).try_run(&["down", &self.dir.to_string_lossy()])
        {
            eprintln!("{output}");
        }
    }
}
