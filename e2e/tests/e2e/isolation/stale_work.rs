//! No work is done for an object, or a state of it, that has gone.

use pinnace_e2e::{
    Case, Chart, ControlPlane, Object, Program, Release, eventually, helm_release_crd, kind,
    merged, prepare,
};
use serde_json::json;

use super::{block_class, create_class, in_class};
use crate::fixtures::{
    exists, failing_hook, finish_job, held_hook, installed, message, open_slowly, probe, rendering,
    running_job, saying,
};

/// Deletes a HelmRelease and leaves its release.
fn abandon(case: &Case, name: &str) {
    let releases = case.api(kind::HELM_RELEASE);
    releases.patch(name, &json!({"metadata": {"finalizers": null}}));
    releases.delete(name);
}

fn fail_gate(case: &Case) {
    let stalled = json!([{"type": "Stalled", "status": "True", "reason": "Broken"}]);
    let status = json!({"status": {"observedGeneration": 1, "conditions": stalled}});
    case.api(kind::GATE).patch_status("app", &status);
}

#[test]
fn a_successor_of_the_same_name_gets_nothing_of_its_predecessors() {
    let case = Case::hosted("successor", &[]);
    let remediated = json!({"install": {"remediation": {"remediateLastFailure": true}}});
    let predecessor = probe(&case, merged(json!({"values": {"gate": 1}}), &remediated));
    predecessor.wait_message("waiting for Gate/");
    abandon(&case, "app");
    let successor = case.declare("app", merged(saying("successor"), &remediated));
    successor.wait("the earlier writer", |it| {
        (it.condition("Reconciling")).is_some_and(|it| it.message.contains("its writer"))
    });
    fail_gate(&case);
    assert!(successor.ready_at(2)["status"]["installFailures"].is_null());
    assert_eq!(message(&case), "successor");
}

#[test]
fn a_queued_job_is_checked_again() {
    let case = Case::hosted("queued", &[]);
    create_class(&case);
    case.publish("app", &Chart::probe());
    block_class(&case);
    let names = ["held", "abandoned", "moved", "last"];
    let [held, .., last] = names.map(|name| {
        let release = in_class(&case, name, &json!({}));
        release.wait_message("waiting for a runner");
        release
    });
    abandon(&case, "abandoned");
    (case.api(kind::HELM_RELEASE)).patch("moved", &json!({"metadata": {"labels": null}}));
    held.annotate(&json!({"pinnace.dev/approval": "never"}));
    case.open_gate("blocker", 1);
    last.ready_at(1);
    held.failed("AwaitingApproval");
    assert_eq!(
        names.map(|name| exists(&case, name)),
        [false, false, false, true]
    );
}

#[test]
fn a_deletion_does_not_sit_out_a_hook_that_hangs() {
    let case = Case::hosted("hung-hook", &[]);
    let release = installed(&case, json!({"timeout": "1h"}));
    release.patch(rendering(&[held_hook("migrate", "pre-upgrade")]));
    running_job(&case, "migrate");
    release.remove();
    assert!(!exists(&case, "app"));
    assert_eq!(release.history(), "");
}

#[test]
fn a_deletion_stops_a_render_that_goes_on_and_on() {
    const SLOW: &str = r#"{{ range until 100000 }}{{ $_ := derivePassword 1 "long" (toString .) "user" "site" }}{{ end }}"#;
    let case = Case::hosted("slow-render", &[]);
    let release = case.release(
        "app",
        &Chart::probe().template("slow.yaml", SLOW),
        json!({}),
    );
    release.wait_message("rendering");
    release.remove();
    installed(&case, json!({}));
    let metrics = case.controller().metrics();
    let starts = (metrics.lines()).find(|line| line.starts_with("pinnace_runner_starts_total{"));
    assert!(
        starts.unwrap().ends_with(" 2"),
        "the busy runner was used again: {starts:?}"
    );
}

#[test]
fn an_edit_of_drift_detection_does_not_stop_an_upgrade() {
    let case = Case::hosted("drift-edit", &[]);
    let release = installed(&case, json!({}));
    release.patch(json!({"values": {"gate": 1}}));
    release.wait_message("waiting for Gate/");
    release.patch(json!({"driftDetection": {"mode": "enabled"}}));
    open_slowly(&case, &release);
    release.ready_at(2);
    assert_eq!(release.history(), "1 superseded, 2 deployed");
}

#[test]
fn a_suspension_defers_the_remediation_until_the_release_is_resumed() {
    let case = Case::hosted("suspended", &[]);
    let release = installed(&case, json!({"upgrade": {"remediation": {"retries": 1}}}));
    release.patch(json!({"values": {"gate": 1}}));
    release.wait_message("waiting for Gate/");
    release.patch(json!({"suspend": true}));
    fail_gate(&case);
    release.wait("the suspension", |it| {
        it.is_observed() && it.has("Deferred", "True", "Remediation")
    });
    assert_eq!(release.history(), "1 deployed, 2 failed");

    release.patch(json!({"suspend": false, "values": {"gate": 0, "message": "fixed"}}));
    assert_eq!(release.ready_at(4).condition("Deferred"), None);
    assert_eq!(release.record(3).text("/info/description"), "Rollback to 1");
}

