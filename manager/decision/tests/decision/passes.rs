//! What results and requests do to the status.

use pinnace_api::conditions::{READY, Truth};
use pinnace_decision::{End, Ledger, State, Step, classify, left_behind};
use pinnace_proto::{Failure, FailureKind, Inventory, JobResult, Record};
use serde_json::{Value, json};

use crate::world::{inputs, ledger, record, snapshot};

fn upgrade_fails(ledger: &mut Ledger, kind: FailureKind, written: &[Record]) -> Result<(), End> {
    let failure = Some(Failure {
        kind: kind.into(),
        message: "cause".into(),
    });
    ledger.aim(&inputs());
    ledger.begin(Step::Upgrade);
    ledger.enter(
        Step::Upgrade,
        &inputs().wanted,
        &JobResult {
            failure,
            written: written.to_vec(),
            ..Default::default()
        },
    )
}

fn released(spec: &Value) -> Ledger {
    ledger(&json!({"spec": spec, "status": {"history": [snapshot(1, "deployed", &Value::Null)]}}))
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
        let mut ledger = released(&json!({}));
        assert_eq!(upgrade_fails(&mut ledger, kind, written), end, "{kind:?}");
        let status = &ledger.status;
        assert_eq!(
            (status.failures, status.upgrade_failures),
            counts,
            "{kind:?}"
        );
        assert!(status.conditions.is(READY, Truth::False));
        assert_eq!(
            (status.conditions.reason(READY), ledger.notices[0].reason),
            (reason, reason)
        );
    }
}

#[test]
fn a_post_renderer_that_fails_is_not_taken_for_released() {
    for strategy in ["RemediateOnFailure", "RetryOnFailure"] {
        let mut ledger =
            released(&json!({"postRenderers": [{}], "upgrade": {"strategy": {"name": strategy}}}));
        let end = upgrade_fails(&mut ledger, FailureKind::Action, &[]).unwrap_err();
        ledger.close(end);
        assert_eq!(
            classify(&ledger, &inputs(), Some(&record(1, "deployed"))),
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
        let mut ledger = ledger(&json!({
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
        ledger.aim(&inputs());
        let status = &ledger.status;
        assert_eq!(
            (ledger.pass.forced, status.failures == 0),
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
        (End::AwaitRelease, 0),
    ] {
        let mut ledger = ledger(&Value::Null);
        ledger.close(end);
        assert_eq!(ledger.status.observed_generation, observed, "{end:?}");
    }
}

#[test]
fn objects_in_a_deleted_namespace_are_not_left_behind() {
    let ids = [
        "apps_web__Service",
        "other_web_apps_Deployment",
        "_web__view_rbac.authorization.k8s.io_ClusterRole",
    ];
    let ledger = ledger(
        &json!({"status": {"inventory": {"entries": ids.map(|id| json!({"id": id, "v": "v1"}))}}}),
    );
    assert_eq!(
        left_behind(&ledger.status, Some("apps")),
        ["Deployment/other/web", "ClusterRole/web:view"]
    );
    assert_eq!(left_behind(&ledger.status, None)[0], "Service/apps/web");
}

#[test]
fn a_rollback_keeps_the_charts_crds_in_the_inventory() {
    let ids = [
        "apps_new__Service",
        "_webs.example.com_apiextensions.k8s.io_CustomResourceDefinition",
    ];
    let mut ledger = ledger(&json!({"status": {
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
        ledger.enter(Step::Rollback(1), &inputs().wanted, &result),
        Err(End::Backoff)
    );
    assert_eq!(
        left_behind(&ledger.status, None),
        ["CustomResourceDefinition/webs.example.com"]
    );
}
