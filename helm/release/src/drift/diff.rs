//! The JSON patch from a live object to what its manifest would make of it.

use json_patch::jsonptr::Pointer;
use json_patch::{Patch, PatchOperation};
use serde_json::{Map, Value, json};

use crate::error::{Error, Result};
use crate::fields::text;

/// Fields that charts leave empty for a controller to fill in. To the API that is the same as
/// leaving them out, but a forced apply would claim them.
const LEFT_TO_OTHERS: [&str; 6] = [
    "caBundle",
    "clusterIP",
    "imagePullSecrets",
    "nodeName",
    "secrets",
    "volumeName",
];
const MASK: &str = "***";

/// How an object differs from its manifest.
#[derive(Debug, Default, Eq, PartialEq)]
pub struct Difference {
    /// The JSON patch that restores it, with a Secret's data masked.
    pub patch: String,
    /// Fields that the patch adds.
    pub additions: usize,
    /// Fields that it changes.
    pub changes: usize,
    /// Fields that it removes.
    pub removals: usize,
}

impl Difference {
    pub(super) fn of(patch: &Patch, is_secret: bool) -> Self {
        let mut difference = Self::default();
        let mut shown = patch.clone();
        for operation in &mut shown.0 {
            let (tally, value) = match operation {
                PatchOperation::Add(add) => {
                    (&mut difference.additions, Some((&add.path, &mut add.value)))
                }
                PatchOperation::Replace(replace) => (
                    &mut difference.changes,
                    Some((&replace.path, &mut replace.value)),
                ),
                _ => (&mut difference.removals, None),
            };
            *tally += 1;
            match value.filter(|(path, _)| is_secret && path.as_str().starts_with("/data")) {
                Some((_, Value::Object(data))) => {
                    for value in data.values_mut() {
                        *value = MASK.into();
                    }
                }
                Some((_, value)) => *value = MASK.into(),
                None => {}
            }
        }
        difference.patch = shown.to_string();
        difference
    }
}

/// Drops from a manifest's object what says nothing: its status, and for built-in kinds, whose
/// types cannot tell empty from absent, nulls and [`LEFT_TO_OTHERS`].
pub(super) fn normalise(body: &mut Value) {
    let api_version = text(&body["apiVersion"]);
    let typed = pinnace_patch::is_built_in(api_version, text(&body["kind"]))
        || api_version.starts_with("apiregistration.k8s.io/");
    let Some(fields) = body.as_object_mut() else {
        return;
    };
    fields.remove("status");
    if typed {
        let content = fields
            .iter_mut()
            .filter(|(key, _)| !matches!(key.as_str(), "data" | "stringData"));
        content.for_each(|(_, value)| drop_blanks(value));
        fields.retain(|key, value| !is_blank(key, value));
    }
}

fn is_blank(key: &str, value: &Value) -> bool {
    value.is_null()
        || (LEFT_TO_OTHERS.contains(&key)
            && (value == "" || value.as_array().is_some_and(Vec::is_empty)))
}

fn drop_blanks(value: &mut Value) {
    match value {
        Value::Array(members) => members.iter_mut().for_each(drop_blanks),
        Value::Object(fields) => {
            fields.retain(|key, value| !is_blank(key, value));
            fields.values_mut().for_each(drop_blanks);
        }
        _ => {}
    }
}

pub(super) fn check_pointers(paths: &[String]) -> Result<()> {
    paths
        .iter()
        .try_for_each(|path| match Pointer::parse(path) {
            Ok(_) => Ok(()),
            Err(error) => Err(Error::Invalid(format!(
                "ignore rule path {path:?} is no JSON pointer: {error}"
            ))),
        })
}

/// Status never counts, and of metadata only labels and annotations that are missing or changed.
pub(super) fn between(mut live: Value, mut applied: Value, ignored: &[&String]) -> Patch {
    for object in [&mut live, &mut applied] {
        let Some(fields) = object.as_object_mut() else {
            continue;
        };
        fields.remove("status");
        if let Some(Value::Object(metadata)) = fields.get_mut("metadata") {
            metadata.retain(|key, _| key == "labels" || key == "annotations");
        }
    }
    for pointer in ignored
        .iter()
        .filter_map(|path| Pointer::parse(path.as_str()).ok())
    {
        keep_as_it_is(&live, &mut applied, pointer);
    }
    let mut patch = json_patch::diff(&live, &applied);
    patch.0.retain(|operation| {
        !(matches!(operation, PatchOperation::Remove(_))
            && operation.path().as_str().starts_with("/metadata/"))
    });
    patch
}

