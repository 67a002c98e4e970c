//! The methods of Helm's `common.Values`, the type of `.Values` and of the root dot.

use pinnace_format::yaml;

use super::{Map, MapKind, Param, Str, Value};

#[inline]
pub(crate) fn method(name: &[u8]) -> Option<&'static [Param]> {
    match name {
        b"AsMap" | b"YAML" => Some(&[]),
        b"Table" | b"PathValue" => Some(&[Param::String]),
        _ => None,
    }
}

pub(crate) fn call(values: &Map, name: &[u8], args: &[Value]) -> Result<Value, String> {
    match name {
        b"AsMap" if values.is_empty() => Ok(Map::new().into()),
        b"AsMap" => Ok(values.with_kind(MapKind::Any).into()),
        b"YAML" => yaml::to_string(&Value::from(values.clone()))
            .map(Value::from)
            .map_err(|e| e.to_string()),
        b"Table" => table(values, args[0].as_bytes()).map(Value::from),
        _ => path_value(values, args[0].as_bytes()),
    }
}

fn table(values: &Map, path: &[u8]) -> Result<Map, String> {
    path.split(|&byte| byte == b'.')
        .try_fold(values.clone(), |table, key| match table.get(key) {
            Some(Value::Map(next)) if next.holds_any() => Ok(next.with_kind(MapKind::Values)),
            _ => Err(format!("{:?} is not a table", Str::from(key))),
        })
}

fn path_value(values: &Map, path: &[u8]) -> Result<Value, String> {
    if path.is_empty() {
        return Err("YAML path cannot be empty".to_owned());
    }
    let (parent, key) = match memchr::memrchr(b'.', path) {
        Some(dot) => (table(values, &path[..dot]).ok(), &path[dot + 1..]),
        None => (Some(values.clone()), path),
    };
    parent
        .and_then(|parent| parent.get(key))
        .filter(|value| value.as_map().is_none_or(|map| map.kind() != MapKind::Any))
        .ok_or_else(|| format!("{:?} is not a value", Str::from(key)))
}
