//! Nothing is deleted that helm-controller keeps.

use pinnace_e2e::{Artifact, Case, Chart, kind};
use serde_json::{Value, json};

use crate::fixtures::{
    LateNamespace, annotated, config_map, exists, failing_hook, hook, installed, probe, rendering,
    secret, uid, with_objects,
};

fn password(value: &str) -> Value {
    secret("password", &json!({"password": value}))
}

/// Creates the Secret as a person would, and returns its UID.
fn make_password_by_hand(case: &Case) -> Option<String> {
    case.apply(password("mine"));
    uid(case, kind::SECRET, "password")
}

#[test]
fn a_claim_marked_keep_by_hand_outlives_a_failed_upgrade_and_the_uninstall() {
    let case = Case::new("live-keep");
    let claim = json!({
        "apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"},
        "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}},
    });
    let unawaited = json!({"install": {"disableWait": true}});
    let release = installed(&case, with_objects(&[claim], &unawaited));
    let keep = annotated(json!({}), &json!({"helm.sh/resource-policy": "keep"}));
    case.api(kind::PERSISTENT_VOLUME_CLAIM).patch("data", &keep);
    release.patch(rendering(&[failing_hook("check", "post-upgrade")]));
    release.stalled("RetriesExceeded");
    release.remove();
    assert!(uid(&case, kind::PERSISTENT_VOLUME_CLAIM, "data").is_some());
    assert!(!exists(&case, "app"));
}

#[test]
fn a_second_try_at_an_uninstall_deletes_no_more_than_the_first() {
    let case = Case::new("uninstall-retry");
    let late = LateNamespace::new(&case);
    let hook = late.holding(hook("farewell", "pre-delete"));
    let release = installed(&case, rendering(&[password("chart's"), hook.clone()]));
    release.patch(rendering(&[hook]));
    release.ready_at(2);
    let mine = make_password_by_hand(&case);
    release.delete();
    release.event("UninstallFailed");
    late.create(&case);
    release.wait_gone();
    assert_eq!(uid(&case, kind::SECRET, "password"), mine);
    assert!(!exists(&case, "app"));
}

#[test]
fn an_uninstalled_revision_is_never_pruned_from() {
    let case = Case::new("kept-history");
    let kept = json!({"uninstall": {"keepHistory": true}, "install": {"replace": true}});
    installed(&case, with_objects(&[password("chart's")], &kept)).remove();
    let mine = make_password_by_hand(&case);
    let release = probe(
        &case,
        with_objects(&[failing_hook("check", "post-install")], &kept),
    );
    release.stalled("RetriesExceeded");
    release.patch(rendering(&[]));
    release.ready_at(3);
    assert_eq!(uid(&case, kind::SECRET, "password"), mine);
}

#[test]
fn what_a_failed_upgrade_adopted_or_may_hold_data_is_not_pruned() {
    let case = Case::new("adopted");
    let mine = make_password_by_hand(&case);
    case.apply(config_map("adopted", &json!({"key": "mine"})));
    let release = installed(&case, json!({}));
    release.patch(rendering(&[
        password("chart's"),
        config_map("adopted", &json!({})),
        secret("made", &json!({})),
        failing_hook("check", "post-upgrade"),
    ]));
    release.stalled("RetriesExceeded");
    release.patch(rendering(&[]));
    release.ready_at(3);
    assert_eq!(uid(&case, kind::SECRET, "password"), mine);
    assert!(exists(&case, "adopted") && uid(&case, kind::SECRET, "made").is_some());
}

#[test]
fn an_uninstall_that_the_spec_no_longer_asks_for_is_not_finished() {
    let case = Case::new("aborted-uninstall");
    let late = LateNamespace::new(&case);
    let release = installed(
        &case,
        rendering(&[late.holding(hook("farewell", "pre-delete"))]),
    );
    let state = uid(&case, kind::CONFIG_MAP, "app");
    release.patch(json!({"releaseName": "typo"}));
    release.event("UninstallFailed");
    release.patch(json!({"releaseName": null}));
    release.reconcile();
    late.create(&case);
    release.reconcile();
    assert_eq!(uid(&case, kind::CONFIG_MAP, "app"), state);
    release.ready_at(2);
}

#[test]
fn nothing_is_uninstalled_for_a_chart_that_does_not_load() {
    let case = Case::new("unloadable");
    let release = installed(&case, json!({}));
    let other = Chart::new("other", "2.0.0").file("values.yaml", "broken: [");
    (case.source(kind::HELM_CHART, "app")).publish(&Artifact::of(&other));
    release.failed_with("ArtifactFailed", "values.yaml");
    assert!(exists(&case, "app"));
    assert_eq!(release.history(), "1 deployed");
}

#[test]
fn a_field_that_the_helm_command_wrote_stays_after_adoption() {
    const ONCE: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: login}\ndata:\n  user: a\n  \
        {{ if .Release.IsInstall }}password: first{{ end }}\n";
    let case = Case::new("helm-fields");
    let (chart, folder) = (
        Chart::new("app", "1.0.0").template("login.yaml", ONCE),
        tempfile::tempdir().unwrap(),
    );
    (case.helm()).run(&[
        "install",
        "app",
        &chart.save(folder.path()).to_string_lossy(),
    ]);
    case.release("app", &chart, json!({})).ready_at(2);
    let data = &case.api(kind::CONFIG_MAP).get("login")["data"];
    assert_eq!(*data, json!({"user": "a", "password": "first"}));
}

#[test]
fn an_object_that_becomes_a_hook_is_not_pruned() {
    let case = Case::new("becomes-hook");
    for (name, policy) in [
        ("anew", "before-hook-creation"),
        ("in-place", "hook-failed"),
    ] {
        let plain = rendering(&[config_map(&format!("{name}-x"), &json!({"key": ""}))]);
        let release = case.release(name, &Chart::probe(), plain);
        release.ready_at(1);
        let policy = json!({"helm.sh/hook-delete-policy": policy});
        release.patch(rendering(&[annotated(
            hook(&format!("{name}-x"), "pre-upgrade"),
            &policy,
        )]));
        release.ready_at(2);
        assert!(exists(&case, &format!("{name}-x")), "{name}");
    }
}

#[test]
fn a_release_that_was_never_taken_on_is_not_uninstalled() {
    let case = Case::new("never-taken");
    let first = installed(&case, json!({}));
    first.patch(json!({"suspend": true}));
    first.remove();
    let second = probe(&case, json!({"values": {"fail": "no"}}));
    second.failed("UpgradeFailed");
    second.remove();
    assert!(exists(&case, "app"));
}

#[test]
fn a_hook_that_cannot_start_leaves_the_earlier_hooks() {
    let case = Case::new("hook-refused");
    let policy = json!({"helm.sh/hook-delete-policy": "hook-succeeded"});
    let hooks = [
        annotated(hook("a", "pre-install"), &policy),
        failing_hook("b", "pre-install"),
    ];
    probe(&case, rendering(&hooks)).stalled("RetriesExceeded");
    assert!(exists(&case, "a"));
}

#[test]
fn adopting_a_release_into_another_namespace_leaves_its_objects() {
    let case = Case::new("adopt-and-move");
    let release = installed(&case, json!({}));
    release.patch(json!({"suspend": true}));
    release.remove();
    let moved = case.cluster().namespace("moved");
    case.declare(
        "app",
        json!({"releaseName": "app", "targetNamespace": moved}),
    )
    .ready_at(2);
    assert!(
        case.cluster()
            .api(kind::CONFIG_MAP, &moved)
            .find("app")
            .is_some()
    );
    assert!(exists(&case, "app"));
}
