//! The approval gate.

use std::sync::Arc;

use jiff::Timestamp;
use pinnace_api::conditions::{APPROVED, READY, RECONCILING, Truth};
use pinnace_decision::approval::{Change, GRANTED, NOT_REQUIRED, Proposal, Verdict};
use pinnace_decision::report::{Entry, Report};
use pinnace_decision::{Defaults, End, Next, State, StatusDraft, Step, classify};
use pinnace_format::values::merge;
use serde_json::{Value, json};

use crate::world::{draft, inputs, map, record, release, snapshot};

fn annotations(mode: &str, approve: &str) -> Value {
    json!({"metadata": {"uid": "u", "annotations": {"pinnace.dev/approval": mode, "pinnace.dev/approve": approve}}})
}

fn over(base: &Value, overlay: &Value) -> Value {
    let mut merged = map(base);
    merge(&mut merged, map(overlay));
    merged.into()
}

fn propose(draft: &StatusDraft, change: Change, revision: u64) -> Proposal {
    Proposal::new(&draft.release, change, &inputs().wanted, "a", revision).expect("an annotation")
}

fn report(action: &str, destructive: bool) -> Report {
    let entry = Entry {
        action: action.into(),
        destructive,
        ..Entry::default()
    };
    Report {
        changes: vec![entry],
        ..Report::default()
    }
}

/// The next reconcile, of an object with this overlay and the status that `before` left.
fn next(before: &StatusDraft, overlay: &Value) -> StatusDraft {
    let mut release = release(overlay);
    release.status = Some(before.status.clone());
    StatusDraft::new(Arc::new(release), Defaults::default(), || {
        Timestamp::UNIX_EPOCH
    })
}

/// A release that holds an upgrade of revision 1, and the plan's ID.
fn holding(overlay: &Value) -> (StatusDraft, String) {
    let mut draft = draft(overlay);
    draft.open();
    draft.note_inputs(&inputs());
    let id = propose(&draft, Change::Upgrade, 1).id(&report("update", false));
    draft.hold(&id, "summary");
    draft.close(End::Held { deleted: false });
    (draft, id.to_string())
}

#[test]
fn each_mode_holds_what_it_says() {
    use Change::{Install, Uninstall, Upgrade};
    for (mode, change, destructive, approved, expected) in [
        ("manual", Install, false, false, None),
        ("manual", Upgrade, false, false, None),
        ("manual", Upgrade, true, true, Some(GRANTED)),
        ("manual", Uninstall, false, true, Some(GRANTED)),
        ("destructive", Install, false, false, Some(NOT_REQUIRED)),
        ("destructive", Upgrade, false, false, Some(NOT_REQUIRED)),
        ("destructive", Upgrade, true, false, None),
        ("destructive", Upgrade, true, true, Some(GRANTED)),
        ("destructive", Uninstall, false, false, None),
        ("never", Upgrade, false, true, None),
        ("never", Uninstall, false, true, None),
        ("Manual", Upgrade, false, true, None),
        ("", Install, false, true, None),
    ] {
        let report = report("delete", destructive);
        let id = propose(&draft(&annotations(mode, "")), change, 1).id(&report);
        let given = if approved { id.to_string() } else { "x".into() };
        let draft = draft(&annotations(mode, &given));
        let released = propose(&draft, change, 1).release(&draft, &report);
        assert_eq!(released, expected, "{mode} {change:?} {destructive}");
    }
    let plain = release(&json!({}));
    assert!(Proposal::new(&plain, Install, &inputs().wanted, "", 0).is_none());
}

#[test]
fn the_id_follows_all_that_shapes_the_result_and_nothing_else() {
    let (manual, update) = (annotations("manual", ""), report("update", false));
    let id =
        |overlay: Value| propose(&draft(&over(&manual, &overlay)), Change::Upgrade, 1).id(&update);
    let base = id(json!({}));
    for (overlay, same) in [
        (
            json!({"spec": {"interval": "9m", "dependsOn": [{"name": "db"}]}}),
            true,
        ),
        (json!({"metadata": {"generation": 9}}), true),
        (json!({"metadata": {"uid": "other"}}), false),
        (
            json!({"spec": {"commonMetadata": {"labels": {"a": "b"}}}}),
            false,
        ),
        (
            json!({"spec": {"postRenderers": [{"kustomize": {}}]}}),
            false,
        ),
        (json!({"spec": {"upgrade": {"force": true}}}), false),
        (json!({"spec": {"serviceAccountName": "other"}}), false),
    ] {
        assert_eq!(id(overlay.clone()) == base, same, "{overlay}");
    }
    let draft = draft(&manual);
    let mut other_values = inputs().wanted;
    other_values.config_digest.push('0');
    let upgrade =
        |wanted, artifact| Proposal::new(&draft.release, Change::Upgrade, wanted, artifact, 1);
    let wanted = inputs().wanted;
    for other in [
        upgrade(&other_values, "a").expect("held").id(&update),
        upgrade(&wanted, "b").expect("held").id(&update),
        propose(&draft, Change::Upgrade, 2).id(&update),
        propose(&draft, Change::Install, 1).id(&update),
        propose(&draft, Change::Upgrade, 1).id(&report("delete", false)),
    ] {
        assert_ne!(other, base);
    }
}

