//! One release in a namespace of its own, driven from a blocking test.

use std::sync::{Arc, Condvar, LazyLock, Mutex};
use std::time::Duration;

use pinnace_e2e::{Chart, ControlPlane, Objects, kind};
use pinnace_record::{Labels, Status};
use pinnace_release::{
    Cluster, Desired, Execution, Install, Observer, Progress, Result, Session, Stop, Stored,
    Target, Uninstall, Upgrade,
};
use serde_json::{Value, json};
use tokio::runtime::Runtime;
use tokio::sync::watch;

pub const NAME: &str = "app";
pub const MANAGER: &str = "helm-controller";

static PLANE: LazyLock<ControlPlane> = LazyLock::new(ControlPlane::without_controllers);
static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

/// All that an action said, progress and log alike.
#[derive(Default)]
pub struct Heard {
    lines: Mutex<Vec<String>>,
    news: Condvar,
    pub secrets: Mutex<Vec<String>>,
}

impl Observer for Heard {
    fn progress(&self, progress: Progress) {
        self.log(progress.message);
    }

    fn log(&self, line: String) {
        self.lines.lock().unwrap().push(line);
        self.news.notify_all();
    }

    fn secrets(&self, values: Vec<String>) {
        self.secrets.lock().unwrap().extend(values);
    }
}

pub struct Rig {
    pub cluster: pinnace_e2e::Cluster,
    pub namespace: String,
    pub target: Target,
    pub execution: Execution,
    pub heard: Arc<Heard>,
    pub stop: watch::Sender<Option<Stop>>,
    engine: Cluster,
}

impl Rig {
    pub fn new() -> Self {
        Self::on(PLANE.cluster().clone())
    }

    pub fn on(cluster: pinnace_e2e::Cluster) -> Self {
        let namespace = cluster.namespace("release");
        Self {
            target: Target {
                name: NAME.to_owned(),
                namespace: namespace.clone(),
                storage_namespace: namespace.clone(),
                max_history: 5,
                labels: Labels::from([("pinnace.dev/owner-name".to_owned(), "me".to_owned())]),
                writer_labels: Labels::from([("pinnace.dev/writer".to_owned(), "test".to_owned())]),
                note: "abc".to_owned(),
            },
            execution: Execution {
                timeout: Duration::from_mins(1),
                ..Execution::default()
            },
            heard: Arc::default(),
            stop: watch::Sender::new(None),
            engine: connect(cluster.config()),
            namespace,
            cluster,
        }
    }

    /// From now on the engine has these rules in its namespace, and what storage needs.
    pub fn restrict(&mut self, rules: &[Value]) {
        let storage = json!({"apiGroups": [""], "resources": ["secrets"], "verbs": ["get", "list", "create", "update", "delete"]});
        let (rbac, namespace) = ("rbac.authorization.k8s.io", &self.namespace);
        let metadata = json!({"name": "tenant", "namespace": namespace});
        self.cluster.apply(&json!({"apiVersion": format!("{rbac}/v1"), "kind": "Role", "metadata": metadata, "rules": ([rules, &[storage]].concat())}));
        self.cluster.apply(
            &json!({"apiVersion": format!("{rbac}/v1"), "kind": "RoleBinding", "metadata": metadata,
            "roleRef": {"apiGroup": rbac, "kind": "Role", "name": "tenant"},
            "subjects": [{"apiGroup": rbac, "kind": "User", "name": namespace}]}),
        );
        let mut config = self.cluster.config();
        config.auth_info.impersonate = Some(namespace.clone());
        self.engine = connect(config);
        pinnace_e2e::eventually("the role applies", || self.act(async |_| Ok(())).ok());
    }

    pub fn act<T>(&self, action: impl AsyncFnOnce(&Session) -> Result<T>) -> Result<T> {
        RUNTIME.block_on(async {
            let session = Session::open(
                &self.engine,
                self.target.clone(),
                self.heard.clone(),
                self.stop.subscribe(),
            );
            action(&session.await?).await
        })
    }

    pub fn install(&self, template: &str) -> Result<()> {
        self.install_with(desired(&chart(template)), Install::default())
    }

    pub fn install_with(&self, desired: Desired, options: Install) -> Result<()> {
        self.act(async |session| session.install(desired, &self.execution, options).await)
    }

    pub fn upgrade(&self, template: &str) -> Result<()> {
        self.upgrade_with(desired(&chart(template)))
    }

    pub fn upgrade_with(&self, desired: Desired) -> Result<()> {
        self.act(async |session| {
            session
                .upgrade(desired, &self.execution, Upgrade::default())
                .await
        })
    }

    pub fn rollback(&self, version: u64) -> Result<()> {
        self.act(async |session| session.rollback(version, &self.execution).await)
    }

    pub fn uninstall(&self) -> Result<()> {
        self.act(async |session| {
            session
                .uninstall(&self.execution, Uninstall::default())
                .await
        })
    }

    /// Runs an action, and `meanwhile` beside it.
    pub fn during<T: Send>(
        &self,
        action: impl FnOnce() -> T + Send,
        meanwhile: impl FnOnce(),
    ) -> T {
        self.heard.lines.lock().unwrap().clear();
        std::thread::scope(|scope| {
            let action = scope.spawn(action);
            meanwhile();
            action.join().unwrap()
        })
    }

    /// Waits until the engine has said this.
    #[track_caller]
    pub fn hear(&self, text: &str) {
        let silent = |lines: &mut Vec<String>| !lines.iter().any(|line| line.contains(text));
        let lines = self.heard.lines.lock().unwrap();
        let (lines, wait) = self
            .heard
            .news
            .wait_timeout_while(lines, Duration::from_mins(1), silent)
            .unwrap();
        let said = lines.clone();
        drop(lines);
        assert!(!wait.timed_out(), "never heard {text:?} in {said:#?}");
    }

