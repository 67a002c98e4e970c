//! Composing values from references and from the spec.

use pinnace_e2e::{Case, Object, kind, merged};
use serde_json::{Value, json};

use crate::fixtures::{config_map, installed, message, probe, saying, secret};

const WATCH_LABEL: &str = "reconcile.fluxcd.io/watch";

fn from(kind: &str, name: &str, more: &Value) -> Value {
    merged(json!({"kind": kind, "name": name}), more)
}

/// A ConfigMap that sets the probe chart's message.
fn settings(message: &str, labels: &Value) -> Value {
    let object = config_map(
        "settings",
        &json!({"values.yaml": format!("message: {message}")}),
    );
    merged(object, &json!({"metadata": {"labels": labels}}))
}

fn from_settings() -> Value {
    json!({"valuesFrom": [{"kind": "ConfigMap", "name": "settings"}]})
}

#[test]
fn references_merge_in_order_under_inline_values() {
    let case = Case::new("values-order");
    let first = "map: {a: 1, b: 1, c: 1}\nlist: [1, 2]\nwiped: {a: 1}\nscalar: 1\n";
    case.apply(config_map("first", &json!({"values.yaml": first})));
    let second =
        "\u{feff}# Saved on Windows\r\nmap: {b: 2}\r\nlist: [3]\r\nwiped: null\r\nflag: yes\r\n";
    case.apply(secret(
        "second",
        &json!({"custom": second, "values.yaml": "unused: true"}),
    ));
    case.apply(config_map("empty", &json!({"values.yaml": "# nothing\n"})));
    let spec = json!({
        "values": {"map": {"c": 3}, "scalar": {"now": "a map"}},
        "valuesFrom": [
            from("ConfigMap", "first", &json!({})),
            from("Secret", "second", &json!({"valuesKey": "custom"})),
            from("ConfigMap", "empty", &json!({})),
            from("Secret", "absent", &json!({"optional": true})),
            from("ConfigMap", "first", &json!({"valuesKey": "absent", "optional": true})),
        ],
    });
    let expected = json!({
        "map": {"a": 1, "b": 2, "c": 3}, "list": [3], "wiped": null, "flag": true,
        "scalar": {"now": "a map"},
    });
    assert_eq!(installed(&case, spec).record(1)["config"], expected);
}

#[test]
fn target_paths_parse_as_set_does() {
    let case = Case::hosted("target-path", &[]);
    let data = json!({
        "number": "42", "quoted": "\"42\"", "list": "{a,b}", "raw": "a,b={c}\\", "word": "referenced",
    });
    case.apply(config_map("parts", &data));
    let at = |key, path| {
        from(
            "ConfigMap",
            "parts",
            &json!({"valuesKey": key, "targetPath": path}),
        )
    };
    let spec = json!({
        "values": {"top": "inline", "inlineMap": {"key": "inline"}, "inlineList": ["inline"]},
        "valuesFrom": [
            at("word", "inlineMap.key"), at("word", "inlineList[0]"), at("word", "top"),
            at("number", "set.number"), at("quoted", "set.quoted"), at("list", "set.list"),
            at("word", "set.dotted\\.key"), at("word", "set.items[1].name"),
            merged(at("raw", "set.raw"), &json!({"literal": true})),
        ],
    });
    let expected = json!({
        "top": "inline", "inlineMap": {"key": "referenced"}, "inlineList": ["referenced"],
        "set": {
            "number": 42, "quoted": "42", "list": ["a", "b"], "raw": "a,b={c}\\",
            "dotted.key": "referenced", "items": [null, {"name": "referenced"}],
        },
    });
    assert_eq!(installed(&case, spec).record(1)["config"], expected);
}

#[test]
fn a_bad_reference_is_a_values_error() {
    let case = Case::new("values-error");
    let release = probe(&case, from_settings());
    let refused = |cause| {
        release.reconcile();
        release.failed_with("ValuesError", cause);
        assert_eq!(release.event_with("ValuesError", cause)["type"], "Warning");
    };
    refused("settings");
    case.apply(config_map("settings", &json!({"other": ""})));
    refused("key not found");
    case.apply(config_map(
        "settings",
        &json!({"values.yaml": "a: b\n  c: d"}),
    ));
    refused("line 2");
    case.apply(settings("fixed", &json!({})));
    release.ready_at(1);
    assert_eq!(message(&case), "fixed");
}

#[test]
fn a_labelled_reference_is_watched() {
    let case = Case::new("values-watch");
    let labels = json!({WATCH_LABEL: "Enabled"});
    let extra = |value: u8| {
        let object = secret("extra", &json!({"values.yaml": format!("extra: {value}")}));
        case.apply(merged(object, &json!({"metadata": {"labels": labels}})))
    };
    extra(1);
    case.apply(settings("first", &labels));
    let references = [
        from("ConfigMap", "settings", &json!({})),
        from("Secret", "extra", &json!({})),
    ];
    let release = installed(&case, json!({"valuesFrom": references}));
    case.apply(settings("second", &labels));
    release.ready_at(2);
    extra(2);
    release.ready_at(3);
    assert_eq!(
        release.record(3)["config"],
        json!({"message": "second", "extra": 2})
    );
}

#[test]
fn the_watch_label_can_be_chosen() {
    let flags = [
        "--watch-configs-label-selector=team in (a,b)",
        "--feature-gates=CacheSecretsAndConfigMaps=true",
    ];
    let case = Case::hosted("watch-selector", &flags);
    case.apply(settings("first", &json!({"team": "a"})));
    let release = installed(&case, from_settings());
    case.apply(settings("second", &json!({"team": "a"})));
    release.ready_at(2);
}

#[test]
fn watching_references_can_be_disabled() {
    let case = Case::hosted(
        "no-watchers",
        &["--feature-gates=DisableConfigWatchers=true"],
    );
    let labels = json!({WATCH_LABEL: "Enabled"});
    case.apply(settings("first", &labels));
    let release = installed(&case, from_settings());
    case.apply(settings("second", &labels));
    // A whole install of another release gives a watcher ample time to act.
    case.declare("later", json!({"chartRef": {"name": "app"}}))
        .ready();
    assert_eq!(release.history(), "1 deployed");
    release.reconcile();
    release.ready_at(2);
}

#[test]
fn the_interval_picks_up_an_unwatched_reference() {
    let case = Case::new("interval");
    case.apply(settings("first", &json!({})));
    let release = installed(&case, merged(from_settings(), &json!({"interval": "1s"})));
    case.apply(settings("second", &json!({})));
    release.ready_at(2);
    release.remove();
}

#[test]
fn preserve_values_lays_new_values_over_stored_ones() {
    let case = Case::new("preserve");
    let release = installed(&case, json!({"values": {"kept": 1, "message": "first"}}));
    let spec = merged(
        saying("second"),
        &json!({"upgrade": {"preserveValues": true}}),
    );
    let mut manifest = case.manifest("app", spec);
    manifest["spec"]["interval"] = "2h".into();
    case.apply(manifest);
    let second = |secret: &Object| secret.text("/metadata/labels/version") == "2";
    case.api(kind::SECRET)
        .wait_any("owner=helm", "an upgrade", second);
    assert_eq!(
        release.record(2)["config"],
        json!({"kept": 1, "message": "second"})
    );
}
