//! The CRDs, generated from the types.

use kube::CustomResourceExt;
use serde_json::{Value, json};

use crate::{helm_release::HelmRelease, runner_class::RunnerClass};

/// The HelmRelease CRD, for clusters without Flux's. It stores what Flux's would.
pub fn helm_release() -> Value {
    let mut crd = json!(HelmRelease::crd());
    let schema = &mut crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
    leave_unset_fields_unset(schema);
    schema["properties"]["status"]["default"] = json!({"observedGeneration": -1});
    crd
}

/// The RunnerClass CRD.
pub fn runner_class() -> Value {
    json!(RunnerClass::crd())
}

/// Drops the zero defaults and nulls that Rust's types imply, or the server would store them.
fn leave_unset_fields_unset(schema: &mut Value) {
    let Some(keywords) = schema.as_object_mut() else {
        return;
    };
    keywords.remove("nullable");
    if keywords
        .get("default")
        .and_then(Value::as_str)
        .is_none_or(str::is_empty)
    {
        keywords.remove("default");
    }
    for (keyword, value) in keywords {
        match (keyword.as_str(), value) {
            ("enum", Value::Array(choices)) => choices.retain(|choice| !choice.is_null()),
            ("properties", Value::Object(fields)) => {
                fields.values_mut().for_each(leave_unset_fields_unset);
            }
            ("items" | "additionalProperties", inner) => leave_unset_fields_unset(inner),
            _ => {}
        }
    }
}
