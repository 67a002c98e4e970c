//! Eight public charts that install on a bare API server, read from `PINNACE_E2E_CORPUS`.

use serde_json::{Value, json};

use crate::{Case, Chart, Release, merged, required_path};

/// A public chart, and how to install and change it.
pub struct InstallChart {
    /// A short name for its release.
    pub name: &'static str,
    /// Named `owner+repository+chart`.
    folder: &'static str,
    /// Values to set to false: hooks that would need their images, and CRDs that are in use.
    off: &'static [&'static str],
    /// A map of annotations in the values.
    annotations: &'static str,
}

/// Smallest first.
pub const INSTALL_CHARTS: [InstallChart; 8] = [
    InstallChart::new(
        "podinfo",
        "stefanprodan+podinfo+podinfo",
        "podAnnotations",
        &[],
    ),
    InstallChart::new(
        "nginx",
        "kubernetes+ingress-nginx+ingress-nginx",
        "controller.podAnnotations",
        &["controller.admissionWebhooks.enabled"],
    ),
    InstallChart::new(
        "redis",
        "bitnami+charts+redis",
        "master.podAnnotations",
        &[],
    ),
    InstallChart::new(
        "prometheus",
        "prometheus-community+helm-charts+prometheus",
        "server.podAnnotations",
        &[],
    ),
    InstallChart::new(
        "argo",
        "argoproj+argo-helm+argo-cd",
        "server.podAnnotations",
        &["redisSecretInit.enabled"],
    ),
    InstallChart::new(
        "harbor",
        "bitnami+charts+harbor",
        "portal.podAnnotations",
        &[],
    ),
    InstallChart::new(
        "stack",
        "prometheus-community+helm-charts+kube-prometheus-stack",
        "prometheusOperator.podAnnotations",
        &["prometheusOperator.admissionWebhooks.enabled"],
    ),
    InstallChart::new(
        "flux",
        "bitnami+charts+flux",
        "helmController.podAnnotations",
        &["helmController.installCRDs", "sourceController.installCRDs"],
    ),
];

/// The annotation that [`InstallChart::change`] adds to a pod template.
pub const MARK: &str = "e2e.pinnace.dev/changed";

fn nested(path: &str, leaf: Value) -> Value {
    path.rsplit('.')
        .fold(leaf, |inner, key| json!({key: inner}))
}

impl InstallChart {
    /// The chart in `folder`, changed at `annotations`, with the values in `off` set to false.
    pub const fn new(
        name: &'static str,
        folder: &'static str,
        annotations: &'static str,
        off: &'static [&'static str],
    ) -> Self {
        Self {
            name,
            folder,
            off,
            annotations,
        }
    }

    /// Reads the chart.
    pub fn chart(&self) -> Chart {
        Chart::from_dir(&required_path("PINNACE_E2E_CORPUS").join(self.folder))
    }

    /// The values that it installs with.
    pub fn values(&self) -> Value {
        let off = self.off.iter().map(|path| nested(path, false.into()));
        off.fold(json!({}), |all, one| merged(all, &one))
    }

    /// Declares a release that waits for nothing, since its images cannot be pulled.
    pub fn release(&self, case: &Case, spec: &Value) -> Release {
        let (chart, values) = (self.chart(), self.values());
        let no_wait = json!({"disableWait": true});
        let base =
            json!({"values": values, "install": no_wait, "upgrade": no_wait, "uninstall": no_wait});
        case.release(self.name, &chart, merged(base, spec))
    }

    /// A change to the spec that alters one workload.
    pub fn change(&self) -> Value {
        json!({"values": nested(self.annotations, json!({MARK: "yes"}))})
    }
}
