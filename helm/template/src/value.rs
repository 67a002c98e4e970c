//! The values that templates compute with.
//!
//! Go's types show through in Helm: `int` is not `int64`, a `[]string` is not a `list`, and `set`
//! changes a map for everyone who holds it. These types keep those distinctions.

mod list;
mod map;
mod object;
mod string;
pub(crate) mod table;
mod view;

use std::any::Any;
use std::borrow::Cow;
use std::fmt;
use std::rc::Rc;

pub use list::{List, ListKind};
pub(crate) use map::MapWriter;
pub use map::{Map, MapKind};
pub(crate) use object::is_exported;
pub use object::{Object, Param};
pub use string::Str;

use crate::limits::with_small_stack;

/// A Go value. Cloning is cheap.
#[derive(Clone, Default)]
#[non_exhaustive]
pub enum Value {
    /// `nil`, or a missing value.
    #[default]
    Nil,
    /// `bool`
    Bool(bool),
    /// `int`: literals, lengths and indexes.
    Int(i64),
    /// `int64`: arithmetic, `--set` and cluster objects.
    Int64(i64),
    /// `uint64`: the parts of a version.
    Uint64(u64),
    /// `uint8`: an element of a string or of bytes.
    Uint8(u8),
    /// `float64`: every number in a values file.
    Float(f64),
    /// `complex128`, as its real and imaginary parts.
    Complex(f64, f64),
    /// `string`
    String(Str),
    /// `[]byte`
    Bytes(Str),
    /// A slice.
    List(List),
    /// A map with string keys.
    Map(Map),
    /// A struct or a named type.
    Object(Rc<dyn Object>),
}

impl Value {
    /// Converts plain data. Integers become `int64` and other numbers `float64`.
    pub fn from_json(json: &serde_json::Value) -> Self {
        use serde_json::Value as Json;
        match json {
            Json::Null => Self::Nil,
            Json::Bool(truth) => Self::Bool(*truth),
            Json::Number(number) => number.as_i64().map_or_else(
                || Self::Float(number.as_f64().unwrap_or(f64::NAN)),
                Self::Int64,
            ),
            Json::String(text) => text.as_str().into(),
            Json::Array(items) => {
                with_small_stack(|| Self::List(items.iter().map(Self::from_json).collect()))
            }
            Json::Object(entries) => with_small_stack(|| {
                Self::Map(
                    entries
                        .iter()
                        .map(|(key, item)| (key.as_str(), Self::from_json(item)))
                        .collect(),
                )
            }),
        }
    }

    /// Wraps an object.
    pub fn object(object: impl Object) -> Self {
        Self::Object(Rc::new(object))
    }

    /// The bytes of a string or `[]byte`; nothing for other values.
    #[inline]
    pub fn as_bytes(&self) -> &[u8] {
        match self {
            Self::String(bytes) | Self::Bytes(bytes) => bytes,
            _ => &[],
        }
    }

    /// The map, if this is one.
    pub fn as_map(&self) -> Option<&Map> {
        if let Self::Map(map) = self {
            Some(map)
        } else {
            None
        }
    }

    /// What `toYaml` gives: no final newline, and nothing if the value cannot be written.
    pub fn to_yaml(&self) -> Str {
        let yaml = pinnace_format::yaml::to_string(self).unwrap_or_default();
        yaml.strip_suffix('\n').unwrap_or(&yaml).into()
    }

    /// A length or index, as Go's `int`.
    pub(crate) fn count(count: usize) -> Self {
        Self::Int(i64::try_from(count).unwrap_or(i64::MAX))
    }

    /// The number in an argument declared as an integer.
    pub(crate) fn as_int(&self) -> i64 {
        if let Self::Int(number) | Self::Int64(number) = self {
            *number
        } else {
            0
        }
    }

    /// The string in an argument declared as one.
    pub(crate) fn to_str(&self) -> Str {
        if let Self::String(text) = self {
            text.clone()
        } else {
            Str::default()
        }
    }

