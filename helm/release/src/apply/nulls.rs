//! Drops the nulls that a custom resource's schema refuses, as the server does for any write but an
//! apply. Other nulls stay, since in free-form fields they often mean something.

use std::fmt::Write;

use serde_json::Value;

/// The object without the null fields that the server's `refusal` names, if it names any.
pub(super) fn without_refused(body: &Value, refusal: &str) -> Option<Value> {
    if !refusal.contains(r#""null""#) {
        return None;
    }
    let mut cleaned = body.clone();
    drop_refused(&mut cleaned, &mut String::new(), refusal);
    (cleaned != *body).then_some(cleaned)
}

fn drop_refused(value: &mut Value, path: &mut String, refusal: &str) {
    let length = path.len();
    match value {
        Value::Object(fields) => fields.retain(|name, field| {
            path.truncate(length);
            path.extend([if length == 0 { "" } else { "." }, name]);
            drop_refused(field, path, refusal);
            !(field.is_null() && refusal.contains(&format!(" {path} in body must be of type ")))
        }),
        Value::Array(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                path.truncate(length);
                let _ = write!(path, "[{index}]");
                drop_refused(item, path, refusal);
            }
        }
        _ => {}
    }
    path.truncate(length);
}
