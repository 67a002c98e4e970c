//! Watches the sources that artifacts come from.

mod access;
mod artifacts;
mod download;
mod origin;

use std::{
    collections::HashMap,
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
};

use kube::api::ObjectMeta;
use parking_lot::Mutex;
use pinnace_api::{
    conditions::{READY, STALLED, Truth},
    helm_release::ChartSpec,
    source::{self, Artifact, SourceKind, SourceStatus},
};
use pinnace_client::{Key, RawObject, watch::Change};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

pub(super) use self::artifacts::Artifacts;
pub use self::{
    access::SourceArtifact,
    artifacts::{Archive, FetchError},
};
use super::{Control, KindName, Signal, Subject, objects::version_of, served::Served};
use crate::process::gates::Gate;

/// What an object needs to know of a source.
#[derive(Debug)]
pub struct Source {
    pub kind: SourceKind,
    pub key: Key,
    pub uid: String,
    /// The artifact, or why there is none to use.
    pub artifact: Result<Artifact, String>,
    /// A HelmChart's chart.
    pub chart_name: String,
    /// Of a HelmChart's labels, annotations and spec.
    pub fingerprint: Option<u64>,
    ready: bool,
    version: u64,
}

impl Source {
    fn read(kind: SourceKind, object: &RawObject) -> Self {
        let status = serde_json::from_str::<SourceStatus>(object.status());
        let unreadable = status
            .as_ref()
            .err()
            .map(|error| format!("its status cannot be read: {error}"));
        let SourceStatus {
            observed_generation,
            conditions,
            artifact,
            observed_chart_name,
        } = status.unwrap_or_default();
        let problem = if kind == SourceKind::ExternalArtifact {
            None
        } else if Some(observed_generation) != object.metadata.generation {
            let failing = conditions
                .is(READY, Truth::False)
                .then(|| conditions.message(READY));
            Some(failing.unwrap_or("latest generation of object has not been reconciled"))
        } else {
            conditions
                .is(STALLED, Truth::True)
                .then(|| conditions.message(STALLED))
        };
        Self {
            kind,
            key: Key::of(&object.metadata),
            uid: object.metadata.uid.clone().unwrap_or_default(),
            artifact: match unreadable.or(problem.map(str::to_owned)) {
                Some(problem) => Err(problem),
                None => artifact.ok_or_else(|| "does not have an artifact".to_owned()),
            },
            chart_name: observed_chart_name,
            fingerprint: (kind == SourceKind::HelmChart)
                .then(|| fingerprint(&object.metadata, object.spec()))
                .flatten(),
            ready: conditions.is(READY, Truth::True),
            version: version_of(&object.metadata),
        }
    }
}

/// Stands for everything that a template sets of a HelmChart, so that an unchanged one costs no request.
pub fn fingerprint(metadata: &ObjectMeta, spec: &str) -> Option<u64> {
    let mut hasher = DefaultHasher::new();
    (serde_json::from_str::<ChartSpec>(spec).ok()?).hash(&mut hasher);
    for entries in [&metadata.labels, &metadata.annotations] {
        // `flux reconcile --with-source` leaves its request on the object.
        let kept = entries
            .iter()
            .flatten()
            .filter(|(key, _)| !key.starts_with("reconcile.fluxcd.io/"));
        kept.collect::<Vec<_>>().hash(&mut hasher);
    }
    Some(hasher.finish())
}

pub(super) struct Sources {
    served: HashMap<SourceKind, Served>,
    known: Mutex<HashMap<(SourceKind, Key), Arc<Source>>>,
}

const KINDS: [(SourceKind, &str); 3] = [
    (SourceKind::HelmChart, "helmcharts"),
    (SourceKind::OciRepository, "ocirepositories"),
    (SourceKind::ExternalArtifact, "externalartifacts"),
];

impl Default for Sources {
    fn default() -> Self {
        let served = |(kind, plural): (SourceKind, _)| {
            let name = KindName {
                group: source::GROUP,
                kind: kind.name(),
                plural,
                versions: &["v1", "v1beta2", "v1beta1"],
            };
            (kind, Served::new(&name))
        };
        Self {
            served: KINDS.map(served).into(),
            known: Mutex::default(),
        }
    }
}

impl Control {
    /// Returns once each kind has been listed or found missing.
    pub(super) async fn watch_sources(self: &Arc<Self>, tasks: &mut JoinSet<()>) {
        let mut lists = Vec::new();
        for (kind, _) in KINDS {
            if kind == SourceKind::ExternalArtifact && !self.options.gate(Gate::ExternalArtifact) {
                continue;
            }
            let (control, listed) = (Arc::clone(self), CancellationToken::new());
            lists.push(listed.clone().cancelled_owned());
            tasks.spawn(async move {
                let watch = || control.watch_source_kind(kind, &listed);
                let served = &control.sources.served[&kind];
                served.track(&control, watch, || listed.cancel()).await;
            });
        }
        futures::future::join_all(lists).await;
    }

    async fn watch_source_kind(&self, kind: SourceKind, listed: &CancellationToken) {
        let report = |change: Change<RawObject>| match change {
            Change::Put(object) => self.learn_source(kind, &object, false),
            Change::Listed(object) => self.learn_source(kind, &object, true),
            Change::Removed(object) => {
                let id = (kind, Key::of(&object.metadata));
                if let Some(source) = self.sources.known.lock().remove(&id) {
                    self.artifacts.forget(&source.uid);
                }
            }
            Change::Complete(present) => {
                let mut known = self.sources.known.lock();
                let gone = known.extract_if(|(of, key), _| *of == kind && !present.contains(key));
                gone.for_each(|(_, source)| self.artifacts.forget(&source.uid));
                listed.cancel();
            }
            Change::Unavailable => {}
        };
        let api = self.sources.served[&kind].api(&self.client, self.options.scope());
        self.follow(api, "", report).await;
    }

    /// Takes a source from the watch or from the answer to our own write, and wakes its users.
    fn learn_source(&self, kind: SourceKind, object: &RawObject, listed: bool) {
        let new = Arc::new(Source::read(kind, object));
        let id = (kind, new.key.clone());
        let mut known = self.sources.known.lock();
        if !listed && known.get(&id).is_some_and(|old| old.version >= new.version) {
            return;
        }
        let old = known.insert(id, Arc::clone(&new));
        drop(known);
        let signal = match old {
            Some(old) if old.artifact == new.artifact && (old.ready || !new.ready) => return,
            Some(old) if old.artifact == new.artifact => Signal::Input,
            _ if new.artifact.is_ok() => Signal::Trigger,
            _ => Signal::Input,
        };
        self.signal(&Subject::Source(kind, new.key.clone()), signal);
    }
}
