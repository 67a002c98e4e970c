//! The patches of client-side apply.
//!
//! Each compares `original`, the object in the last manifest, with `modified`, the one in the new
//! manifest; the three-way ones also with `current`, the one in the cluster. A patch of `{}` means
//! that there is nothing to change.

mod json;
mod strategic;

pub use json::{merge_patch, three_way_merge_patch};
pub use strategic::{MergeError, is_built_in, strategic_patch};

type Map = serde_json::Map<String, serde_json::Value>;

/// Nulls for the fields that the manifest has dropped and the cluster still has.
fn removals(original: &serde_json::Value, modified: &Map, current: &Map) -> Map {
    let declared = original.as_object().into_iter().flat_map(Map::keys);
    let dropped = declared.filter(|key| !modified.contains_key(*key) && current.contains_key(*key));
    dropped
        .map(|key| (key.clone(), serde_json::Value::Null))
        .collect()
}
