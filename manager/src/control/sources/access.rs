//! Sources, as the reconcile of one object sees them.

use std::{sync::Arc, time::Duration};

use kube::{Api, api::ApiResource};
use pinnace_api::source::{Artifact, SourceKind};
use pinnace_client::{Key, RawObject, explain, is_not_found};
use pinnace_decision::End;
use tokio::time::timeout_at;

use super::{Archive, FetchError, Source, origin};
use crate::{
    control::{Cluster, Object, Obstacle, WriteError},
    process::gates::Gate,
};

/// A download that takes longer is waited for outside the namespace's turns.
const QUICK: Duration = Duration::from_secs(1);

/// A source with an artifact that the object may use.
#[derive(Clone)]
pub struct SourceArtifact {
    pub source: Arc<Source>,
    pub artifact: Artifact,
}

impl<K: Object> Cluster<'_, K> {
    /// Refuses a source that the object may not use.
    pub fn permit_source(&self, kind: SourceKind, key: &Key) -> Result<(), Obstacle> {
        let (options, home) = (self.options(), self.visit.namespace());
        if key.namespace != home && (options.no_cross_namespace_refs || !options.trusts(home)) {
            let remedy = if options.no_cross_namespace_refs {
                "drop --no-cross-namespace-refs".to_owned()
            } else {
                format!("add '{home}' to trustedNamespaces")
            };
            return Err(Obstacle::denied(format!(
                "cross-namespace references are not allowed: cannot access {kind} {key}; \
                 use a source in '{home}', or an administrator can {remedy}"
            )));
        }
        if kind == SourceKind::ExternalArtifact && !options.gate(Gate::ExternalArtifact) {
            return Err(Obstacle::denied(format!(
                "can't access '{kind}/{key}', ExternalArtifact feature gate is disabled"
            )));
        }
        Ok(())
    }

    /// What a source serves now.
    pub async fn artifact(&self, kind: SourceKind, key: &Key) -> Result<SourceArtifact, Obstacle> {
        self.permit_source(kind, key)?;
        let source = self.source(kind, key).await.map_err(|cause| {
            let message = format!("could not get Source object: {cause}");
            Obstacle::Failed("ArtifactFailed", message)
        })?;
        let artifact = source.artifact.clone().map_err(|problem| {
            let message = format!("{kind} '{key}' is not ready: {problem}");
            Obstacle::Waiting("SourceNotReady", message, End::AwaitInput)
        })?;
        Ok(SourceArtifact { source, artifact })
    }

    /// Downloads an archive unless it is cached. Calls `on_wait` if that is not going to be quick.
    pub async fn download(
        &self,
        SourceArtifact { source, artifact }: &SourceArtifact,
        on_wait: impl FnOnce(),
    ) -> Result<Arc<Archive>, FetchError> {
        let (visit, digest) = (self.visit, &artifact.digest);
        let origin = origin::check(self.options(), source.kind, &source.key, &artifact.url)?;
        let digest = digest.parse().map_err(|error| {
            FetchError::Failed(format!("failed to parse digest '{digest}': {error}"))
        })?;
        let mut download = visit.control().artifacts.get(source, origin, digest);
        if let Ok(outcome) = timeout_at(download.started + QUICK, download.outcome()).await {
            return outcome;
        }
        on_wait();
        let (mut signals, seen) = (visit.entry.signals.subscribe(), visit.seen);
        // A new spec or artifact need not wait for the old one's download.
        let triggered = async {
            let moved_on = signals
                .wait_for(|now| now.triggers != seen.triggers || now.presence != seen.presence);
            drop(moved_on.await);
        };
        let outcome = async {
            tokio::select! {
                biased;
                outcome = download.outcome() => outcome,
                () = triggered => Err(FetchError::Outdated),
            }
        };
        visit.step_aside(outcome).await
    }

    /// A source as the watch has it.
    pub fn cached_source(&self, kind: SourceKind, key: &Key) -> Option<Arc<Source>> {
        let known = self.visit.control().sources.known.lock();
        known.get(&(kind, key.clone())).cloned()
    }

    /// The served version of a kind of source.
    pub fn source_resource(&self, kind: SourceKind) -> ApiResource {
        self.visit.control().sources.served[&kind].resource()
    }

    /// For the sources that the object makes for itself.
    pub fn source_writer(
        &self,
        kind: SourceKind,
        namespace: &str,
    ) -> Result<Api<RawObject>, WriteError> {
        Ok(Api::namespaced_with(
            self.writer()?,
            namespace,
            &self.source_resource(kind),
        ))
    }

    /// Takes in the answer to such a write. Otherwise the watch's older copy could pass for current.
    pub fn note_written_source(&self, kind: SourceKind, object: &RawObject) {
        // The answer to a dry run has no new version, and must still replace that copy.
        (self.visit.control()).learn_source(kind, object, self.options().dry_run);
    }

    /// A source from the watch or, if the watch lacks it, from the API server.
    async fn source(&self, kind: SourceKind, key: &Key) -> Result<Arc<Source>, String> {
        let cached = self.cached_source(kind, key);
        if let Some(source) = cached.filter(|_| !self.options().gate(Gate::DirectSourceFetch)) {
            return Ok(source);
        }
        let (served, name) = (&self.visit.control().sources.served[&kind], &key.name);
        match served
            .api(&self.reader(), Some(&key.namespace))
            .get(name)
            .await
        {
            Ok(object) => Ok(Arc::new(Source::read(kind, &object))),
            Err(kube::Error::Api(status))
                if status.code == 404
                    && status.details.as_ref().is_none_or(|d| d.name.is_empty()) =>
            {
                let crd = served.crd_name();
                Err(format!(
                    "{kind} \"{name}\" not found: the cluster lacks the CRD {crd}"
                ))
            }
            Err(error) if is_not_found(&error) => Err(format!(
                "{kind} \"{name}\" not found in namespace {}",
                key.namespace
            )),
            Err(error) => Err(explain(&error)),
        }
    }
}
