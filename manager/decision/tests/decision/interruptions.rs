//! What follows an action that came to no verdict, and when a wait may be ended early.

use pinnace_api::helm_release::Attempt::{Install, Upgrade};
use pinnace_decision::{
    Inputs,
    Next::{self, Run},
    Stall::{MissingRollbackTarget, RetriesExceeded},
    Step, cutting, target_change,
};
use pinnace_proto::Record;
use pinnace_record::UNFINISHED_LABEL;
use serde_json::{Value, json};

use crate::table::judge;
use crate::world::{inputs, ledger, map, record, release, snapshot};

/// A record whose label is `label`, with `SAME` for today's inputs.
fn unfinished(version: u64, status: &str, label: &str) -> Record {
    let mut record = record(version, status);
    let today = inputs().wanted.fingerprint(&release(&Value::Null));
    (record.labels).insert(UNFINISHED_LABEL.into(), label.replace("SAME", &today));
    record
}

#[test]
fn an_unfinished_action_is_carried_on() {
    for (label, expected) in [
        ("install.2.0.SAME.open", Step::Resume(Install)),
        ("upgrade.2.0.SAME.open", Step::Resume(Upgrade)),
        ("upgrade.2.1.SAME.cut", Step::Resume(Upgrade)),
        ("install.2.0.other.open", Step::FinishOutdated(Install)),
        ("rollback-1.2.0.other.open", Step::ResumeRollback(1)),
        ("install.2.1.other.cut", Step::Upgrade),
        // Helm copied it from an earlier revision.
        ("install.1.0.SAME.open", Step::Upgrade),
    ] {
        let records = [unfinished(2, "failed", label)];
        assert_eq!(
            judge(&json!({}), &json!({}), &records, false).1,
            Run(expected),
            "{label}"
        );
    }
}

#[test]
fn only_an_interrupted_remediation_finishes_its_uninstall() {
    let (lost, stuck) = (
        unfinished(1, "uninstalling", "uninstall.1.0.SAME.open"),
        record(1, "uninstalling"),
    );
    for (newest, failures, forced, expected) in [
        (&lost, 1, false, Run(Step::Remove)),
        (&lost, 0, false, Run(Step::Upgrade)),
        (&stuck, 1, false, Run(Step::Upgrade)),
        (&stuck, 2, false, Next::Stall(RetriesExceeded)),
        (&stuck, 2, true, Run(Step::Upgrade)),
    ] {
        let spec =
            json!({"install": {"remediation": {"retries": 1, "remediateLastFailure": true}}});
        let status = json!({"lastAttemptedReleaseAction": "install", "installFailures": failures});
        let next = judge(&spec, &status, std::slice::from_ref(newest), forced).1;
        assert_eq!(next, expected, "{:?} {failures}", newest.labels);
    }
}

#[test]
fn a_revision_that_was_cut_short_costs_no_later_retry() {
    let spec = json!({"upgrade": {"remediation": {"retries": 1}}});
    let history = [2, 1].map(|version| snapshot(version, "failed", &Value::Null));
    let status =
        json!({"history": history, "lastAttemptedReleaseAction": "upgrade", "upgradeFailures": 1});
    for (first, expected) in [
        (
            unfinished(1, "failed", "install.1.1.other.cut"),
            Run(Step::Upgrade),
        ),
        (record(1, "failed"), Next::Stall(MissingRollbackTarget)),
    ] {
        assert_eq!(
            judge(&spec, &status, &[record(2, "failed"), first], false).1,
            expected
        );
    }
}

#[test]
fn a_lost_first_attempt_is_remembered_by_name() {
    let mut first = ledger(&Value::Null);
    first.aim(&inputs());
    first.lose(Step::Install, &inputs().wanted, "RunnerLost", String::new());
    let renamed = ledger(&json!({"spec": {"releaseName": "other"}, "status": first.status}));
    assert_eq!(target_change(&renamed, "web"), Some("release name"));
}

#[test]
fn a_wait_is_ended_only_if_its_outcome_changes_nothing() {
    let retries = json!({"remediation": {"retries": 1}});
    let at_intervals =
        json!({"remediation": {"retries": 1}, "strategy": {"name": "RetryOnFailure"}});
    for (then, now, replicas, ends) in [
        (json!({}), json!({}), 2, true),
        (json!({}), json!({"postRenderers": [{}]}), 1, true),
        (
            json!({"install": at_intervals}),
            json!({"upgrade": at_intervals}),
            2,
            true,
        ),
        (
            json!({}),
            json!({"timeout": "1s", "driftDetection": {"mode": "warn"}}),
            1,
            false,
        ),
        (json!({"install": retries}), json!({}), 2, false),
        (json!({}), json!({"upgrade": retries}), 2, false),
        (
            json!({}),
            json!({"upgrade": {"preserveValues": true}}),
            2,
            false,
        ),
        (json!({}), json!({"releaseName": "other"}), 2, false),
        (json!({}), json!({"suspend": true}), 2, false),
    ] {
        let (ledger, running) = (ledger(&json!({"spec": then})), inputs().wanted);
        let new = Inputs::new(
            running.chart.clone(),
            map(&json!({"replicas": replicas})),
            ledger.defaults,
        );
        let edited = release(&json!({"spec": now}));
        let ended =
            cutting::upgrade_follows_either_way(&ledger, Install, &running, &edited, &new.wanted);
        assert_eq!(ended, ends, "{then} {now} {replicas}");
    }
}
