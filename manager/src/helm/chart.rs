//! Finds a release's chart.

use std::sync::Arc;

use pinnace_api::{helm_release::HelmRelease, source::SourceKind};
use pinnace_client::Key;
use pinnace_decision::{ChartIdentity, End};

use super::{Cluster, chart_metadata};
use crate::control::{Archive, FetchError, Obstacle, SourceArtifact};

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

/// What the release's source serves now.
pub async fn artifact(cluster: &Cluster<'_>) -> Result<SourceArtifact, Obstacle> {
    let (kind, key) = required_source(&cluster.object().release)?;
    cluster.artifact(kind, &key).await
}

pub fn required_source(release: &HelmRelease) -> Result<(SourceKind, Key), Obstacle> {
    source_of(release).ok_or_else(|| {
        let message = "either chart or chartRef must be set".to_owned();
        Obstacle::Refused("InvalidChartReference", message)
    })
}

pub fn unloadable(cause: impl std::fmt::Display) -> Obstacle {
    Obstacle::Failed("ArtifactFailed", format!("Could not load chart: {cause}"))
}

/// Downloads the archive unless it is cached, and names its chart.
pub async fn fetch(
    cluster: &Cluster<'_>,
    served: &SourceArtifact,
    on_wait: impl FnOnce(),
) -> Result<(Arc<Archive>, ChartIdentity), Obstacle> {
    let options = cluster.options();
    let archive = (cluster.download(served, on_wait).await).map_err(|error| match error {
        FetchError::Denied(message) => Obstacle::denied(message),
        FetchError::Outdated => Obstacle::Outdated,
        FetchError::Failed(cause) => unloadable(cause),
        FetchError::NotFound => {
            let delay = options.requeue_dependency;
            let message = format!("Source not ready: artifact not found. Retrying in {delay}");
            Obstacle::Waiting("ArtifactFailed", message, End::AwaitInput)
        }
    })?;
    let unread = Arc::clone(&archive);
    let read = cluster.compute(move || {
        chart_metadata::identify(unread.open().map_err(|error| error.to_string())?)
    });
    let chart = archive.summary(read).await;
    let chart = chart.unwrap_or_else(|| Err("the artifact is in use as something else".to_owned()));
    let (kind, revision) = (served.source.kind, &served.artifact.revision);
    let chart = (chart
        .map_err(unloadable)?
        .at_revision(kind, revision, options.defaults()))
    .map_err(|error| Obstacle::Failed("ChartMutateError", error.to_string()))?;
    Ok((archive, chart))
}
