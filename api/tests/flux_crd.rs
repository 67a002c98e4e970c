//! Our HelmRelease CRD against the one that the real `flux` prints.

use std::{collections::BTreeMap, process::Command};

use serde_json::{Value, json};

/// Each field's type, choices, default and required children, by path.
fn outline(schema: &Value, path: &str, fields: &mut BTreeMap<String, Value>) {
    let sorted = |keyword: &str| {
        let mut items: Vec<_> = schema[keyword]
            .as_array()
            .into_iter()
            .flatten()
            .map(Value::to_string)
            .collect();
        items.sort();
        items
    };
    let children = schema["properties"].as_object();
    // A field with a default is never missing, whether or not it is listed as required.
    let mut required = sorted("required");
    required.retain(|name| schema["properties"][name.trim_matches('"')]["default"].is_null());
    let shape = json!([schema["type"], sorted("enum"), schema["default"], required]);
    fields.insert(path.to_owned(), shape);
    for (name, child) in children.into_iter().flatten() {
        outline(child, &format!("{path}.{name}"), fields);
    }
    for keyword in ["items", "additionalProperties"] {
        if schema[keyword].is_object() {
            outline(&schema[keyword], &format!("{path}[]"), fields);
        }
    }
}

fn fields_of(crd: &Value) -> BTreeMap<String, Value> {
    let versions = crd["spec"]["versions"].as_array().into_iter().flatten();
    let mut fields = BTreeMap::new();
    for version in versions.filter(|version| version["name"] == "v2") {
        for part in ["spec", "status"] {
            outline(
                &version["schema"]["openAPIV3Schema"]["properties"][part],
                part,
                &mut fields,
            );
        }
    }
    fields
}

#[test]
fn every_field_of_the_flux_crd_is_ours_too() {
    let arguments = [
        "install",
        "--export",
        "--components=source-controller,helm-controller",
    ];
    let export = Command::new("flux")
        .args(arguments)
        .output()
        .expect("flux is on PATH");
    let documents: Vec<Value> =
        serde_saphyr::from_multiple(&String::from_utf8(export.stdout).unwrap()).unwrap();
    let named = |crd: &&Value| crd["metadata"]["name"] == "helmreleases.helm.toolkit.fluxcd.io";
    let theirs = fields_of(documents.iter().find(named).unwrap());
    let ours = fields_of(&pinnace_api::crd::helm_release());

    assert!(
        theirs.len() > 150,
        "only {} fields in Flux's CRD",
        theirs.len()
    );
    // The CLI's CRD may be a release behind, and require a field that has since become optional.
    let accepts = |ours: &Value, theirs: &Value| {
        let required = |shape: &Value| shape[3].as_array().cloned().unwrap_or_default();
        (0..3).all(|part| ours[part] == theirs[part])
            && required(ours)
                .iter()
                .all(|name| required(theirs).contains(name))
    };
    let differing: Vec<_> = (theirs.iter())
        .filter(|(path, shape)| !ours.get(*path).is_some_and(|ours| accepts(ours, shape)))
        .map(|(path, shape)| format!("{path}: {shape} against our {:?}", ours.get(path)))
        .collect();
    assert!(differing.is_empty(), "{}", differing.join("\n"));
}
