//! Kustomize's strategic merge, which is not the API server's.
//!
//! Its oddities are kept, because people's patches have been tuned against them: patched elements
//! move to the front, a port matches only if both sides state or both omit its protocol, and
//! `$patch: replace` does nothing on a list's element or on a whole object. Where Kustomize would
//! silently empty a list, because an element lacks its key, this refuses the patch.

use std::collections::{BTreeSet, HashMap};

use super::node::{Mapping, Node};
use crate::read::Tree;
use crate::schema::{self, Field, Fields, Strategy};

const DIRECTIVE: &str = "$patch";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Directive {
    Merge,
    Replace,
    Delete,
}

/// Where in an object a patch failed, innermost field first, and why.
pub(super) struct Conflict {
    fields: Vec<String>,
    problem: String,
}

impl From<String> for Conflict {
    fn from(problem: String) -> Self {
        Self {
            fields: Vec::new(),
            problem,
        }
    }
}

impl std::fmt::Display for Conflict {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        for field in self.fields.iter().rev() {
            write!(f, ".{field}")?;
        }
        let separator = if self.fields.is_empty() { "" } else { ": " };
        write!(f, "{separator}{}", self.problem)
    }
}

/// Patches an object, or an element of a list. `None` if the patch deletes it.
pub(super) fn merge_item(
    item: Node,
    patch: Option<&Node>,
    fields: Fields,
) -> Result<Option<Node>, Conflict> {
    if directive(patch)? == Directive::Replace {
        return Ok(Some(item));
    }
    merge(Some(item), patch, Strategy::Default, fields)
}

fn directive(patch: Option<&Node>) -> Result<Directive, Conflict> {
    match patch
        .and_then(|patch| patch.field(DIRECTIVE))
        .map(Node::written)
    {
        None | Some("merge") => Ok(Directive::Merge),
        Some("replace") => Ok(Directive::Replace),
        Some("delete") => Ok(Directive::Delete),
        Some(other) => Err(format!("unknown patch strategy {other:?}").into()),
    }
}

/// All of the object is walked, patched or not, and loses the keys that have nothing after their colon.
fn merge(
    old: Option<Node>,
    patch: Option<&Node>,
    strategy: Strategy,
    fields: Fields,
) -> Result<Option<Node>, Conflict> {
    if patch.is_some_and(Node::is_null) {
        return Ok(None);
    }
    let is_associative = matches!(strategy, Strategy::Set | Strategy::Keyed(_));
    let old = old.filter(|old| !old.is_null() || (patch.is_none() && !old.written().is_empty()));
    match (old, patch) {
        (Some(Node::Map(old)), None | Some(Node::Map(_))) => merge_maps(old, patch, fields),
        (None, Some(Node::Map(_))) => merge_maps(Mapping::default(), patch, fields),
        (Some(Node::List(old)), None) if is_associative => merge_lists(old, &[], strategy, fields),
        (Some(Node::List(old)), Some(Node::List(patch))) if is_associative => {
            merge_lists(old, patch, strategy, fields)
        }
        (None, Some(Node::List(patch))) if is_associative => {
            merge_lists(Vec::new(), patch, strategy, fields)
        }
        (Some(Node::Scalar(old)), Some(Node::Scalar(new))) => {
            Ok(Some(Node::Scalar(new.in_place_of(&old))))
        }
        (old, None) => Ok(old),
        (None, Some(_)) | (Some(Node::List(_)), Some(Node::List(_))) => Ok(patch.cloned()),
        (Some(old), Some(patch)) => Err(format!(
            "the patch has {}, but the object has {}",
            shape(patch),
            shape(&old)
        )
        .into()),
    }
}

fn shape(node: &Node) -> &'static str {
    match node {
        Node::Scalar(_) => "a scalar",
        Node::List(_) => "a list",
        Node::Map(_) => "a map",
    }
}

