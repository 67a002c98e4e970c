//! An edit in the middle of an action changes neither its hooks nor what templates see.

use pinnace_e2e::{Case, Chart, Release, kind, merged};
use serde_json::{Value, json};

use crate::fixtures::{
    exists, finish_job, held_hook, held_job, hook, installed, open_slowly, probe, rendering,
    running_job, saying, with_objects,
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

fn edit_and_open(case: &Case, release: &Release, edit: Value) {
    release.wait_message("waiting for Gate/");
    release.patch(edit);
    open_slowly(case, release);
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
    assert_eq!(
        release.record(1).text("/info/description"),
        "Install complete"
    );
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
fn a_deletion_ends_the_wait_unless_the_release_is_to_stay() {
    let case = Case::new("delete-in-wait");
    let spec = with_objects(&[hook("after", "post-install")], &gated(&json!({})));
    let release = probe(&case, spec.clone());
    case.wait_gate("app", 1);
    release.remove();
    assert!(!exists(&case, "app") && !exists(&case, "after"));

    let release = probe(&case, spec);
    release.wait_message("waiting for Gate/");
    release.patch(json!({"suspend": true}));
    release.delete();
    open_slowly(&case, &release);
    release.wait_gone();
    assert_eq!(release.history(), "1 deployed");
    assert!(exists(&case, "after"));
}

#[test]
fn the_install_after_a_rename_is_of_the_newest_spec() {
    let case = Case::new("edit-in-uninstall");
    let release = installed(&case, rendering(&[held_hook("farewell", "post-delete")]));
    release.patch(json!({"releaseName": "second"}));
    running_job(&case, "farewell");
    release.patch(saying("edited"));
    finish_job(&case, "farewell");
    release.ready_at(1);
    assert_eq!(
        case.api(kind::CONFIG_MAP)
            .get("second")
            .text("/data/message"),
        "edited"
    );
}

#[test]
fn a_wait_that_the_gate_ends_is_cleaned_up_and_remediated_as_a_failure() {
    let case = Case::hosted(
        "gate-failure",
        &["--feature-gates=CancelHealthCheckOnNewRevision=true"],
    );
    let release = installed(
        &case,
        json!({"timeout": "1h", "upgrade": {"cleanupOnFail": true}}),
    );
    let job = |command: &str| {
        merged(
            held_job("migrate"),
            &json!({"spec": {"template": {"metadata": {"labels": {"runs": command}}}}}),
        )
    };
    release.patch(rendering(&[job("mistyped")]));
    release.wait_message("Job/");
    release.patch(rendering(&[job("fixed")]));
    case.api(kind::JOB).wait("migrate", "the fix", |job| {
        job.text("/spec/template/metadata/labels/runs") == "fixed"
    });
    finish_job(&case, "migrate");
    release.ready_at(3);

    release.patch(json!({"values": {"gate": 1}, "upgrade": {"remediation": {"retries": 1}}}));
    release.wait_message("waiting for Gate/");
    release.patch(json!({"values": {"gate": 0, "message": "fixed"}}));
    release.ready_at(6);
    assert_eq!(release.record(5).text("/info/description"), "Rollback to 3");
}
