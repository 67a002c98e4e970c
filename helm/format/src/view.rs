//! How the writers see a value, whatever type holds it.

use std::borrow::Cow;

use serde_json::Value;

use crate::{MAX_DEPTH, MAX_OUTPUT, float, yaml};

/// A value that can be written as JSON or YAML.
///
/// The methods take a callback so that an implementation may hold a lock or
/// build a temporary while the writer looks.
pub trait View: Sized {
    /// Shows the value as Go's `encoding/json` sees it.
    fn view<R>(&self, visit: impl FnOnce(Shape<'_, Self>) -> R) -> R;

    /// Shows the value as yaml.v3 sees it by reflection, which ignores JSON
    /// tags. Only [`yaml::to_string_pretty`] asks.
    fn view_reflected<R>(&self, visit: impl FnOnce(Shape<'_, Self>) -> R) -> R {
        self.view(visit)
    }
}

/// The outermost level of a value.
#[derive(Debug)]
pub enum Shape<'a, V> {
    /// Go's nil.
    Null,
    /// A boolean.
    Bool(bool),
    /// A signed integer.
    Int(i64),
    /// An unsigned integer.
    Uint(u64),
    /// A float64.
    Float(f64),
    /// A Go string, which need not be UTF-8.
    Str(&'a [u8]),
    /// A `time.Time` in RFC 3339 form: a string, which only yaml.v3 leaves unquoted.
    Timestamp(&'a str),
    /// A slice.
    List(&'a [V]),
    /// A map's entries in any order.
    Map(Vec<(&'a [u8], &'a V)>),
    /// A struct's fields in declaration order.
    Struct(Vec<(&'a [u8], &'a V)>),
}

/// Why a value could not be written.
#[derive(Debug, Clone, thiserror::Error)]
pub enum WriteError {
    /// JSON has no NaN or infinity.
    #[error("json: unsupported value: {}", float::shortest(*.0))]
    NonFinite(f64),
    /// The value is nested past [`MAX_DEPTH`] or contains itself.
    #[error("the value contains itself or is nested more than {MAX_DEPTH} levels deep")]
    TooDeep,
    /// The text would be longer than [`MAX_OUTPUT`].
    #[error("the value takes more than {} MiB to write", MAX_OUTPUT >> 20)]
    TooLarge,
    /// Helm writes YAML by reading its own JSON back, and could not read this.
    #[error("yaml: {}", .0.problem())]
    Unreadable(yaml::Error),
}

/// Refuses to open a collection inside `depth` others when past the limit.
pub(crate) fn check_depth(depth: usize) -> Result<(), WriteError> {
    if depth < MAX_DEPTH {
        Ok(())
    } else {
        Err(WriteError::TooDeep)
    }
}

/// Refuses output that has grown past the limit.
pub(crate) fn check_size(written: usize) -> Result<(), WriteError> {
    if written <= MAX_OUTPUT {
        Ok(())
    } else {
        Err(WriteError::TooLarge)
    }
}

/// Replaces each invalid byte, as Go does; Rust's lossy conversion merges runs of them.
pub(crate) fn replace_invalid(bytes: &[u8]) -> Cow<'_, str> {
    if let Ok(text) = str::from_utf8(bytes) {
        return Cow::Borrowed(text);
    }
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().iter().map(|_| char::REPLACEMENT_CHARACTER));
    }
    Cow::Owned(text)
}

impl View for Value {
    fn view<R>(&self, visit: impl FnOnce(Shape<'_, Self>) -> R) -> R {
        visit(match self {
            Value::Null => Shape::Null,
            Value::Bool(value) => Shape::Bool(*value),
            Value::Number(number) => (number.as_i64().map(Shape::Int))
                .or_else(|| number.as_u64().map(Shape::Uint))
                .or_else(|| number.as_f64().map(Shape::Float))
                .unwrap_or(Shape::Null),
            Value::String(text) => Shape::Str(text.as_bytes()),
            Value::Array(items) => Shape::List(items),
            Value::Object(map) => Shape::Map(
                map.iter()
                    .map(|(key, value)| (key.as_bytes(), value))
                    .collect(),
            ),
        })
    }
}
