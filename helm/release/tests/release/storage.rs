//! Records: their labels, size and number, and who may write them.

use pinnace_e2e::kind;
use pinnace_record::Status::{Deployed, Failed, PendingInstall, Superseded};
use pinnace_record::{Algorithm, Digest, Time};
use pinnace_release::{ErrorKind, Install, Stop};
use serde_json::json;

use crate::rig::{Rig, chart, config_map, deployment, desired, fails};
use crate::waiting::roll_out;

const FIRST: &str = "sh.helm.release.v1.app.v1";

#[test]
fn a_stopped_action_leaves_a_failed_record_and_an_interrupted_one_can_be_resumed() {
    for stop in [Stop::Cancelled, Stop::Interrupted] {
        let rig = Rig::new();
        let result = rig.during(
            || rig.install(&deployment("web", "")),
            || {
                rig.hear("waiting for Deployment/");
                let pending = rig.record(1);
                assert_eq!(pending.release.info.status, PendingInstall);
                assert_eq!(pending.labels["pinnace.dev/writer"], "test");
                let deadline: i64 = pending.labels[pinnace_record::writer::DEADLINE]
                    .parse()
                    .unwrap();
                assert!(
                    deadline > Time::now().unix_seconds() + 60,
                    "the deadline must outlast the timeout"
                );
                rig.stop.send_replace(Some(stop));
            },
        );
        assert_eq!(
            fails(result, &["context canceled"]).kind(),
            ErrorKind::Stopped(stop)
        );
        let failed = rig.record(1);
        assert_eq!(failed.release.info.status, Failed);
        let ours: Vec<&String> = failed
            .labels
            .keys()
            .filter(|key| key.starts_with("pinnace.dev/"))
            .collect();
        let lasting = ["pinnace.dev/owner-name", "pinnace.dev/public-values"];
        if stop == Stop::Cancelled {
            assert_eq!(ours, lasting);
            continue;
        }
        assert_eq!(ours, [&lasting[..], &["pinnace.dev/unfinished"]].concat());

        rig.stop.send_replace(None);
        roll_out(&rig, "web");
        rig.act(async |session| session.resume(None, &rig.execution).await)
            .unwrap();
        assert_eq!(
            (rig.statuses(), rig.record(1).unfinished()),
            (vec![Deployed], None)
        );
    }
}

#[test]
fn a_writer_that_lost_its_record_cannot_write_it() {
    let rig = Rig::new();
    let result = rig.during(
        || rig.install(&deployment("web", "")),
        || {
            rig.hear("waiting for Deployment/");
            assert_eq!(
                fails(rig.upgrade(""), &["another operation"]).kind(),
                ErrorKind::Conflict
            );
            rig.act(async |session| session.unlock(1).await).unwrap();
            roll_out(&rig, "web");
        },
    );
    assert_eq!(
        fails(result, &["changed by another writer"]).kind(),
        ErrorKind::Conflict
    );
    assert_eq!(rig.statuses(), [Failed]);
    assert_eq!(
        rig.record(1).release.info.description,
        "Release unlocked from stale 'pending-install' state"
    );
}

#[test]
fn an_annotation_on_the_secret_is_no_other_writer() {
    let rig = Rig::new();
    let result = rig.during(
        || rig.install(&deployment("web", "")),
        || {
            rig.hear("waiting for Deployment/");
            rig.api(kind::SECRET).patch(
                FIRST,
                &json!({"metadata": {"annotations": {"backed-up": "yes"}}}),
            );
            roll_out(&rig, "web");
        },
    );
    result.unwrap();
    assert_eq!(rig.statuses(), [Deployed]);
}

#[test]
fn history_is_pruned() {
    let mut rig = Rig::new();
    rig.target.max_history = 2;
    rig.install("").unwrap();
    rig.upgrade("").unwrap();
    rig.upgrade("").unwrap();
    rig.rollback(2).unwrap();
    assert_eq!(
        rig.act(async |session| Ok(session.history())).unwrap(),
        [(3, Superseded), (4, Deployed)]
    );
    assert_eq!(
        fails(rig.rollback(1), &["release has no 1 version"]).kind(),
        ErrorKind::NotFound
    );
}

#[test]
fn a_record_too_large_is_refused_before_anything_is_written() {
    let rig = Rig::new();
    let noise: String = (0_u32..30_000)
        .map(|seed| {
            Digest::of(Algorithm::Sha256, &seed.to_le_bytes())
                .hex()
                .to_owned()
        })
        .collect();
    let chart = chart(&config_map("a", ""))
        .file("files/noise.txt", noise)
        .file("crds/widget.yaml", rig.widget_crd(&["v1"]).to_string());
    fails(
        rig.install_with(desired(&chart), Install::default()),
        &["files/noise.txt"],
    );
    assert!(rig.statuses().is_empty() && rig.config_maps().is_empty());
    assert!(
        rig.crds()
            .find(&format!("widgets.{}", rig.group()))
            .is_none()
    );
}

#[test]
fn a_corrupt_record_is_named() {
    let rig = Rig::new();
    rig.install("").unwrap();
    rig.api(kind::SECRET)
        .patch(FIRST, &json!({"stringData": {"release": "rubbish"}}));
    assert!(fails(rig.upgrade(""), &[FIRST, "restore or delete this Secret"]).is_corrupt());
}
