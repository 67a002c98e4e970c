//! Finds a release's chart.

use std::sync::Arc;

use pinnace_api::{
    helm_release::HelmRelease,
    source::{Artifact, SourceKind},
};
use pinnace_decision::{ChartIdentity, End};

use super::{
    Obstacle,
    artifacts::{Archive, FetchError},
    origin,
};
use crate::{
    cluster::{Key, sources::Source},
    controller::Controller,
    process::{gates::Gate, options::Options},
};

/// The source that serves a release's chart.
pub fn source_of(release: &HelmRelease) -> Option<(SourceKind, Key)> {
    match (&release.spec.chart_ref, &release.spec.chart) {
        (Some(reference), None) => Some((
            reference.kind,
            Key::new(
                release.or_home(reference.namespace.as_ref()),
                &reference.name,
            ),
        )),
        (None, Some(template)) => {
            let namespace = release.or_home(template.spec.source_ref.namespace.as_ref());
            Some((
                SourceKind::HelmChart,
                Key::new(namespace, &format!("{}-{}", release.home(), release.name())),
            ))
        }
        _ => None,
    }
}

/// The source that serves a release's chart, if the release may use it.
pub fn permitted_source(
    options: &Options,
    release: &HelmRelease,
) -> Result<(SourceKind, Key), Obstacle> {
    let either = || {
        Obstacle::Refused(
            "InvalidChartReference",
            "either chart or chartRef must be set".to_owned(),
        )
    };
    let (kind, key) = source_of(release).ok_or_else(either)?;
    let home = release.home();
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
    Ok((kind, key))
}

/// A source with an artifact that the release may use.
#[derive(Clone)]
pub struct Offer {
    pub source: Arc<Source>,
    pub artifact: Artifact,
}

pub async fn offer(controller: &Controller, release: &HelmRelease) -> Result<Offer, Obstacle> {
    let (kind, key) = permitted_source(&controller.options, release)?;
    let source = (controller.source(kind, &key).await).map_err(|cause| {
        Obstacle::Failed(
            "ArtifactFailed",
            format!("could not get Source object: {cause}"),
        )
    })?;
    let artifact = source.artifact.clone().map_err(|problem| {
        Obstacle::Waiting(
            "SourceNotReady",
            format!("{kind} '{key}' is not ready: {problem}"),
            End::AwaitInput,
        )
    })?;
    Ok(Offer { source, artifact })
}

impl Offer {
    /// Downloads the archive unless it is cached, and names its chart.
    pub async fn fetch(
        &self,
        controller: &Controller,
        on_retry: impl FnOnce() + Send,
    ) -> Result<(Arc<Archive>, ChartIdentity), Obstacle> {
        let Self { source, artifact } = self;
        let options = &controller.options;
        let origin = origin::check(options, source.kind, &source.key, &artifact.url)?;
        let archive = controller
            .artifacts
            .get(&source.uid, &origin, &artifact.digest, on_retry)
            .await;
        let archive = archive.map_err(|error| match error {
            FetchError::NotFound => {
                let message = format!(
                    "Source not ready: artifact not found. Retrying in {}",
                    options.requeue_dependency
                );
                Obstacle::Waiting("ArtifactFailed", message, End::AwaitInput)
            }
            other => Obstacle::Failed("ArtifactFailed", format!("Could not load chart: {other}")),
        })?;
        let chart =
            archive
                .chart
                .clone()
                .at_revision(source.kind, &artifact.revision, options.defaults());
        Ok((
            archive,
            chart.map_err(|error| Obstacle::Failed("ChartMutateError", error.to_string()))?,
        ))
    }
}
