//! What the manager needs to know of a stored release. Manager and runner must agree on it, since
//! either one's summary may be compared with the other's.

use pinnace_record::{
    Algorithm, Labels, Metadata, OWNER_NAME_LABEL, Release, Time, config_digest, custom_labels,
};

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

#[cfg(test)]
mod tests {
    use pinnace_record::{Hook, HookEvent, owner_labels};

    use super::*;

    fn release() -> Release {
        let hook = |name: &str, event| Hook {
            name: name.into(),
            events: vec![event],
            ..Hook::default()
        };
        let manifest = "---\n# Source: a\nmetadata:\n  labels:\n    helm.toolkit.fluxcd.io/name: web\n    helm.toolkit.fluxcd.io/namespace: team\n";
        Release {
            version: 2,
            manifest: manifest.to_owned().into(),
            hooks: vec![
                hook("migrate", HookEvent::PreInstall),
                hook("smoke", HookEvent::Test),
            ],
            ..Release::default()
        }
    }

    #[test]
    fn a_known_revision_is_digested_as_its_snapshot_was() {
        let release = release();
        let digest = |version| {
            let known = [KnownRevision {
                version,
                digest_algorithm: "sha512".into(),
                oci_digest: "old".into(),
            }];
            summarise(
                &release,
                &Labels::new(),
                "",
                &known,
                Algorithm::Sha256,
                "new",
            )
            .digest
        };
        assert_eq!(digest(2), release.digest(Algorithm::Sha512, "old").as_str());
        assert_eq!(digest(1), release.digest(Algorithm::Sha256, "new").as_str());
    }

    #[test]
    fn the_owner_comes_from_the_secret_or_else_from_the_manifest() {
        let summary = |labels| summarise(&release(), &labels, "", &[], Algorithm::Sha256, "");
        assert_eq!(
            summary(owner_labels("other", "api")).labels,
            owner_labels("other", "api")
        );
        let unowned = summary(Labels::from([("owner".into(), "helm".into())]));
        assert_eq!(unowned.labels, owner_labels("team", "web"));
        assert_eq!(
            unowned.test_hooks,
            [TestHook {
                name: "smoke".into(),
                ..TestHook::default()
            }]
        );
    }
}
