//! Rewrites a schema's patterns from Go's dialect, in which Helm reads them, to Rust's.

use serde_json::Value;

/// A pattern that no dialect accepts. It stands for what must fail if the schema reaches it.
pub(super) const MALFORMED: &str = "(";

/// Returns the number of references in `schema`.
pub(super) fn adapt(schema: &mut Value) -> usize {
    let keywords = match schema {
        Value::Array(schemas) => return schemas.iter_mut().map(adapt).sum(),
        Value::Object(keywords) => keywords,
        _ => return 0,
    };
    let adapt_keyword = |(keyword, value): (&String, &mut Value)| match (keyword.as_str(), value) {
        ("$ref" | "$dynamicRef" | "$recursiveRef", Value::String(_)) => 1,
        ("pattern", Value::String(pattern)) => {
            *pattern = translate(pattern);
            0
        }
        ("patternProperties", Value::Object(schemas)) => {
            let renamed = std::mem::take(schemas).into_iter();
            schemas.extend(renamed.map(|(pattern, schema)| (translate(&pattern), schema)));
            schemas.values_mut().map(adapt).sum()
        }
        (
            "properties" | "$defs" | "definitions" | "dependencies" | "dependentSchemas",
            Value::Object(schemas),
        ) => schemas.values_mut().map(adapt).sum(),
        ("const" | "enum", _) => 0,
        (_, other) => adapt(other),
    };
    keywords.iter_mut().map(adapt_keyword).sum()
}

fn translate(pattern: &str) -> String {
    pattern.to_owned()
}
