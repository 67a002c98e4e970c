//! Changes to rendered objects.
//!
//! The status holds digests of these types as JSON, so field order and omissions must stay Flux's.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::is_default;

/// Labels and annotations for every object.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(default)]
pub struct CommonMetadata {
    /// Annotations.
    #[serde(skip_serializing_if = "is_default")]
    pub annotations: BTreeMap<String, String>,
    /// Labels.
    #[serde(skip_serializing_if = "is_default")]
    pub labels: BTreeMap<String, String>,
}

/// One pass over the rendered objects.
#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
pub struct PostRenderer {
    /// Kustomize's patches and images.
    #[serde(skip_serializing_if = "is_default")]
    pub kustomize: Option<Kustomize>,
}

/// Kustomize's patches and images.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(default)]
pub struct Kustomize {
    /// Patches, applied in order.
    #[serde(skip_serializing_if = "is_default")]
    pub patches: Vec<Patch>,
    /// Image replacements.
    #[serde(skip_serializing_if = "is_default")]
    pub images: Vec<Image>,
}

/// A patch and the objects that it applies to.
#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
pub struct Patch {
    /// A strategic merge or JSON 6902 patch, as YAML or JSON.
    pub patch: String,
    /// The objects meant. Defaults to the one that a strategic merge patch names.
    #[serde(skip_serializing_if = "is_default")]
    pub target: Option<Selector>,
}

/// Picks objects. An empty field matches all.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Selector {
    /// A regular expression for the API group.
    #[serde(skip_serializing_if = "is_default")]
    pub group: String,
    /// A regular expression for the API version.
    #[serde(skip_serializing_if = "is_default")]
    pub version: String,
    /// A regular expression for the kind.
    #[serde(skip_serializing_if = "is_default")]
    pub kind: String,
    /// A regular expression for the namespace.
    #[serde(skip_serializing_if = "is_default")]
    pub namespace: String,
    /// A regular expression for the name.
    #[serde(skip_serializing_if = "is_default")]
    pub name: String,
    /// A label selector, matched against annotations.
    #[serde(skip_serializing_if = "is_default")]
    pub annotation_selector: String,
    /// A label selector.
    #[serde(skip_serializing_if = "is_default")]
    pub label_selector: String,
}

/// Replaces a container image.
#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Image {
    /// The image to replace, without its tag.
    pub name: String,
    /// Its new name.
    #[serde(default, skip_serializing_if = "is_default")]
    pub new_name: String,
    /// Its new tag.
    #[serde(default, skip_serializing_if = "is_default")]
    pub new_tag: String,
    /// Its new digest.
    #[serde(default, skip_serializing_if = "is_default")]
    pub digest: String,
}

/// How hooks are post-rendered.
#[derive(Clone, Copy, Debug, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum PostRenderStrategy {
    /// Not at all.
    NoHooks,
    /// With the other objects.
    Combined,
    /// In a pass of their own.
    Separate,
}