#[test]
fn a_held_release_is_planned_again_only_for_a_reason() {
    let manual = annotations("manual", "");
    let (held, id) = holding(&manual);
    let requested = json!({"metadata": {"annotations": {"reconcile.fluxcd.io/requestedAt": "1"}}});
    for (overlay, revision, expected) in [
        (json!({}), 1, Verdict::Hold),
        (annotations("manual", "wrong"), 1, Verdict::Hold),
        (annotations("manual", &id), 1, Verdict::Plan),
        (annotations("destructive", ""), 1, Verdict::Plan),
        (json!({}), 2, Verdict::Plan),
        (
            json!({"spec": {"upgrade": {"force": true}}}),
            1,
            Verdict::Plan,
        ),
        (requested, 1, Verdict::Plan),
    ] {
        let draft = next(&held, &over(&manual, &overlay));
        let verdict = propose(&draft, Change::Upgrade, revision).verdict(&draft);
        assert_eq!(verdict, expected, "{overlay} at {revision}");
    }
}

#[test]
fn only_retries_of_the_approved_inputs_go_unasked() {
    let changed = json!({"spec": {"upgrade": {"force": true}}});
    for (reason, mode, overlay, change, proceeds) in [
        (GRANTED, "manual", &json!({}), Change::Upgrade, true),
        (GRANTED, "manual", &json!({}), Change::Install, true),
        (GRANTED, "manual", &json!({}), Change::Uninstall, false),
        (GRANTED, "manual", &changed, Change::Upgrade, false),
        (GRANTED, "never", &json!({}), Change::Upgrade, false),
        (
            NOT_REQUIRED,
            "destructive",
            &json!({}),
            Change::Upgrade,
            true,
        ),
        (NOT_REQUIRED, "manual", &json!({}), Change::Upgrade, false),
    ] {
        let (mut first, id) = holding(&annotations("manual", ""));
        first.let_through(&id.parse().expect("an ID"), "summary", reason);
        let draft = next(&first, &over(&annotations(mode, ""), overlay));
        let verdict = propose(&draft, change, 3).verdict(&draft);
        assert_eq!(
            verdict == Verdict::Proceed,
            proceeds,
            "{reason} {mode} {change:?}"
        );
    }
    for remedy in [
        Step::Rollback(1),
        Step::Remove,
        Step::Unlock(1),
        Step::Uninstall,
    ] {
        assert_eq!(Change::of(remedy), None);
    }
}

#[test]
fn a_held_change_is_not_forgotten_once_its_generation_is_observed() {
    let installed = json!({"status": {"history": [snapshot(1, "deployed", &json!({}))]}});
    let labelled = json!({"spec": {"commonMetadata": {"labels": {"a": "b"}}}});
    let object = over(&over(&annotations("manual", ""), &installed), &labelled);
    let (held, _) = holding(&object);
    let conditions = &held.status.conditions;
    assert_eq!(held.status.observed_generation, 2);
    assert!(conditions.is(READY, Truth::False) && conditions.get(RECONCILING).is_none());

    let mut again = next(&held, &object);
    let state = |draft: &StatusDraft| classify(draft, &inputs(), Some(&record(1, "deployed")));
    assert_eq!(state(&again), State::OutOfSync);
    again.lift_hold();
    assert_eq!(state(&again), State::OutOfSync);

    let mut reverted = next(&held, &annotations("manual", ""));
    assert_eq!(state(&reverted), State::InSync);
    assert_eq!(
        reverted.act_on(State::InSync, Next::Done),
        Err(End::Settled)
    );
    let conditions = &reverted.status.conditions;
    assert!(conditions.is(READY, Truth::True) && conditions.get(APPROVED).is_none());
}

#[test]
fn a_forced_upgrade_stays_forced_while_it_is_held() {
    let force = json!({"metadata": {"annotations": {
        "reconcile.fluxcd.io/requestedAt": "1", "reconcile.fluxcd.io/forceAt": "1"}}});
    for (overlay, forced) in [(force, true), (json!({}), false)] {
        let object = over(&annotations("manual", ""), &overlay);
        let mut again = next(&holding(&object).0, &object);
        again.note_inputs(&inputs());
        assert_eq!(again.pass.forced, forced);
    }
}

#[test]
fn any_plan_fits_a_secret_and_keeps_its_deletions() {
    for (count, diff) in [(100, "+\"line\"\n".repeat(2000)), (20_000, String::new())] {
        let entry = Entry {
            diff,
            ..Entry::default()
        };
        let mut report = report("delete", true);
        report.changes.splice(..0, vec![entry; count]);
        let data = report.into_data();
        assert!(data.values().map(String::len).sum::<usize>() < 1 << 20);
        assert!(data["diff"].contains("[DELETES DATA]"));
    }
}
