//! Words a schema violation as Helm does, but without the value, which may be a secret.

use jsonschema::ValidationError;
use jsonschema::error::{TypeKind, ValidationErrorKind as Kind};
use serde_json::Value;

use crate::values::type_name;

/// How far the reasons for a failed `anyOf` or `oneOf` are followed.
const MAX_DEPTH: usize = 3;

pub(super) fn describe(error: &ValidationError<'_>, depth: usize) -> String {
    let indent = "  ".repeat(depth);
    let mut lines = vec![format!(
        "{indent}- at '{}': {}",
        error.instance_path(),
        problem(error)
    )];
    if let Kind::AnyOf { context } | Kind::OneOfNotValid { context } = error.kind()
        && depth < MAX_DEPTH
    {
        lines.extend(
            context
                .iter()
                .flatten()
                .map(|reason| describe(reason, depth + 1)),
        );
    }
    lines.join("\n")
}

fn problem(error: &ValidationError<'_>) -> String {
    match error.kind() {
        Kind::Type { kind } => {
            let wanted: Vec<_> = match kind {
                TypeKind::Single(one) => vec![one.to_string()],
                TypeKind::Multiple(several) => several.iter().map(|one| one.to_string()).collect(),
            };
            format!(
                "got {}, want {}",
                type_name(error.instance()),
                wanted.join(" or ")
            )
        }
        Kind::Required { property } => format!("missing property {}", quoted(property)),
        Kind::AdditionalProperties { unexpected } => {
            format!(
                "additional properties '{}' not allowed",
                unexpected.join("', '")
            )
        }
        Kind::Constant { expected_value } => format!("value must be {}", quoted(expected_value)),
        Kind::Enum { options } => {
            let options: Vec<_> = options
                .as_array()
                .into_iter()
                .flatten()
                .map(quoted)
                .collect();
            format!("value must be one of {}", options.join(", "))
        }
        Kind::Pattern { pattern } => format!("value does not match pattern '{pattern}'"),
        Kind::Not { .. } => "'not' failed".to_owned(),
        Kind::AnyOf { .. } => "'anyOf' failed".to_owned(),
        Kind::OneOfNotValid { .. } => "'oneOf' failed, none matched".to_owned(),
        kind => format!("{}: {}", kind.keyword(), error.masked()),
    }
}

fn quoted(value: &Value) -> String {
    value
        .as_str()
        .map_or_else(|| value.to_string(), |text| format!("'{text}'"))
}
