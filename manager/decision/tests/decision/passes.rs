//! What results and requests do to the status.

use pinnace_api::conditions::{READY, Truth};
use pinnace_decision::{End, Next, Pass, State, StatusDraft, Step, classify, decide, left_behind};
use pinnace_proto::{Failure, FailureKind, Inventory, JobResult, Record};
use serde_json::{Value, json};

use crate::world::{draft, inputs, record, snapshot};

fn upgrade_fails(
    draft: &mut StatusDraft,
    kind: FailureKind,
    written: &[Record],
) -> Result<(), End> {
    let failure = Some(Failure {
        kind: kind.into(),
        message: "cause".into(),
        ..Failure::default()
    });
    draft.note_inputs(&inputs());
    draft.begin(Step::Upgrade);
    draft.record_result(
        Step::Upgrade,
        &inputs().wanted,
        &JobResult {
            failure,
            written: written.to_vec(),
            ..Default::default()
        },
    )
}

fn released(spec: &Value) -> StatusDraft {
    draft(&json!({"spec": spec, "status": {"history": [snapshot(1, "deployed", &Value::Null)]}}))
}

#[test]
fn only_a_verdict_on_a_stored_revision_spends_a_retry() {
    let stored = [record(2, "failed")];
    for (kind, written, end, counts, reason) in [
        (
            FailureKind::Action,
            &stored[..],
            Ok(()),
            (1, 1),
            "UpgradeFailed",
        ),
        (
            FailureKind::Action,
            &[],
            Err(End::Backoff),
            (1, 0),
            "UpgradeFailed",
        ),
        (
            FailureKind::Chart,
            &[],
            Err(End::Backoff),
            (0, 0),
            "ArtifactFailed",
        ),
        (
            FailureKind::Access,
            &[],
            Err(End::Backoff),
            (0, 0),
            "StateError",
        ),
        (
            FailureKind::Interrupted,
            &stored,
            Err(End::Backoff),
            (0, 0),
            "Interrupted",
        ),
        (
            FailureKind::Cancelled,
            &stored,
            Err(End::Again),
            (0, 0),
            "HealthCheckCanceled",
        ),
    ] {
        let mut draft = released(&json!({}));
        assert_eq!(upgrade_fails(&mut draft, kind, written), end, "{kind:?}");
        let status = &draft.status;
        assert_eq!(
            (status.failures, status.upgrade_failures),
            counts,
            "{kind:?}"
        );
        assert!(status.conditions.is(READY, Truth::False));
        assert_eq!(
            (status.conditions.reason(READY), draft.notices[0].reason),
            (reason, reason)
        );
    }
}

#[test]
fn a_post_renderer_that_fails_is_not_taken_for_released() {
    for strategy in ["RemediateOnFailure", "RetryOnFailure"] {
        let mut draft =
            released(&json!({"postRenderers": [{}], "upgrade": {"strategy": {"name": strategy}}}));
        let end = upgrade_fails(&mut draft, FailureKind::Action, &[]).unwrap_err();
        draft.close(end);
        assert_eq!(
            classify(&draft, &inputs(), Some(&record(1, "deployed"))),
            State::OutOfSync,
            "{strategy}"
        );
    }
}

#[test]
fn force_and_reset_act_once_and_only_with_their_reconcile_request() {
    for (requested, token, handled, acts) in [
        ("b", "b", "a", true),
        ("b", "a", "", false),
        ("b", "b", "b", false),
        ("a", "a", "", false),
    ] {
        let mut draft = draft(&json!({
            "metadata": {"annotations": {
                "reconcile.fluxcd.io/requestedAt": requested,
                "reconcile.fluxcd.io/forceAt": token,
                "reconcile.fluxcd.io/resetAt": token,
            }},
            "status": {
                "lastHandledReconcileAt": "a", "lastHandledForceAt": handled, "lastHandledResetAt": handled,
                "lastAttemptedGeneration": 2, "lastAttemptedRevision": "1.0.0", "failures": 3,
            },
        }));
        draft.note_inputs(&inputs());
        let status = &draft.status;
        assert_eq!(
            (draft.pass.forced, status.failures == 0),
            (acts, acts),
            "{requested} {token} {handled}"
        );
        assert_eq!(
            [&status.last_handled_force_at, &status.last_handled_reset_at],
            [token, token]
        );
    }
}

#[test]
fn the_generation_is_observed_only_when_nothing_is_left_to_do_now() {
    for (end, observed) in [
        (End::Settled, 2),
        (End::Stalled, 2),
        (End::Suspended, 2),
        (End::Backoff, 0),
        (End::AwaitDependency, 0),
    ] {
        let mut draft = draft(&Value::Null);
        draft.close(end);
        assert_eq!(draft.status.observed_generation, observed, "{end:?}");
    }
}

#[test]
fn objects_in_a_deleted_namespace_are_not_left_behind() {
    let ids = [
        "apps_web__Service",
        "other_web_apps_Deployment",
        "_web__view_rbac.authorization.k8s.io_ClusterRole",
    ];
    let draft = draft(
        &json!({"status": {"inventory": {"entries": ids.map(|id| json!({"id": id, "v": "v1"}))}}}),
    );
    assert_eq!(
        left_behind(&draft.status, Some("apps")),
        ["Deployment/other/web", "ClusterRole/web:view"]
    );
    assert_eq!(left_behind(&draft.status, None)[0], "Service/apps/web");
}

#[test]
fn a_rollback_keeps_the_charts_crds_in_the_inventory() {
    let ids = [
        "apps_new__Service",
        "_webs.example.com_apiextensions.k8s.io_CustomResourceDefinition",
    ];
    let mut draft = draft(&json!({"status": {
        "history": [snapshot(2, "failed", &Value::Null), snapshot(1, "deployed", &Value::Null)],
        "inventory": {"entries": ids.map(|id| json!({"id": id, "v": "v1"}))},
    }}));
    let written = vec![record(3, "deployed")];
    let result = JobResult {
        written,
        inventory: Some(Inventory::default()),
        ..Default::default()
    };
    assert_eq!(
        draft.record_result(Step::Rollback(1), &inputs().wanted, &result),
        Err(End::Backoff)
    );
    assert_eq!(
        left_behind(&draft.status, None),
        ["CustomResourceDefinition/webs.example.com"]
    );
}

#[test]
fn a_deferred_remediation_runs_only_if_todays_spec_asks_for_one() {
    for (retries, step) in [(3, Step::Remove), (0, Step::Upgrade)] {
        let mut draft = draft(&json!({
            "spec": {"install": {"remediation": {"retries": retries}}},
            "status": {"history": [snapshot(1, "failed", &Value::Null)], "lastAttemptedReleaseAction": "install"},
        }));
        draft.pass.ran.push(Step::Install);
        draft.withdraw(Step::Remove);
        draft.pass = Pass::default();
        draft.note_inputs(&inputs());
        assert_eq!(
            decide(&draft, State::Failed, &[record(1, "failed")]),
            Next::Run(step)
        );
    }
}
