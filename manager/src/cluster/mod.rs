//! The manager's reads, writes and watches of the API server.

pub mod configs;
pub mod drift;
pub mod dry_run;
pub mod events;
mod notifications;
pub mod records;
pub mod releases;
pub mod sources;
pub mod versions;
mod watch;

use std::fmt;

use kube::api::ObjectMeta;
use pinnace_api::helm_release::{Dependency, HelmRelease};

/// An object's namespace and name.
#[derive(Clone, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub struct Key {
    pub namespace: String,
    pub name: String,
}

impl Key {
    pub fn new(namespace: &str, name: &str) -> Self {
        Self {
            namespace: namespace.to_owned(),
            name: name.to_owned(),
        }
    }

    pub fn of(metadata: &ObjectMeta) -> Self {
        Self::new(
            metadata.namespace.as_deref().unwrap_or_default(),
            metadata.name.as_deref().unwrap_or_default(),
        )
    }

    pub fn of_dependency(release: &HelmRelease, dependency: &Dependency) -> Self {
        Self::new(
            release.or_home(dependency.namespace.as_ref()),
            &dependency.name,
        )
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

/// The number that orders the versions of an object.
pub fn version_of(metadata: &ObjectMeta) -> u64 {
    metadata
        .resource_version
        .as_ref()
        .and_then(|version| version.parse().ok())
        .unwrap_or_default()
}

pub fn is_newer(candidate: &ObjectMeta, known: &ObjectMeta) -> bool {
    version_of(candidate) > version_of(known)
}

pub fn is_not_found(error: &kube::Error) -> bool {
    matches!(error, kube::Error::Api(status) if status.code == 404)
}

/// An API error in the server's words, without the client's wrapping.
pub fn explain(error: &kube::Error) -> String {
    match error {
        kube::Error::Api(status) => status.message.clone(),
        other => causes(other),
    }
}

/// An error followed by those of its causes that it does not already quote.
pub fn causes(error: &dyn std::error::Error) -> String {
    let mut text = error.to_string();
    for cause in
        std::iter::successors(error.source(), |error| error.source()).map(ToString::to_string)
    {
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    text
}
