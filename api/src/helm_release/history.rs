//! Snapshots of stored revisions.

use std::{cmp::Reverse, collections::BTreeMap};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::is_default;

/// The snapshot format whose digest is checked.
pub const SNAPSHOT_VERSION: &str = "v2";
/// Snapshots kept when none is a rollback target.
const KEPT: usize = 5;

/// Snapshots, newest first.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(from = "Vec<Snapshot>")]
pub struct History(Vec<Snapshot>);

impl From<Vec<Snapshot>> for History {
    fn from(mut snapshots: Vec<Snapshot>) -> Self {
        snapshots.sort_by_key(|snapshot| Reverse(snapshot.version));
        snapshots.shrink_to_fit();
        Self(snapshots)
    }
}

impl History {
    /// All snapshots, newest first.
    pub fn all(&self) -> &[Snapshot] {
        &self.0
    }

    /// The newest snapshot.
    pub fn latest(&self) -> Option<&Snapshot> {
        self.0.first()
    }

    /// The snapshot of a revision.
    pub fn get(&self, version: u64) -> Option<&Snapshot> {
        self.0.iter().find(|snapshot| snapshot.version == version)
    }

    /// Adds a snapshot, in place of any other of its revision and of a placeholder.
    pub fn put(&mut self, snapshot: Snapshot) {
        self.0
            .retain(|other| other.version != snapshot.version && !other.is_placeholder());
        let at = self
            .0
            .partition_point(|other| other.version > snapshot.version);
        self.0.insert(at, snapshot);
    }

    /// The newest good revision before the latest.
    pub fn rollback_target(&self, ignore_tests: bool) -> Option<&Snapshot> {
        self.0.iter().skip(1).find(|snapshot| {
            matches!(snapshot.status.as_str(), "deployed" | "superseded")
                && (ignore_tests || !snapshot.failed_a_test())
        })
    }

    /// Drops everything older than the rollback target.
    pub fn cut_after_target(&mut self, ignore_tests: bool) {
        match self
            .rollback_target(ignore_tests)
            .map(|target| target.version)
        {
            Some(oldest) => self.0.retain(|snapshot| snapshot.version >= oldest),
            None => self.cut(),
        }
    }

    /// Drops all but the newest.
    pub fn keep_only_latest(&mut self) {
        self.0.truncate(1);
    }

    /// Drops all but the newest few.
    pub fn cut(&mut self) {
        self.0.truncate(KEPT);
    }
}

/// A stored revision as it was last seen.
#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Snapshot {
    /// The format of the digest.
    #[serde(default, skip_serializing_if = "is_default")]
    pub api_version: String,
    /// The digest of the stored record.
    pub digest: String,
    /// The release's name.
    pub name: String,
    /// The release's namespace.
    pub namespace: String,
    /// The revision.
    #[schemars(with = "i64")]
    pub version: u64,
    /// Helm's status of the revision.
    pub status: String,
    /// The action that last wrote it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub action: String,
    /// The chart's name.
    pub chart_name: String,
    /// The chart's version.
    pub chart_version: String,
    /// The chart's appVersion.
    #[serde(default, skip_serializing_if = "is_default")]
    pub app_version: String,
    /// The digest of the values.
    pub config_digest: String,
    /// When the release was first deployed.
    pub first_deployed: Time,
    /// When this revision was deployed.
    pub last_deployed: Time,
    /// When it was uninstalled.
    #[serde(skip_serializing_if = "is_default")]
    pub deleted: Option<Time>,
    /// The last run of each test, once tests have run.
    #[serde(skip_serializing_if = "is_default")]
    pub test_hooks: Option<BTreeMap<String, TestRun>>,
    /// The digest of the OCI artifact.
    #[serde(default, skip_serializing_if = "is_default")]
    pub oci_digest: String,
}

impl Snapshot {
    /// As in `apps/web.v3 with chart web@1.2.0`.
    pub fn describe(&self) -> String {
        format!(
            "{} with chart {}@{}",
            self.full_name(),
            self.chart_name,
            self.chart_version
        )
    }

    /// As in `apps/web.v3`.
    pub fn full_name(&self) -> String {
        format!("{}/{}.v{}", self.namespace, self.name, self.version)
    }

    /// Whether it only says where a first attempt went to work before its runner was lost.
    pub fn is_placeholder(&self) -> bool {
        self.version == 0
    }

    /// Whether any test failed.
    pub fn failed_a_test(&self) -> bool {
        self.test_hooks
            .iter()
            .flatten()
            .any(|(_, run)| run.phase == "Failed")
    }

    /// Whether the tests came to a verdict.
    pub fn tested(&self) -> bool {
        let passed =
            |runs: &BTreeMap<_, TestRun>| runs.values().all(|run| run.phase == "Succeeded");
        self.failed_a_test() || self.test_hooks.as_ref().is_some_and(passed)
    }
}

/// The last run of a test.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct TestRun {
    /// When it started.
    #[serde(skip_serializing_if = "is_default")]
    pub last_started: Option<Time>,
    /// When it ended.
    #[serde(skip_serializing_if = "is_default")]
    pub last_completed: Option<Time>,
    /// Running, Succeeded, Failed or Unknown.
    #[serde(skip_serializing_if = "is_default")]
    pub phase: String,
}
