//! What templates are given in place of secrets. No decoy is ever shown or sent anywhere.

use std::slice::from_ref;
use std::sync::atomic::{AtomicBool, Ordering};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use pinnace_format::values::Values;
use serde_json::Value;

/// It is valid both as a name and as base64 of text.
const UNRELATED_WORD: &str = "b3b3c3c3d3d3";

/// Whether it holds a `${VARIABLE}` or SOPS's `ENC[...]`. Flux writes their real text into the
/// cluster's HelmRelease, where that looks public.
pub fn is_filled_in(written: &Value) -> bool {
    match written {
        Value::String(text) => text.contains("${") || text.contains("ENC["),
        Value::Array(items) => items.iter().any(is_filled_in),
        Value::Object(fields) => fields.values().any(is_filled_in),
        Value::Null | Value::Bool(_) | Value::Number(_) => false,
    }
}

/// How much a decoy has in common with its secret.
#[derive(Clone, Copy)]
pub(super) enum Likeness {
    /// Every letter and digit is another, so that an address or a key can still be taken apart.
    SameShape,
    /// Its length and punctuation differ too.
    Unrelated,
}

/// Makes the decoys of one render.
pub(crate) struct Decoy {
    likeness: Likeness,
    used: AtomicBool,
}

impl Decoy {
    pub(super) fn new(likeness: Likeness) -> Self {
        Self {
            likeness,
            used: AtomicBool::new(false),
        }
    }

    pub(super) fn was_used(&self) -> bool {
        self.used.load(Ordering::Relaxed)
    }

    /// The values, with a decoy for each text or number that none of `public` has at its path.
    pub(super) fn values(&self, real: &Values, public: &[&Values]) -> Values {
        let replace = |(key, value): (&String, &Value)| {
            let public: Vec<_> = public.iter().filter_map(|it| it.get(key)).collect();
            (key.clone(), self.value(value, &public))
        };
        real.iter().map(replace).collect()
    }

    fn value(&self, real: &Value, public: &[&Value]) -> Value {
        // Maps are matched key by key, but a list's items may have moved.
        let public = match public {
            [.., written] if !written.is_object() && is_filled_in(written) => from_ref(written),
            _ => public,
        };
        match real {
            Value::Object(fields) => {
                let public: Vec<_> = public.iter().filter_map(|it| it.as_object()).collect();
                self.values(fields, &public).into()
            }
            Value::Array(items) => {
                let replace = |(index, item)| {
                    let public: Vec<_> = public.iter().filter_map(|it| it.get(index)).collect();
                    self.value(item, &public)
                };
                items.iter().enumerate().map(replace).collect()
            }
            Value::String(text) if !text.is_empty() && !public.contains(&real) => {
                self.text(text).into()
            }
            // A record does not keep the difference between 3 and 3.0.
            Value::Number(number) if public.iter().all(|it| it.as_f64() != number.as_f64()) => {
                let digits = self.text(&number.to_string());
                serde_json::from_str(&digits).unwrap_or_else(|_| (digits.len()).into())
            }
            // A record's whole number is a float when templates first see it.
            Value::Number(number) => {
                let same = public.iter().rfind(|it| it.as_f64() == number.as_f64());
                same.copied().unwrap_or(real).clone()
            }
            Value::String(_) | Value::Bool(_) | Value::Null => real.clone(),
        }
    }

    /// Replaces the data in what a lookup of one Secret, or of many, has found. One that is gone
    /// may have been there for an earlier revision, so asking at all counts as a use.
    pub fn replace_in_secrets(&self, found: Option<&mut Value>) {
        self.used.store(true, Ordering::Relaxed);
        let Some(found) = found else { return };
        if let Some(Value::Array(secrets)) = found.get_mut("items") {
            for secret in secrets {
                self.replace_in_secrets(Some(secret));
            }
        }
        let data = found.get_mut("data").and_then(Value::as_object_mut);
        for value in data.into_iter().flat_map(|data| data.values_mut()) {
            let bytes = BASE64_STANDARD.decode(value.as_str().unwrap_or_default());
            let decoy = self.text(&String::from_utf8_lossy(&bytes.unwrap_or_default()));
            *value = BASE64_STANDARD.encode(decoy).into();
        }
        // It holds a copy of the data.
        let applied = "/metadata/annotations/kubectl.kubernetes.io~1last-applied-configuration";
        found.pointer_mut(applied).map(Value::take);
    }

    fn text(&self, real: &str) -> String {
        self.used.store(true, Ordering::Relaxed);
        let next = |character| match character {
            'z' => 'a',
            'Z' => 'A',
            // Never zero, which no number starts with and which templates take for unset.
            '9' => '1',
            _ if char::is_ascii_alphanumeric(&character) => char::from(character as u8 + 1),
            _ if character.is_ascii() => character,
            _ => 'x',
        };
        match self.likeness {
            Likeness::SameShape => real.chars().map(next).collect(),
            Likeness::Unrelated => UNRELATED_WORD.to_owned(),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_what_is_public_at_its_own_path_stays() {
        let real = json!({"tag": "v1", "db": {"url": "pg://az:09@é", "port": 5432, "pin": 90, "tls": true},
            "hosts": ["a", "v1"], "none": ""});
        let public = json!({"tag": "v1", "db": {"port": 5432.0, "pin": 1}, "hosts": ["a"]});
        let decoy = Decoy::new(Likeness::SameShape);
        let [real, public] = [&real, &public].map(|it| it.as_object().unwrap());
        assert_eq!(
            Value::from(decoy.values(real, &[public])),
            json!({"tag": "v1", "db": {"url": "qh://ba:11@x", "port": 5432.0, "pin": 11, "tls": true},
                "hosts": ["a", "w2"], "none": ""})
        );
        assert!(decoy.was_used());
    }

    #[test]
    fn every_secret_of_a_list_is_replaced() {
        let mut found = json!({"items": [{"data": {"password": BASE64_STANDARD.encode("abc")}}]});
        Decoy::new(Likeness::SameShape).replace_in_secrets(Some(&mut found));
        assert_eq!(
            found["items"][0]["data"]["password"],
            BASE64_STANDARD.encode("bcd")
        );
    }
}
