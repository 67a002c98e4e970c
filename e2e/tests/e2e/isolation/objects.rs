//! An object that cannot be handled fails alone, says so on itself, and can still be deleted.

use pinnace_e2e::{Case, Chart, Program, eventually, kind, merged};
use serde_json::json;

use super::neighbour;
use crate::fixtures::{assert_contains, exists, installed, message, probe, saying, secret};

#[test]
fn an_object_that_cannot_be_read_stops_no_list() {
    let case = Case::unattended("unreadable");
    let values = (0..130).fold(json!(1), |inner, _| json!({"a": inner}));
    let mut deep = case.manifest("deep", json!({"values": values}));
    deep["metadata"]["namespace"] = case.namespace().into();
    // The harness cannot read it either.
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, deep.to_string()).unwrap();
    let kubectl = case.kubectl();
    kubectl.run(&["create", "--filename", &file.path().to_string_lossy()]);
    let owner = json!({
        "manager": "late", "operation": "Update", "apiVersion": "v1", "time": "9999-12-31T23:59:59Z",
        "fieldsType": "FieldsV1", "fieldsV1": {"f:type": {}},
    });
    case.apply(secret("late", &json!({})));
    let late =
        (case.api(kind::SECRET)).patch("late", &json!({"metadata": {"managedFields": [owner]}}));
    assert_contains(late.text("/metadata/managedFields/0/time"), &["9999"]);

    let _manager = case.start(Program::Pinnace, &[]);
    neighbour(&case).ready_at(1);
    let said = eventually("a condition", || {
        let path = "--output=jsonpath={.status.conditions[0].message}";
        Some(kubectl.run(&["get", "helmrelease/deep", path])).filter(|said| !said.is_empty())
    });
    assert_contains(&said, &["spec.values", "cannot be read"]);
    kubectl.run(&["delete", "helmrelease/deep", "secret/late", "--timeout=2m"]);
}

#[test]
fn an_unreadable_field_is_named_and_the_release_is_still_uninstalled() {
    let case = Case::hosted("bad-field", &[]);
    let release = installed(&case, json!({"uninstall": {"keepHistory": true}}));
    release.patch(json!({"timeout": "9999999h", "values": {"message": "edited"}}));
    release.failed_with("Unreadable", "spec.timeout");
    release.event_with("Unreadable", "spec.timeout");
    assert_eq!(message(&case), "hello");
    release.patch(json!({"timeout": null}));
    release.ready_at(2);

    release.patch(json!({"uninstall": {"timeout": "9999999h"}}));
    release.failed_with("Unreadable", "spec.uninstall.timeout");
    release.remove();
    assert!(!exists(&case, "app"));
    assert_eq!(release.history(), "1 superseded, 2 uninstalled");
}

#[test]
fn an_unreadable_history_is_named_and_the_release_is_still_uninstalled() {
    let case = Case::hosted("bad-history", &[]);
    let release = installed(&case, json!({}));
    let mut history = release.get()["status"]["history"].clone();
    history[0]["version"] = (-1).into();
    release.patch_status(json!({"history": history}));
    release.failed_with("Unreadable", "status.history");
    release.remove();
    assert!(!exists(&case, "app"));
}

#[test]
fn a_release_that_could_never_be_installed_can_be_deleted() {
    let case = Case::hosted("never-installed", &[]);
    for spec in [
        json!({"serviceAccountName": "default"}),
        json!({"releaseName": "Bad_Name"}),
    ] {
        let release = probe(&case, spec);
        release.wait("a failure", |it| {
            it.condition("Ready").is_some_and(|it| it.status == "False")
        });
        release.remove();
        assert_eq!(case.api(kind::HELM_RELEASE).list(""), []);
    }
}

#[test]
fn a_status_that_does_not_fit_goes_without_its_inventory() {
    const MANY: &str = "{{ range until 400 }}\n---\n\
        {apiVersion: v1, kind: ConfigMap, metadata: {name: {{ repeat 240 \"n\" }}{{ . }} }}\n{{ end }}";
    let case = Case::hosted("large-status", &[]);
    let spec = merged(
        saying("large"),
        &json!({"values": {"padding": "x".repeat(1_500_000)}}),
    );
    let release = case.release("app", &Chart::probe().template("many.yaml", MANY), spec);
    assert!(release.ready_at(1)["status"]["inventory"].is_null());
    release.event_with("InventoryOmitted", "401 objects");
    release.remove();
    assert!(!exists(&case, "app"));
}

#[test]
fn a_cache_folder_that_is_removed_is_made_again() {
    let folder = tempfile::tempdir().unwrap();
    let cache = folder.path().join("cache");
    let case = Case::hosted(
        "cache-folder",
        &[&format!("--cache-dir={}", cache.display())],
    );
    let release = installed(&case, json!({}));
    std::fs::remove_dir_all(&cache).unwrap();
    release.patch(saying("edited"));
    release.ready_at(2);
    assert!(
        release
            .events()
            .iter()
            .all(|event| event["type"] == "Normal")
    );
}
