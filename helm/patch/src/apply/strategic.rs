//! Strategic merge patches, which the API server takes for built-in kinds.

use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};

use super::{Map, removals, three_way_merge_patch};
use crate::schema::{self, Field, Strategy};

/// Why no strategic merge patch can be made.
#[derive(Debug, thiserror::Error)]
pub enum MergeError {
    /// Only built-in kinds take such patches.
    #[error("{api_version} {kind} is not a built-in kind")]
    NotBuiltIn {
        /// The object's.
        api_version: String,
        /// The object's.
        kind: String,
    },
    /// An element of a list cannot be told from the others.
    #[error("an element of {list} has no {key}")]
    MissingKey {
        /// The list's field.
        list: String,
        /// The field that the list is merged by.
        key: &'static str,
    },
}

/// Whether Helm sends strategic merge patches for a kind. It does not for custom resources and
/// APIServices.
pub fn is_built_in(api_version: &str, kind: &str) -> bool {
    schema::built_in(api_version, kind).is_some()
}

/// What makes the cluster agree with the new manifest, sparing the fields and list elements that no
/// manifest has set.
pub fn strategic_patch(
    original: &Value,
    modified: &Value,
    current: &Value,
) -> Result<Value, MergeError> {
    let [api_version, kind] =
        ["apiVersion", "kind"].map(|name| modified[name].as_str().unwrap_or_default());
    let fields = schema::built_in(api_version, kind).ok_or_else(|| MergeError::NotBuiltIn {
        api_version: api_version.to_owned(),
        kind: kind.to_owned(),
    })?;
    match (modified, current) {
        (Value::Object(modified), Value::Object(current)) => {
            diff_maps(original, modified, current, Field::root(fields)).map(Value::Object)
        }
        _ => Ok(modified.clone()),
    }
}

fn diff_maps(
    original: &Value,
    modified: &Map,
    current: &Map,
    parent: Field,
) -> Result<Map, MergeError> {
    let mut patch = removals(original, modified, current);
    for (name, new) in modified {
        let live = current.get(name).unwrap_or(&Value::Null);
        if new == live {
            continue;
        }
        let field = Field::find(parent.fields, name);
        let old = &original[name];
        match (field.strategy, new, live) {
            (Strategy::Default, Value::Object(new), Value::Object(live)) => {
                let nested = diff_maps(old, new, live, field)?;
                if !nested.is_empty() {
                    patch.insert(name.clone(), nested.into());
                }
            }
            (Strategy::Set | Strategy::Keyed(_), Value::Array(new), Value::Array(live)) => {
                let old = old.as_array().map_or(&[][..], Vec::as_slice);
                let lists = Lists {
                    name,
                    field,
                    old,
                    new,
                    live,
                };
                patch.extend(lists.diff()?);
            }
            _ => drop(patch.insert(name.clone(), new.clone())),
        }
    }
    if parent.retains_keys {
        let set = |map: &'_ Map| -> Vec<String> {
            map.iter()
                .filter(|(_, value)| !value.is_null())
                .map(|(key, _)| key.clone())
                .collect()
        };
        let retained = set(modified);
        let has_other_members = set(current).iter().any(|key| !modified.contains_key(key));
        if !retained.is_empty() && (has_other_members || !patch.is_empty()) {
            patch.insert("$retainKeys".to_owned(), retained.into());
        }
    }
    Ok(patch)
}

/// The three versions of a list that merges.
struct Lists<'a> {
    name: &'a str,
    field: Field,
    old: &'a [Value],
    new: &'a [Value],
    live: &'a [Value],
}

