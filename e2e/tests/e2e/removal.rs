//! Deleting a HelmRelease.

use pinnace_e2e::{Case, Chart, Release, kind, merged};
use serde_json::json;

use crate::fixtures::{LateNamespace, config_map, exists, hook, installed, probe, with_objects};

/// A release with the ConfigMap `held`, which cannot go until its finalizer is removed.
pub fn held(case: &Case, uninstall: &serde_json::Value) -> Release {
    let finalizer = json!({"metadata": {"finalizers": ["e2e.pinnace.dev/hold"]}});
    let object = merged(config_map("held", &json!({})), &finalizer);
    installed(
        case,
        with_objects(&[object], &json!({"uninstall": uninstall})),
    )
}

pub fn let_go(case: &Case) {
    (case.api(kind::CONFIG_MAP)).patch("held", &json!({"metadata": {"finalizers": null}}));
}

#[test]
fn keep_history_leaves_an_uninstalled_record() {
    let case = Case::new("keep-history");
    let release = installed(&case, json!({"uninstall": {"keepHistory": true}}));
    release.remove();
    assert_eq!(release.history(), "1 uninstalled");
    assert!(!exists(&case, "app"));
    probe(&case, json!({"install": {"replace": true}})).ready_at(2);
}

#[test]
fn uninstall_waits_for_objects_to_go() {
    let case = Case::new("uninstall-wait");
    let release = held(&case, &json!({}));
    release.delete();
    case.api(kind::CONFIG_MAP).wait_gone("app");
    assert_eq!(release.history(), "1 uninstalling");
    let_go(&case);
    release.wait_gone();
}

#[test]
fn uninstall_can_skip_the_wait() {
    let case = Case::new("uninstall-no-wait");
    held(&case, &json!({"disableWait": true})).remove();
    assert!(exists(&case, "held"));
}

#[test]
fn deletion_propagation_reaches_or_orphans_dependents() {
    let case = Case::new("propagation");
    let maps = case.api(kind::CONFIG_MAP);
    for policy in ["background", "foreground", "orphan"] {
        let spec = json!({"uninstall": {"deletionPropagation": policy}});
        let release = case.release(policy, &Chart::probe(), spec);
        release.ready_at(1);
        let owner = json!({
            "apiVersion": "v1", "kind": "ConfigMap", "name": policy,
            "uid": maps.get(policy)["metadata"]["uid"], "blockOwnerDeletion": true,
        });
        let child = format!("{policy}-child");
        let metadata = json!({"metadata": {"ownerReferences": [owner]}});
        case.apply(merged(config_map(&child, &json!({})), &metadata));
        release.remove();
        match policy {
            "background" => maps.wait_gone(&child),
            "foreground" => assert_eq!(maps.find(&child), None),
            _ => assert_eq!(maps.get(&child)["metadata"].get("ownerReferences"), None),
        }
    }
}

#[test]
fn a_failed_uninstall_is_retried() {
    let case = Case::new("uninstall-retry");
    let late = LateNamespace::new(&case);
    let stray = late.holding(hook("stray", "pre-delete"));
    let release = installed(&case, with_objects(&[stray], &json!({})));
    release.delete();
    release.failed_with("UninstallFailed", &late.0);
    assert_eq!(release.event("UninstallFailed")["type"], "Warning");
    assert!(exists(&case, "app"));
    late.create(&case);
    release.wait_gone();
    assert!(!exists(&case, "app"));
}

#[test]
fn a_release_that_is_already_gone_is_no_obstacle() {
    let case = Case::new("already-gone");
    let release = installed(&case, json!({}));
    release.patch(json!({"chartRef": {"name": "absent"}}));
    release.failed("ArtifactFailed");
    release.delete_record(1);
    release.remove();

    let never_installed = case.declare("never", json!({}));
    never_installed.failed("ArtifactFailed");
    never_installed.remove();
}

#[test]
fn without_its_account_the_release_is_left_behind() {
    let case = Case::new("account-gone");
    let release = installed(&case, json!({}));
    case.api(kind::SERVICE_ACCOUNT).delete("deployer");
    release.remove();
    assert!(exists(&case, "app"));
}
