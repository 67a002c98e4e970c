//! Checks that a rendered document is YAML, and tells hooks from the rest.

use std::collections::BTreeMap;

use pinnace_format::yaml;
use pinnace_record::{Hook, HookEvent, HookPolicy};
use serde::Deserialize;

use crate::{Document, RenderError};

pub(super) enum Role {
    Plain(Document),
    Hook(Box<Hook>),
    /// Helm drops a hook that names an event it does not know.
    UnknownHook,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Head {
    api_version: String,
    kind: String,
    metadata: HeadMetadata,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct HeadMetadata {
    name: String,
    annotations: BTreeMap<String, String>,
}

pub(super) fn read(path: &str, text: &str) -> Result<Role, RenderError> {
    let (path, text) = (path.to_owned(), text.to_owned());
    let Head {
        api_version,
        kind,
        metadata,
    } = match yaml::from_slice(text.as_bytes()) {
        Ok(head) => head,
        Err(cause) => {
            return Err(RenderError::InvalidDocument {
                path,
                document: text,
                cause,
            });
        }
    };
    let annotations = &metadata.annotations;
    let words = |key: &str| {
        let items = annotations
            .get(key)
            .into_iter()
            .flat_map(|list| list.split(','));
        items.map(|word| word.trim().to_lowercase())
    };
    let events: Vec<_> = words("helm.sh/hook").map(|word| event(&word)).collect();
    if events.is_empty() {
        return Ok(Role::Plain(Document {
            path,
            api_version,
            kind,
            text,
        }));
    }
    if events
        .iter()
        .any(|event| matches!(event, HookEvent::Other(_)))
    {
        return Ok(Role::UnknownHook);
    }
    let policies = |key| {
        words(key)
            .map(|word| HookPolicy::from(word.as_str()))
            .collect()
    };
    let weight = annotations
        .get("helm.sh/hook-weight")
        .and_then(|weight| weight.parse().ok());
    Ok(Role::Hook(Box::new(Hook {
        kind,
        path,
        manifest: text,
        events,
        weight: weight.unwrap_or(0),
        delete_policies: policies("helm.sh/hook-delete-policy"),
        output_log_policies: policies("helm.sh/hook-output-log-policy"),
        name: metadata.name,
        ..Hook::default()
    })))
}

fn event(word: &str) -> HookEvent {
    if word == "test-success" {
        HookEvent::Test
    } else {
        word.into()
    }
}
