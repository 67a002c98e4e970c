//! The two clusters that the tests of one process share.

use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::{Cluster, ControlPlane, Program, Server};
use crate::{documents, flux_crds, repository, required_path};

/// Names the kubeconfig of the cluster in which `make test` installs Pinnace from its chart.
pub(crate) const INSTALLED_KUBECONFIG: &str = "PINNACE_E2E_KUBECONFIG";

/// The cluster with Pinnace installed, under Flux's own HelmRelease CRD.
pub(crate) static INSTALLED: LazyLock<Cluster> = LazyLock::new(|| {
    let cluster = Cluster::connect(&required_path(INSTALLED_KUBECONFIG));
    cluster.install_crds(&[gate_crd()]);
    cluster
});

/// The artifact server that the installed manager may fetch from.
pub(crate) static INSTALLED_ARTIFACTS: LazyLock<Server> = LazyLock::new(|| {
    Server::on_first_free(&required_path("PINNACE_E2E_ARTIFACT_HOSTS").to_string_lossy())
});

/// The control plane on which tests run controllers of their own.
pub(crate) static HOSTED: LazyLock<ControlPlane> = LazyLock::new(|| {
    let plane = ControlPlane::start();
    prepare(plane.cluster());
    plane.cluster().install_crds(&[helm_release_crd()]);
    plane
});

pub(crate) static HOSTED_ARTIFACTS: LazyLock<Server> = LazyLock::new(Server::loopback);

/// Pinnace's HelmRelease CRD, or the file at `PINNACE_E2E_HELMRELEASE_CRD`.
///
/// The pinned `flux` exports a CRD that predates the newest fields.
pub fn helm_release_crd() -> Value {
    let own = || repository("charts/pinnace/files/helmreleases.yaml");
    read(&std::env::var_os("PINNACE_E2E_HELMRELEASE_CRD").map_or_else(own, Into::into))
}

/// Installs what a hosted controller needs, except the HelmRelease CRD.
pub fn prepare(cluster: &Cluster) {
    let mut crds = flux_crds().to_vec();
    crds.retain(|crd| crd["spec"]["group"] == "source.toolkit.fluxcd.io");
    crds.push(gate_crd());
    cluster.install_crds(&crds);
    if Program::under_test() == Program::Pinnace {
        cluster.install_crds(&[read(&repository("charts/pinnace/crds/runnerclasses.yaml"))]);
        cluster.apply(&json!({
            "apiVersion": "pinnace.dev/v1alpha1", "kind": "RunnerClass",
            "metadata": {"name": "default"}, "spec": {"placement": "Process"},
        }));
    }
}

fn gate_crd() -> Value {
    read(&repository("e2e/charts/gate-crd.yaml"))
}

fn read(path: &Path) -> Value {
    let text = fs::read_to_string(path).unwrap_or_else(|e| panic!("{}: {e}", path.display()));
    documents(&text).remove(0)
}
