//! What a HelmRelease refers to: its chart, values, dependencies and cluster.

use std::{borrow::Cow, collections::BTreeMap, sync::Arc};

use kube::KubeSchema;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, ser::Error};
use serde_json::Value;

use crate::{Duration, source::SourceKind};

/// The HelmChart to create.
#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
pub struct ChartTemplate {
    /// Its labels and annotations.
    #[serde(default)]
    pub metadata: ChartMetadata,
    /// Its spec.
    pub spec: ChartSpec,
}

/// A HelmChart's labels and annotations.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(default)]
pub struct ChartMetadata {
    /// Labels.
    pub labels: BTreeMap<String, String>,
    /// Annotations.
    pub annotations: BTreeMap<String, String>,
}

/// Where source-controller finds a chart.
#[derive(Clone, Debug, Deserialize, Hash, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ChartSpec {
    /// The chart's name or path in the source.
    #[schemars(length(min = 1, max = 2048))]
    pub chart: String,
    /// A semver range. Ignored for Git and bucket sources.
    #[serde(default = "any_version")]
    pub version: String,
    /// The source.
    pub source_ref: SourceRef,
    /// How often the source is checked. Defaults to the HelmRelease's interval.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub interval: Option<Duration>,
    /// What makes a new artifact.
    #[serde(default)]
    pub reconcile_strategy: ReconcileStrategy,
    /// Files of the source that replace values.yaml, merged in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub values_files: Vec<String>,
    /// Forgives a missing values file.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub ignore_missing_values_files: bool,
    /// Checks the signature of an OCI chart.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verify: Option<Verification>,
}

fn any_version() -> String {
    "*".to_owned()
}

/// What makes a new artifact.
#[derive(Clone, Copy, Debug, Default, Deserialize, Hash, JsonSchema, PartialEq, Serialize)]
pub enum ReconcileStrategy {
    /// A new chart version.
    #[default]
    ChartVersion,
    /// A new revision of the source.
    Revision,
}

/// A repository or bucket that holds charts.
#[derive(Clone, Debug, Deserialize, Hash, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SourceRef {
    /// Its API version.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub api_version: Option<String>,
    /// Its kind.
    #[schemars(extend("enum" = ["HelmRepository", "GitRepository", "Bucket"]))]
    pub kind: String,
    /// Its name.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
    /// Its namespace. Defaults to the HelmRelease's.
    #[schemars(length(min = 1, max = 63))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
}

/// How a chart's signature is checked.
#[derive(Clone, Debug, Deserialize, Hash, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Verification {
    /// The signing tool.
    #[serde(default)]
    pub provider: Signer,
    /// The Secret that holds the trusted keys.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret_ref: Option<LocalRef>,
}

/// A signing tool.
#[derive(Clone, Copy, Debug, Default, Deserialize, Hash, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Signer {
    /// Sigstore's cosign.
    #[default]
    Cosign,
    /// The Notary Project's notation.
    Notation,
}

/// An object in the HelmRelease's namespace.
#[derive(Clone, Debug, Deserialize, Hash, JsonSchema, PartialEq, Serialize)]
pub struct LocalRef {
    /// Its name.
    pub name: String,
}

/// A source whose artifact is a chart.
#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ChartRef {
    /// Its API version.
    pub api_version: Option<String>,
    /// Its kind.
    pub kind: SourceKind,
    /// Its name.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
    /// Its namespace. Defaults to the HelmRelease's.
    #[schemars(length(min = 1, max = 63))]
    pub namespace: Option<String>,
}

/// How to reach another cluster.
#[derive(Clone, Debug, Deserialize, KubeSchema, PartialEq, Serialize)]
#[x_kube(validation = Rule::new("has(self.configMapRef) != has(self.secretRef)").message("exactly one of spec.kubeConfig.configMapRef or spec.kubeConfig.secretRef must be specified"))]
#[serde(rename_all = "camelCase")]
pub struct KubeConfig {
    /// A ConfigMap with the keys provider, address, ca.crt, audiences and serviceAccountName.
    pub config_map_ref: Option<LocalRef>,
    /// A Secret that holds a kubeconfig.
    pub secret_ref: Option<SecretKeyRef>,
}

/// A key of a Secret in the HelmRelease's namespace.
#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
pub struct SecretKeyRef {
    /// The Secret's name.
    pub name: String,
    /// The key. Defaults to value, then value.yaml.
    #[serde(default)]
    pub key: String,
}

/// A HelmRelease that must be ready first.
#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Dependency {
    /// Its name.
    pub name: String,
    /// Its namespace. Defaults to this HelmRelease's.
    pub namespace: Option<String>,
    /// A CEL expression over `self` and `dep` that replaces the check for Ready.
    #[serde(default)]
    pub ready_expr: String,
}

/// Values held in a ConfigMap or Secret of the HelmRelease's namespace.
#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ValuesReference {
    /// The object's kind.
    pub kind: ConfigKind,
    /// Its name.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
    /// The key. Defaults to values.yaml.
    #[schemars(length(max = 253), regex(pattern = r"^[\-._a-zA-Z0-9]+$"))]
    pub values_key: Option<String>,
    /// Sets one value at this path, as `--set` does, instead of merging YAML.
    #[schemars(
        length(max = 250),
        regex(pattern = r"^([a-zA-Z0-9_\-.\\\/]|\[[0-9]{1,5}\])+$")
    )]
    pub target_path: Option<String>,
    /// Forgives a missing object or key.
    #[serde(default)]
    pub optional: bool,
    /// Takes the text for targetPath verbatim.
    #[serde(default)]
    pub literal: bool,
}

/// The kinds that hold configuration.
#[derive(Clone, Copy, Debug, Deserialize, Eq, Hash, JsonSchema, PartialEq, Serialize)]
pub enum ConfigKind {
    /// A Secret.
    Secret,
    /// A ConfigMap.
    ConfigMap,
}

/// Helm values, held as JSON text: a parsed tree takes ten times the memory.
#[derive(Clone, Debug, PartialEq)]
pub struct InlineValues(Arc<str>);

impl InlineValues {
    /// The values as JSON.
    pub fn as_json(&self) -> &str {
        &self.0
    }
}

impl<'de> Deserialize<'de> for InlineValues {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(Value::deserialize(deserializer)?.to_string().into()))
    }
}

impl Serialize for InlineValues {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serde_json::from_str::<Value>(&self.0)
            .map_err(S::Error::custom)?
            .serialize(serializer)
    }
}

impl JsonSchema for InlineValues {
    fn schema_name() -> Cow<'static, str> {
        "InlineValues".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"x-kubernetes-preserve-unknown-fields": true})
    }
}
