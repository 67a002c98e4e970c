//! Go structs and named types, with their fields and methods.

use std::any::Any;

use super::{Str, Value};

/// The type of a parameter of a function or method.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Param {
    /// `interface {}`
    Any,
    /// `interface {}`, for a value that will be walked in full. One that is endless or past the
    /// limits is refused before the call.
    Whole,
    /// `string`
    String,
    /// `int`
    Int,
    /// `uint32`, which only a literal can supply; it arrives as [`Value::Int`].
    Uint32,
    /// `float64`
    Float,
    /// `bool`
    Bool,
    /// `map[string]interface {}`; a nil map arrives as [`Value::Nil`].
    Map,
    /// `[]interface {}`; a nil slice arrives as [`Value::Nil`].
    List,
    /// `time.Duration`; a literal arrives as [`Value::Int`].
    Duration,
    /// The [`Object`] with this type name.
    Object(&'static str),
}

impl Param {
    pub(crate) fn type_name(self) -> &'static str {
        match self {
            Self::Any | Self::Whole => "interface {}",
            Self::String => "string",
            Self::Int => "int",
            Self::Uint32 => "uint32",
            Self::Float => "float64",
            Self::Bool => "bool",
            Self::Map => "map[string]interface {}",
            Self::List => "[]interface {}",
            Self::Duration => "time.Duration",
            Self::Object(name) => name,
        }
    }
}

/// A Go struct, or a named map, slice or number type with methods.
pub trait Object: Any {
    /// The type as `%T` prints it. A leading `*` makes it a pointer.
    fn type_name(&self) -> &'static str;

    /// The map, list or number behind a named type. Structs have none.
    fn contents(&self) -> Option<Value> {
        None
    }

    /// A struct's fields in order, with the unexported (lower-case) ones, since `%v` prints them.
    fn fields(&self) -> Vec<(&'static str, Value)> {
        Vec::new()
    }

    /// One of [`Self::fields`].
    fn field(&self, name: &[u8]) -> Option<Value> {
        self.fields()
            .into_iter()
            .find(|(field, _)| field.as_bytes() == name)
            .map(|(_, value)| value)
    }

    /// The parameters of the method with this name, if there is one.
    fn method(&self, _name: &[u8]) -> Option<&'static [Param]> {
        None
    }

    /// Calls a method. The arguments already match what [`Self::method`] declared.
    fn call(&self, name: &[u8], _args: &[Value]) -> Result<Value, String> {
        Err(format!(
            "{} has no method {}",
            self.type_name(),
            Str::from(name)
        ))
    }

    /// The result of a `String` method, which every kind of printing uses.
    fn string(&self) -> Option<Str> {
        None
    }

    /// The result of a `String` method with a pointer receiver. `{{ x }}` finds that on a struct's
    /// field, but functions get a copy of the field and do not.
    fn addressed_string(&self) -> Option<Str> {
        None
    }

    /// The text that stands for the whole object in JSON, YAML and TOML.
    fn marshalled(&self) -> Option<Str> {
        None
    }

    /// The JSON name of an exported field, or `None` to leave it out.
    fn json_name(&self, field: &'static str, _value: &Value) -> Option<&'static str> {
        Some(field)
    }
}

impl dyn Object {
    pub(crate) fn is_pointer(&self) -> bool {
        self.type_name().starts_with('*')
    }

    pub(crate) fn exported_fields(&self) -> impl Iterator<Item = (&'static str, Value)> {
        self.fields()
            .into_iter()
            .filter(|(name, _)| is_exported(name.as_bytes()))
    }
}

pub(crate) fn is_exported(field: &[u8]) -> bool {
    field.first().is_some_and(u8::is_ascii_uppercase)
}
