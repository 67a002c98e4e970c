//! Reading API objects as plain JSON.

use std::fmt;
use std::ops::Deref;

use serde_json::Value;

/// An API object, or any other JSON. Absent fields read as empty, as they do in Go.
#[derive(Clone, PartialEq)]
pub struct Object(pub Value);

/// One entry of `status.conditions`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Condition<'a> {
    /// `True`, `False` or `Unknown`.
    pub status: &'a str,
    /// The word for machines.
    pub reason: &'a str,
    /// The sentence for people.
    pub message: &'a str,
}

impl Object {
    /// Its `metadata.name`.
    pub fn name(&self) -> &str {
        self.text("/metadata/name")
    }

    /// The string at a JSON pointer.
    pub fn text(&self, pointer: &str) -> &str {
        self.pointer(pointer).and_then(Value::as_str).unwrap_or("")
    }

    /// The integer at a JSON pointer.
    pub fn number(&self, pointer: &str) -> i64 {
        self.pointer(pointer).and_then(Value::as_i64).unwrap_or(0)
    }

    /// The list at a JSON pointer.
    pub fn items(&self, pointer: &str) -> &[Value] {
        let list = self.pointer(pointer).and_then(Value::as_array);
        list.map_or(&[], Vec::as_slice)
    }

    /// The condition of this type.
    pub fn condition(&self, kind: &str) -> Option<Condition<'_>> {
        let conditions = self.items("/status/conditions");
        let found = conditions.iter().find(|entry| entry["type"] == kind)?;
        let text = |key| found.get(key).and_then(Value::as_str).unwrap_or("");
        Some(Condition {
            status: text("status"),
            reason: text("reason"),
            message: text("message"),
        })
    }

    /// Whether it has a condition of this type, status and reason.
    pub fn has(&self, kind: &str, status: &str, reason: &str) -> bool {
        self.condition(kind)
            .is_some_and(|found| found.status == status && found.reason == reason)
    }

    /// The message of its Ready condition.
    pub fn message(&self) -> &str {
        self.condition("Ready").map_or("", |ready| ready.message)
    }

    /// Whether status speaks of the current spec.
    pub fn is_observed(&self) -> bool {
        self.number("/status/observedGeneration") == self.number("/metadata/generation")
    }

    /// Whether it is Ready at its current spec, with no work under way.
    pub fn is_ready(&self) -> bool {
        self.is_observed()
            && self.condition("Reconciling").is_none()
            && self.condition("Ready").is_some_and(|c| c.status == "True")
    }
}

impl Deref for Object {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.0
    }
}

impl fmt::Debug for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut shown = self.0.clone();
        if let Some(metadata) = shown.get_mut("metadata").and_then(Value::as_object_mut) {
            metadata.remove("managedFields");
        }
        let text = shown.to_string();
        f.write_str(&text[..text.floor_char_boundary(6000)])
    }
}
