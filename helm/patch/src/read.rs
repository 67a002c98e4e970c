//! Reading YAML as Kustomize does.
//!
//! Helm alone reads YAML 1.1. Under Flux every document passes through Kustomize first, where `yes`
//! and `off` are strings and a date becomes a full timestamp. Two things are read as Helm alone reads
//! them: of a repeated key the last counts, and a folded scalar gains no line breaks.

use std::borrow::Cow;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use pinnace_format::float;
use pinnace_format::yaml::{self, Dialect, Plain, ScalarStyle, Syntax};
use serde_json::Value;

/// How deeply an object may nest. The deepest CRDs reach a quarter of this, and it fits any stack.
pub(crate) const MAX_DEPTH: usize = 200;

/// A document in memory: plain data, or the richer form that patches need.
pub(crate) trait Tree: Sized {
    /// `text` is as it was written; `quoted` covers block scalars too.
    fn scalar(value: Value, text: &str, quoted: bool) -> Self;
    fn list(items: Vec<Self>) -> Self;
    /// The entries are sorted and unique.
    fn map(entries: Vec<(String, Self)>) -> Self;

    fn is_null(&self) -> bool;
    fn is_map(&self) -> bool;
    fn field(&self, name: &str) -> Option<&Self>;
    fn take_field(&mut self, name: &str) -> Option<Self>;
    fn into_items(self) -> Option<Vec<Self>>;
    /// Of a scalar other than null; else empty.
    fn text(&self) -> Cow<'_, str>;

    fn text_at(&self, path: &[&str]) -> Cow<'_, str> {
        let found = path.iter().try_fold(self, |node, name| node.field(name));
        found.map_or_default(Self::text)
    }
}

impl Tree for Value {
    fn scalar(value: Value, _: &str, _: bool) -> Self {
        value
    }

    fn list(items: Vec<Self>) -> Self {
        Self::Array(items)
    }

    fn map(entries: Vec<(String, Self)>) -> Self {
        Self::Object(entries.into_iter().collect())
    }

    fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    fn is_map(&self) -> bool {
        self.is_object()
    }

    fn field(&self, name: &str) -> Option<&Self> {
        self.get(name)
    }

    fn take_field(&mut self, name: &str) -> Option<Self> {
        self.as_object_mut()?.remove(name)
    }

    fn into_items(self) -> Option<Vec<Self>> {
        match self {
            Self::Array(items) => Some(items),
            _ => None,
        }
    }

    fn text(&self) -> Cow<'_, str> {
        match self {
            Self::String(text) => text.into(),
            Self::Bool(_) | Self::Number(_) => self.to_string().into(),
            Self::Null | Self::Array(_) | Self::Object(_) => Cow::default(),
        }
    }
}

/// Reads the documents of a stream that are not empty.
pub(crate) fn documents<T: Tree>(text: &str) -> Result<Vec<T>, String> {
    let parsed =
        yaml::Document::parse_syntax(text.as_bytes()).map_err(|error| match error.position() {
            Some(position) => at(position, error.problem()),
            None => error.problem().to_owned(),
        })?;
    let mut trees = Vec::with_capacity(parsed.len());
    for document in &parsed {
        let tree: T = build(document.root(), 0)?;
        if !tree.is_null() {
            trees.push(tree);
        }
    }
    Ok(trees)
}

/// Takes the items out of an object whose kind ends in `List`. `None` if it is not such a list.
pub(crate) fn take_items<T: Tree>(object: &mut T) -> Result<Option<Vec<T>>, String> {
    if !object.text_at(&["kind"]).ends_with("List") {
        return Ok(None);
    }
    let Some(items) = object.take_field("items") else {
        return Ok(None);
    };
    if items.is_null() {
        return Ok(Some(Vec::new()));
    }
    let mut items = items.into_items().ok_or("a list's `items` is not a list")?;
    items.retain(|item| !item.is_null());
    Ok(Some(items))
}

fn at(position: yaml::Position, problem: &str) -> String {
    format!(
        "line {}, column {}: {problem}",
        position.line, position.column
    )
}

