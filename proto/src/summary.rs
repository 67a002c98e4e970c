//! What the manager needs to know of a stored release. Manager and runner must agree on it, since
//! either one's summary may be compared with the other's.

use pinnace_record::{Algorithm, Labels, Metadata, OWNER_NAME_LABEL, Release, Time, config_digest, custom_labels};

use crate::{KnownRevision, Record, TestHook};

/// Summarises a record, given all the labels and the resource version of its Secret.
///
/// A revision in `known` is digested as its snapshot was, so that the two can be compared. Any
/// other is digested with `algorithm` and `oci_digest`.
pub fn summarise<C: AsRef<Metadata>>(
    release: &Release<C>,
    labels: &Labels,
    resource_version: &str,
    known: &[KnownRevision],
    algorithm: Algorithm,
    oci_digest: &str,
) -> Record {
    let snapshot = known.iter().find(|known| known.version == release.version);
    let algorithm = snapshot
        .and_then(|snapshot| snapshot.digest_algorithm.parse().ok())
        .unwrap_or(algorithm);
    let oci_digest = snapshot.map_or(oci_digest, |snapshot| &snapshot.oci_digest);
    let mut labels = custom_labels(labels);
    if !labels.contains_key(OWNER_NAME_LABEL) {
        labels.extend(release.implied_owner_labels().unwrap_or_default());
    }
    let chart = release.chart.as_ref();
    let tests = release.hooks.iter().filter(|hook| hook.is_test());
    Record {
        name: release.name.clone(),
        namespace: release.namespace.clone(),
        version: release.version,
        status: release.info.status.to_string(),
        digest: release.digest(algorithm, oci_digest).into(),
        config_digest: config_digest(algorithm, &release.config).into(),
        chart_name: chart.name.clone(),
        chart_version: chart.version.clone(),
        app_version: chart.app_version.clone(),
        first_deployed: seconds(release.info.first_deployed),
        last_deployed: seconds(release.info.last_deployed),
        deleted: seconds(release.info.deleted),
        test_hooks: tests
            .map(|hook| TestHook {
                name: hook.name.clone(),
                started: seconds(hook.last_run.started_at),
                completed: seconds(hook.last_run.completed_at),
                phase: hook.last_run.phase.to_string(),
            })
            .collect(),
        labels,
        resource_version: resource_version.to_owned(),
        description: release.info.description.clone(),
    }
}

fn seconds(time: Option<Time>) -> i64 {
    time.map_or(0, Time::unix_seconds)
}
