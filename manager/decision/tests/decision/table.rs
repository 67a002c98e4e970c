//! From spec, status and storage to the next step.

use pinnace_decision::{
    Next::{self, Done, Pause, Run},
    Stall::{MissingRollbackTarget, RetriesExceeded},
    State, Step, classify, decide, target_change,
};
use pinnace_proto::Record;
use serde_json::{Value, json};

use crate::world::{draft, inputs, record, snapshot};

const NONE: &Value = &Value::Null;

pub fn judge(spec: &Value, status: &Value, records: &[Record], forced: bool) -> (State, Next) {
    let mut draft = draft(&json!({"spec": spec, "status": status}));
    draft.pass.forced = forced;
    let state = classify(&draft, &inputs(), records.first());
    (state, decide(&draft, state, records))
}

fn with_latest(overlay: &Value) -> Value {
    json!({"history": [snapshot(1, "deployed", overlay)], "lastAttemptedReleaseAction": "install"})
}

#[test]
fn the_newest_record_picks_the_state_and_step() {
    let foreign = |status| Record {
        labels: [].into(),
        ..record(2, status)
    };
    let known = with_latest(NONE);
    for (status, newest, expected) in [
        (&json!({}), None, (State::Absent, Step::Install)),
        (&known, None, (State::Absent, Step::Install)),
        (
            &known,
            Some(record(1, "uninstalled")),
            (State::Absent, Step::Install),
        ),
        (
            &known,
            Some(record(2, "pending-upgrade")),
            (State::Locked, Step::Unlock(2)),
        ),
        (
            &known,
            Some(record(1, "uninstalling")),
            (State::Uninstalling, Step::Upgrade),
        ),
        (
            &known,
            Some(record(1, "superseded")),
            (State::Unmanaged, Step::Upgrade),
        ),
        (
            &known,
            Some(record(1, "nonsense")),
            (State::Unmanaged, Step::Upgrade),
        ),
        (
            &json!({}),
            Some(record(1, "deployed")),
            (State::Unmanaged, Step::Upgrade),
        ),
        (
            &known,
            Some(record(2, "deployed")),
            (State::Unmanaged, Step::Upgrade),
        ),
        (
            &known,
            Some(foreign("failed")),
            (State::Unmanaged, Step::Upgrade),
        ),
        (
            &known,
            Some(record(2, "failed")),
            (State::Unmanaged, Step::Upgrade),
        ),
    ] {
        let judged = judge(&json!({}), status, newest.as_slice(), false);
        assert_eq!(judged, (expected.0, Run(expected.1)), "{status} {newest:?}");
    }
}

#[test]
fn a_deployed_record_is_compared_with_the_spec() {
    let tests = |phase| with_latest(&json!({"testHooks": {"t": {"phase": phase}}}));
    let (tested, shaped) = (
        json!({"test": {"enable": true}}),
        json!({"postRenderers": []}),
    );
    let mut observed = with_latest(NONE);
    observed["observedGeneration"] = 2.into();
    for (spec, status, expected) in [
        (&json!({}), with_latest(NONE), (State::InSync, Done)),
        (
            &json!({}),
            with_latest(&json!({"apiVersion": "", "digest": "x"})),
            (State::InSync, Done),
        ),
        (
            &json!({}),
            with_latest(&json!({"configDigest": "x"})),
            (State::OutOfSync, Run(Step::Upgrade)),
        ),
        (
            &shaped,
            with_latest(NONE),
            (State::OutOfSync, Run(Step::Upgrade)),
        ),
        (&shaped, observed, (State::InSync, Done)),
        (
            &tested,
            with_latest(NONE),
            (State::Untested, Run(Step::Test)),
        ),
        (
            &tested,
            tests("Running"),
            (State::Untested, Run(Step::Test)),
        ),
        (
            &tested,
            with_latest(&json!({"testHooks": {}})),
            (State::InSync, Done),
        ),
        (&tested, tests("Succeeded"), (State::InSync, Done)),
        (
            &tested,
            tests("Failed"),
            (State::Failed, Run(Step::Upgrade)),
        ),
        (
            &json!({"test": {"enable": true, "ignoreFailures": true}}),
            tests("Failed"),
            (State::InSync, Done),
        ),
        (
            &json!({"driftDetection": {"mode": "warn"}}),
            with_latest(NONE),
            (State::InSync, Run(Step::DetectDrift)),
        ),
        (
            &json!({"driftDetection": {"mode": "enabled"}}),
            with_latest(NONE),
            (State::InSync, Run(Step::CorrectDrift)),
        ),
    ] {
        assert_eq!(
            judge(spec, &status, &[record(1, "deployed")], false),
            expected,
            "{spec} {status}"
        );
    }
    let other_chart = Record {
        chart_version: "0.9.0".into(),
        ..record(1, "deployed")
    };
    assert_eq!(
        judge(&json!({}), &with_latest(NONE), &[other_chart], false).0,
        State::OutOfSync
    );
    assert_eq!(
        judge(
            &json!({}),
            &with_latest(NONE),
            &[record(1, "deployed")],
            true
        )
        .1,
        Run(Step::Upgrade)
    );
}

