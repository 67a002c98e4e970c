//! When Kustomize takes two documents for the same object.

use std::fmt;

use crate::read::Tree;
use crate::schema::{self, Scope};

/// What Kustomize matches a target's namespace against when the object can have none.
const NO_NAMESPACE: &str = "_non_namespaceable_";

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Identity {
    pub(crate) api_version: String,
    pub(crate) kind: String,
    pub(crate) name: String,
    /// `default` if the object names none, whatever the release's namespace is.
    pub(crate) namespace: String,
}

impl Identity {
    pub(crate) fn of(object: &impl Tree) -> Self {
        let text = |path: &[&str]| object.text_at(path).into_owned();
        let (api_version, kind) = (text(&["apiVersion"]), text(&["kind"]));
        let namespace = match schema::in_kustomize(&api_version, &kind) {
            Some((Scope::Cluster, _)) => NO_NAMESPACE.to_owned(),
            _ => Some(text(&["metadata", "namespace"]))
                .filter(|namespace| !namespace.is_empty())
                .unwrap_or_else(|| "default".to_owned()),
        };
        Self {
            api_version,
            kind,
            name: text(&["metadata", "name"]),
            namespace,
        }
    }

    /// The identity of a document that must have a kind and a name.
    pub(crate) fn required(object: &impl Tree) -> Result<Self, String> {
        let identity = Self::of(object);
        if !object.is_map() {
            Err("the document is not a Kubernetes object".to_owned())
        } else if identity.kind.is_empty() {
            Err("an object has no kind".to_owned())
        } else if identity.name.is_empty() && !identity.kind.ends_with("List") {
            Err(format!("a {} has no metadata.name", identity.kind))
        } else {
            Ok(identity)
        }
    }

    /// As [`Self::required`], but a hook may leave its name to the server. Any other object could
    /// never be found again, to be upgraded or deleted.
    pub(crate) fn of_rendered(object: &impl Tree) -> Result<Self, String> {
        let has = |path: &[&str]| !object.text_at(path).is_empty();
        if !has(&["kind"]) || !has(&["metadata", "generateName"]) {
            Self::required(object)
        } else if has(&["metadata", "annotations", "helm.sh/hook"]) {
            Ok(Self::of(object))
        } else {
            Self::required(object).map_err(|problem| problem + "; only a hook may use generateName")
        }
    }

    pub(crate) fn is_cluster_wide(&self) -> bool {
        self.namespace == NO_NAMESPACE
    }
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &*self.namespace {
            NO_NAMESPACE | "default" => write!(f, "{}/{}", self.kind, self.name),
            namespace => write!(f, "{}/{namespace}/{}", self.kind, self.name),
        }
    }
}
