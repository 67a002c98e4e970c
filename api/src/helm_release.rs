//! Flux's `helm.toolkit.fluxcd.io/v2` HelmRelease. Doc comments become the CRD's descriptions.

mod actions;
mod beta;
mod history;
mod post_render;
mod references;
mod status;

use std::time;

pub use actions::*;
pub use beta::fold_beta_fields;
pub use history::*;
use kube::{CustomResource, KubeSchema};
pub use post_render::*;
pub use references::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use status::*;

use crate::Duration;

/// A Helm release and how to keep it.
#[derive(Clone, CustomResource, Debug, Default, Deserialize, KubeSchema, PartialEq, Serialize)]
#[kube(
    group = "helm.toolkit.fluxcd.io",
    version = "v2",
    kind = "HelmRelease",
    doc = "A Helm release and how to keep it.",
    namespaced,
    status = "Status",
    shortname = "hr",
    category = "all",
    category = "fluxcd",
    category = "fluxcd-appliers",
    annotation("kustomize.toolkit.fluxcd.io/substitute", "disabled"),
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#,
    printcolumn = r#"{"name":"Ready","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].status"}"#,
    printcolumn = r#"{"name":"Status","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].message"}"#
)]
#[x_kube(validation = Rule::new("has(self.chart) != has(self.chartRef)").message("either chart or chartRef must be set"))]
#[serde(rename_all = "camelCase")]
pub struct Spec {
    /// The HelmChart to create for this release. Excludes chartRef.
    pub chart: Option<Box<ChartTemplate>>,
    /// An existing source of the chart. Excludes chart.
    pub chart_ref: Option<ChartRef>,
    /// How often the release is checked.
    pub interval: Duration,
    /// Releases into another cluster.
    pub kube_config: Option<KubeConfig>,
    /// Stops all work on the release.
    #[serde(default)]
    pub suspend: bool,
    /// The Helm release's name. Defaults to `[targetNamespace-]name`.
    #[schemars(length(min = 1, max = 53))]
    pub release_name: Option<String>,
    /// The namespace to release into. Defaults to the HelmRelease's.
    #[schemars(length(min = 1, max = 63))]
    pub target_namespace: Option<String>,
    /// The namespace of Helm's records. Defaults to the HelmRelease's.
    #[schemars(length(min = 1, max = 63))]
    pub storage_namespace: Option<String>,
    /// HelmReleases that must be ready first.
    #[serde(default)]
    pub depends_on: Vec<Dependency>,
    /// How long an action may wait. Defaults to 5m.
    pub timeout: Option<Duration>,
    /// Revisions kept in storage; 0 keeps all. Defaults to 5.
    pub max_history: Option<i64>,
    /// The service account whose rights the release has.
    #[schemars(length(min = 1, max = 253))]
    pub service_account_name: Option<String>,
    /// Accepted for Flux's sake: runners always notice new APIs.
    pub persistent_client: Option<bool>,
    /// Comparing the cluster with the manifest.
    #[serde(default)]
    pub drift_detection: DriftDetection,
    /// How to install.
    #[serde(default)]
    pub install: Install,
    /// How to upgrade.
    #[serde(default)]
    pub upgrade: Upgrade,
    /// How to test.
    #[serde(default)]
    pub test: Test,
    /// How to roll back.
    #[serde(default)]
    pub rollback: Rollback,
    /// How to uninstall.
    #[serde(default)]
    pub uninstall: Uninstall,
    /// ConfigMaps and Secrets that hold values, merged in order.
    #[serde(default)]
    pub values_from: Vec<ValuesReference>,
    /// Values, merged last.
    pub values: Option<InlineValues>,
    /// Labels and annotations for every object.
    pub common_metadata: Option<CommonMetadata>,
    /// Changes to the rendered objects, applied in order.
    pub post_renderers: Option<Vec<PostRenderer>>,
    /// Whether hooks are post-rendered with the other objects (combined, the default), apart, or not at all.
    pub post_render_strategy: Option<PostRenderStrategy>,
    /// How readiness is judged.
    pub wait_strategy: Option<WaitStrategy>,
    /// CEL expressions that judge the readiness of custom resources.
    #[serde(default)]
    pub health_check_exprs: Vec<HealthCheck>,
}

