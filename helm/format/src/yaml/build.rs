//! Builds a caller's own value type from a node.

use serde_json::Value;

use super::document::{Items, Node};
use super::error::{Error, Stage};
use super::meaning::{Content, Scalar};
use super::typed::mismatch;
use crate::float;

/// Makes values from the leaves up.
pub trait Build {
    /// What it makes.
    type Value;
    /// Its map key.
    type Key;

    /// Makes a scalar. A float is always finite.
    fn scalar(&mut self, scalar: Scalar<'_>) -> Self::Value;
    /// Makes a key.
    fn key(&mut self, key: &str) -> Self::Key;
    /// Makes a list.
    fn list(&mut self, items: Vec<Self::Value>) -> Self::Value;
    /// Makes a map from entries in byte order, each key once.
    fn map(&mut self, entries: Vec<(Self::Key, Self::Value)>) -> Self::Value;
}

/// How numbers are stored in a JSON value.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Numbers {
    /// All as float64, as in Helm's values and `fromYaml`.
    Float,
    /// Whole numbers as int64 where they fit, as in Kubernetes objects.
    Exact,
}

impl Node<'_> {
    /// Builds the node's value.
    pub fn build<B: Build>(self, builder: &mut B) -> Result<B::Value, Error> {
        match self.content()? {
            Content::Scalar(scalar) => self.build_scalar(scalar, builder),
            Content::List(items) => build_list(items, builder),
            Content::Map(entries) => build_map(&entries, builder),
        }
    }

    #[inline]
    fn build_scalar<B: Build>(
        self,
        scalar: Scalar<'_>,
        builder: &mut B,
    ) -> Result<B::Value, Error> {
        if let Scalar::Float(value) = scalar {
            self.finite(value)?;
        }
        Ok(builder.scalar(scalar))
    }

    /// Builds the node's value as JSON.
    pub fn to_value(self, mut numbers: Numbers) -> Result<Value, Error> {
        self.build(&mut numbers)
    }

    /// Passes a map or null, and fails on anything else as `fromYaml` does.
    pub fn expect_map(self) -> Result<Self, Error> {
        match self.content()? {
            Content::Map(_) | Content::Scalar(Scalar::Null) => Ok(self),
            _ => Err(mismatch(self, "map[string]interface {}", None)),
        }
    }

    /// Passes a list or null, and fails on anything else as `fromYamlArray` does.
    pub fn expect_list(self) -> Result<Self, Error> {
        match self.content()? {
            Content::List(_) | Content::Scalar(Scalar::Null) => Ok(self),
            _ => Err(mismatch(self, "[]interface {}", None)),
        }
    }

    /// Fails if building the node would.
    pub(super) fn check(self) -> Result<(), Error> {
        if self.may_be_irregular() {
            self.build(&mut Discard)
        } else {
            Ok(())
        }
    }

    pub(super) fn finite(self, value: f64) -> Result<f64, Error> {
        if value.is_finite() {
            return Ok(value);
        }
        Err(self.error(
            Stage::ToJson,
            format!("json: unsupported value: {}", float::shortest(value)),
        ))
    }
}

fn build_list<B: Build>(items: Items<'_>, builder: &mut B) -> Result<B::Value, Error> {
    let mut built = Vec::with_capacity(items.len());
    for item in items {
        built.push(item.build(builder)?);
    }
    Ok(builder.list(built))
}

fn build_map<B: Build>(
    entries: &[(impl AsRef<str>, Node<'_>)],
    builder: &mut B,
) -> Result<B::Value, Error> {
    let mut built = Vec::with_capacity(entries.len());
    for (key, value) in entries {
        built.push((builder.key(key.as_ref()), value.build(builder)?));
    }
    Ok(builder.map(built))
}

impl Build for Numbers {
    type Value = Value;
    type Key = String;

    #[expect(clippy::cast_precision_loss, reason = "Helm loses the same digits")]
    fn scalar(&mut self, scalar: Scalar<'_>) -> Value {
        match (scalar, *self) {
            (Scalar::Null, _) => Value::Null,
            (Scalar::Bool(value), _) => value.into(),
            (Scalar::Str(text), _) => text.into(),
            (Scalar::Int(value), Self::Exact) => value.into(),
            (Scalar::Int(value), Self::Float) => (value as f64).into(),
            (Scalar::Uint(value), _) => (value as f64).into(),
            (Scalar::Float(value), Self::Float) => value.into(),
            (Scalar::Float(value), Self::Exact) => float::through_json(value)
                .and_then(|whole| i64::try_from(whole).ok())
                .map_or_else(|| value.into(), Value::from),
        }
    }

    fn key(&mut self, key: &str) -> String {
        key.to_owned()
    }

    fn list(&mut self, items: Vec<Value>) -> Value {
        Value::Array(items)
    }

    fn map(&mut self, entries: Vec<(String, Value)>) -> Value {
        Value::Object(entries.into_iter().collect())
    }
}

struct Discard;

impl Build for Discard {
    type Value = ();
    type Key = ();

    fn scalar(&mut self, _: Scalar<'_>) {}
    fn key(&mut self, _: &str) {}
    fn list(&mut self, _: Vec<()>) {}
    fn map(&mut self, _: Vec<((), ())>) {}
}
