//! The parts of Flux's source objects that a release needs.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::conditions::Conditions;

/// The API group of all sources.
pub const GROUP: &str = "source.toolkit.fluxcd.io";

/// The kinds whose artifact can be a chart.
#[derive(Clone, Copy, Debug, Deserialize, Eq, Hash, JsonSchema, PartialEq, Serialize)]
pub enum SourceKind {
    /// A chart in an OCI registry.
    #[serde(rename = "OCIRepository")]
    OciRepository,
    /// A chart that source-controller packages.
    HelmChart,
    /// A chart that another controller publishes.
    ExternalArtifact,
}

impl SourceKind {
    /// The kind as Kubernetes spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::OciRepository => "OCIRepository",
            Self::HelmChart => "HelmChart",
            Self::ExternalArtifact => "ExternalArtifact",
        }
    }
}

/// The URL path under which a source keeps its own artifacts.
pub struct ArtifactFolder(String);

impl ArtifactFolder {
    /// The folder of one source.
    pub fn of(kind: SourceKind, namespace: &str, name: &str) -> Self {
        Self(format!(
            "/{}/{namespace}/{name}/",
            kind.name().to_lowercase()
        ))
    }

    /// Whether a URL's path stays inside, however a server decodes and resolves it.
    pub fn holds(&self, path: &str) -> bool {
        let ways_out = ["../", "\\", ";", "%2e", "%2f", "%5c", "%25"];
        let rest = path
            .strip_prefix(&self.0)
            .map(|rest| rest.to_ascii_lowercase() + "/");
        rest.is_some_and(|rest| !ways_out.iter().any(|way| rest.contains(way)))
    }
}

impl fmt::Display for ArtifactFolder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl fmt::Display for SourceKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// A source's status. Tenants may edit it.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SourceStatus {
    /// The last generation that was reconciled.
    pub observed_generation: i64,
    /// The conditions.
    pub conditions: Conditions,
    /// The last good artifact.
    pub artifact: Option<Artifact>,
    /// The name of a HelmChart's chart.
    pub observed_chart_name: String,
}

/// A file that a source serves.
#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(default)]
pub struct Artifact {
    /// Where to fetch it.
    pub url: String,
    /// The source's revision, such as `1.2.0` or `1.2.0@sha256:...`.
    pub revision: String,
    /// The file's digest.
    pub digest: String,
}
