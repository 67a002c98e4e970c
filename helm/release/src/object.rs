//! Kubernetes objects, and where in the API they live.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

/// A kind as one API version serves it.
#[derive(Debug, Default, Eq, Hash, PartialEq)]
pub(crate) struct Resource {
    pub group: String,
    pub version: String,
    pub kind: String,
    pub plural: String,
    pub namespaced: bool,
    /// It has a `status` subresource, so a controller is meant to report on it.
    pub has_status: bool,
    /// It has a `scale` subresource, so an autoscaler may set its replicas.
    pub scalable: bool,
}

impl Resource {
    /// A namespaced kind of which nothing more is known.
    pub fn new(group: &str, version: &str, kind: &str) -> Self {
        Self {
            group: group.to_owned(),
            version: version.to_owned(),
            kind: kind.to_owned(),
            namespaced: true,
            ..Self::default()
        }
    }

    /// A kind of the core group, which every cluster serves.
    pub fn core(kind: &str, plural: &str) -> Arc<Self> {
        Arc::new(Self {
            plural: plural.to_owned(),
            namespaced: kind != "Namespace",
            ..Self::new("", "v1", kind)
        })
    }

    pub fn group_kind(&self) -> (&str, &str) {
        (&self.group, &self.kind)
    }

    pub fn is_crd(&self) -> bool {
        self.group_kind() == CRD
    }

    /// Whether Kubernetes itself defines the kind's schema and its rules for merging.
    pub fn is_built_in(&self) -> bool {
        pinnace_patch::is_built_in(&self.api_version(), &self.kind)
    }

    /// Whether a CRD or an extension server defines the kind.
    pub fn is_custom(&self) -> bool {
        !(self.is_built_in() || self.is_crd() || self.group == "apiregistration.k8s.io")
    }

    pub fn api_version(&self) -> String {
        if self.group.is_empty() {
            self.version.clone()
        } else {
            format!("{}/{}", self.group, self.version)
        }
    }
}

/// Group and kind of CustomResourceDefinitions.
pub(crate) const CRD: (&str, &str) = ("apiextensions.k8s.io", "CustomResourceDefinition");
pub(crate) const JOB: (&str, &str) = ("batch", "Job");

/// One object in the API or, without a name, the collection that holds it.
#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub(crate) struct Address {
    pub resource: Arc<Resource>,
    /// Empty for cluster-scoped kinds, and to span all namespaces.
    pub namespace: String,
    pub name: String,
}

/// What makes two addresses the same object, whatever their API versions.
pub(crate) type Identity<'a> = ((&'a str, &'a str), &'a str, &'a str);

impl Address {
    pub fn new(resource: Arc<Resource>, namespace: &str, name: &str) -> Self {
        let namespace = if resource.namespaced { namespace } else { "" };
        Self {
            namespace: namespace.to_owned(),
            name: name.to_owned(),
            resource,
        }
    }

    /// Another object of the same collection.
    pub fn sibling(&self, name: &str) -> Self {
        Self::new(self.resource.clone(), &self.namespace, name)
    }

    pub fn collection(&self) -> Self {
        self.sibling("")
    }

    /// False for an object that leaves its name to the server, by `generateName`.
    pub fn is_named(&self) -> bool {
        !self.name.is_empty()
    }

    pub fn identity(&self) -> Identity<'_> {
        (self.resource.group_kind(), &self.namespace, &self.name)
    }

    /// As Helm's ownership errors name an object.
    pub fn in_words(&self) -> String {
        let (kind, name) = (&self.resource.kind, &self.name);
        format!("{kind} {name:?} in namespace {:?}", self.namespace)
    }

    /// As Helm's apply errors name an object.
    pub fn with_version(&self) -> String {
        let Resource {
            group,
            version,
            kind,
            ..
        } = &*self.resource;
        let (namespace, name) = (&self.namespace, &self.name);
        format!("{namespace}/{name} {group}/{version}, Kind={kind}")
    }

    pub fn id(&self) -> ObjectId {
        ObjectId {
            group: self.resource.group.clone(),
            version: self.resource.version.clone(),
            kind: self.resource.kind.clone(),
            namespace: self.namespace.clone(),
            name: self.name.clone(),
        }
    }
}

/// As Flux names an object: `Kind/namespace/name`.
impl fmt::Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}/", self.resource.kind)?;
        if !self.namespace.is_empty() {
            write!(out, "{}/", self.namespace)?;
        }
        out.write_str(&self.name)
    }
}

/// Names an object of a release.
#[derive(Clone, Debug, Default, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub struct ObjectId {
    /// Empty for the core group.
    pub group: String,
    /// The API version that the chart uses, without the group.
    pub version: String,
    /// Such as `Deployment`.
    pub kind: String,
    /// Empty for cluster-scoped kinds.
    pub namespace: String,
    /// The object's name.
    pub name: String,
}

/// An object as a chart describes it, ready to send.
#[derive(Clone, Debug)]
pub(crate) struct Object {
    pub address: Address,
    pub body: Value,
    /// It names no namespace, and so went to the release's.
    pub placed_by_default: bool,
}

impl Object {
    pub fn with_body(&self, body: Value) -> Self {
        Self {
            address: self.address.clone(),
            body,
            placed_by_default: self.placed_by_default,
        }
    }

    /// Whether it is a Job that Kubernetes deletes some time after it has finished.
    pub fn expires(&self) -> bool {
        job_ttl(&self.address.resource, &self.body).is_some()
    }
}

/// How long a finished Job stays, if it does not stay for ever.
pub(crate) fn job_ttl(resource: &Resource, job: &Value) -> Option<Duration> {
    let seconds = job["spec"]["ttlSecondsAfterFinished"].as_u64();
    (seconds.filter(|_| resource.group_kind() == JOB)).map(Duration::from_secs)
}
