//! Keeps the history and inventory in step with what a job stored.

use std::collections::BTreeMap;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use pinnace_api::helm_release::{
    Inventory, InventoryEntry, InventoryObject, SNAPSHOT_VERSION, Snapshot, Status, TestRun,
};
use pinnace_proto::{JobResult, ObjectId, Record};

use super::StatusDraft;

/// RBAC names may hold colons, which inventories spell as two underscores.
const RBAC_GROUP: &str = "rbac.authorization.k8s.io";

fn time(seconds: i64) -> Option<Time> {
    Timestamp::from_second(seconds)
        .ok()
        .filter(|_| seconds != 0)
        .map(Time)
}

pub(super) fn of(record: &Record, action: &str, oci_digest: &str) -> Snapshot {
    let required = |seconds| time(seconds).unwrap_or(Time(Timestamp::UNIX_EPOCH));
    Snapshot {
        api_version: SNAPSHOT_VERSION.to_owned(),
        digest: record.digest.clone(),
        name: record.name.clone(),
        namespace: record.namespace.clone(),
        version: record.version,
        status: record.status.clone(),
        action: action.to_owned(),
        chart_name: record.chart_name.clone(),
        chart_version: record.chart_version.clone(),
        app_version: record.app_version.clone(),
        config_digest: record.config_digest.clone(),
        first_deployed: required(record.first_deployed),
        last_deployed: required(record.last_deployed),
        deleted: time(record.deleted),
        test_hooks: None,
        oci_digest: oci_digest.to_owned(),
    }
}

fn entry(object: &ObjectId) -> InventoryEntry {
    let ObjectId {
        group,
        version,
        kind,
        namespace,
        name,
    } = object;
    let name = if group == RBAC_GROUP {
        name.replace(':', "__")
    } else {
        name.clone()
    };
    InventoryEntry {
        id: format!("{namespace}_{name}_{group}_{kind}").into(),
        v: version.as_str().into(),
    }
}

/// The release's objects that outlive the namespace `going`, as `Kind/namespace/name`.
pub fn left_behind(status: &Status, going: Option<&str>) -> Vec<String> {
    let describe = |entry: &InventoryEntry| {
        let InventoryObject {
            namespace,
            name,
            kind,
            ..
        } = entry.object()?;
        match namespace {
            "" => Some(format!("{kind}/{name}")),
            _ if Some(namespace) == going => None,
            _ => Some(format!("{kind}/{namespace}/{name}")),
        }
    };
    status
        .inventory
        .iter()
        .flat_map(|inventory| &inventory.entries)
        .filter_map(describe)
        .collect()
}

impl StatusDraft {
    /// Adds the revision that a job made, if it made one, and refreshes those that it superseded.
    pub(super) fn add_revision(
        &mut self,
        result: &JobResult,
        action: &str,
        superseded_action: &str,
        oci_digest: &str,
    ) -> Option<Snapshot> {
        let made = of(
            result.written.iter().max_by_key(|record| record.version)?,
            action,
            oci_digest,
        );
        self.refresh_snapshots(&result.written, Some(superseded_action));
        self.status.history.put(made.clone());
        if let Some(inventory) = &result.inventory {
            self.status.inventory = Some(Inventory {
                entries: inventory.objects.iter().map(entry).collect(),
            });
        }
        Some(made)
    }

    /// Keeps the CRDs of an earlier inventory. A rollback has no chart to list them from.
    pub(super) fn keep_crds(&mut self, earlier: Option<Inventory>) {
        let Some(Inventory { entries }) = &mut self.status.inventory else {
            return;
        };
        for entry in earlier.into_iter().flat_map(|inventory| inventory.entries) {
            let is_crd = entry
                .object()
                .is_some_and(|object| object.kind == "CustomResourceDefinition");
            if is_crd && !entries.contains(&entry) {
                entries.push(entry);
            }
        }
    }

    /// Takes new snapshots of the revisions that are already in the history.
    pub(super) fn refresh_snapshots(&mut self, written: &[Record], action: Option<&str>) {
        for record in written {
            if let Some(old) = self.status.history.get(record.version) {
                let new = of(record, action.unwrap_or(&old.action), &old.oci_digest);
                self.status.history.put(Snapshot {
                    test_hooks: old.test_hooks.clone(),
                    ..new
                });
            }
        }
    }

    /// Notes the test runs on the latest snapshot, and returns it.
    pub(super) fn add_test_runs(&mut self, result: &JobResult) -> Option<Snapshot> {
        let latest = self.status.history.latest()?;
        let passed = result.storage.iter().filter(|_| result.failure.is_none());
        let mut seen = result
            .written
            .iter()
            .chain(passed.flat_map(|storage| &storage.records));
        let Some(record) = seen.find(|record| record.version == latest.version) else {
            return Some(latest.clone());
        };
        let test_hooks = Some(self.test_runs(record));
        let tested = Snapshot {
            test_hooks,
            ..of(record, &latest.action, &latest.oci_digest)
        };
        self.status.history.put(tested.clone());
        Some(tested)
    }

    fn test_runs(&self, record: &Record) -> BTreeMap<String, TestRun> {
        (record.test_hooks.iter())
            .filter(|hook| self.release.spec.test.selects(&hook.name))
            .map(|hook| {
                let (last_started, last_completed) = (time(hook.started), time(hook.completed));
                (
                    hook.name.clone(),
                    TestRun {
                        last_started,
                        last_completed,
                        phase: hook.phase.clone(),
                    },
                )
            })
            .collect()
    }

    /// Starts the history of a release that a `v2beta1` controller made, which kept only a revision number.
    pub fn adopt_legacy(&mut self, newest: Option<&Record>) {
        let revision = u64::try_from(std::mem::take(&mut self.status.last_release_revision));
        let record = newest.filter(|record| revision == Ok(record.version));
        let Some(record) = record.filter(|_| self.status.history.latest().is_none()) else {
            return;
        };
        let mut snapshot = of(record, "", "");
        if self.release.spec.test.enable {
            snapshot.test_hooks = Some(self.test_runs(record));
        }
        self.status.history.put(snapshot);
    }
}
