//! Drift detection and correction. `scenarios::drift` has the conditions and events.

use pinnace_e2e::{Case, kind, merged};
use serde_json::{Value, json};

use crate::fixtures::{annotated, assert_contains, config_map, installed, message, with_objects};

pub fn correcting() -> Value {
    json!({"driftDetection": {"mode": "enabled"}})
}

#[test]
fn drift_is_ignored_by_default() {
    let case = Case::new("drift-off");
    let release = installed(&case, json!({}));
    case.apply(config_map("app", &json!({"message": "edited"})));
    assert_eq!(release.reconcile().condition("Drifted"), None);
    assert_eq!(message(&case), "edited");
}

#[test]
fn ignore_rules_and_opt_outs_exempt_from_correction() {
    let case = Case::new("drift-ignore");
    let data = json!({"ruled": "chart", "other": "chart"});
    let opt_out = json!({"helm.toolkit.fluxcd.io/driftDetection": "disabled"});
    let names = ["plain", "ruled", "annotated", "labelled-live"];
    let mut objects = names.map(|name| config_map(name, &data));
    objects[2] = annotated(objects[2].clone(), &opt_out);
    let rule = json!({"paths": ["/data/ruled"], "target": {"kind": "ConfigMap", "name": "rul.*"}});
    let spec = merged(correcting(), &json!({"driftDetection": {"ignore": [rule]}}));
    let release = installed(&case, with_objects(&objects, &spec));

    let maps = case.api(kind::CONFIG_MAP);
    maps.patch("labelled-live", &json!({"metadata": {"labels": opt_out}}));
    let edited = json!({"ruled": "edited", "other": "edited"});
    for name in names {
        maps.patch(name, &json!({"data": edited}));
    }
    release.reconcile();
    maps.wait("plain", "correction", |map| map["data"] == data);
    let half = json!({"ruled": "edited", "other": "chart"});
    maps.wait("ruled", "correction", |map| map["data"] == half);
    assert_eq!(maps.get("annotated")["data"], edited);
    assert_eq!(maps.get("labelled-live")["data"], edited);
    assert_eq!(release.history(), "1 deployed");
}

#[test]
fn a_correction_that_fails_is_reported() {
    let case = Case::new("drift-failure");
    let release = installed(&case, correcting());
    release.patch(json!({"suspend": true}));
    release.reconcile();
    let maps = case.api(kind::CONFIG_MAP);
    maps.patch(
        "app",
        &json!({"immutable": true, "data": {"message": "edited"}}),
    );
    release.patch(json!({"suspend": false}));
    let failed = release.wait("a failure", |release| {
        release.message().contains("immutable")
    });
    assert_eq!(failed.condition("Ready").unwrap().status, "False");
    maps.delete("app");
    release.ready_at(1);
    assert_eq!(message(&case), "hello");
}

#[test]
fn fields_of_an_overridden_manager_are_removed() {
    let case = Case::hosted(
        "override",
        &["--override-manager=other", "--override-manager=e2e"],
    );
    let release = installed(&case, correcting());
    let maps = case.api(kind::CONFIG_MAP);
    maps.patch("app", &json!({"data": {"added": "by hand"}}));
    release.reconcile();
    maps.wait("app", "correction", |map| map["data"]["added"].is_null());
    assert_contains(
        release.event("DriftCorrected").text("/message"),
        &["ConfigMap/"],
    );
}