/// Copies the live value over the applied one. Removing it from both would shift a list's later
/// members, and the patch would then hit the wrong ones.
fn keep_as_it_is(live: &Value, applied: &mut Value, pointer: &Pointer) {
    let Some((parent, last)) = pointer.split_back() else {
        return;
    };
    let (kept, key) = (live.pointer(pointer.as_str()).cloned(), last.decoded());
    match (applied.pointer_mut(parent.as_str()), kept) {
        (Some(Value::Object(fields)), kept) => set_field(fields, &key, kept),
        (Some(Value::Array(members)), kept) => match (key.parse::<usize>(), kept) {
            (Ok(index), Some(kept)) if index < members.len() => members[index] = kept,
            (Ok(index), Some(kept)) if index == members.len() => members.push(kept),
            (Ok(index), None) if index < members.len() => drop(members.remove(index)),
            _ => {}
        },
        _ => {}
    }
}

fn set_field(fields: &mut Map<String, Value>, key: &str, value: Option<Value>) {
    match value {
        Some(value) => fields.insert(key.to_owned(), value),
        None => fields.remove(key),
    };
}

/// The patch, made to fail with a conflict unless the object is still as it was compared.
pub(super) fn guarded(patch: &Patch, resource_version: &Value) -> Value {
    let guard =
        json!({"op": "replace", "path": "/metadata/resourceVersion", "value": resource_version});
    patch
        .0
        .iter()
        .map(|operation| json!(operation))
        .chain([guard])
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn patch(live: &Value, applied: &Value, ignored: &[&str]) -> Value {
        let ignored: Vec<String> = ignored.iter().map(|path| (*path).to_owned()).collect();
        json!(between(
            live.clone(),
            applied.clone(),
            &ignored.iter().collect::<Vec<_>>()
        ))
    }

    #[test]
    fn status_and_added_metadata_are_not_drift() {
        let live = json!({"metadata": {"generation": 1, "labels": {"a": "x", "extra": "y"}}, "status": {"ready": 1}});
        let applied = json!({"metadata": {"generation": 2, "labels": {"a": "b"}}, "status": {}});
        assert_eq!(
            patch(&live, &applied, &[]),
            json!([{"op": "replace", "path": "/metadata/labels/a", "value": "b"}])
        );
    }

    #[test]
    fn ignored_paths_may_change_appear_or_vanish() {
        let applied = json!({"spec": {"replicas": 1, "a/b": 1, "list": [1, 2]}});
        for (spec, ignored) in [
            (
                json!({"replicas": 5, "a/b": 1, "list": [1, 2]}),
                "/spec/replicas",
            ),
            (json!({"replicas": 1, "list": [1, 2]}), "/spec/a~1b"),
            (
                json!({"replicas": 1, "a/b": 1, "list": [1, 2], "extra": {}}),
                "/spec/extra",
            ),
            (
                json!({"replicas": 1, "a/b": 1, "list": [1, 2, 3]}),
                "/spec/list/2",
            ),
            (
                json!({"replicas": 1, "a/b": 1, "list": [1]}),
                "/spec/list/1",
            ),
        ] {
            let live = json!({"spec": spec});
            assert_eq!(
                patch(&live, &applied, &[ignored, "/no/such/path"]),
                json!([]),
                "{ignored}"
            );
            assert_ne!(
                patch(&live, &applied, &["/no/such/path"]),
                json!([]),
                "{ignored}"
            );
        }
    }

    #[test]
    fn an_ignored_member_does_not_shift_the_others() {
        assert_eq!(
            patch(
                &json!({"list": ["theirs", "wrong"]}),
                &json!({"list": ["ours", "right"]}),
                &["/list/0"]
            ),
            json!([{"op": "replace", "path": "/list/1", "value": "right"}])
        );
    }

    #[test]
    fn secret_data_is_masked() {
        let applied = json!({"data": {"a": "c2VjcmV0"}, "type": "Opaque"});
        for live in [json!({}), json!({"data": {"a": "eA==", "b": "eA=="}})] {
            let shown = Difference::of(&between(live, applied.clone(), &[]), true).patch;
            assert!(
                !shown.contains("c2VjcmV0") && shown.contains(MASK) && shown.contains("Opaque"),
                "{shown}"
            );
        }
    }

    #[test]
    fn blanks_are_dropped_from_built_in_kinds_only() {
        let object = |api_version: &str, spec: Value| json!({"apiVersion": api_version, "kind": "Service", "spec": spec});
        let spec = json!({"clusterIP": "", "ports": [{"name": "", "nodePort": null}]});
        for (api_version, left) in [
            ("v1", json!({"ports": [{"name": ""}]})),
            ("example.com/v1", spec.clone()),
        ] {
            let mut body = object(api_version, spec.clone());
            normalise(&mut body);
            assert_eq!(body, object(api_version, left));
        }
    }
}