/// How readiness is judged.
#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
pub struct WaitStrategy {
    /// poller (kstatus, the default) or legacy (Helm 3's checks).
    pub name: WaitStrategyName,
}

/// The rules that judge readiness.
#[derive(Clone, Copy, Debug, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum WaitStrategyName {
    /// kstatus.
    Poller,
    /// Helm 3's checks.
    Legacy,
}

/// CEL expressions over an object, tried in the order inProgress, failed, current.
#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct HealthCheck {
    /// The API version of the objects to judge.
    pub api_version: String,
    /// Their kind. Empty matches the whole group.
    #[serde(default)]
    pub kind: String,
    /// True while the object is changing.
    #[serde(default)]
    pub in_progress: String,
    /// True once it has failed.
    #[serde(default)]
    pub failed: String,
    /// True once it is ready.
    pub current: String,
}

/// Comparing the cluster with the manifest.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(default)]
pub struct DriftDetection {
    /// disabled (the default), warn, or enabled, which also corrects.
    pub mode: Option<DriftMode>,
    /// Fields to leave alone.
    pub ignore: Vec<IgnoreRule>,
}

/// What to do about drift.
#[derive(Clone, Copy, Debug, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum DriftMode {
    /// Report and correct it.
    Enabled,
    /// Report it.
    Warn,
    /// Do not look.
    Disabled,
}

/// Fields that drift detection leaves alone.
#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
pub struct IgnoreRule {
    /// JSON pointers.
    pub paths: Vec<String>,
    /// The objects meant. Defaults to all.
    pub target: Option<Selector>,
}

impl Spec {
    /// An action's timeout, given its own setting.
    pub fn timeout_or(&self, own: Option<Duration>) -> Duration {
        own.or(self.timeout)
            .unwrap_or(Duration(time::Duration::from_mins(5)))
    }

    /// Whether drift is looked for.
    pub fn detects_drift(&self) -> bool {
        matches!(
            self.drift_detection.mode,
            Some(DriftMode::Enabled | DriftMode::Warn)
        )
    }
}

impl HelmRelease {
    /// The object's name.
    pub fn name(&self) -> &str {
        self.metadata.name.as_deref().unwrap_or_default()
    }

    /// The object's namespace.
    pub fn home(&self) -> &str {
        self.metadata.namespace.as_deref().unwrap_or_default()
    }

    /// The object's generation.
    pub fn generation(&self) -> i64 {
        self.metadata.generation.unwrap_or_default()
    }

    /// The value of an annotation.
    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.metadata
            .annotations
            .as_ref()?
            .get(key)
            .map(String::as_str)
    }

    /// The Helm release's name, before it is shortened.
    pub fn release_name(&self) -> String {
        match (&self.spec.release_name, &self.spec.target_namespace) {
            (Some(name), _) => name.clone(),
            (None, Some(namespace)) => format!("{namespace}-{}", self.name()),
            (None, None) => self.name().to_owned(),
        }
    }

    /// The namespace that the chart is released into.
    pub fn release_namespace(&self) -> &str {
        self.or_home(self.spec.target_namespace.as_ref())
    }

    /// The namespace of Helm's records.
    pub fn storage_namespace(&self) -> &str {
        self.or_home(self.spec.storage_namespace.as_ref())
    }

    /// Resolves the namespace of a reference.
    pub fn or_home<'a>(&'a self, namespace: Option<&'a String>) -> &'a str {
        namespace
            .filter(|namespace| !namespace.is_empty())
            .map_or(self.home(), String::as_str)
    }
}
