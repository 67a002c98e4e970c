//! Helm values: a map whose numbers are floats, unless `--set` made them.

use serde_json::map::Entry;
use serde_json::{Map, Value};

use crate::yaml::{self, Error, Numbers};

/// The values of a chart or a release.
pub type Values = Map<String, Value>;

/// Lays `overlay` over `base`. Maps merge; all else, null included, overwrites.
pub fn merge(base: &mut Values, overlay: Values) {
    if base.is_empty() {
        *base = overlay;
        return;
    }
    for (key, value) in overlay {
        match base.entry(key) {
            Entry::Vacant(entry) => drop(entry.insert(value)),
            Entry::Occupied(entry) => match (entry.into_mut(), value) {
                (Value::Object(below), Value::Object(above)) => merge(below, above),
                (below, above) => *below = above,
            },
        }
    }
}

/// Reads a values file as Helm does: all of its documents, merged in order.
pub fn from_yaml(text: &[u8]) -> Result<Values, Error> {
    let mut values = Values::new();
    for document in yaml::split(text)? {
        merge(&mut values, from_first_document(document.as_bytes())?);
    }
    Ok(values)
}

/// Reads values as Flux reads `valuesFrom`: later documents are ignored.
pub fn from_first_document(text: &[u8]) -> Result<Values, Error> {
    yaml::to_map(text, Numbers::Float)
}

/// Turns every number into a float, as Go's JSON decoder would have read it.
pub fn floats(value: &mut Value) {
    match value {
        Value::Number(number) => *value = number.as_f64().into(),
        Value::Array(items) => items.iter_mut().for_each(floats),
        Value::Object(map) => map.values_mut().for_each(floats),
        Value::Null | Value::Bool(_) | Value::String(_) => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn helm_merges_documents_and_flux_reads_the_first() {
        let text = b"a: {b: 1, c: [x]}\nd: {e: f}\n---\na: {c: [z]}\nd: null\n";
        let merged = json!({"a": {"b": 1.0, "c": ["z"]}, "d": null});
        assert_eq!(Value::from(from_yaml(text).unwrap()), merged);
        let first = json!({"a": {"b": 1.0, "c": ["x"]}, "d": {"e": "f"}});
        assert_eq!(Value::from(from_first_document(text).unwrap()), first);
    }
}
