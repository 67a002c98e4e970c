//! What may be said of a refusal to those who may not read the object that was refused.
//!
//! The server echoes what it was sent, and a webhook says what it likes. So only wordings that are
//! known to hold nothing but names and field paths are kept.

use serde_json::Value;

use crate::fields::{items, text};

/// After these words, an admission webhook or policy speaks.
const DENIALS: [&str; 2] = [" denied the request", " denied request"];
const UNKNOWN_FIELDS: &str = "strict decoding error: ";
const UNDECLARED_FIELD: &str = ": field not declared in schema";

/// The refusal without any value. `message` is the whole of it.
pub(super) fn summary(code: u16, status: &Value, message: &str) -> String {
    let (details, reason) = (&status["details"], text(&status["reason"]));
    // These come first, since an echo may hold any of the words below.
    let fields = items(&details["causes"]).iter();
    let causes: Vec<_> = (fields
        .filter(|cause| !matches!(text(&cause["field"]), "" | "patch"))
        .map(cause))
    .collect();
    if code == 422 && !causes.is_empty() {
        let (kind, name) = (text(&details["kind"]), text(&details["name"]));
        return format!("{kind} {name:?} is invalid: {}", causes.join(", "));
    }
    let is_admission = message.starts_with("admission webhook ")
        || message.contains(" is forbidden: ValidatingAdmissionPolicy ");
    let denial = DENIALS
        .iter()
        .filter_map(|words| Some(message.find(words)? + words.len()));
    if let Some(end) = denial.min().filter(|_| is_admission) {
        return message[..end].to_owned();
    }
    let mut lines = message.lines().filter(|line| !line.ends_with("errors:"));
    if !matches!(code, 400 | 422 | 500)
        || message.starts_with("Internal error occurred: failed calling webhook")
        || lines.all(|line| line.ends_with(UNDECLARED_FIELD))
    {
        message.to_owned()
    } else if let Some((_, fields)) = message.rsplit_once(UNKNOWN_FIELDS) {
        format!("{UNKNOWN_FIELDS}{fields}")
    } else {
        format!("the API server answered {code} {reason}")
            .trim_end()
            .to_owned()
    }
}

fn cause(cause: &Value) -> String {
    let words = match text(&cause["reason"]) {
        _ if text(&cause["message"]).contains("field is immutable") => "field is immutable",
        "FieldValueRequired" => "Required value",
        "FieldValueDuplicate" => "Duplicate value",
        "FieldValueNotSupported" => "Unsupported value",
        "FieldValueNotFound" => "Not found",
        "FieldValueForbidden" => "Forbidden",
        "FieldValueTooLong" => "Too long",
        "FieldValueTooMany" => "Too many",
        _ => "Invalid value",
    };
    format!("{}: {words}", text(&cause["field"]))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_names_and_field_paths_are_kept() {
        let forbidden = "secrets is forbidden: User \"a\" cannot create resource \"secrets\"";
        let undeclared =
            "failed to create typed patch object (a/b): .spec.x: field not declared in schema";
        for (code, message, expected) in [
            (403, forbidden, forbidden),
            (500, undeclared, undeclared),
            (
                500,
                "failed to create typed patch object: .a: expected string, got hunter2",
                "the API server answered 500",
            ),
            (
                403,
                "admission webhook \"w\" denied the request: hunter2",
                "admission webhook \"w\" denied the request",
            ),
            (
                422,
                "patch: Invalid value: hunter2: strict decoding error: unknown field \"x\"",
                "strict decoding error: unknown field \"x\"",
            ),
        ] {
            assert_eq!(summary(code, &Value::Null, message), expected);
        }
        let echo = "Invalid value: {\"env\": \"hunter2 denied request\"}: field is immutable";
        let causes = json!([
            {"reason": "FieldValueInvalid", "field": "spec.template", "message": echo},
            {"reason": "FieldValueRequired", "field": "spec.a", "message": "hunter2"},
        ]);
        assert_eq!(
            summary(
                422,
                &json!({"details": {"kind": "Job", "name": "j", "causes": causes}}),
                echo
            ),
            "Job \"j\" is invalid: spec.template: field is immutable, spec.a: Required value"
        );
    }
}
