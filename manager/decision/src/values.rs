//! Composes a release's values from its references and inline values.

use std::collections::{BTreeMap, HashMap};

use pinnace_api::helm_release::{ConfigKind, HelmRelease, ValuesReference};
use pinnace_format::{set, values, yaml};
use serde_json::Value;

/// The most text that the objects in one release's `valuesFrom` may hold together.
pub const MAX_TEXT: usize = 16 << 20;
/// The most memory that one release's values may take, as [`weight`] estimates it.
const MAX_WEIGHT: usize = 32 << 20;
/// Each entry goes over the values so far. This bounds that work.
const MAX_COPIED: usize = 32 * MAX_WEIGHT;

/// Helm values.
pub type Values = serde_json::Map<String, Value>;
/// The `data` of a ConfigMap or Secret.
pub type Data = BTreeMap<String, Vec<u8>>;
/// The referenced objects that exist, by kind and name.
pub type Objects = HashMap<(ConfigKind, String), Data>;

/// A release's values.
#[derive(Debug, Default)]
pub struct Composed {
    /// The values.
    pub values: Values,
    /// Each piece of text that came from a Secret.
    pub secrets: Vec<String>,
    /// About how many bytes of memory the values take.
    pub weight: usize,
}

/// The values cannot be composed. Never quotes a Secret.
#[derive(Debug, thiserror::Error)]
pub enum ValuesError {
    /// `spec.values` is not a map.
    #[error("could not read spec.values: {0}")]
    Inline(String),
    /// They would cost the manager too much.
    #[error("the values are too large: {0}")]
    TooLarge(String),
    /// A reference is missing or unreadable.
    #[error(
        "could not resolve {kind:?} chart values reference '{object}' with key '{key}': {cause}"
    )]
    Reference {
        /// The object's kind.
        kind: ConfigKind,
        /// Its namespace and name.
        object: String,
        /// The key.
        key: String,
        /// What is wrong.
        cause: String,
    },
}

/// Merges the references in order, then the inline values.
pub fn compose(release: &HelmRelease, objects: &Objects) -> Result<Composed, ValuesError> {
    let mut inline = match &release.spec.values {
        Some(values) => yaml::to_map(values.as_json().as_bytes(), yaml::Numbers::Float)
            .map_err(|error| ValuesError::Inline(error.to_string()))?,
        None => Values::new(),
    };
    let mut composed = Composed::default();
    let (inline_weight, mut read, mut copied) = (weight(&inline), 0, 0);
    for reference in &release.spec.values_from {
        let key = reference.values_key.as_deref().unwrap_or("values.yaml");
        let object = objects.get(&(reference.kind, reference.name.clone()));
        let added = match object.map(|data| data.get(key)) {
            Some(Some(text)) => {
                read += text.len();
                composed.add(reference, text, &mut inline)
            }
            _ if reference.optional => Ok(()),
            Some(None) => Err("key not found".to_owned()),
            None => Err(format!(
                "{:?} \"{}\" not found",
                reference.kind, reference.name
            )),
        };
        added.map_err(|cause| ValuesError::Reference {
            kind: reference.kind,
            object: format!("{}/{}", release.home(), reference.name),
            key: key.to_owned(),
            cause,
        })?;
        composed.weight = weight(&composed.values);
        copied += composed.weight + inline_weight;
        if read > MAX_TEXT || copied > MAX_COPIED {
            return Err(ValuesError::TooLarge(
                "valuesFrom has too many entries for values of this size; merge some".to_owned(),
            ));
        }
        if composed.weight > MAX_WEIGHT {
            return Err(ValuesError::TooLarge(format!(
                "with {:?} '{}' they take more than {} MiB",
                reference.kind,
                reference.name,
                MAX_WEIGHT >> 20
            )));
        }
    }
    values::merge(&mut composed.values, inline);
    composed.weight = weight(&composed.values);
    Ok(composed)
}

fn weight(values: &Values) -> usize {
    fn of(value: &Value) -> usize {
        size_of::<Value>()
            + match value {
                Value::String(text) => text.len(),
                Value::Array(items) => items.iter().map(of).sum(),
                Value::Object(fields) => weight(fields),
                Value::Number(_) | Value::Bool(_) | Value::Null => 0,
            }
    }
    let entry = |(key, value): (&String, &Value)| size_of::<String>() + key.len() + of(value);
    values.iter().map(entry).sum()
}

impl Composed {
    fn add(
        &mut self,
        reference: &ValuesReference,
        text: &[u8],
        inline: &mut Values,
    ) -> Result<(), String> {
        let secret = reference.kind == ConfigKind::Secret;
        let Some(path) = reference
            .target_path
            .as_deref()
            .filter(|path| !path.is_empty())
        else {
            let more = yaml::to_map(text, yaml::Numbers::Float).map_err(|error| {
                match error.position() {
                    _ if !secret => error.to_string(),
                    Some(at) => format!("invalid YAML at line {}, column {}", at.line, at.column),
                    None => "not a YAML map".to_owned(),
                }
            })?;
            if secret {
                more.values()
                    .for_each(|value| collect_text(value, &mut self.secrets));
            }
            values::merge(&mut self.values, more);
            return Ok(());
        };
        let text = String::from_utf8_lossy(text);
        let assign = |into: &mut Values| {
            set::target_path(path, &text, reference.literal, into)
                .map_err(|error| error.to_string())
        };
        if secret {
            // Quotes, escapes and commas make what is set differ from what is stored.
            let mut alone = Values::new();
            assign(&mut alone)?;
            alone
                .values()
                .for_each(|value| collect_text(value, &mut self.secrets));
            self.secrets.push(text.to_string());
        }
        let earlier = self.values.clone();
        values::merge(&mut self.values, inline.clone());
        assign(&mut self.values)?;
        write_through(inline, &earlier, &self.values, path.contains('['));
        Ok(())
    }
}

/// Flux shares, rather than copies, the inline maps that no earlier entry produced, and all inline
/// lists. A target path that writes into one thereby beats the inline value; users rely on that.
fn write_through(inline: &mut Values, earlier: &Values, assigned: &Values, indexed: bool) {
    for (key, own) in inline {
        match (own, earlier.get(key), assigned.get(key)) {
            (Value::Object(own), Some(Value::Object(earlier)), Some(Value::Object(assigned))) => {
                write_through(own, earlier, assigned, indexed);
            }
            (Value::Object(own), _, Some(Value::Object(assigned))) => own.clone_from(assigned),
            // A list that had to grow is a new list.
            (Value::Array(own), _, Some(Value::Array(assigned)))
                if indexed && own.len() == assigned.len() =>
            {
                own.clone_from(assigned);
            }
            _ => {}
        }
    }
}

fn collect_text(value: &Value, into: &mut Vec<String>) {
    match value {
        Value::String(text) => into.push(text.clone()),
        Value::Number(number) => into.extend(number.as_f64().map(pinnace_format::float::json)),
        Value::Array(items) => items.iter().for_each(|item| collect_text(item, into)),
        Value::Object(fields) => fields.values().for_each(|field| collect_text(field, into)),
        Value::Bool(_) | Value::Null => {}
    }
}