    pub fn lines(&self) -> Vec<String> {
        self.heard.lines.lock().unwrap().clone()
    }

    pub fn statuses(&self) -> Vec<Status> {
        let secrets = self.api(kind::SECRET).list("owner=helm");
        secrets
            .iter()
            .map(|secret| Status::parse(secret.text("/metadata/labels/status")).unwrap())
            .collect()
    }

    pub fn record(&self, version: u64) -> Arc<Stored> {
        let engine = connect(self.cluster.config());
        let (_stop, never) = watch::channel(None);
        RUNTIME.block_on(async {
            let session = Session::open(
                &engine,
                self.target.clone(),
                Arc::new(Heard::default()),
                never,
            );
            session
                .await
                .unwrap()
                .record(version)
                .await
                .unwrap()
                .unwrap()
        })
    }

    pub fn api(&self, kind: pinnace_e2e::Kind) -> Objects {
        self.cluster.api(kind, &self.namespace)
    }

    pub fn deployments(&self) -> Objects {
        self.cluster
            .collection("apps/v1", "Deployment", &self.namespace)
    }

    pub fn config_maps(&self) -> Vec<String> {
        let all = self.api(kind::CONFIG_MAP).list("");
        all.iter().map(|object| object.name().to_owned()).collect()
    }

    pub fn data(&self, config_map: &str) -> Value {
        self.api(kind::CONFIG_MAP).get(config_map)["data"].clone()
    }

    /// Creates a ConfigMap that no release made.
    pub fn foreign(&self, name: &str, data: &Value) {
        self.cluster.apply(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "namespace": self.namespace}, "data": data}));
    }

    /// An API group that no other test uses.
    pub fn group(&self) -> String {
        format!("{}.example.com", self.namespace)
    }

    /// A CRD of kind Widget in this test's group.
    pub fn widget_crd(&self, versions: &[&str]) -> Value {
        let version = |(index, name)| {
            json!({"name": name, "served": true, "storage": index == 0,
            "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}}})
        };
        json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("widgets.{}", self.group())},
            "spec": {"group": self.group(), "scope": "Namespaced", "names": {"kind": "Widget", "plural": "widgets"},
                "versions": versions.iter().enumerate().map(version).collect::<Vec<_>>()}})
    }

    /// Installs a [`Self::widget_crd`] that serves `v1`, and waits until discovery lists it, which
    /// comes after it is established.
    pub fn install_widget_crd(&self, crd: &Value) {
        self.cluster.install_crds(std::slice::from_ref(crd));
        let probe = chart(&self.widget("v1", "w", "{}"));
        pinnace_e2e::eventually("discovery lists the kind", || {
            let (desired, execution) = (desired(&probe), &self.execution);
            self.act(async |session| session.preview_install(desired, execution).await)
                .ok()
        });
    }

    pub fn widget(&self, version: &str, name: &str, spec: &str) -> String {
        format!(
            "---\napiVersion: {}/{version}\nkind: Widget\nmetadata:\n  name: {name}\nspec: {spec}\n",
            self.group()
        )
    }

    pub fn widgets(&self, version: &str) -> Objects {
        self.cluster.collection(
            &format!("{}/{version}", self.group()),
            "Widget",
            &self.namespace,
        )
    }

    pub fn crds(&self) -> Objects {
        self.cluster
            .collection("apiextensions.k8s.io/v1", "CustomResourceDefinition", "")
    }
}

fn connect(config: kube::Config) -> Cluster {
    let _context = RUNTIME.enter();
    Cluster::new(config, MANAGER).unwrap()
}

pub fn chart(template: &str) -> Chart {
    Chart::new("demo", "1.0.0").template("all.yaml", template)
}

pub fn desired(chart: &Chart) -> Desired {
    Desired::new(
        pinnace_chart::Chart::from_archive(&chart.archive()).unwrap(),
        serde_json::Map::new(),
    )
}

pub fn config_map(name: &str, data: &str) -> String {
    annotated(name, "", data)
}

pub fn annotated(name: &str, annotations: &str, data: &str) -> String {
    format!(
        "---\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\n  annotations: {{{annotations}}}\ndata: {{{data}}}\n"
    )
}

/// `container` is more fields of its one container, in flow style.
pub fn deployment(name: &str, container: &str) -> String {
    format!(
        "---\napiVersion: apps/v1\nkind: Deployment\nmetadata:\n  name: {name}\nspec:\n  replicas: 1\n  \
         selector:\n    matchLabels: {{app: {name}}}\n  template:\n    metadata:\n      labels: {{app: {name}}}\n    \
         spec:\n      containers:\n      - {{name: app, image: localhost/busybox:dev, {container}}}\n"
    )
}

/// A Pod hook that runs a shell command.
pub fn pod_hook(name: &str, annotations: &str, command: &str) -> String {
    format!(
        "---\napiVersion: v1\nkind: Pod\nmetadata:\n  name: {name}\n  annotations: {{{annotations}}}\nspec:\n  \
         restartPolicy: Never\n  containers:\n  - {{name: main, image: localhost/busybox:dev, command: [sh, -c, {command:?}]}}\n"
    )
}

/// Asserts that the action failed, with these parts in this order.
#[track_caller]
pub fn fails<T>(result: Result<T>, parts: &[&str]) -> pinnace_release::Error {
    let Err(error) = result else {
        panic!("it succeeded, but should have failed with {parts:?}")
    };
    let message = error.to_string();
    let mut rest = message.as_str();
    for part in parts {
        rest = rest
            .split_once(part)
            .unwrap_or_else(|| panic!("no {part:?} in its place in: {message}"))
            .1;
    }
    error
}