fn merge_maps(
    mut map: Mapping,
    patch: Option<&Node>,
    mut fields: Fields,
) -> Result<Option<Node>, Conflict> {
    match directive(patch)? {
        Directive::Merge => {}
        Directive::Replace => map = Mapping::default(),
        Directive::Delete => return Ok(None),
    }
    // An object has its own schema, even if it is embedded in a custom resource.
    if fields.is_empty()
        && let (Some(api_version), Some(kind)) = (map.get("apiVersion"), map.get("kind"))
        && let Some((_, own)) = schema::in_kustomize(api_version.written(), kind.written())
    {
        fields = own;
    }
    let mut names: BTreeSet<_> = map.keys().cloned().collect();
    if let Some(Node::Map(patch)) = patch {
        names.extend(patch.keys().filter(|name| *name != DIRECTIVE).cloned());
    }
    for name in names {
        let field = Field::find(fields, &name);
        let strategy = if field.in_kustomize {
            field.strategy
        } else {
            Strategy::Default
        };
        let patch = patch.and_then(|patch| patch.field(&name));
        match merge(map.remove(&name), patch, strategy, field.fields) {
            Ok(merged) => map.extend(merged.map(|node| (name, node))),
            Err(mut conflict) => {
                conflict.fields.push(name);
                return Err(conflict);
            }
        }
    }
    Ok(Some(Node::Map(map)))
}

fn merge_lists(
    mut old: Vec<Node>,
    patch: &[Node],
    strategy: Strategy,
    fields: Fields,
) -> Result<Option<Node>, Conflict> {
    let is_directive = |node: &&Node| matches!(node, Node::Map(map) if map.len() == 1 && map.contains_key(DIRECTIVE));
    match directive(patch.iter().find(is_directive))? {
        Directive::Merge => {}
        Directive::Replace => old.clear(),
        Directive::Delete => return Ok(None),
    }
    let is_blank = |node: &Node| node.is_null() || matches!(node, Node::Map(map) if map.is_empty());
    old.retain(|node| !is_blank(node));
    let patch: Vec<_> = patch
        .iter()
        .filter(|node| !is_directive(node) && !is_blank(node))
        .collect();
    let merged = if let Strategy::Keyed(keys) = strategy {
        merge_keyed(old, &patch, keys, fields)?
    } else {
        let mut seen = BTreeSet::new();
        let all = patch.into_iter().cloned().chain(old);
        all.filter(|node| seen.insert(node.written().to_owned()))
            .collect()
    };
    Ok(Some(Node::List(merged)))
}

/// The values of a list's one or two keys in an element; empty where it has none.
type Key = (String, String);

fn merge_keyed(
    old: Vec<Node>,
    patch: &[&Node],
    keys: &[&str],
    fields: Fields,
) -> Result<Vec<Node>, Conflict> {
    let key_of = |node: &Node| -> Key {
        let second = keys.get(1).map(|name| node.text_at(&[name]).into_owned());
        (
            node.text_at(&keys[..1]).into_owned(),
            second.unwrap_or_default(),
        )
    };
    let patch: Vec<_> = patch.iter().map(|node| (key_of(node), *node)).collect();
    if patch.iter().any(|(key, _)| key.0.is_empty()) {
        return Err(format!(
            "an element of the patch lacks {:?}, by which this list is merged",
            keys[0]
        )
        .into());
    }
    let old: Vec<_> = old.into_iter().map(|node| (key_of(&node), node)).collect();
    let old_keys: BTreeSet<_> = old.iter().map(|(key, _)| key.clone()).collect();
    let uses_second_key = old_keys
        .iter()
        .chain(patch.iter().map(|(key, _)| key))
        .any(|key| !key.1.is_empty());

    let mut merged = Ordered::default();
    let mut patches = HashMap::new();
    for (key, node) in &patch {
        if patches.contains_key(key) {
            continue;
        }
        patches.insert(key, *node);
        let mut namesakes = old_keys
            .range((key.0.clone(), String::new())..)
            .take_while(|old| old.0 == key.0);
        if old_keys.contains(key) {
            if !uses_second_key {
                merged.put(key.clone(), None);
            }
        } else if !namesakes.any(|old| old.1.is_empty() || key.1.is_empty()) {
            merged.put(
                key.clone(),
                merge(None, Some(node), Strategy::Default, fields)?,
            );
        }
    }
    for (key, node) in old {
        let mut patch = patches.get(&key).copied();
        if uses_second_key && key.1.is_empty() && directive(patch)? == Directive::Delete {
            patch = None;
        }
        let node = merge_item(node, patch, fields)?;
        merged.put(key, node);
    }
    Ok(merged.nodes.into_iter().flatten().collect())
}

/// Elements in the order that their keys first came. A later one replaces an earlier one.
#[derive(Default)]
struct Ordered {
    nodes: Vec<Option<Node>>,
    places: HashMap<Key, usize>,
}

impl Ordered {
    fn put(&mut self, key: Key, node: Option<Node>) {
        match self.places.get(&key) {
            Some(&place) if !key.0.is_empty() => self.nodes[place] = node,
            _ => {
                self.places.insert(key, self.nodes.len());
                self.nodes.push(node);
            }
        }
    }
}