impl Lists<'_> {
    /// The entries that the list needs in its parent's patch.
    fn diff(&self) -> Result<Map, MergeError> {
        let keys = match self.field.strategy {
            Strategy::Keyed(keys) => keys,
            _ => &[],
        };
        let key = keys.first().copied();
        let identify = |element: &'_ Value| key.map_or(element, |key| &element[key]).clone();
        if let Some(key) = key
            && self.new.iter().any(|element| element[key].is_null())
        {
            return Err(MergeError::MissingKey {
                list: self.name.to_owned(),
                key,
            });
        }
        let wanted: HashSet<_> = self.new.iter().map(identify).collect();
        let live: HashMap<_, _> = self
            .live
            .iter()
            .map(|element| (identify(element), element))
            .collect();
        let old: HashMap<_, _> = self
            .old
            .iter()
            .map(|element| (identify(element), element))
            .collect();
        if key.is_some() && (wanted.len() < self.new.len() || live.len() < self.live.len()) {
            return Ok(self.replace_whole(keys));
        }

        let mut changes = Vec::new();
        for element in self.new {
            let id = identify(element);
            match (key, element, live.get(&id)) {
                (_, _, None) => changes.push(element.clone()),
                (Some(key), Value::Object(new), Some(Value::Object(live))) => {
                    let old = old.get(&id).copied().unwrap_or(&Value::Null);
                    let mut change = diff_maps(old, new, live, self.field)?;
                    if !change.is_empty() {
                        change.insert(key.to_owned(), id);
                        changes.push(change.into());
                    }
                }
                _ => {}
            }
        }
        let live_order = || self.live.iter().map(identify);
        let dropped: Vec<_> = live_order()
            .filter(|id| old.contains_key(id) && !wanted.contains(id))
            .collect();
        let in_order = live_order()
            .filter(|id| wanted.contains(id))
            .eq(self.new.iter().map(identify));
        if changes.is_empty() && dropped.is_empty() && in_order {
            return Ok(Map::new());
        }

        let mut order: Vec<_> = self.new.iter().map(identify).collect();
        let mut dropped_scalars = Vec::new();
        if let Some(key) = key {
            changes.extend(
                dropped
                    .into_iter()
                    .map(|id| json!({key: id, "$patch": "delete"})),
            );
            order = order.into_iter().map(|id| json!({key: id})).collect();
        } else {
            dropped_scalars = dropped;
        }
        let entries = [
            ("", changes),
            ("$deleteFromPrimitiveList/", dropped_scalars),
            ("$setElementOrder/", order),
        ];
        let needed = entries.into_iter().filter(|(_, list)| !list.is_empty());
        Ok(needed
            .map(|(prefix, list)| (format!("{prefix}{}", self.name), list.into()))
            .collect())
    }

    /// For a list in which a key repeats, as port 53 does for TCP and UDP. The API server would mix
    /// such elements up, so they are merged here.
    fn replace_whole(&self, keys: &[&str]) -> Map {
        let number = |list: &[Value]| -> Vec<(Vec<Value>, usize)> {
            let mut counts = HashMap::new();
            let identify = |element: &Value| {
                let part = |key: &&str| match &element[*key] {
                    Value::Null if *key == "protocol" => "TCP".into(),
                    value => value.clone(),
                };
                let id: Vec<_> = keys.iter().map(part).collect();
                let count = counts
                    .entry(id.clone())
                    .and_modify(|count| *count += 1)
                    .or_insert(0);
                (id, *count)
            };
            list.iter().map(identify).collect()
        };
        let old: HashMap<_, _> = number(self.old).into_iter().zip(self.old).collect();
        let live_ids = number(self.live);
        let mut unclaimed: HashMap<_, _> = live_ids.iter().zip(self.live).collect();
        let mut merged = Vec::new();
        for (id, new) in number(self.new).into_iter().zip(self.new) {
            let mut element = unclaimed
                .remove(&id)
                .cloned()
                .unwrap_or_else(|| Map::new().into());
            let patch = three_way_merge_patch(old.get(&id).unwrap_or(&&Value::Null), new, &element);
            json_patch::merge(&mut element, &patch);
            merged.push(element);
        }
        let foreign = live_ids.iter().filter(|id| !old.contains_key(id));
        merged.extend(foreign.filter_map(|id| unclaimed.remove(id)).cloned());
        if merged == self.live {
            return Map::new();
        }
        merged.push(json!({"$patch": "replace"}));
        Map::from_iter([(self.name.to_owned(), merged.into())])
    }
}
