//! Helm hooks.

use pinnace_e2e::{Case, kind};
use serde_json::{Value, json};

use crate::fixtures::{annotated, exists, failing_hook, hook, installed, probe, with_objects};

/// The named ConfigMaps that exist, in the order of their last writes.
fn written(case: &Case, names: &[&str]) -> Vec<String> {
    let mut maps = case.api(kind::CONFIG_MAP).list("");
    maps.retain(|map| names.contains(&map.name()));
    maps.sort_by_key(|map| {
        map.text("/metadata/resourceVersion")
            .parse::<u64>()
            .unwrap()
    });
    maps.iter().map(|map| map.name().into()).collect()
}

const EVENTS: [&str; 8] = [
    "pre-install",
    "post-install",
    "pre-upgrade",
    "post-upgrade",
    "pre-rollback",
    "post-rollback",
    "pre-delete",
    "post-delete",
];

/// Takes a release through an install, an upgrade, a rollback and an uninstall.
fn live_through_every_action(case: &Case, options: &Value) {
    let mut spec = with_objects(&EVENTS.map(|event| hook(event, event)), &json!({}));
    for action in ["install", "upgrade", "rollback", "uninstall"] {
        spec[action] = options.clone();
    }
    let release = installed(case, spec);
    release.patch(json!({
        "values": {"test": "fail"}, "test": {"enable": true},
        "upgrade": {"remediation": {"remediateLastFailure": true}},
    }));
    release.stalled("RetriesExceeded");
    release.remove();
}

#[test]
fn each_action_runs_its_hooks() {
    let case = Case::new("hook-events");
    live_through_every_action(&case, &json!({}));
    assert_eq!(written(&case, &EVENTS), EVENTS);
}

#[test]
fn each_action_can_disable_its_hooks() {
    let case = Case::new("no-hooks");
    live_through_every_action(&case, &json!({"disableHooks": true}));
    assert_eq!(written(&case, &EVENTS), [""; 0]);
}

#[test]
fn hooks_run_by_weight_then_name_around_the_objects() {
    let case = Case::new("hook-order");
    let weighed = |name, weight| {
        annotated(
            hook(name, "pre-install"),
            &json!({"helm.sh/hook-weight": weight}),
        )
    };
    let hooks = [
        hook("post", "post-install"),
        weighed("a-heavy", "10"),
        weighed("c", "2"),
        weighed("b", "2"),
        weighed("z-light", "-1"),
        hook("unknown", "pre-nothing"),
    ];
    installed(&case, with_objects(&hooks, &json!({})));
    let order = ["z-light", "b", "c", "a-heavy", "app", "post"];
    assert_eq!(written(&case, &order), order);
    assert!(!exists(&case, "unknown"));
}

#[test]
fn delete_policies_are_followed() {
    let case = Case::new("hook-policies");
    let with_policy = |name, policy| {
        let hook = hook(name, "pre-install,pre-upgrade");
        annotated(hook, &json!({"helm.sh/hook-delete-policy": policy}))
    };
    let hooks = [
        hook("default", "pre-install,pre-upgrade"),
        with_policy("succeeded", "hook-succeeded"),
    ];
    let release = installed(&case, with_objects(&hooks, &json!({})));
    let uid = || case.api(kind::CONFIG_MAP).get("default")["metadata"]["uid"].clone();
    let first = uid();
    assert!(!exists(&case, "succeeded"));
    let stored = &release.record(1)["hooks"][0];
    assert_eq!(stored["delete_policies"], json!(["before-hook-creation"]));
    assert_eq!(stored["last_run"]["phase"], "Succeeded");
    release.force();
    release.ready_at(2);
    assert_ne!(uid(), first);
}

#[test]
fn a_failed_hook_stops_the_release() {
    let case = Case::new("hook-failure");
    let hooks = [
        failing_hook("bad", "pre-install"),
        hook("later", "pre-install"),
    ];
    let release = probe(&case, with_objects(&hooks, &json!({})));
    release.failed_with("InstallFailed", "pre-install");
    assert_eq!(written(&case, &["later", "app"]), [""; 0]);
}
