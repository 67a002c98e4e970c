//! A document that remembers how its scalars were written, since Kustomize's patches depend on it.

use std::borrow::Cow;
use std::collections::BTreeMap;

use pinnace_format::yaml::{self, Dialect, Plain};
use serde_json::Value;

use crate::read::{self, Tree};

#[derive(Clone, Debug)]
pub(crate) enum Node {
    Scalar(Scalar),
    List(Vec<Node>),
    Map(Mapping),
}

pub(super) type Mapping = BTreeMap<String, Node>;

#[derive(Clone, Debug)]
pub(crate) struct Scalar {
    value: Value,
    /// How it was written, unless that is the value itself: `1.10`, a date, or nothing for null.
    spelling: Option<String>,
    quoted: bool,
}

impl Scalar {
    /// As it was written, null included.
    pub(super) fn written(&self) -> &str {
        self.spelling
            .as_deref()
            .or(self.value.as_str())
            .unwrap_or_default()
    }

    /// What results from patching `old` with this. The old quotes stay, so `true` over `"false"`
    /// is a string.
    pub(super) fn in_place_of(&self, old: &Self) -> Self {
        Self {
            value: if old.quoted {
                self.written().into()
            } else {
                self.value.clone()
            },
            spelling: self.spelling.clone(),
            quoted: old.quoted,
        }
    }
}

impl Node {
    pub(super) fn string(text: &str) -> Self {
        Value::from(text).into()
    }

    pub(super) fn entries_mut(&mut self) -> Option<&mut BTreeMap<String, Self>> {
        match self {
            Self::Map(map) => Some(map),
            _ => None,
        }
    }

    pub(super) fn field_mut(&mut self, name: &str) -> Option<&mut Self> {
        self.entries_mut()?.get_mut(name)
    }

    /// Sets a field, making maps of whatever else is on the way.
    pub(super) fn set(&mut self, path: &[&str], value: Self) {
        let Some((name, rest)) = path.split_first() else {
            *self = value;
            return;
        };
        if !self.is_map() {
            *self = Self::Map(BTreeMap::new());
        }
        if let Some(entries) = self.entries_mut() {
            let field = entries
                .entry((*name).to_owned())
                .or_insert(Value::Null.into());
            field.set(rest, value);
        }
    }

    /// Visits what a path leads to, through every element of any list on the way.
    pub(super) fn visit(&mut self, path: &[&str], visitor: &mut dyn FnMut(&mut Self)) {
        match (self, path.split_first()) {
            (node, None) => visitor(node),
            (Self::List(items), _) => items.iter_mut().for_each(|item| item.visit(path, visitor)),
            (node, Some((name, rest))) => {
                if let Some(field) = node.field_mut(name) {
                    field.visit(rest, visitor);
                }
            }
        }
    }

    /// A label or an annotation, as it was written.
    pub(super) fn metadata_entry(&self, field: &str, key: &str) -> Option<&str> {
        Some(self.field("metadata")?.field(field)?.field(key)?.written())
    }

    /// Makes strings of the labels or annotations, as Kustomize does whenever it touches them.
    /// If there are none, the field goes.
    pub(super) fn stringify_metadata(&mut self, field: &str) {
        let Some(metadata) = self.field_mut("metadata") else {
            return;
        };
        if let Some(Self::Map(mut entries)) = metadata.take_field(field)
            && !entries.is_empty()
        {
            for value in entries.values_mut() {
                *value = Self::string(value.written());
            }
            metadata.set(&[field], Self::Map(entries));
        }
    }

    pub(super) fn written(&self) -> &str {
        match self {
            Self::Scalar(scalar) => scalar.written(),
            Self::List(_) | Self::Map(_) => "",
        }
    }

    pub(super) fn into_value(self) -> Value {
        match self {
            Self::Scalar(scalar) => scalar.value,
            Self::List(items) => items.into_iter().map(Self::into_value).collect(),
            Self::Map(entries) => (entries.into_iter())
                .map(|(key, node)| (key, node.into_value()))
                .collect(),
        }
    }
}

/// As if the value had been printed and read again.
impl From<Value> for Node {
    fn from(value: Value) -> Self {
        match value {
            Value::Array(items) => Self::List(items.into_iter().map(Self::from).collect()),
            Value::Object(entries) => Self::Map(
                entries
                    .into_iter()
                    .map(|(key, value)| (key, value.into()))
                    .collect(),
            ),
            Value::String(ref text) => {
                let quoted =
                    text.contains('\n') || !matches!(yaml::resolve(text, Dialect::V2), Plain::Str);
                Self::Scalar(Scalar {
                    value,
                    spelling: None,
                    quoted,
                })
            }
            _ => {
                let float = value.as_f64().filter(|_| value.is_f64());
                let value = float.map_or(value, read::number);
                let text = value.to_string();
                Self::scalar(value, &text, false)
            }
        }
    }
}

impl Tree for Node {
    fn scalar(value: Value, text: &str, quoted: bool) -> Self {
        let spelling = match value.as_str() {
            Some(string) if quoted || string == text => None,
            _ => Some(text.to_owned()),
        };
        Self::Scalar(Scalar {
            value,
            spelling,
            quoted,
        })
    }

    fn list(items: Vec<Self>) -> Self {
        Self::List(items)
    }

    fn map(entries: Vec<(String, Self)>) -> Self {
        Self::Map(entries.into_iter().collect())
    }

    fn is_null(&self) -> bool {
        matches!(self, Self::Scalar(scalar) if scalar.value.is_null())
    }

    fn is_map(&self) -> bool {
        matches!(self, Self::Map(_))
    }

    fn field(&self, name: &str) -> Option<&Self> {
        match self {
            Self::Map(map) => map.get(name),
            _ => None,
        }
    }

    fn take_field(&mut self, name: &str) -> Option<Self> {
        self.entries_mut()?.remove(name)
    }

    fn into_items(self) -> Option<Vec<Self>> {
        match self {
            Self::List(items) => Some(items),
            _ => None,
        }
    }

    fn text(&self) -> Cow<'_, str> {
        if self.is_null() { "" } else { self.written() }.into()
    }
}
