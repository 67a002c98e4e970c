//! Tests of post-rendering against the real Helm and Kustomize, and of patches on a real API server.
#![cfg(test)]

mod apply;
mod cases;
mod flux;
mod generated;
mod oracle;
mod refusals;
mod selectors;

use pinnace_format::yaml;
use pinnace_patch::{Image, Kustomize, Patch, Selector};
use serde_json::Value;

fn parse(text: &str) -> Value {
    yaml::to_value(text.as_bytes(), yaml::Numbers::Exact).unwrap()
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

fn selector(spec: &Value) -> Selector {
    Selector {
        group: text(&spec["group"]),
        version: text(&spec["version"]),
        kind: text(&spec["kind"]),
        namespace: text(&spec["namespace"]),
        name: text(&spec["name"]),
        annotation_selector: text(&spec["annotationSelector"]),
        label_selector: text(&spec["labelSelector"]),
    }
}

/// From the form that a kustomization and a HelmRelease share.
fn kustomize(spec: &Value) -> Kustomize {
    let patch = |spec: &Value| Patch {
        patch: text(&spec["patch"]),
        target: spec.get("target").map(selector),
    };
    let image = |spec: &Value| Image {
        name: text(&spec["name"]),
        new_name: text(&spec["newName"]),
        new_tag: text(&spec["newTag"]),
        digest: text(&spec["digest"]),
    };
    Kustomize {
        patches: items(&spec["patches"]).iter().map(patch).collect(),
        images: items(&spec["images"]).iter().map(image).collect(),
    }
}
