//! Reads a node into a serde type as sigs.k8s.io/yaml reads into a Go struct.

use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{DeserializeOwned, Deserializer, IntoDeserializer, Visitor};

use super::build::Numbers;
use super::document::Node;
use super::error::{Error, Stage};
use super::meaning::{Content, Scalar, keep_last_by_key};
use crate::float;

impl Node<'_> {
    /// Reads the node as Helm reads `Chart.yaml`.
    ///
    /// Numbers and booleans turn into strings where a string is wanted, so
    /// `1.10` gives `"1.1"`. Field names match in any case. A null field is left
    /// out, for `#[serde(default)]` to fill; a null item is its type's zero.
    /// Unknown fields are checked but not built. `#[serde(flatten)]` loses all
    /// of this, because it hides the wanted types.
    pub fn deserialize<T: DeserializeOwned>(self) -> Result<T, Error> {
        T::deserialize(Typed {
            node: self,
            field: None,
        })
    }
}

/// The struct field being read, for error messages.
pub(super) struct Field<'p> {
    owner: &'static str,
    name: &'static str,
    parent: Option<&'p Field<'p>>,
}

/// Go's error for a node that does not fit the type `wanted`.
pub(super) fn mismatch(node: Node<'_>, wanted: &str, field: Option<&Field<'_>>) -> Error {
    let found = match node.check().and_then(|()| node.content()) {
        Err(earlier) => return earlier,
        Ok(Content::Map(_)) => "object",
        Ok(Content::List(_)) => "array",
        Ok(Content::Scalar(Scalar::Str(_))) => "string",
        Ok(Content::Scalar(Scalar::Bool(_))) => "bool",
        Ok(Content::Scalar(_)) => "number",
    };
    let target = field.map_or("value".to_owned(), |field| {
        let mut path: Vec<_> = std::iter::successors(Some(field), |field| field.parent)
            .map(|field| field.name)
            .collect();
        path.reverse();
        format!("struct field {}.{}", field.owner, path.join("."))
    });
    node.error(
        Stage::FromJson,
        format!("cannot unmarshal {found} into Go {target} of type {wanted}"),
    )
}

#[derive(Clone, Copy)]
struct Typed<'p> {
    node: Node<'p>,
    field: Option<&'p Field<'p>>,
}

impl Typed<'_> {
    fn mismatch<T>(self, wanted: &str) -> Result<T, Error> {
        Err(mismatch(self.node, wanted, self.field))
    }
}

fn is_null(node: Node<'_>) -> Result<bool, Error> {
    Ok(node.text().is_some() && node.scalar()? == Scalar::Null)
}

impl IntoDeserializer<'_, Error> for Typed<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

macro_rules! forward {
    ($target:ident: $($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            self.$target(visitor)
        }
    )*};
}

impl<'de> Deserializer<'de> for Typed<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let value = self.node.to_value(Numbers::Float)?;
        value
            .deserialize_any(visitor)
            .map_err(|error| self.node.error(Stage::FromJson, error.to_string()))
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.node.content()? {
            Content::Scalar(Scalar::Bool(value)) => visitor.visit_bool(value),
            Content::Scalar(Scalar::Null) => visitor.visit_bool(false),
            _ => self.mismatch("bool"),
        }
    }

    fn deserialize_i64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.node.content()? {
            Content::Scalar(Scalar::Null) => visitor.visit_i64(0),
            Content::Scalar(Scalar::Uint(value)) => visitor.visit_u64(value),
            _ => match self.node.to_value(Numbers::Exact)?.as_i64() {
                Some(value) => visitor.visit_i64(value),
                None => self.mismatch("int"),
            },
        }
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let Content::Scalar(scalar) = self.node.content()? else {
            return self.mismatch("string");
        };
        visitor.visit_string(match scalar {
            Scalar::Null => String::new(),
            Scalar::Bool(value) => value.to_string(),
            Scalar::Int(value) => value.to_string(),
            Scalar::Uint(value) => value.to_string(),
            Scalar::Float(value) => float::shortest_single(value),
            Scalar::Str(text) => text.into_owned(),
        })
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if is_null(self.node)? {
            visitor.visit_none()
        } else {
            visitor.visit_some(self)
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let items = match self.node.content()? {
            Content::List(items) => Some(items),
            Content::Scalar(Scalar::Null) => None,
            _ => return self.mismatch("slice"),
        };
        let items = items
            .into_iter()
            .flatten()
            .map(|node| Typed { node, ..self });
        visitor.visit_seq(SeqDeserializer::new(items))
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let entries = match self.node.content()? {
            Content::Map(entries) => entries,
            Content::Scalar(Scalar::Null) => Vec::new(),
            _ => return self.mismatch("map"),
        };
        let entries = entries
            .into_iter()
            .map(|(key, node)| (key, Typed { node, ..self }));
        visitor.visit_map(MapDeserializer::new(entries))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        owner: &'static str,
        names: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let entries = match self.node.content()? {
            Content::Map(entries) => entries,
            Content::Scalar(Scalar::Null) => Vec::new(),
            _ => return self.mismatch(owner),
        };
        let mut known = Vec::with_capacity(names.len());
        for (key, node) in entries {
            let exact = names.iter().find(|name| **name == key);
            match exact.or_else(|| names.iter().find(|name| name.eq_ignore_ascii_case(&key))) {
                Some(&name) if !is_null(node)? => {
                    known.push((
                        name,
                        (
                            node,
                            Field {
                                owner,
                                name,
                                parent: self.field,
                            },
                        ),
                    ));
                }
                _ => node.check()?,
            }
        }
        keep_last_by_key(&mut known);
        let fields = known.iter().map(|(name, (node, field))| {
            (
                *name,
                Typed {
                    node: *node,
                    field: Some(field),
                },
            )
        });
        visitor.visit_map(MapDeserializer::new(fields))
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_enum(self.node.deserialize::<String>()?.into_deserializer())
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.node.check()?;
        visitor.visit_unit()
    }

    forward!(deserialize_i64: deserialize_i8 deserialize_i16 deserialize_i32);
    forward!(deserialize_i64: deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64);
    forward!(deserialize_string: deserialize_char deserialize_str deserialize_identifier);
    serde::forward_to_deserialize_any!(f32 f64 bytes byte_buf unit unit_struct tuple tuple_struct);
}
