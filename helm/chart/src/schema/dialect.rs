//! Rewrites what Helm's validator reads differently from ours: patterns, which are in Go's dialect,
//! and the addresses of metaschemas. On the way, each subschema gets its meter.

use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::meter;

/// A pattern that no dialect accepts. It stands for what must fail if the schema reaches it.
pub(super) const MALFORMED: &str = "(";

/// Compiling recurses through each level on the way to a reference, so a deep one counts for more.
const LEVELS_PER_REFERENCE: usize = 4;

/// The keywords whose members are schemas under names of the author's choosing.
const NAMING: [&str; 6] = [
    "properties",
    "patternProperties",
    "$defs",
    "definitions",
    "dependencies",
    "dependentSchemas",
];
/// The keywords that hold data, which a meter would change.
const DATA: [&str; 3] = ["const", "enum", "dependentRequired"];

/// A reference that would use data as a schema, and so escape the meters.
pub(super) fn reference_to_data(schema: &Value) -> Option<&str> {
    match schema {
        Value::Array(items) => items.iter().find_map(reference_to_data),
        Value::Object(keywords) => {
            keywords
                .iter()
                .find_map(|entry| match (entry.0.as_str(), entry.1) {
                    ("$ref" | "$dynamicRef" | "$recursiveRef", Value::String(url)) => {
                        leads_to_data(url).then_some(url.as_str())
                    }
                    (_, other) => reference_to_data(other),
                })
        }
        _ => None,
    }
}

fn leads_to_data(url: &str) -> bool {
    let pointer = percent_decode_str(url.split_once('#').unwrap_or_default().1).decode_utf8_lossy();
    let mut steps = pointer.split('/').skip(1);
    while let Some(step) = steps.next() {
        if DATA.contains(&step) {
            return true;
        }
        if NAMING.contains(&step) {
            steps.next();
        }
    }
    false
}

/// Returns what the references in `schema`, which is `depth` levels down, count for.
pub(super) fn adapt(schema: &mut Value, depth: usize) -> usize {
    let adapt = |inner: &mut Value| adapt(inner, depth + 1);
    let keywords = match schema {
        Value::Array(schemas) => return schemas.iter_mut().map(adapt).sum(),
        Value::Object(keywords) => keywords,
        _ => return 0,
    };
    let adapt_keyword = |(keyword, value): (&String, &mut Value)| match (keyword.as_str(), value) {
        ("$schema" | "$ref" | "$dynamicRef" | "$recursiveRef", Value::String(url)) => {
            if let Some(built_in) = built_in_address(url) {
                *url = built_in;
            }
            1 + depth / LEVELS_PER_REFERENCE
        }
        ("pattern", Value::String(pattern)) => {
            *pattern = translate(pattern);
            0
        }
        ("patternProperties", Value::Object(schemas)) => {
            let renamed = std::mem::take(schemas).into_iter();
            schemas.extend(renamed.map(|(pattern, schema)| (translate(&pattern), schema)));
            schemas.values_mut().map(adapt).sum()
        }
        (keyword, Value::Object(schemas)) if NAMING.contains(&keyword) => {
            schemas.values_mut().map(adapt).sum()
        }
        (keyword, _) if DATA.contains(&keyword) => 0,
        (_, other) => adapt(other),
    };
    let references = keywords.iter_mut().map(adapt_keyword).sum();
    meter::attach(keywords);
    references
}

/// The validator takes only ECMAScript's dialect, which most patterns are in as well.
fn translate(pattern: &str) -> String {
    let Ok(spelled_out) = pinnace_template::translate_regex(pattern) else {
        return format!("{MALFORMED}{pattern}");
    };
    if jsonschema::formats::is_valid_regex(pattern) && !pattern.contains("[:") {
        return pattern.to_owned();
    }
    let respellings = [
        (r"\\", r"\x5C"),
        (r"\A", "^"),
        (r"\z", "$"),
        (r"(?-u:\b)", r"\b"),
        (r"(?-u:\B)", r"\B"),
        (r"\-", r"\x2D"),
        (r"\#", r"\x23"),
        (r"\&", r"\x26"),
        (r"\~", r"\x7E"),
    ];
    respellings
        .iter()
        .fold(spelled_out, |text, (rust, ecma)| text.replace(rust, ecma))
}

/// Both validators carry the metaschemas, but ours would download one whose address has the other
/// scheme or no version.
fn built_in_address(url: &str) -> Option<String> {
    let rest = url
        .strip_prefix("http://")
        .or_else(|| url.strip_prefix("https://"))?;
    let rest = rest.strip_prefix("json-schema.org/")?;
    let (path, fragment) = rest.split_at(rest.find('#').unwrap_or(rest.len()));
    match path {
        "schema" => Some(format!(
            "https://json-schema.org/draft/2020-12/schema{fragment}"
        )),
        _ if path.starts_with("draft/") => Some(format!("https://json-schema.org/{rest}")),
        _ if path.starts_with("draft-0") => Some(format!("http://json-schema.org/{rest}")),
        _ => None,
    }
}
