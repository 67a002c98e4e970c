//! What follows an action that came to no verdict.

use pinnace_api::helm_release::Attempt::{Install, Upgrade};
use pinnace_decision::{
    End,
    Next::{self, Run},
    Stall::RetriesExceeded,
    Step, classify, decide, job, target_change,
};
use pinnace_proto::{FailureKind, JobResult, Record};
use pinnace_record::UNFINISHED_LABEL;
use serde_json::{Value, json};

use crate::table::judge;
use crate::world::{draft, inputs, record};

/// The note of a job for this step, under this spec and status.
fn note(step: Step, spec: &Value, status: &Value) -> String {
    let draft = draft(&json!({"spec": spec, "status": status}));
    job::build(&draft, step, &inputs(), "")
        .target
        .expect("a target")
        .note
}

fn unfinished(version: u64, status: &str, work: &str, note: &str) -> Record {
    let mut record = record(version, status);
    (record.labels).insert(UNFINISHED_LABEL.into(), format!("{work}.0.{note}"));
    record
}

fn outdated(remediated: bool) -> Step {
    Step::FinishOutdated {
        attempt: Install,
        remediated,
    }
}

fn retries(count: i64) -> Value {
    json!({"install": {"remediation": {"retries": count}}})
}

#[test]
fn an_unfinished_action_is_carried_on() {
    let none = &json!({});
    let same = note(Step::Install, none, none);
    let earlier = |failures| {
        let mut spec = retries(1);
        spec["postRenderers"] = json!([{}]);
        note(Step::Install, &spec, &json!({"installFailures": failures}))
    };
    for (work, note, expected) in [
        ("install.2", &same, Step::Resume(Install)),
        ("upgrade.2", &same, Step::Resume(Upgrade)),
        ("install.2", &earlier(0), outdated(true)),
        ("install.2", &earlier(1), outdated(false)),
        ("rollback-1.2", &earlier(0), Step::ResumeRollback(1)),
        // Helm copied it from an earlier revision.
        ("install.1", &same, Step::Upgrade),
    ] {
        let records = [unfinished(2, "failed", work, note)];
        assert_eq!(
            judge(none, none, &records, false).1,
            Run(expected),
            "{work} {note}"
        );
    }
}

#[test]
fn an_outdated_failure_is_remediated_only_if_both_specs_ask() {
    for (then, today, expected) in [
        (true, 1, Step::Remove),
        (true, 0, Step::Upgrade),
        (false, 1, Step::Upgrade),
    ] {
        let (mut draft, failed) = (
            draft(&json!({"spec": retries(today)})),
            [record(1, "failed")],
        );
        let mut result = JobResult::failed(FailureKind::Action, "cause");
        result.written = failed.to_vec();
        let entered = draft.record_result(outdated(then), &inputs().wanted, &result);
        assert_eq!(
            entered,
            if expected == Step::Remove {
                Ok(())
            } else {
                Err(End::Again)
            }
        );
        let state = classify(&draft, &inputs(), failed.first());
        assert_eq!(
            decide(&draft, state, &failed),
            Run(expected),
            "{then} {today}"
        );
        assert_eq!(draft.status.install_failures, 0);
    }
}

#[test]
fn only_an_interrupted_remediation_finishes_its_uninstall() {
    let lost = |step| {
        unfinished(
            1,
            "uninstalling",
            "uninstall.1",
            &note(step, &retries(1), &json!({})),
        )
    };
    let (remedy, rename, stuck) = (
        lost(Step::Remove),
        lost(Step::Uninstall),
        record(1, "uninstalling"),
    );
    for (newest, today, failures, forced, expected) in [
        (&remedy, 1, 1, false, Run(Step::Remove)),
        (&remedy, 1, 0, false, Run(Step::Remove)),
        (&remedy, 0, 0, false, Run(Step::Upgrade)),
        (&rename, 1, 0, false, Run(Step::Upgrade)),
        (&stuck, 1, 1, false, Run(Step::Upgrade)),
        (&stuck, 1, 2, false, Next::Stall(RetriesExceeded)),
        (&stuck, 1, 2, true, Run(Step::Upgrade)),
    ] {
        let status = json!({"lastAttemptedReleaseAction": "install", "installFailures": failures});
        let next = judge(
            &retries(today),
            &status,
            std::slice::from_ref(newest),
            forced,
        )
        .1;
        assert_eq!(next, expected, "{:?} {today} {failures}", newest.labels);
    }
}

#[test]
fn a_lost_first_attempt_is_remembered_by_name() {
    let mut first = draft(&Value::Null);
    first.note_inputs(&inputs());
    first.lose(Step::Install, &inputs().wanted, "RunnerLost", String::new());
    let renamed = draft(&json!({"spec": {"releaseName": "other"}, "status": first.status}));
    assert_eq!(target_change(&renamed, "web"), Some("release name"));
}
