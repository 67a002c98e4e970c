//! An administrator's access to a cluster.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use kube::config::{KubeConfigOptions, Kubeconfig};
use serde_json::{Value, json};

use crate::kind::{self, collection_path};
use crate::runtime::block;
use crate::{Kind, Object, Objects, Tool, documents};

/// A running cluster.
#[derive(Clone)]
pub struct Cluster {
    kubeconfig: PathBuf,
    config: kube::Config,
    client: kube::Client,
}

/// The CRDs of source-controller and helm-controller, as the `flux` on `PATH` installs them.
pub fn flux_crds() -> &'static [Value] {
    static CRDS: LazyLock<Vec<Value>> = LazyLock::new(|| {
        let components = "--components=source-controller,helm-controller";
        let mut all = documents(&Tool::new("flux").run(&["install", "--export", components]));
        all.retain(|object| object["kind"] == kind::CRD.kind);
        all
    });
    &CRDS
}

impl Cluster {
    /// Connects with the current context of a kubeconfig file.
    pub fn connect(kubeconfig: &Path) -> Self {
        let file = Kubeconfig::read_from(kubeconfig).expect("a kubeconfig");
        let (config, client) = block(async move {
            let options = KubeConfigOptions::default();
            let config = kube::Config::from_custom_kubeconfig(file, &options).await;
            let config = config.expect("a usable kubeconfig");
            (config.clone(), config.try_into().expect("a client"))
        });
        Self {
            kubeconfig: kubeconfig.into(),
            config,
            client,
        }
    }

    /// The kubeconfig file; its credentials are inline.
    pub fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    /// For a client of the caller's own.
    pub fn config(&self) -> kube::Config {
        self.config.clone()
    }

    /// Installs [`flux_crds`].
    pub fn install_flux_crds(&self) {
        self.install_crds(flux_crds());
    }

    /// Applies CRDs and waits until they are served.
    pub fn install_crds(&self, crds: &[Value]) {
        let applied: Vec<_> = crds.iter().map(|crd| self.apply(crd)).collect();
        for crd in applied {
            self.api(kind::CRD, "").wait(crd.name(), "served", |crd| {
                (crd.condition("Established")).is_some_and(|c| c.status == "True")
            });
        }
    }

    /// Makes a namespace with a unique name, and its `default` account.
    pub fn namespace(&self, prefix: &str) -> String {
        let stem = prefix[..prefix.len().min(24)].replace('_', "-");
        let name = format!("{stem}-{:06x}", rand::random::<u32>() >> 8);
        self.create_namespace(&name);
        name
    }

    pub(crate) fn create_namespace(&self, name: &str) {
        self.apply(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}));
        self.account(name, "default");
    }

    /// Makes a ServiceAccount with no rights.
    pub fn account(&self, namespace: &str, name: &str) {
        self.apply(&json!({
            "apiVersion": "v1", "kind": "ServiceAccount",
            "metadata": {"name": name, "namespace": namespace},
        }));
    }

    /// Makes a ServiceAccount that is cluster-admin.
    pub fn admin_account(&self, namespace: &str, name: &str) {
        self.account(namespace, name);
        self.apply(&json!({
            "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRoleBinding",
            "metadata": {"name": format!("{namespace}-{name}")},
            "roleRef": {
                "apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin",
            },
            "subjects": [{"kind": "ServiceAccount", "name": name, "namespace": namespace}],
        }));
    }

    /// Applies an object on the server, taking over any field in conflict.
    pub fn try_apply(&self, object: &Value) -> Result<Object, kube::Error> {
        self.collection_of(object).apply(object)
    }

    /// As [`Self::try_apply`], for an object that must be accepted.
    #[track_caller]
    pub fn apply(&self, object: &Value) -> Object {
        match self.try_apply(object) {
            Ok(stored) => stored,
            Err(error) => panic!("cannot apply {:?}: {error}", Object(object.clone())),
        }
    }

    /// The objects of a kind. An empty `namespace` means all, or cluster scope.
    pub fn api(&self, kind: Kind, namespace: &str) -> Objects {
        self.collection(kind.api_version, kind.kind, namespace)
    }

    /// As [`Self::api`], for a kind known only at run time.
    pub fn collection(&self, api_version: &str, kind: &str, namespace: &str) -> Objects {
        let path = collection_path(api_version, kind, namespace);
        Objects::new(self.client.clone(), path)
    }

    /// The collection that an object belongs to.
    pub fn collection_of(&self, object: &Value) -> Objects {
        let text = |pointer| object.pointer(pointer).and_then(Value::as_str);
        self.collection(
            text("/apiVersion").expect("an apiVersion"),
            text("/kind").expect("a kind"),
            text("/metadata/namespace").unwrap_or(""),
        )
    }

    /// Helm 4.
    pub fn helm(&self, namespace: &str) -> Tool {
        self.tool("helm", namespace)
    }

    /// Helm 3.
    pub fn helm3(&self, namespace: &str) -> Tool {
        self.tool("helm3", namespace)
    }

    /// The Flux command line.
    pub fn flux(&self, namespace: &str) -> Tool {
        self.tool("flux", namespace)
    }

    /// kubectl.
    pub fn kubectl(&self, namespace: &str) -> Tool {
        self.tool("kubectl", namespace)
    }

    fn tool(&self, program: &str, namespace: &str) -> Tool {
        // Ports are reused, so a discovery cache in the home folder could be another cluster's.
        Tool::new(program)
            .env("KUBECONFIG", &self.kubeconfig)
            .env("KUBECACHEDIR", self.kubeconfig.with_file_name("kube-cache"))
            .flag(format!("--namespace={namespace}"))
    }
}
