//! JSON merge patches (RFC 7386), for kinds whose lists cannot be merged.

use serde_json::Value;

use super::{Map, removals};

/// What changed between two manifests. Changes that others made in the cluster are left alone.
pub fn merge_patch(original: &Value, modified: &Value) -> Value {
    diff(original, modified, original).unwrap_or_else(|| Map::new().into())
}

/// What makes the cluster agree with the new manifest, sparing fields that no manifest has set.
pub fn three_way_merge_patch(original: &Value, modified: &Value, current: &Value) -> Value {
    diff(original, modified, current).unwrap_or_else(|| Map::new().into())
}

fn diff(original: &Value, modified: &Value, current: &Value) -> Option<Value> {
    let (Value::Object(modified), Value::Object(current)) = (modified, current) else {
        return (modified != current).then(|| modified.clone());
    };
    let mut patch = removals(original, modified, current);
    for (key, new) in modified {
        let change = match current.get(key) {
            // A null removes the field once, when it enters the manifest.
            _ if new.is_null() => (original.get(key) != Some(new)).then_some(Value::Null),
            Some(live) => diff(&original[key], new, live),
            None => Some(new.clone()),
        };
        patch.extend(change.map(|change| (key.clone(), change)));
    }
    (!patch.is_empty()).then(|| patch.into())
}
