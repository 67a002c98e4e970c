//! A release is Ready when helm-controller's would be, and not before its objects are.

use pinnace_e2e::{Case, Release, kind, merged};
use serde_json::{Value, json};

use crate::fixtures::{
    Widgets, assert_contains, config_map, finish_job, held_hook, held_job, installed, message,
    probe, rendering, running_job, saying, uid, with_objects,
};

/// Installs Widgets with a status of their own, and a release of one.
fn with_a_widget(widgets: &Widgets, spec: &Value) -> Release {
    let mut crd = widgets.crd(&json!({"size": {"type": "integer"}}));
    crd["spec"]["versions"][0]["subresources"] = json!({"status": {}});
    widgets.0.cluster().install_crds(&[crd]);
    let release = probe(
        widgets.0,
        with_objects(&[widgets.widget(&json!({"size": 1}))], spec),
    );
    widgets.api().wait("w", "creation", |_| true);
    release
}

fn report(widgets: &Widgets, ready: &str) {
    let conditions = json!([{"type": "Ready", "status": ready, "reason": "NoStorage"}]);
    (widgets.api()).patch_status("w", &json!({"status": {"conditions": conditions}}));
}

#[test]
fn all_objects_must_be_ready_at_the_same_time() {
    let case = Case::new("together");
    let widgets = Widgets(&case);
    let release = with_a_widget(&widgets, &json!({"values": {"gate": 1}}));
    report(&widgets, "True");
    release.wait("the Gate alone", |it| {
        it.message().contains("waiting for Gate/") && !it.message().contains("more")
    });
    report(&widgets, "False");
    release.wait_message("more");
    case.open_gate("app", 1);
    let waiting = release.wait_message("NoStorage");
    assert!(
        waiting.has("Ready", "Unknown", "Progressing"),
        "{waiting:?}"
    );
    report(&widgets, "True");
    release.ready_at(1);
}

#[test]
fn a_new_resources_controller_gets_time_to_report() {
    let case = Case::new("slow-to-speak");
    let widgets = Widgets(&case);
    let release = with_a_widget(&widgets, &json!({}));
    release.ready_at(1);
    // Silence is taken for readiness in the end, but only after the wait has said why it lasts.
    // The status may skip so short a wait; the log skips nothing.
    let event = release.event("InstallSucceeded");
    let log = event.text("/metadata/annotations/pinnace.dev~1log");
    assert_contains(log, &["/w: its controller has not reported on it yet"]);
}

#[test]
fn an_object_that_is_deleted_during_the_wait_is_missed() {
    let case = Case::new("deleted-in-wait");
    // Only the timeout ends this wait, and it must outlast all the steps below.
    let spec = json!({"values": {"gate": 1}, "timeout": "40s"});
    let release = probe(
        &case,
        with_objects(&[config_map("lost", &json!({}))], &spec),
    );
    release.wait_message("waiting for Gate/");
    // The second look at why the Gate is shut comes after the wait's first second.
    case.api(kind::GATE).patch_status(
        "app",
        &json!({"status": {"observedGeneration": 1, "conditions": [
            {"type": "Reconciling", "status": "True", "reason": "Later"},
        ]}}),
    );
    release.wait_message("Later");
    case.api(kind::CONFIG_MAP).delete("lost");
    (case.api(kind::GATE)).patch_status("app", &json!({"status": {"conditions": []}}));
    release.failed_with("InstallFailed", "lost status: 'NotFound'");
}

#[test]
fn a_failure_that_passes_at_once_does_not_fail_the_release() {
    let case = Case::new("stale-failure");
    let release = probe(&case, json!({"values": {"gate": 1}}));
    release.wait_message("waiting for Gate/");
    // A controller that has seen the new spec may clear its old condition only in a second write.
    let stalled = json!([{"type": "Stalled", "status": "True", "reason": "Old"}]);
    for conditions in [stalled, json!([])] {
        let status = json!({"status": {"observedGeneration": 1, "conditions": conditions}});
        case.api(kind::GATE).patch_status("app", &status);
    }
    release.ready_at(1);
}

#[test]
fn a_suspended_job_is_not_awaited() {
    let case = Case::new("suspended-job");
    let job = merged(held_job("on-demand"), &json!({"spec": {"suspend": true}}));
    installed(&case, rendering(&[job]));
}

#[test]
fn a_hook_that_is_deleted_while_it_runs_has_failed() {
    let case = Case::new("hook-deleted");
    let expiring = json!({"spec": {"ttlSecondsAfterFinished": 600}});
    let hook = merged(held_hook("migrate", "pre-upgrade"), &expiring);
    let release = installed(&case, rendering(&[hook]));
    release.patch(saying("two"));
    running_job(&case, "migrate");
    case.kubectl().run(&["delete", "job", "migrate"]);
    let failed = release.stalled("RetriesExceeded");
    assert_contains(failed.message(), &["migrate", "deleted before it finished"]);
    assert_eq!(message(&case), "hello");
}

#[test]
fn a_job_that_has_expired_is_not_drift() {
    let case = Case::new("expired-job");
    let job = merged(
        held_job("migrate"),
        &json!({"spec": {"ttlSecondsAfterFinished": 0}}),
    );
    let release = probe(
        &case,
        with_objects(&[job], &json!({"driftDetection": {"mode": "enabled"}})),
    );
    finish_job(&case, "migrate");
    release.ready_at(1);
    case.api(kind::JOB).wait_gone("migrate");
    assert!(
        release
            .reconcile()
            .has("Drifted", "False", "NoDriftDetected")
    );
    assert_eq!(uid(&case, kind::JOB, "migrate"), None);
}
