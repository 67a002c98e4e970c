//! Finds where a chart's version, once marked with its source's digest, makes an object invalid.
//!
//! The mark follows a `+`, which no label and hardly any name may hold. The chart's author did not
//! write it, so such a chart is rendered with its own version.

use pinnace_chart::Rendered;
use serde_json::Value;

use crate::fields::text;
use crate::manifest;

/// Whether the API server would refuse an object for the `+` in `version`.
pub(crate) fn spoils(rendered: &Rendered, version: &str) -> bool {
    let Some(plus) = version.find('+') else {
        return false;
    };
    // Charts cut labels to length, so little of the digest may be left.
    let start = &version[..=plus];
    let documents = rendered.documents.iter().map(|document| &document.text);
    let hooks = rendered.hooks.iter().map(|hook| &hook.manifest);
    (documents.chain(hooks))
        .filter(|document| document.contains(start))
        .flat_map(|document| manifest::parse(document.as_bytes()).unwrap_or_default())
        .any(|object| {
            let is_rbac = text(&object["apiVersion"]).starts_with("rbac.authorization.k8s.io/");
            (!is_rbac && text(&object["metadata"]["name"]).contains(start))
                || (object["kind"] == "Service" && any_holds(&object["spec"]["selector"], start))
                || has_label_with(&object, start)
        })
}

fn any_holds(labels: &Value, part: &str) -> bool {
    let mut labels = labels.as_object().into_iter().flatten();
    labels.any(|(_, value)| text(value).contains(part))
}

/// Looks in templates and selectors too.
fn has_label_with(value: &Value, part: &str) -> bool {
    match value {
        Value::Object(fields) => {
            any_holds(&value["metadata"]["labels"], part)
                || any_holds(&value["matchLabels"], part)
                || fields.values().any(|field| has_label_with(field, part))
        }
        Value::Array(items) => items.iter().any(|item| has_label_with(item, part)),
        _ => false,
    }
}
