//! The approval gate, `pinnace plan` and `pinnace approve`.

use pinnace_e2e::{Case, Chart, Object, Release, kind, merged};
use serde_json::{Value, json};

use crate::cli::pinnace;
use crate::drift::correcting;
use crate::fixtures::{
    annotated, assert_contains, config_map, exists, installed, message, saying, secret,
    with_objects,
};

const APPROVAL: &str = "pinnace.dev/approval";
const APPROVE: &str = "pinnace.dev/approve";
const PLAN: &str = "pinnace-plan-app";

/// A release that is installed, and from then on held in this mode.
fn guarded(case: &Case, mode: &str, spec: Value) -> Release {
    let release = installed(case, spec);
    release.annotate(&json!({APPROVAL: mode}));
    release
}

/// Waits until the current spec is held with `text` in the message, and returns the plan's ID.
#[track_caller]
fn held(release: &Release, text: &str) -> String {
    let release = release.wait(&format!("a hold: {text}"), |release| {
        release.is_observed()
            && release.has("Ready", "False", "AwaitingApproval")
            && release.message().contains(text)
    });
    let id = release.message().split([' ', ':']).nth(1);
    id.unwrap().to_owned()
}

fn approve(case: &Case) {
    pinnace(case, &["approve", "app"]).succeeds();
}

#[test]
fn manual_ships_only_the_plan_that_was_approved() {
    let case = Case::new("manual");
    case.publish("app", &Chart::probe());
    let manifest = case.manifest("app", json!({}));
    let release = case.create(annotated(manifest, &json!({APPROVAL: "manual"})));
    let id = held(&release, "install probe@");
    assert!(!exists(&case, "app"));
    let shown = pinnace(&case, &["plan", "app"]).succeeds();
    assert_contains(&shown, &[&id, "# create ConfigMap/", "+  message: hello"]);
    let plan = case.api(kind::SECRET).get(PLAN);
    let owner = plan.text("/metadata/ownerReferences/0/uid");
    assert_eq!(owner, release.get().text("/metadata/uid"));
    approve(&case);
    assert_eq!(release.ready_at(1).condition("Approved"), None);
    assert_contains(&pinnace(&case, &["plan", "app"]).fails(), &["no change"]);

    release.patch(saying("reviewed"));
    let stale = held(&release, "1 to update");
    release.patch(saying("slipped in"));
    let current = held(&release, "1 to update");
    pinnace(&case, &["approve", "app", "--id", &stale]).fails();
    for wrong in [&id, &stale, "nonsense"] {
        release.annotate(&json!({APPROVE: wrong}));
        release.reconcile();
        assert_eq!(held(&release, ""), current);
    }
    assert_eq!(release.history(), "1 deployed");
    assert_eq!(message(&case), "hello");

    release.annotate(&json!({APPROVE: current}));
    release.ready_at(2);
    assert_eq!(message(&case), "slipped in");
}

#[test]
fn an_approval_is_void_once_other_objects_would_be_deleted() {
    let case = Case::new("void");
    let spared = [config_map("spared", &json!({}))];
    let release = guarded(&case, "manual", with_objects(&spared, &json!({})));
    let keep = |policy: Value| {
        let patch = json!({"metadata": {"annotations": {"helm.sh/resource-policy": policy}}});
        case.api(kind::CONFIG_MAP).patch("spared", &patch);
    };
    keep("keep".into());
    release.patch(json!({"values": null}));
    let harmless = held(&release, "no object changes");
    keep(Value::Null);
    approve(&case);
    assert_ne!(held(&release, "1 to delete"), harmless);
    assert_eq!(release.history(), "1 deployed");
}

#[test]
fn destructive_holds_only_what_deletes_data() {
    let case = Case::new("destructive");
    let claim = json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"},
        "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}}});
    let no_wait = json!({"install": {"disableWait": true}, "upgrade": {"disableWait": true}});
    let objects = [claim, config_map("extra", &json!({}))];
    let release = guarded(&case, "destructive", with_objects(&objects, &no_wait));
    release.patch(with_objects(&objects[..1], &json!({})));
    release.ready_at(2);
    assert!(!exists(&case, "extra"));

    release.patch(json!({"values": null}));
    held(&release, "deletes data in PersistentVolumeClaim/");
    assert_eq!(release.history(), "1 superseded, 2 deployed");
    approve(&case);
    release.ready_at(3);
}

