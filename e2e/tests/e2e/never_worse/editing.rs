//! An edit in the middle of an action changes neither its hooks nor what templates see.

use pinnace_e2e::{Case, Chart, Release, kind, merged};
use serde_json::{Value, json};

use crate::fixtures::{
    exists, failing_hook, hook, installed, probe, saying, secret, uid, with_objects,
};

/// The probe chart, with a generated password and a ConfigMap that is named after the revision.
pub fn chart_with_password() -> Chart {
    const PASSWORD: &str = "{apiVersion: v1, kind: Secret, stringData: {password: {{ randAlpha 12 | quote }} },\n\
        metadata: {name: password, annotations: {helm.sh/hook: pre-install}}}";
    const SEEN: &str = "{apiVersion: v1, kind: ConfigMap, data: {install: '{{ .Release.IsInstall }}'},\n\
        metadata: {name: seen-{{ .Release.Revision }}, annotations: {helm.sh/resource-policy: keep}}}";
    (Chart::probe().template("password.yaml", PASSWORD)).template("seen.yaml", SEEN)
}

/// What `.Release.IsInstall` was for each `.Release.Revision` of [`chart_with_password`].
pub fn renderings(case: &Case) -> Vec<String> {
    let all = case.api(kind::CONFIG_MAP).list("").into_iter();
    all.filter(|map| map.name().starts_with("seen-"))
        .map(|map| format!("{} {}", map.name(), map.text("/data/install")))
        .collect()
}

fn gated(spec: &Value) -> Value {
    merged(json!({"values": {"gate": 1}, "timeout": "1h"}), spec)
}

/// Edits the release while it waits, and lets the Gate open once the edit has had time to end the wait.
fn edit_and_open(case: &Case, release: &Release, edit: Value) {
    release.wait_message("Gate/");
    release.patch(edit);
    for reason in ["One", "Two", "Three"] {
        let busy = json!([{"type": "Reconciling", "status": "True", "reason": reason}]);
        let status = json!({"status": {"observedGeneration": 1, "conditions": busy}});
        case.api(kind::GATE).patch_status("app", &status);
        release.wait_message(reason);
    }
    (case.api(kind::GATE)).patch_status("app", &json!({"status": {"conditions": []}}));
}

#[test]
fn an_edit_during_the_first_install_makes_an_upgrade() {
    let case = Case::new("edit-in-install");
    let release = case.release("app", &chart_with_password(), gated(&json!({})));
    case.wait_gate("app", 1);
    let password = case.api(kind::SECRET).get("password");
    edit_and_open(&case, &release, saying("edited"));
    release.ready_at(2);
    assert_eq!(case.api(kind::SECRET).get("password"), password);
    assert_eq!(renderings(&case), ["seen-1 true", "seen-2 false"]);
}

#[test]
fn a_wait_whose_outcome_matters_is_sat_out() {
    for (name, spec) in [
        (
            "post-hook",
            with_objects(&[hook("after", "post-install")], &json!({})),
        ),
        (
            "remediated",
            json!({"install": {"remediation": {"retries": 1}}}),
        ),
        (
            "rolled-back",
            json!({"upgrade": {"remediation": {"retries": 1}}}),
        ),
        (
            "client-side",
            json!({"install": {"serverSideApply": false}}),
        ),
    ] {
        let case = Case::new(name);
        let release = probe(&case, gated(&spec));
        edit_and_open(&case, &release, saying("edited"));
        release.ready_at(2);
        let first = release.record(1);
        assert_eq!(
            first.text("/info/description"),
            "Install complete",
            "{name}"
        );
    }
}

#[test]
fn a_release_that_is_renamed_during_its_install_is_uninstalled() {
    let case = Case::new("rename-in-install");
    let release = probe(&case, gated(&json!({})));
    edit_and_open(
        &case,
        &release,
        json!({"releaseName": "second", "values": {"gate": 0}}),
    );
    release.ready_at(1);
    assert!(exists(&case, "second") && !exists(&case, "app"));
    assert_eq!(release.history(), "");
}

#[test]
fn an_edit_that_is_taken_back_costs_no_revision() {
    let case = Case::new("taken-back");
    let release = case.release("app", &chart_with_password(), gated(&json!({})));
    case.wait_gate("app", 1);
    release.patch(json!({"values": {"fail": "a typo"}}));
    release.failed_with("UpgradeFailed", "a typo");
    release.patch(json!({"values": {"fail": null}}));
    case.open_gate("app", 1);
    assert!(release.ready_at(1).has("Ready", "True", "InstallSucceeded"));
    assert_eq!(renderings(&case), ["seen-1 true"]);
}

#[test]
fn a_rollback_past_a_wait_that_was_ended_keeps_what_that_revision_made() {
    let case = Case::new("past-the-cut");
    let release = installed(&case, json!({"timeout": "1h"}));
    let made = secret("made", &json!({}));
    release.patch(with_objects(
        std::slice::from_ref(&made),
        &json!({"values": {"gate": 1}}),
    ));
    case.wait_gate("app", 1);
    let before = uid(&case, kind::SECRET, "made");
    let failing = [made, failing_hook("check", "pre-upgrade")];
    release.patch(with_objects(&failing, &json!({"values": {"gate": 0}})));
    release.stalled("RetriesExceeded");
    release.patch(json!({"upgrade": {"remediation": {"remediateLastFailure": true}}}));
    release.failed("RollbackSucceeded");
    assert_eq!(uid(&case, kind::SECRET, "made"), before);
}
