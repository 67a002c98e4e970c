//! The chart as a record holds it. Fields are declared in Helm's order, which digests depend on.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::fields::{bytes, is_empty, nullable};
use crate::time::{or_never, or_zero};
use crate::{Bulk, Labels, Map, Time};

/// The root chart of a release. Helm stores no subcharts.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Chart {
    /// Chart.yaml, after dependency processing.
    pub metadata: Metadata,
    /// The default values, imported ones included.
    pub values: Bulk<Map>,
    /// What every release of one archive has in common. Share it, and it is compressed once.
    pub files: Bulk<ChartFiles>,
    /// Fields that another Helm version wrote.
    pub unknown: Map,
}

/// A chart without its files and values.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct ChartHead {
    /// Chart.yaml, after dependency processing.
    #[serde(deserialize_with = "nullable")]
    pub metadata: Metadata,
}

impl AsRef<Metadata> for Chart {
    fn as_ref(&self) -> &Metadata {
        &self.metadata
    }
}

impl AsRef<Metadata> for ChartHead {
    fn as_ref(&self) -> &Metadata {
        &self.metadata
    }
}

/// The parts of a chart that no values change.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ChartFiles {
    /// Chart.lock.
    pub lock: Option<Lock>,
    /// Everything under templates/.
    pub templates: Vec<File>,
    /// values.schema.json.
    pub schema: Option<Arc<[u8]>>,
    /// When the schema last changed.
    pub schema_modtime: Option<Time>,
    /// All other files, crds/ among them.
    pub files: Vec<File>,
    /// When Chart.yaml last changed.
    pub modtime: Option<Time>,
}

/// Chart.yaml.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    /// The chart's name.
    #[serde(skip_serializing_if = "is_empty", deserialize_with = "nullable")]
    pub name: String,
    /// The project's home page.
    #[serde(skip_serializing_if = "is_empty", deserialize_with = "nullable")]
    pub home: String,
    /// Where its source code is.
    #[serde(skip_serializing_if = "is_empty", deserialize_with = "nullable")]
    pub sources: Vec<String>,
    /// The chart's semantic version.
    #[serde(skip_serializing_if = "is_empty", deserialize_with = "nullable")]
    pub version: String,
    /// One sentence about it.
    #[serde(skip_serializing_if = "is_empty", deserialize_with = "nullable")]
    pub description: String,
    /// Words to find it by.
    #[serde(skip_serializing_if = "is_empty", deserialize_with = "nullable")]
    pub keywords: Vec<String>,
    /// Who looks after it.
    #[serde(skip_serializing_if = "is_empty", deserialize_with = "nullable")]
    pub maintainers: Vec<Maintainer>,
    /// The address of an image.
    #[serde(skip_serializing_if = "is_empty", deserialize_with = "nullable")]
    pub icon: String,
    /// The chart format: `v1` or `v2`.
    #[serde(skip_serializing_if = "is_empty", deserialize_with = "nullable")]
    pub api_version: String,
    /// Unused by Helm, but stored.
    #[serde(skip_serializing_if = "is_empty", deserialize_with = "nullable")]
    pub condition: String,
    /// Unused by Helm, but stored.
    #[serde(skip_serializing_if = "is_empty", deserialize_with = "nullable")]
    pub tags: String,
    /// The version of what it installs.
    #[serde(skip_serializing_if = "is_empty", deserialize_with = "nullable")]
    pub app_version: String,
    /// Whether it is no longer maintained.
    #[serde(skip_serializing_if = "is_empty", deserialize_with = "nullable")]
    pub deprecated: bool,
    /// Notes for other tools.
    #[serde(skip_serializing_if = "is_empty", deserialize_with = "nullable")]
    pub annotations: Labels,
    /// A constraint on the cluster's version.
    #[serde(skip_serializing_if = "is_empty", deserialize_with = "nullable")]
    pub kube_version: String,
    /// Its subcharts.
    #[serde(skip_serializing_if = "is_empty", deserialize_with = "nullable")]
    pub dependencies: Vec<Dependency>,
    /// `application`, `library` or empty.
    #[serde(rename = "type")]
    #[serde(skip_serializing_if = "is_empty", deserialize_with = "nullable")]
    pub chart_type: String,
    /// Fields that another Helm version wrote. They are stored again, but not digested.
    #[serde(flatten)]
    pub unknown: Map,
}

/// Someone who looks after a chart.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Maintainer {
    /// A person or an organisation.
    #[serde(skip_serializing_if = "is_empty", deserialize_with = "nullable")]
    pub name: String,
    /// Their mail address.
    #[serde(skip_serializing_if = "is_empty", deserialize_with = "nullable")]
    pub email: String,
    /// Their home page.
    #[serde(skip_serializing_if = "is_empty", deserialize_with = "nullable")]
    pub url: String,
}

/// A subchart, as its parent lists it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Dependency {
    /// The subchart's name; once processed, its alias.
    #[serde(deserialize_with = "nullable")]
    pub name: String,
    /// A constraint on its version.
    #[serde(skip_serializing_if = "is_empty", deserialize_with = "nullable")]
    pub version: String,
    /// Where it is fetched from.
    #[serde(deserialize_with = "nullable")]
    pub repository: String,
    /// Comma-separated paths of values that switch it on or off.
    #[serde(skip_serializing_if = "is_empty", deserialize_with = "nullable")]
    pub condition: String,
    /// Groups that switch it on or off.
    #[serde(skip_serializing_if = "is_empty", deserialize_with = "nullable")]
    pub tags: Vec<String>,
    /// Whether it is part of the release.
    #[serde(skip_serializing_if = "is_empty", deserialize_with = "nullable")]
    pub enabled: bool,
    /// Values copied to the parent: export names, or `child` and `parent` paths.
    #[serde(skip_serializing_if = "is_empty", deserialize_with = "nullable")]
    pub import_values: Vec<Value>,
    /// The name that it goes by in the parent.
    #[serde(skip_serializing_if = "is_empty", deserialize_with = "nullable")]
    pub alias: String,
}

/// Chart.lock.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Lock {
    /// When it was written.
    #[serde(serialize_with = "or_zero", deserialize_with = "or_never")]
    pub generated: Option<Time>,
    /// Of the dependency list that it was made from.
    #[serde(deserialize_with = "nullable")]
    pub digest: String,
    /// The versions chosen.
    #[serde(deserialize_with = "nullable")]
    pub dependencies: Vec<Dependency>,
}

/// A file of a chart.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct File {
    /// Its path within the chart.
    #[serde(deserialize_with = "nullable")]
    pub name: String,
    /// Its content.
    #[serde(with = "bytes")]
    pub data: Arc<[u8]>,
    /// When it last changed.
    #[serde(skip_serializing_if = "is_empty", deserialize_with = "or_never")]
    pub modtime: Option<Time>,
}
