//! Tells from an object's metadata alone whether someone changed a field that the release set.
//!
//! Whoever changes or removes a field takes it out of its owner's `managedFields` entry, and leaves
//! that entry's time alone. Status updates and edits to other fields touch neither.

use std::hash::{DefaultHasher, Hash, Hasher};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ManagedFieldsEntry;
use kube::api::ObjectMeta;
use pinnace_api::names;
use pinnace_record::STAND_IN_MANAGER;

/// What is kept of a watched object. Nothing else is: annotations may hold a Secret's data.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Mark {
    /// A hash of the fields that Helm owns.
    owned: u64,
    /// When Helm last wrote, in Unix seconds.
    written: i64,
}

fn entries(metadata: &ObjectMeta) -> impl Iterator<Item = &ManagedFieldsEntry> {
    let all = metadata.managed_fields.iter().flatten();
    all.filter(|entry| entry.subresource.as_deref() != Some("status"))
}

/// Objects of an adopted release still list the `helm` program.
fn is_helms(entry: &ManagedFieldsEntry) -> bool {
    matches!(
        entry.manager.as_deref(),
        Some(names::CONTROLLER | STAND_IN_MANAGER | "helm")
    )
}

fn seconds(entry: &ManagedFieldsEntry) -> i64 {
    entry.time.as_ref().map_or(0, |time| time.0.as_second())
}

impl Mark {
    /// The fields of `overridden` managers count too, since a correction removes them.
    pub fn of(metadata: &ObjectMeta, overridden: &[String]) -> Self {
        let mut hasher = DefaultHasher::new();
        let counts = |entry: &&ManagedFieldsEntry| {
            is_helms(entry)
                || entry
                    .manager
                    .as_ref()
                    .is_some_and(|name| overridden.contains(name))
        };
        for entry in entries(metadata).filter(counts) {
            entry
                .fields_v1
                .as_ref()
                .map(|fields| &fields.0)
                .hash(&mut hasher);
        }
        let written = entries(metadata)
            .filter(|entry| is_helms(entry))
            .map(seconds)
            .max();
        // With no owners on record, any change may matter.
        if written.is_none() {
            match metadata.generation {
                Some(generation) => {
                    (generation, &metadata.labels, &metadata.annotations).hash(&mut hasher);
                }
                None => metadata.resource_version.hash(&mut hasher),
            }
        }
        Self {
            owned: hasher.finish(),
            written: written.unwrap_or_default(),
        }
    }

    /// Whether the single change that led from `earlier` to this was another's, to a field of ours.
    pub fn shows_edit_since(self, earlier: Self) -> bool {
        self.owned != earlier.owned && self.written <= earlier.written
    }

    /// The last other manager to write no earlier than Helm. All there is to go by at first sight.
    pub fn later_writer(self, metadata: &ObjectMeta) -> Option<&str> {
        let later =
            entries(metadata).filter(|entry| !is_helms(entry) && seconds(entry) >= self.written);
        later.max_by_key(|entry| seconds(entry))?.manager.as_deref()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn entry(manager: &str, second: u8, fields: &[&str]) -> Value {
        let fields: serde_json::Map<_, _> = fields
            .iter()
            .map(|name| (format!("f:{name}"), json!({})))
            .collect();
        let subresource = fields.contains_key("f:status").then_some("status");
        let time = format!("2026-01-01T00:00:{second:02}Z");
        json!({"manager": manager, "time": time, "fieldsV1": fields, "subresource": subresource})
    }

    #[test]
    fn only_the_loss_of_an_owned_field_is_an_edit() {
        let mark = |entries: &[Value]| {
            let metadata = serde_json::from_value(json!({"managedFields": entries})).unwrap();
            Mark::of(&metadata, &["overridden".to_owned()])
        };
        let ours = entry("helm-controller", 1, &["a", "b"]);
        let before = mark(std::slice::from_ref(&ours));
        for (after, edited) in [
            (vec![ours.clone(), entry("kubelet", 2, &["status"])], false),
            (vec![ours.clone(), entry("kubectl", 2, &["c"])], false),
            (vec![entry("helm-controller", 2, &["a"])], false),
            (
                vec![
                    entry("helm-controller", 1, &["a"]),
                    entry("kubectl", 2, &["b"]),
                ],
                true,
            ),
            (vec![entry("helm-controller", 1, &["a"])], true),
            (vec![ours, entry("overridden", 2, &["c"])], true),
            (vec![], true),
        ] {
            assert_eq!(mark(&after).shows_edit_since(before), edited, "{after:?}");
        }
    }
}
