//! Kustomize's `patches`: which kind each one is, and what it applies to.

use pinnace_format::yaml;
use serde_json::Value;

use super::node::Node;
use super::{Resource, json6902, merge};
use crate::identity::Identity;
use crate::read::{self, Tree};
use crate::{Matcher, Selector};

/// A strategic merge patch or a JSON 6902 patch.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Patch {
    /// As YAML or JSON.
    pub patch: String,
    /// What it applies to. Without one, a strategic merge patch applies to the object that it names.
    pub target: Option<Selector>,
}

#[derive(Debug)]
pub(super) enum Edit {
    MergeNamed(Vec<Node>),
    MergeTargets(Node, Matcher),
    Operate(Vec<json6902::Operation>, Matcher),
}

impl Edit {
    pub(super) fn new(patch: &Patch) -> Result<Self, String> {
        let text = patch.patch.trim();
        if text.is_empty() {
            return Err("the patch is empty".to_owned());
        }
        let target = patch.target.as_ref().map(Selector::compile).transpose();
        let target = target.map_err(|error| format!("target: {error}"))?;
        // JSON has escapes that YAML lacks, and operations in YAML are read as Helm reads it.
        let data = serde_json::from_str(text)
            .or_else(|_| yaml::to_value(text.as_bytes(), yaml::Numbers::Exact));
        if let Ok(Value::Array(operations)) = data {
            return match target {
                _ if operations.is_empty() => Ok(Self::MergeNamed(Vec::new())),
                Some(target) => Ok(Self::Operate(json6902::parse(&operations)?, target)),
                None => Err("a JSON 6902 patch needs a target".to_owned()),
            };
        }
        let mut objects = Vec::new();
        for mut object in read::documents::<Node>(text)? {
            objects.extend(read::take_items(&mut object)?.unwrap_or_else(|| vec![object]));
        }
        objects.retain(|object| !matches!(object, Node::Map(map) if map.is_empty()));
        for object in &objects {
            Identity::required(object).map_err(|problem| {
                format!(
                    "neither a list of JSON 6902 operations nor a strategic merge patch: {problem}"
                )
            })?;
        }
        match (target, &mut objects[..]) {
            (None, _) | (_, []) => Ok(Self::MergeNamed(objects)),
            (Some(target), [object]) => {
                object.stringify_metadata("labels");
                object.stringify_metadata("annotations");
                object.take_field("apiVersion");
                Ok(Self::MergeTargets(object.clone(), target))
            }
            (Some(_), _) => Err("a patch with a target must be a single document".to_owned()),
        }
    }

    pub(super) fn apply(&self, resources: &mut Vec<Resource<'_>>) -> Result<(), String> {
        match self {
            Self::MergeNamed(patches) => {
                for patch in patches {
                    let wanted = Identity::of(patch);
                    let is_it = |resource: &Resource<'_>| {
                        !resource.object.is_null()
                            && (resource.identity == wanted || resource.former.contains(&wanted))
                    };
                    let mut found = resources.iter().filter(|it| is_it(it));
                    let first = found.next().ok_or_else(|| no_match(&wanted, resources))?;
                    // An object that is rendered twice is still one object.
                    if found.any(|other| other.identity != first.identity) {
                        return Err(format!("several objects have been {wanted}"));
                    }
                    for resource in resources.iter_mut().filter(|it| is_it(it)) {
                        resource.merge(patch)?;
                    }
                }
            }
            Self::MergeTargets(patch, target) => {
                for resource in resources
                    .iter_mut()
                    .filter(|resource| resource.is_in(target))
                {
                    resource.merge(patch)?;
                }
            }
            Self::Operate(operations, target) => {
                for resource in resources
                    .iter_mut()
                    .filter(|resource| resource.is_in(target))
                {
                    resource
                        .operate(operations)
                        .map_err(|problem| format!("{}: {problem}", resource.identity))?;
                }
            }
        }
        resources.retain(|resource| !resource.object.is_null());
        Ok(())
    }
}

/// The usual cause is a namespace or version that only one side states, so a near miss is named.
fn no_match(wanted: &Identity, resources: &[Resource<'_>]) -> String {
    let mut identities = resources.iter().map(|resource| &resource.identity);
    let near = identities
        .find(|near| near.kind == wanted.kind && near.name == wanted.name && *near != wanted);
    let hint = near.map(|near| format!("; there is {} {near}", near.api_version));
    format!(
        "the chart has no {} {wanted} to patch{}",
        wanted.api_version,
        hint.unwrap_or_default()
    )
}

impl Resource<'_> {
    fn is_in(&self, target: &Matcher) -> bool {
        let original = self.former.first().unwrap_or(&self.identity);
        target.matches_parts(
            &self.identity.api_version,
            &self.identity.kind,
            &[&self.identity.namespace, &original.namespace],
            &[&self.identity.name, &original.name],
            |field, key| self.object.metadata_entry(field, key),
        )
    }

    /// Leaves null behind, which also marks a deleted object.
    fn take_object(&mut self) -> Node {
        std::mem::replace(&mut self.object, Value::Null.into())
    }

    fn merge(&mut self, patch: &Node) -> Result<(), String> {
        let namespace = self.object.text_at(&["metadata", "namespace"]).into_owned();
        let merged = merge::merge_item(self.take_object(), Some(patch), &[]);
        let Some(mut object) =
            merged.map_err(|conflict| format!("{}: {conflict}", self.identity))?
        else {
            return Ok(());
        };
        // This kind of patch cannot rename or move an object.
        object.set(&["apiVersion"], Node::string(&self.identity.api_version));
        object.set(&["kind"], Node::string(&self.identity.kind));
        for (field, value) in [("name", &self.identity.name), ("namespace", &namespace)] {
            if value.is_empty() {
                object.visit(&["metadata"], &mut |metadata| {
                    metadata.take_field(field);
                });
            } else {
                object.set(&["metadata", field], Node::string(value));
            }
        }
        self.object = object;
        Ok(())
    }

    fn operate(&mut self, operations: &[json6902::Operation]) -> Result<(), String> {
        let mut object = self.take_object().into_value();
        // Kustomize keeps notes of its own there, so a patch can always add an annotation.
        if let Some(Value::Object(metadata)) = object.get_mut("metadata") {
            metadata
                .entry("annotations")
                .or_insert(serde_json::Map::new().into());
        }
        json6902::apply(operations, &mut object)?;
        let patched = Identity::of_rendered(&object)
            .map_err(|problem| format!("after the patch, {problem}"))?;
        self.former
            .push(std::mem::replace(&mut self.identity, patched));
        self.object = object.into();
        self.object.stringify_metadata("annotations");
        Ok(())
    }
}
