//! Upgrades that helm-controller gets through are not wedged, and none is silently wrong.

use pinnace_e2e::{Case, Chart, eventually, kind};
use serde_json::{Map, Value, json};

use crate::fixtures::{
    Widgets, config_map, failing_hook, installed, message, rendering, with_objects,
};

fn integers(names: &[&str]) -> Value {
    names
        .iter()
        .map(|name| (*name, json!({"type": "integer"})))
        .collect()
}

/// A CRD of about 140 kB with `count` fields more, and a spec that uses them all.
fn large_crd(widgets: &Widgets, count: usize) -> (Value, Value) {
    let strings: Map<_, _> = (0..10)
        .map(|it| (format!("q{it}"), json!({"type": "string"})))
        .collect();
    let padding = json!({"type": "object", "description": "x".repeat(60), "properties": strings});
    let fields = || (0..count).map(|it| format!("f{it}"));
    let padding = (0..400).map(|it| (format!("pad{it}"), padding.clone()));
    let properties = padding.chain(fields().map(|name| (name, json!({"type": "integer"}))));
    (
        widgets.crd(&properties.collect()),
        fields().map(|name| (name, 1)).collect(),
    )
}

/// Each round adds a field to the CRD and uses it.
fn grow_a_crd(name: &str, path: &str, spec: &Value) {
    let case = Case::new(name);
    let widgets = Widgets(&case);
    let release = case.declare("app", spec.clone());
    for round in 1..=5 {
        let (crd, fields) = large_crd(&widgets, round);
        let chart = Chart::new("app", &format!("{round}.0.0"))
            .file(path, format!("{crd:#}"))
            .template("widget.yaml", &format!("{:#}", widgets.widget(&fields)));
        case.publish("app", &chart);
        release.ready_at(round.try_into().unwrap());
        assert_eq!(widgets.api().get("w")["spec"], fields);
    }
    case.cluster().api(kind::CRD, "").delete(
        large_crd(&widgets, 0).0["metadata"]["name"]
            .as_str()
            .unwrap(),
    );
}

#[test]
fn a_field_that_the_crds_folder_gains_can_be_used_at_once() {
    grow_a_crd("crds-race", "crds/crd.yaml", &json!({}));
}

#[test]
fn a_field_that_a_templated_crd_gains_can_be_used_at_once() {
    grow_a_crd("crd-grows", "templates/crd.yaml", &json!({}));
}

#[test]
fn client_side_apply_does_not_drop_a_field_that_its_crd_has_just_gained() {
    let client_side = json!({"install": {"serverSideApply": false}});
    grow_a_crd("crd-grows-csa", "templates/crd.yaml", &client_side);
}

#[test]
fn a_crd_that_a_failed_upgrade_changed_can_be_changed_back() {
    let case = Case::new("stale-crd");
    let widgets = Widgets(&case);
    let objects = |field: &str, size: i64| {
        vec![
            config_map("settings", &json!({"size": size.to_string()})),
            widgets.crd(&integers(&[field])),
            widgets.widget(&json!({field: size})),
        ]
    };
    let release = installed(&case, rendering(&objects("old", 1)[..2]));
    release.patch(rendering(&objects("old", 1)));
    release.ready_at(2);
    release.patch(rendering(
        &[
            objects("new", 1),
            vec![failing_hook("check", "post-upgrade")],
        ]
        .concat(),
    ));
    release.stalled("RetriesExceeded");
    release.patch(rendering(&objects("old", 2)));
    release.ready_at(4);
    assert_eq!(widgets.api().get("w")["spec"], json!({"old": 2}));
}

#[test]
fn an_upgrade_reaches_the_operator_that_will_extend_its_crd() {
    let case = Case::new("operator-crd");
    let widgets = Widgets(&case);
    case.cluster()
        .install_crds(&[widgets.crd(&integers(&["old"]))]);
    let using = |field: &str| {
        let values = json!({"values": {"message": field}});
        with_objects(&[widgets.widget(&json!({field: 1}))], &values)
    };
    let release = installed(&case, using("old"));
    release.patch(using("new"));
    release.stalled("RetriesExceeded");
    assert_eq!(message(&case), "new");
    // The operator's part, now that its new version is in.
    case.cluster()
        .install_crds(&[widgets.crd(&integers(&["old", "new"]))]);
    eventually("a forced upgrade to pass", || {
        release.force().is_ready().then_some(())
    });
}

#[test]
fn a_rejected_object_does_not_keep_its_own_fix_from_being_applied() {
    let case = Case::new("own-fix");
    let name = case.namespace();
    let objects = |format: &str| {
        let api_version = "admissionregistration.k8s.io/v1";
        let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"],
            "resources": ["configmaps"], "resourceNames": ["settings"]});
        [
            config_map("settings", &json!({"format": format})),
            json!({"apiVersion": api_version, "kind": "ValidatingAdmissionPolicy", "metadata": {"name": name}, "spec": {
                "matchConstraints": {
                    "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": name}},
                    "resourceRules": [rule],
                },
                "validations": [{"expression": format!("object.data.format == '{format}'")}],
            }}),
            json!({"apiVersion": api_version, "kind": "ValidatingAdmissionPolicyBinding", "metadata": {"name": name},
                "spec": {"policyName": name, "validationActions": ["Deny"]}}),
        ]
    };
    let retried =
        json!({"upgrade": {"strategy": {"name": "RetryOnFailure", "retryInterval": "1s"}}});
    let release = installed(&case, with_objects(&objects("one"), &retried));
    let patch = r#"{"data": {"format": "two"}}"#;
    let try_two = [
        "patch",
        "configmap",
        "settings",
        "--dry-run=server",
        "--patch",
        patch,
    ];
    eventually("the policy to apply", || {
        case.kubectl().try_run(&try_two).err()
    });
    release.patch(rendering(&objects("two")));
    release.event("UpgradeFailed");
    release.ready();
    assert_eq!(
        case.api(kind::CONFIG_MAP)
            .get("settings")
            .text("/data/format"),
        "two"
    );
    release.remove();
}

#[test]
fn characters_that_yaml_treats_apart_reach_the_cluster_unchanged() {
    const TEMPLATE: &str = r#"{apiVersion: v1, kind: ConfigMap, metadata: {name: app},
        data: {a: "x \u2028 y \u2029 z", b: "x \x85 y", c: "\x7f\x9b\uFEFF\uFFFE é"}}"#;
    let case = Case::new("separators");
    let chart = Chart::new("app", "1.0.0").template("a.yaml", TEMPLATE);
    let release = case.release("app", &chart, json!({"driftDetection": {"mode": "warn"}}));
    release.ready_at(1);
    let data = json!({"a": "x \u{2028} y \u{2029} z", "b": "x \u{85} y", "c": "\u{7f}\u{9b}\u{feff}\u{fffe} é"});
    assert_eq!(case.api(kind::CONFIG_MAP).get("app")["data"], data);
    assert!(
        release
            .reconcile()
            .has("Drifted", "False", "NoDriftDetected")
    );
}
