//! Values as the JSON and YAML writers see them.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use pinnace_format::{Shape, View};

use super::{Object, Param, Value};
use crate::go::time::TIME;

impl View for Value {
    fn view<R>(&self, visit: impl FnOnce(Shape<'_, Self>) -> R) -> R {
        shape(self, Encoder::Json, visit)
    }

    fn view_reflected<R>(&self, visit: impl FnOnce(Shape<'_, Self>) -> R) -> R {
        shape(self, Encoder::YamlV3, visit)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Encoder {
    Json,
    YamlV3,
}

fn shape<R>(value: &Value, encoder: Encoder, visit: impl FnOnce(Shape<'_, Value>) -> R) -> R {
    let is_json = encoder == Encoder::Json;
    match value {
        Value::Nil => visit(Shape::Null),
        Value::Bool(truth) => visit(Shape::Bool(*truth)),
        Value::Int(number) | Value::Int64(number) => visit(Shape::Int(*number)),
        Value::Uint64(number) => visit(Shape::Uint(*number)),
        Value::Uint8(number) => visit(Shape::Uint(u64::from(*number))),
        Value::Float(number) => visit(Shape::Float(*number)),
        // JSON has no complex numbers, and refuses this too.
        Value::Complex(..) => visit(Shape::Float(f64::NAN)),
        Value::String(text) => visit(Shape::Str(text)),
        Value::Bytes(bytes) if is_json => visit(Shape::Str(STANDARD.encode(&**bytes).as_bytes())),
        Value::Bytes(_) => visit(Shape::List(value.to_list().as_deref().unwrap_or_default())),
        Value::List(_) | Value::Map(_) if is_json && value.is_nil() => visit(Shape::Null),
        Value::List(list) => visit(Shape::List(list)),
        Value::Map(map) => visit(Shape::Map(
            map.read()
                .iter()
                .map(|(key, item)| (&**key, item))
                .collect(),
        )),
        Value::Object(object) => object_shape(&**object, encoder, visit),
    }
}

fn object_shape<R>(
    object: &dyn Object,
    encoder: Encoder,
    visit: impl FnOnce(Shape<'_, Value>) -> R,
) -> R {
    let is_reflected_as =
        |kind: Param| encoder == Encoder::YamlV3 && object.type_name() == kind.type_name();
    match object.marshalled() {
        Some(text) if is_reflected_as(TIME) => {
            return visit(Shape::Timestamp(&text.to_str_lossy()));
        }
        Some(text) => return visit(Shape::Str(&text)),
        None if is_reflected_as(Param::Duration) => {
            return visit(Shape::Str(&object.string().unwrap_or_default()));
        }
        None => {}
    }
    if let Some(contents) = object.contents() {
        return shape(&contents, encoder, visit);
    }
    let named = |(name, value): (&'static str, Value)| match encoder {
        Encoder::Json => Some((object.json_name(name, &value)?.to_owned(), value)),
        Encoder::YamlV3 => Some((name.to_ascii_lowercase(), value)),
    };
    let fields: Vec<_> = object.exported_fields().filter_map(named).collect();
    visit(Shape::Struct(
        fields
            .iter()
            .map(|(name, value)| (name.as_bytes(), value))
            .collect(),
    ))
}