#[test]
fn never_only_plans_and_so_does_a_misspelt_mode() {
    let case = Case::new("never");
    let release = guarded(&case, "never", json!({}));
    release.patch(json!({"commonMetadata": {"labels": {"team": "a"}}}));
    let id = held(&release, "no approval releases it");
    assert_contains(&pinnace(&case, &["approve", "app"]).fails(), &["never"]);
    release.annotate(&json!({APPROVE: id}));
    release.reconcile();
    release.annotate(&json!({APPROVAL: "manaul"}));
    held(&release, "set it to manual, destructive or never");
    assert_eq!(release.history(), "1 deployed");

    release.annotate(&json!({APPROVAL: null}));
    assert_eq!(release.ready_at(2).condition("Approved"), None);
}

#[test]
fn an_uninstall_is_held_for_a_new_name_and_for_a_deletion() {
    let case = Case::new("held-uninstall");
    let release = guarded(&case, "destructive", json!({}));
    release.patch(json!({"releaseName": "other"}));
    held(&release, "uninstall (1 to delete)");
    assert!(exists(&case, "app") && !exists(&case, "other"));
    approve(&case);
    release.ready();
    assert!(!exists(&case, "app") && exists(&case, "other"));

    release.delete();
    held(&release, "uninstall (1 to delete)");
    assert!(exists(&case, "other"));
    approve(&case);
    release.wait_gone();
    assert!(!exists(&case, "other"));
}

#[test]
fn a_namespace_that_is_going_takes_its_releases_unasked() {
    let case = Case::hosted("held-namespace", &[]);
    let release = guarded(&case, "manual", json!({}));
    let namespaces = case.cluster().api(kind::NAMESPACE, "");
    namespaces.delete(case.namespace());
    release.remove();
}

#[test]
fn a_held_release_has_its_drift_corrected() {
    let case = Case::new("held-drift");
    let release = guarded(&case, "manual", correcting());
    release.patch(saying("next"));
    let id = held(&release, "1 to update");
    case.apply(config_map("app", &json!({"message": "edited"})));
    (case.api(kind::CONFIG_MAP)).wait("app", "correction", |map| map["data"]["message"] == "hello");
    assert_eq!(held(&release, ""), id);
    assert_eq!(release.history(), "1 deployed");
}

#[test]
fn remediation_and_retries_need_no_second_approval() {
    let case = Case::new("held-retry");
    let retry = json!({"upgrade": {"remediation": {"retries": 1}}});
    let release = guarded(&case, "manual", retry);
    release.patch(merged(saying("bad"), &json!({"values": {"reject": true}})));
    held(&release, "the server refuses ConfigMap/");
    approve(&case);
    let stalled = release.stalled("RetriesExceeded");
    assert_eq!(stalled.number("/status/upgradeFailures"), 2);
    assert!(stalled.has("Remediated", "True", "RollbackSucceeded"));
    assert_eq!(message(&case), "hello");

    release.patch(json!({"values": {"reject": false}}));
    held(&release, "(1 to update)");
}

#[test]
fn an_unchanged_hold_starts_no_job_until_it_is_refreshed() {
    let case = Case::hosted("held-idle", &[]);
    let plans = || {
        let metrics = case.controller().metrics();
        let mut jobs = metrics
            .lines()
            .filter(|it| it.starts_with("pinnace_jobs_total{"));
        let plans = jobs.find(|line| line.contains("\"plan\""));
        plans.map(|line| line.rsplit(' ').next().unwrap().to_owned())
    };
    let release = installed(&case, json!({}));
    assert_eq!(plans(), None);
    release.annotate(&json!({APPROVAL: "manual"}));
    release.force();
    let id = held(&release, "no object changes");
    for interval in ["2h", "3h"] {
        release.patch(json!({"interval": interval}));
        assert_eq!(held(&release, ""), id);
    }
    assert_eq!(plans().unwrap(), "1");

    case.api(kind::SECRET).delete(PLAN);
    assert_contains(&pinnace(&case, &["plan", "app"]).fails(), &["--refresh"]);
    let plan = Object(pinnace(&case, &["plan", "app", "--refresh", "-o", "json"]).json());
    assert_eq!(plan.text("/id"), id);
    assert_eq!(plans().unwrap(), "2");
    approve(&case);
    release.ready_at(2);
}

#[test]
fn a_plan_never_overwrites_someone_elses_secret() {
    let case = Case::new("held-clash");
    let theirs = case.apply(secret(PLAN, &json!({"mine": "yes"})));
    let release = guarded(&case, "manual", json!({}));
    release.patch(saying("next"));
    release.failed_with("PlanFailed", "does not belong to this HelmRelease");
    assert_eq!(case.api(kind::SECRET).get(PLAN), theirs);
    assert_eq!(release.history(), "1 deployed");
}