    /// A string argument for code that needs UTF-8.
    pub(crate) fn as_text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(self.as_bytes())
    }

    /// The map in an argument declared as one, seen as `map[string]interface {}`.
    pub(crate) fn to_plain_map(&self) -> Map {
        self.as_map()
            .map_or_else(|| Map::nil(MapKind::Any), |map| map.with_kind(MapKind::Any))
    }

    /// The items of any kind of slice.
    pub(crate) fn to_list(&self) -> Option<List> {
        match &*self.underlying() {
            Self::List(list) => Some(list.clone()),
            Self::Bytes(bytes) => Some(bytes.iter().copied().map(Self::Uint8).collect()),
            _ => None,
        }
    }

    pub(crate) fn downcast<T: Object>(&self) -> Option<&T> {
        let Self::Object(object) = self else {
            return None;
        };
        (&**object as &dyn Any).downcast_ref()
    }

    /// The value behind a named type, or this value.
    #[inline]
    pub(crate) fn underlying(&self) -> Cow<'_, Self> {
        match self {
            Self::Object(object) => object.contents().map_or(Cow::Borrowed(self), Cow::Owned),
            _ => Cow::Borrowed(self),
        }
    }

    /// Whether `if` takes this for true. Sprig's `empty` is the opposite.
    #[inline]
    pub(crate) fn is_true(&self) -> bool {
        match self {
            Self::Nil => false,
            Self::Bool(truth) => *truth,
            Self::Int(number) | Self::Int64(number) => *number != 0,
            Self::Uint64(number) => *number != 0,
            Self::Uint8(number) => *number != 0,
            Self::Float(number) => *number != 0.0,
            Self::Complex(real, imaginary) => *real != 0.0 || *imaginary != 0.0,
            Self::String(bytes) | Self::Bytes(bytes) => !bytes.is_empty(),
            Self::List(list) => !list.is_empty(),
            Self::Map(map) => !map.is_empty(),
            Self::Object(object) => object.contents().is_none_or(|contents| contents.is_true()),
        }
    }

    /// Whether this is `nil`, a nil slice or a nil map.
    pub(crate) fn is_nil(&self) -> bool {
        match self {
            Self::Nil => true,
            Self::List(list) => list.is_nil(),
            Self::Map(map) => map.is_nil(),
            _ => false,
        }
    }

    pub(crate) fn is_container(&self) -> bool {
        matches!(self, Self::List(_) | Self::Map(_))
    }

    /// The type as `%T` prints it.
    pub(crate) fn type_name(&self) -> &'static str {
        match self {
            Self::Nil => "<nil>",
            Self::Bytes(_) => "[]uint8",
            Self::List(list) => list.type_name(),
            Self::Map(map) => map.type_name(),
            Self::Object(object) => object.type_name(),
            _ => self.kind_name(),
        }
    }

    /// The kind as `kindOf` prints it.
    pub(crate) fn kind_name(&self) -> &'static str {
        match self {
            Self::Nil => "invalid",
            Self::Bool(_) => "bool",
            Self::Int(_) => "int",
            Self::Int64(_) => "int64",
            Self::Uint64(_) => "uint64",
            Self::Uint8(_) => "uint8",
            Self::Float(_) => "float64",
            Self::Complex(..) => "complex128",
            Self::String(_) => "string",
            Self::Bytes(_) | Self::List(_) => "slice",
            Self::Map(_) => "map",
            Self::Object(object) if object.is_pointer() => "ptr",
            Self::Object(object) => object
                .contents()
                .map_or("struct", |contents| contents.kind_name()),
        }
    }
}

/// Containers show only their type, because they may be cyclic.
impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::List(_) | Self::Map(_) | Self::Object(_) => f.write_str(self.type_name()),
            _ => write!(f, "{}", crate::go::print::to_str(self)),
        }
    }
}

macro_rules! convert {
    ($($source:ty => $variant:ident),* $(,)?) => {$(
        impl From<$source> for Value {
            #[inline]
            fn from(source: $source) -> Self {
                Self::$variant(source.into())
            }
        }
    )*};
}

convert! {
    bool => Bool,
    f64 => Float,
    &str => String,
    String => String,
    &[u8] => String,
    Vec<u8> => String,
    Str => String,
    List => List,
    Map => Map,
}
