//! Combines the values of a release, a chart and its subcharts.

mod coalesce;
mod export;
mod tables;

use serde_json::Value;

pub(crate) use coalesce::{Layer, Nulls};
pub(crate) use export::Exporter;
pub(crate) use tables::{Item, Table, Tables};

/// JSON Schema's word for the type of `value`.
pub(crate) fn type_name(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}
