//! Kustomize's `images`.

use regex::Regex;

use super::node::Node;
use crate::read::Tree;

/// A new name, tag or digest for an image. Empty fields change nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Image {
    /// A regular expression for the image, without its tag.
    pub name: String,
    /// Replaces the name.
    pub new_name: String,
    /// Replaces the tag and the digest.
    pub new_tag: String,
    /// Replaces the tag and the digest. With `new_tag`, both are set.
    pub digest: String,
}

#[derive(Debug)]
pub(super) struct Rewrite {
    pattern: Regex,
    image: Image,
}

impl Rewrite {
    pub(super) fn new(image: &Image) -> Result<Self, String> {
        const WORD: &str = "[a-zA-Z0-9_.{}-]*";
        let pattern = Regex::new(&format!("^{}(:{WORD})?(@sha256:{WORD})?$", image.name))
            .map_err(|_| format!("the name {:?} is not a regular expression", image.name))?;
        Ok(Self {
            pattern,
            image: image.clone(),
        })
    }

    pub(super) fn apply(&self, object: &mut Node) {
        if object.text_at(&["kind"]) == "CustomResourceDefinition" {
            return;
        }
        self.apply_to_containers(object);
        for pod_spec in [&["spec"][..], &["spec", "template", "spec"]] {
            object.visit(pod_spec, &mut |spec| {
                // Kustomize's search for images leaves these behind as empty lists.
                for list in ["containers", "initContainers", "volumes"] {
                    if let Some(list) = spec.field_mut(list).filter(|list| list.is_null()) {
                        *list = Node::List(Vec::new());
                    }
                }
                spec.visit(&["volumes", "image", "reference"], &mut |image| {
                    self.rewrite(image);
                });
            });
        }
    }

    /// Finds lists of containers at any depth, so that custom resources are covered.
    fn apply_to_containers(&self, node: &mut Node) {
        match node {
            Node::Scalar(_) => {}
            Node::List(items) => items
                .iter_mut()
                .for_each(|item| self.apply_to_containers(item)),
            Node::Map(map) => {
                for (name, field) in map {
                    self.apply_to_containers(field);
                    if matches!(field, Node::List(_))
                        && matches!(&**name, "containers" | "initContainers")
                    {
                        field.visit(&["image"], &mut |image| self.rewrite(image));
                    }
                }
            }
        }
    }

    fn rewrite(&self, node: &mut Node) {
        let old = node.written();
        if old.is_empty() || !self.pattern.is_match(old) {
            return;
        }
        // A colon before the first slash belongs to the registry's port.
        let path = old.find('/').unwrap_or(0);
        let (name, version) = old.split_at(
            old[path..]
                .find([':', '@'])
                .map_or(old.len(), |end| path + end),
        );
        let Image {
            new_name,
            new_tag,
            digest,
            ..
        } = &self.image;
        let name = if new_name.is_empty() { name } else { new_name };
        let version = match (&**new_tag, &**digest) {
            ("", "") => version.trim_end_matches(':').to_owned(),
            (tag, "") => format!(":{tag}"),
            ("", digest) => format!("@{digest}"),
            (tag, digest) => format!(":{tag}@{digest}"),
        };
        *node = Node::string(&format!("{name}{version}"));
    }
}
