//! The spec of the beta API versions.

use serde_json::{Value, json};

/// Moves the fields that `v2` dropped into those that replaced them.
pub fn fold_beta_fields(spec: &mut Value) {
    let take = |object: &mut Value, field: &str| match object.as_object_mut()?.remove(field)? {
        Value::Array(items) => Some(items),
        single => Some(vec![single]),
    };
    if let Some(chart) = spec.pointer_mut("/chart/spec")
        && let Some(mut files) = take(chart, "valuesFile")
    {
        files.retain(|file| file != "");
        files.extend(take(chart, "valuesFiles").unwrap_or_default());
        chart["valuesFiles"] = files.into();
    }
    let renderers = spec
        .get_mut("postRenderers")
        .and_then(Value::as_array_mut)
        .into_iter()
        .flatten();
    for kustomize in renderers.filter_map(|renderer| renderer.get_mut("kustomize")) {
        let [mut patches, merges, edits] = ["patches", "patchesStrategicMerge", "patchesJson6902"]
            .map(|field| take(kustomize, field).unwrap_or_default());
        patches.extend(
            merges
                .iter()
                .map(|merge| json!({"patch": merge.to_string()})),
        );
        patches.extend(
            edits
                .iter()
                .map(|edit| json!({"patch": edit["patch"].to_string(), "target": edit["target"]})),
        );
        if let Some(kustomize) = kustomize.as_object_mut() {
            kustomize.insert("patches".to_owned(), patches.into());
        }
    }
}
