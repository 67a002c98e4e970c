//! A control plane with no node.

use std::path::PathBuf;

use crate::kind::collection_path;
use crate::{Cluster, Object, Tool, repository};

/// A real etcd and API server. They end on drop, or with this process, however that ends.
pub struct ControlPlane {
    dir: PathBuf,
    cluster: Cluster,
}

impl ControlPlane {
    /// Starts one with kube-controller-manager, so that garbage is collected.
    pub fn start() -> Self {
        Self::up(&[])
    }

    /// Starts etcd and the API server alone, which is quicker.
    pub fn without_controllers() -> Self {
        Self::up(&["--no-controllers"])
    }

    /// The administrator's access to it.
    pub fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    /// Writes an object straight into etcd, as restoring a backup does, so that it keeps its UID.
    pub fn restore(&self, object: &Object) {
        let api_version = object.text("/apiVersion");
        let path = collection_path(api_version, object.text("/kind"), "");
        let parts = [
            api_version.split_once('/').unwrap_or_default().0,
            path.rsplit('/').next().unwrap_or_default(),
            object.text("/metadata/namespace"),
            object.name(),
        ];
        let parts = parts.iter().filter(|part| !part.is_empty());
        let key = parts.fold("/registry".to_owned(), |key, part| key + "/" + part);
        let folder = format!("--chdir={}", self.dir.display());
        let etcdctl = [&folder, "etcdctl", "--endpoints=unix://etcd:0"];
        Tool::new("env").run(&[&etcdctl[..], &["put", &key, &object.to_string()]].concat());
    }

    fn up(flags: &[&str]) -> Self {
        let dir = tempfile::TempDir::with_prefix("pinnace-plane-");
        let dir = dir.expect("a temporary folder").keep();
        let owner = std::process::id().to_string();
        script().run(&[&["up", &dir.to_string_lossy(), "--owner", &owner], flags].concat());
        let cluster = Cluster::connect(&dir.join("kubeconfig"));
        Self { dir, cluster }
    }
}

impl Drop for ControlPlane {
    fn drop(&mut self) {
        if let Err(output) = script().try_run(&["down", &self.dir.to_string_lossy()]) {
            eprintln!("{output}");
        }
    }
}

fn script() -> Tool {
    Tool::new(repository("e2e/cluster"))
}