#[test]
fn a_request_to_force_survives_a_refused_runner_and_a_restart() {
    let case = Case::unattended("forced");
    let manager = case.start(Program::Pinnace, &[]);
    let release = installed(&case, json!({}));
    release.annotate(&json!({"pinnace.dev/runner-class": case.namespace()}));
    assert!(release.force().has("Ready", "False", "RunnerUnavailable"));
    manager.stop();
    create_class(&case);
    let _manager = case.start(Program::Pinnace, &[]);
    release.ready_at(2);
    assert_eq!(release.reconcile().condition("Deferred"), None);
    assert_eq!(release.history(), "1 superseded, 2 deployed");
}

#[test]
fn a_new_chart_is_released_in_the_order_of_the_dependencies() {
    let case = Case::hosted("chain-order", &[]);
    case.publish("app", &Chart::probe());
    let link = |n: usize| {
        let earlier = n.checked_sub(1).map(|n| [json!({"name": format!("r{n}")})]);
        case.declare(
            &format!("r{n}"),
            json!({"chartRef": {"name": "app"}, "dependsOn": earlier}),
        )
    };
    let chain: Vec<_> = (0..8).map(link).collect();
    chain[7].ready_at(1);
    case.publish("app", &Chart::probe().version("2.0.0"));
    let finished_at = |release: &Release| -> u64 {
        release.ready_at(2);
        release
            .secret(2)
            .text("/metadata/resourceVersion")
            .parse()
            .unwrap()
    };
    let order: Vec<_> = chain.iter().map(finished_at).collect();
    assert!(order.is_sorted(), "{order:?}");
}

#[test]
fn releases_in_a_cycle_do_not_wait_for_each_others_new_chart() {
    let case = Case::hosted("cycle-order", &[]);
    let first = installed(&case, json!({}));
    let spec = json!({"chartRef": {"name": "app"}, "dependsOn": [{"name": "app"}]});
    case.declare("second", spec).ready_at(1);
    first.patch(json!({"dependsOn": [{"name": "second"}]}));
    first.ready_at(1);
    case.publish("app", &Chart::probe().version("2.0.0"));
    let upgraded = |it: &Object| it.number("/status/history/0/version") == 2;
    let release = case
        .api(kind::HELM_RELEASE)
        .wait_any("", "an upgrade", upgraded);
    assert_eq!(release.text("/status/history/0/chartVersion"), "2.0.0");
}

#[test]
fn a_kinds_drift_watch_closes_with_its_last_release() {
    // Kubernetes' own controllers would watch the kind too.
    let plane = ControlPlane::without_controllers();
    prepare(plane.cluster());
    plane.cluster().install_crds(&[helm_release_crd()]);
    let case = Case::on(plane.cluster(), "watch-closes");
    let _manager = case.start(Program::Pinnace, &[]);
    let is_watched = || {
        let metrics = case.kubectl().run(&["get", "--raw=/metrics"]);
        let signs = [
            "apiserver_longrunning_requests{",
            "\"gates\"",
            "\"cluster\"",
        ];
        let mut lines = metrics.lines();
        lines.any(|line| signs.iter().all(|sign| line.contains(sign)) && !line.ends_with(" 0"))
    };
    let spec = json!({"driftDetection": {"mode": "enabled"}, "install": {"disableWait": true}, "values": {"gate": 1}});
    let release = installed(&case, spec);
    eventually("the watch", || is_watched().then_some(()));
    release.remove();
    eventually("the watch to close", || (!is_watched()).then_some(()));
}

#[test]
fn a_rollback_by_hand_during_an_upgrade_is_noticed() {
    // Helm's rollback writes to the first revision only if that one is deployed.
    let failing = rendering(&[failing_hook("check", "post-install")]);
    for (name, first) in [("deployed", json!({})), ("failed", failing)] {
        let case = Case::hosted(&format!("rolled-back-to-{name}"), &[]);
        let release = probe(&case, first);
        let history = format!("1 {name}");
        eventually(&history, || (release.history() == history).then_some(()));
        let hook = held_hook("after", "post-upgrade");
        release.patch(json!({"values": {"message": "wanted", "objects": [hook]}}));
        running_job(&case, "after");
        (case.helm()).run(&["rollback", "app", "1", "--force-conflicts"]);
        assert_eq!(message(&case), "hello");
        finish_job(&case, "after");
        let maps = case.api(kind::CONFIG_MAP);
        maps.wait("app", "the spec's message", |it| {
            it["data"]["message"] == "wanted"
        });
    }
}
