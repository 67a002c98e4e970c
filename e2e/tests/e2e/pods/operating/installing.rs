//! `pinnace install`, `check` and `uninstall`.

use pinnace_e2e::{kind, repository};
use serde_json::json;

use super::{assert_no_trace, case, confined, deployments, install};
use crate::cli::pinnace;
use crate::fixtures::{assert_contains, exists};

#[test]
fn pinnace_is_installed_checked_repaired_and_drained() {
    let case = case("install");
    assert_contains(&install(&case), &["Pinnace is installed", "pinnace check"]);
    let checked = pinnace(&case, &["check"]).succeeds();
    assert_contains(&checked, &["ready and leads", "read Helm's storage"]);
    for (flag, cause) in [
        ("--runner-class=absent", "absent"),
        ("--service-account=default", "lacks rights"),
    ] {
        assert_contains(&pinnace(&case, &["check", flag]).fails(), &["✗", cause]);
    }
    assert_eq!(case.api(kind::HELM_RELEASE).list("").len(), 0);
    let release = case.declare("app", json!({}));
    release.ready_at(1);

    // A repeat keeps the earlier values, and Helm can take a turn without forcing anything.
    case.kubectl().run(&["delete", "networkpolicy", "pinnace"]);
    pinnace(&case, &["install", "--set=dashboard.enabled=true"]).succeeds();
    case.kubectl().run(&["get", "networkpolicy", "pinnace"]);
    let values = case.helm().json(&["get", "values", "pinnace"]);
    assert_eq!(values["defaultRunnerClass"], case.namespace());
    let chart = repository("charts/pinnace");
    let upgrade = ["upgrade", "pinnace", chart.to_str().unwrap()];
    let change = "--set=dashboard.labels.grafana_dashboard=x";
    (case.helm()).run(&[&upgrade[..], &["--reset-then-reuse-values", change]].concat());

    release.patch(json!({"values": {"gate": 1}}));
    release.wait_message("waiting for Gate");
    let mut log = pinnace(&case, &["logs", "app"]);
    log.succeeds();
    assert_eq!(log.stdout().matches("rendering probe").count(), 1);
    assert!(!log.stdout().contains("Succeeded"), "the last job's log");
    let mut following = pinnace(&case, &["logs", "app", "-f"]);
    following.says("rendering probe");
    let mut uninstall = pinnace(&case, &["uninstall"]);
    uninstall.says("running jobs");
    let manager = ["logs", "deployment/pinnace"];
    let is_held = || case.kubectl().run(&manager).contains("held back");
    pinnace_e2e::eventually("the hold", || is_held().then_some(()));
    let late = case.declare("late", json!({"chartRef": {"name": "app"}}));
    late.wait("a finalizer", |it| !it["metadata"]["finalizers"].is_null());
    case.open_gate("app", 1);
    uninstall.succeeds();
    let followed = following.succeeds();
    assert_eq!(followed.matches("rendering probe").count(), 1, "{followed}");
    assert_contains(&followed, &["UpgradeSucceeded"]);

    release.ready_at(2);
    assert_eq!(late.history(), "");
    assert_eq!(deployments(&case), "");
    assert_no_trace(&case);
    assert_contains(
        &pinnace(&case, &["logs", "app"]).succeeds(),
        &["waiting for Gate", "UpgradeSucceeded"],
    );
    release.remove();
    late.remove();
    assert!(exists(&case, "app"));
    assert_contains(&pinnace(&case, &["check"]).fails(), &["pinnace install"]);
}

#[test]
fn a_killed_install_is_unlocked_and_a_forced_uninstall_interrupts_a_job() {
    let case = case("force");
    let mut killed = pinnace(&case, &["install", &confined(&case), "--tag=absent"]);
    killed.says("waiting for Deployment");
    drop(killed);
    let refused = pinnace(&case, &["install", "--tag=dev"]).fails();
    assert_contains(&refused, &["pending-install", "--unlock"]);
    pinnace(&case, &["install", "--tag=dev", "--unlock"]).succeeds();

    let release = case.declare("app", json!({}));
    release.ready_at(1);
    release.patch(json!({"values": {"gate": 1}}));
    release.wait_message("waiting for Gate");
    pinnace(&case, &["uninstall", "--force"]).succeeds();
    assert_no_trace(&case);
    assert_contains(&release.history(), &["1 deployed", "2 failed"]);
    release.remove();
    assert!(exists(&case, "app"));
}