#[test]
fn a_failure_is_remediated_as_the_last_action_says() {
    let stall = Next::Stall(RetriesExceeded);
    for (action, settings, failures, forced, expected) in [
        ("install", json!({}), 0, false, Run(Step::Upgrade)),
        ("install", json!({}), 1, false, stall),
        ("install", json!({}), 1, true, Run(Step::Upgrade)),
        (
            "install",
            json!({"remediation": {"retries": 1}}),
            1,
            false,
            Run(Step::Remove),
        ),
        (
            "install",
            json!({"remediation": {"retries": 1}}),
            2,
            false,
            stall,
        ),
        (
            "install",
            json!({"remediation": {"retries": -1}}),
            99,
            false,
            Run(Step::Remove),
        ),
        (
            "install",
            json!({"remediation": {"remediateLastFailure": true}}),
            1,
            false,
            Run(Step::Remove),
        ),
        (
            "install",
            json!({"strategy": {"name": "RetryOnFailure"}}),
            9,
            false,
            Run(Step::Upgrade),
        ),
        ("upgrade", json!({}), 1, false, stall),
        (
            "upgrade",
            json!({"remediation": {"retries": 1}}),
            2,
            false,
            Run(Step::Rollback(1)),
        ),
        (
            "upgrade",
            json!({"remediation": {"retries": 1, "remediateLastFailure": false}}),
            2,
            false,
            stall,
        ),
        (
            "upgrade",
            json!({"remediation": {"retries": 1, "strategy": "uninstall"}}),
            1,
            false,
            Run(Step::Remove),
        ),
    ] {
        let status = json!({
            "history": [snapshot(2, "failed", NONE), snapshot(1, "deployed", NONE)],
            "lastAttemptedReleaseAction": action,
            format!("{action}Failures"): failures,
        });
        let records = [record(2, "failed"), record(1, "deployed")];
        let judged = judge(&json!({action: settings}), &status, &records, forced);
        assert_eq!(
            judged,
            (State::Failed, expected),
            "{action} {settings} {failures}"
        );
    }
}

#[test]
fn a_rollback_needs_an_intact_target_that_passed_its_tests() {
    let spec = json!({"upgrade": {"remediation": {"retries": 1}}});
    let failed_test = json!({"testHooks": {"t": {"phase": "Failed"}}});
    let (failed, good) = (record(2, "failed"), record(1, "deployed"));
    for (target, records, expected) in [
        (
            NONE,
            vec![failed.clone(), good.clone()],
            Run(Step::Rollback(1)),
        ),
        (NONE, vec![failed.clone()], Run(Step::Upgrade)),
        (
            &json!({"digest": "altered"}),
            vec![failed.clone(), good.clone()],
            Run(Step::Upgrade),
        ),
        (
            &failed_test,
            vec![failed, good],
            Next::Stall(MissingRollbackTarget),
        ),
    ] {
        let status = json!({
            "history": [snapshot(2, "failed", NONE), snapshot(1, "deployed", target)],
            "lastAttemptedReleaseAction": "upgrade",
            "upgradeFailures": 1,
        });
        assert_eq!(
            judge(&spec, &status, &records, false).1,
            expected,
            "{target} {}",
            records.len()
        );
    }
}

#[test]
fn a_pass_makes_one_attempt() {
    let mut draft = draft(NONE);
    draft.pass.ran.push(Step::Install);
    assert_eq!(decide(&draft, State::OutOfSync, &[]), Pause);
    assert_eq!(decide(&draft, State::Untested, &[]), Run(Step::Test));
}

#[test]
fn a_moved_or_renamed_release_is_uninstalled_first() {
    let status = json!({"history": [snapshot(1, "deployed", NONE)], "storageNamespace": "apps"});
    for (spec, chart, expected) in [
        (json!({}), "web", None),
        (
            json!({"storageNamespace": "other"}),
            "web",
            Some("storage namespace"),
        ),
        (
            json!({"targetNamespace": "other"}),
            "web",
            Some("release namespace"),
        ),
        (json!({"releaseName": "other"}), "web", Some("release name")),
        (json!({}), "other", Some("chart name")),
        (
            json!({"upgrade": {"chartNameChangeStrategy": "InPlaceUpdate"}}),
            "other",
            None,
        ),
    ] {
        assert_eq!(
            target_change(&draft(&json!({"spec": spec, "status": status})), chart),
            expected
        );
    }
}