fn build<T: Tree>(node: yaml::Node<'_>, depth: usize) -> Result<T, String> {
    if depth > MAX_DEPTH {
        return Err(at(
            node.position(),
            &format!("nested more than {MAX_DEPTH} levels deep"),
        ));
    }
    match node.syntax() {
        Syntax::Alias(target) => build(target, depth),
        Syntax::Scalar(text) => scalar(node, text),
        Syntax::List(items) => {
            let items: Result<_, _> = items.map(|item| build(item, depth + 1)).collect();
            items.map(T::list)
        }
        Syntax::Map(_) => {
            let mut entries = Vec::new();
            collect_entries(node, &mut entries)?;
            let mut built = Vec::with_capacity(entries.len());
            for (key, value) in entries {
                built.push((key.to_owned(), build(value, depth + 1)?));
            }
            Ok(T::map(built))
        }
    }
}

fn resolve_alias(node: yaml::Node<'_>) -> yaml::Node<'_> {
    match node.syntax() {
        Syntax::Alias(target) => target,
        _ => node,
    }
}

/// Adds the entries of a map, and then of those that it merges, unless their keys are taken.
fn collect_entries<'d>(
    map: yaml::Node<'d>,
    entries: &mut Vec<(&'d str, yaml::Node<'d>)>,
) -> Result<(), String> {
    let Syntax::Map(mut items) = map.syntax() else {
        return Err(at(map.position(), "only maps can be merged with <<"));
    };
    let mut own = Vec::new();
    let mut merged = Vec::new();
    while let (Some(key), Some(value)) = (items.next(), items.next()) {
        let Syntax::Scalar(name) = resolve_alias(key).syntax() else {
            return Err(at(key.position(), "a key must be a scalar"));
        };
        if name != "<<" || key.style() != Some(ScalarStyle::Plain) {
            own.push((name, value));
        } else if let Syntax::List(maps) = resolve_alias(value).syntax() {
            merged.extend(maps);
        } else {
            merged.push(value);
        }
    }
    // Of a repeated key the last comes first, and so is the one that stays.
    entries.extend(own.into_iter().rev());
    for map in merged {
        collect_entries(resolve_alias(map), entries)?;
    }
    entries.sort_by_key(|(name, _)| *name);
    entries.dedup_by_key(|(name, _)| *name);
    Ok(())
}

fn scalar<T: Tree>(node: yaml::Node<'_>, text: &str) -> Result<T, String> {
    let quoted = node.style() != Some(ScalarStyle::Plain);
    let tag = node.tag().filter(|tag| *tag != "!");
    let value = match tag.map(|tag| tag.trim_start_matches("tag:yaml.org,2002:")) {
        None if !quoted => plain(text),
        Some("null" | "bool" | "int" | "float" | "timestamp") => plain(text),
        Some("binary") => BASE64_STANDARD
            .decode(text.replace(['\r', '\n'], ""))
            .map(|bytes| String::from_utf8_lossy(&bytes).into())
            .map_err(|_| "!!binary value is not base64"),
        _ => Ok(text.into()),
    };
    let value = value.map_err(|problem| at(node.position(), problem))?;
    Ok(T::scalar(value, text, quoted))
}

fn plain(text: &str) -> Result<Value, &'static str> {
    Ok(match yaml::resolve(text, Dialect::V3) {
        Plain::Str => text.into(),
        Plain::Null => Value::Null,
        Plain::Bool(value) => value.into(),
        Plain::Int(value) => value.into(),
        Plain::Uint(value) => value.into(),
        Plain::Float(value) if value.is_finite() => number(value),
        Plain::Float(_) => return Err("infinity and NaN have no JSON form"),
        Plain::Timestamp => yaml::timestamp(text)
            .unwrap_or_else(|| text.to_owned())
            .into(),
    })
}

/// A float after a trip through JSON, which makes a whole one an integer.
pub(crate) fn number(value: f64) -> Value {
    let text = float::json(value);
    let whole = text.parse::<i64>().map(Value::from);
    whole
        .or_else(|_| text.parse::<u64>().map(Value::from))
        .unwrap_or_else(|_| value.into())
}
