//! Watches the sources that charts come from.

use std::{collections::HashMap, sync::Arc};

use kube::api::DynamicObject;
use parking_lot::Mutex;
use pinnace_api::{
    conditions::{READY, STALLED, Truth},
    source::{Artifact, SourceKind, SourceStatus},
};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::{
    Key, explain, is_not_found, version_of,
    versions::Served,
    watch::{Change, follow},
};
use crate::{
    controller::Controller,
    inputs::helm_chart,
    process::gates::Gate,
    workers::{Signal, Subject},
};

/// What a release needs to know of a source.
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
    fn read(kind: SourceKind, mut object: DynamicObject) -> Self {
        let status = serde_json::from_value::<Option<SourceStatus>>(object.data["status"].take());
        let unreadable = status
            .as_ref()
            .err()
            .map(|error| format!("its status cannot be read: {error}"));
        let SourceStatus {
            observed_generation,
            conditions,
            artifact,
            observed_chart_name,
        } = status.ok().flatten().unwrap_or_default();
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
                .then(|| helm_chart::fingerprint(&object))
                .flatten(),
            ready: conditions.is(READY, Truth::True),
            version: version_of(&object.metadata),
        }
    }
}

pub struct Sources {
    served: HashMap<SourceKind, Served>,
    known: Mutex<HashMap<(SourceKind, Key), Arc<Source>>>,
}

const KINDS: [SourceKind; 3] = [
    SourceKind::HelmChart,
    SourceKind::OciRepository,
    SourceKind::ExternalArtifact,
];

impl Default for Sources {
    fn default() -> Self {
        Self {
            served: KINDS.map(|kind| (kind, Served::sources(kind))).into(),
            known: Mutex::default(),
        }
    }
}

impl Sources {
    /// Returns once each kind has been listed or found missing.
    pub async fn start(controller: &Arc<Controller>, tasks: &mut JoinSet<()>) {
        let allowed = |kind: &SourceKind| {
            *kind != SourceKind::ExternalArtifact || controller.options.gate(Gate::ExternalArtifact)
        };
        let mut lists = Vec::new();
        for kind in KINDS.into_iter().filter(allowed) {
            let (controller, listed) = (Arc::clone(controller), CancellationToken::new());
            lists.push(listed.clone().cancelled_owned());
            tasks.spawn(async move {
                let watch = || controller.watch_sources(kind, &listed);
                controller
                    .sources
                    .served(kind)
                    .track(&controller.client, watch, || listed.cancel())
                    .await;
            });
        }
        futures::future::join_all(lists).await;
    }

    pub fn served(&self, kind: SourceKind) -> &Served {
        &self.served[&kind]
    }

    pub fn cached(&self, kind: SourceKind, key: &Key) -> Option<Arc<Source>> {
        self.known.lock().get(&(kind, key.clone())).cloned()
    }
}

impl Controller {
    async fn watch_sources(&self, kind: SourceKind, listed: &CancellationToken) {
        let forget = |gone: &dyn Fn(&Key) -> bool| {
            let mut known = self.sources.known.lock();
            for (_, source) in known.extract_if(|(other, key), _| *other == kind && gone(key)) {
                self.artifacts.forget(&source.uid);
            }
        };
        let report = |change| match change {
            Change::Put(object) => self.learn_source(kind, object, false),
            Change::Listed(object) => self.learn_source(kind, object, true),
            Change::Removed(object) => {
                if let Some(source) = self
                    .sources
                    .known
                    .lock()
                    .remove(&(kind, Key::of(&object.metadata)))
                {
                    self.artifacts.forget(&source.uid);
                }
            }
            Change::Complete(present) => {
                forget(&|key| !present.contains(key));
                listed.cancel();
            }
        };
        follow(
            self.sources
                .served(kind)
                .api(&self.client, self.options.scope()),
            "",
            report,
        )
        .await;
    }

    /// Takes a source from the watch or from the answer to our own write, and wakes its releases.
    pub fn learn_source(&self, kind: SourceKind, object: DynamicObject, listed: bool) {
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
        self.workers
            .signal(&Subject::Source(kind, new.key.clone()), signal);
    }

    /// A source from the watch or, if the watch lacks it, from the API server.
    pub async fn source(&self, kind: SourceKind, key: &Key) -> Result<Arc<Source>, String> {
        if let Some(source) = self
            .sources
            .cached(kind, key)
            .filter(|_| !self.options.gate(Gate::DirectSourceFetch))
        {
            return Ok(source);
        }
        let served = self.sources.served(kind);
        match served
            .api(&self.client, Some(&key.namespace))
            .get(&key.name)
            .await
        {
            Ok(object) => Ok(Arc::new(Source::read(kind, object))),
            Err(kube::Error::Api(status))
                if status.code == 404
                    && status.details.as_ref().is_none_or(|d| d.name.is_empty()) =>
            {
                Err(format!(
                    "{kind} \"{}\" not found: the cluster lacks the CRD {}",
                    key.name,
                    served.crd_name()
                ))
            }
            Err(error) if is_not_found(&error) => Err(format!(
                "{kind} \"{}\" not found in namespace {}",
                key.name, key.namespace
            )),
            Err(error) => Err(explain(&error)),
        }
    }
}
