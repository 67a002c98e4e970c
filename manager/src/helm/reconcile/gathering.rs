//! Gathers what a release is made from, and lets go of the bulk of it during a wait.

use std::{fs::File, sync::Arc};

use pinnace_api::conditions::{READY, Truth};
use pinnace_client::Key;
use pinnace_decision::{ChartIdentity, End, Inputs, StatusDraft};
use pinnace_expr::{HealthCheck, HealthChecks};

use super::Reconcile;
use crate::{
    control::{Archive, Object, Obstacle, SourceArtifact},
    helm::{
        access::{self, Access},
        chart, helm_chart, values,
    },
};

/// Values that take more memory than this are composed again after a wait.
const KEPT_WEIGHT: usize = 16 << 10;

#[derive(Default)]
pub(super) struct Materials {
    pub served: Option<SourceArtifact>,
    /// The archive has been read, and is the chart in `inputs`.
    chart_confirmed: bool,
    archive: Option<Arc<Archive>>,
    pub inputs: Inputs,
    /// Text from Secrets, for the runner to mask.
    pub secrets: Vec<String>,
    values_weight: usize,
    values_shed: bool,
    pub access: Option<Access>,
}

impl Materials {
    pub fn artifact_digest(&self) -> &str {
        (self.served.as_ref()).map_or("", |served| &served.artifact.digest)
    }

    /// Any number of releases may be waiting, so they must hold little.
    pub fn shed(&mut self) {
        self.archive = None;
        if self.values_weight > KEPT_WEIGHT {
            (self.inputs.values, self.secrets) = (Vec::new(), Vec::new());
            self.values_shed = true;
        }
    }

    fn take_values(&mut self, gathered: values::Gathered) {
        self.inputs.values = gathered.inputs.values;
        self.inputs.wanted.config_digest = gathered.inputs.wanted.config_digest;
        self.secrets = gathered.secrets;
        (self.values_weight, self.values_shed) = (gathered.weight, false);
    }
}

impl Reconcile<'_> {
    pub(super) async fn gather(&mut self) -> Result<(), Obstacle> {
        self.compile_health_checks().await?;
        helm_chart::sync(&self.cluster, &mut self.draft).await?;
        let source = chart::source_of(&self.draft.release);
        let mut sharing_source = Vec::new();
        let checked = self.cluster.check_dependencies(|other| {
            if !other.is_suspended() && chart::source_of(&other.release) == source {
                let latest = (other.release.status.as_ref()).and_then(|it| it.history.latest());
                sharing_source.extend(latest.map(|it| (other.key(), it.chart_version.clone())));
            }
        });
        checked.await?;
        let served = chart::artifact(&self.cluster).await?;
        self.materials.served = Some(served.clone());
        self.materials
            .take_values(values::gather(&self.cluster).await?);
        self.materials.inputs.wanted.chart = match self.presume_chart(&served) {
            Some(chart) => chart,
            None => self.fetch_chart(&served).await?,
        };
        self.await_same_chart(sharing_source).await?;
        self.materials.access = Some(access::resolve(&self.cluster).await?);
        Ok(())
    }

    async fn compile_health_checks(&self) -> Result<(), Obstacle> {
        let checks = self.draft.release.spec.health_check_exprs.iter().cloned();
        let checks: Vec<_> = checks
            .map(|check| HealthCheck {
                api_version: check.api_version,
                kind: check.kind,
                in_progress: check.in_progress,
                failed: check.failed,
                current: check.current,
            })
            .collect();
        if checks.is_empty() {
            return Ok(());
        }
        let compiled = self
            .cluster
            .compute(move || HealthChecks::compile(&checks).map(drop));
        compiled.await.map_err(Obstacle::invalid_expression)
    }

    /// A dependency on the same source is still Ready for a moment after that has a new chart.
    async fn await_same_chart(&self, released: Vec<(Key, String)>) -> Result<(), Obstacle> {
        let wanted = &self.materials.inputs.wanted.chart.version;
        match released.into_iter().find(|(_, version)| version != wanted) {
            // In a cycle each would wait for the other.
            Some((key, _)) if self.cluster.dependency_cycle().await.is_none() => {
                Err(Obstacle::dependency_not_ready(format!(
                    "dependency '{key}' is not ready: it has yet to release chart version {wanted}"
                )))
            }
            _ => Ok(()),
        }
    }

    /// After a restart, spares a Ready release the download if its source still names the released chart.
    fn presume_chart(&mut self, served: &SourceArtifact) -> Option<ChartIdentity> {
        let SourceArtifact { source, artifact } = served;
        let StatusDraft {
            release,
            status,
            defaults,
            ..
        } = &self.draft;
        let settled = status.observed_generation == release.generation()
            && status.conditions.is(READY, Truth::True);
        let unchanged = !self.memory.reconciled
            || self.memory.presumed_archive.as_ref() == Some(&artifact.digest);
        let latest = status.history.latest().filter(|_| settled && unchanged);
        let chart = latest.and_then(|latest| {
            let (revision, name) = (&artifact.revision, &source.chart_name);
            ChartIdentity::still_served(latest, source.kind, revision, name, *defaults)
        });
        self.memory.presumed_archive = chart.as_ref().map(|_| artifact.digest.clone());
        chart
    }

    async fn fetch_chart(&mut self, served: &SourceArtifact) -> Result<ChartIdentity, Obstacle> {
        let materials = &mut self.materials;
        let (archive, chart) = chart::fetch(&self.cluster, served, || materials.shed()).await?;
        self.restore_values().await?;
        (self.materials.archive, self.materials.chart_confirmed) = (Some(archive), true);
        Ok(chart)
    }

    /// Downloads the archive if `gather` went without.
    pub(super) async fn fetch_presumed_chart(&mut self) -> Result<(), End> {
        if self.materials.chart_confirmed {
            return Ok(());
        }
        self.memory.presumed_archive = None;
        let fetched = self.fetch_same_chart().await;
        fetched.map_err(|obstacle| self.report(obstacle))
    }

    async fn fetch_same_chart(&mut self) -> Result<(), Obstacle> {
        if let Some(served) = self.materials.served.clone()
            && self.fetch_chart(&served).await? != self.materials.inputs.wanted.chart
        {
            return Err(Obstacle::Outdated);
        }
        Ok(())
    }

    /// Undoes [`Materials::shed`], and opens the archive for a job that needs it.
    pub(super) async fn restore(&mut self, with_chart: bool) -> Result<Option<File>, Obstacle> {
        if with_chart && self.materials.archive.is_none() {
            self.fetch_same_chart().await?;
        }
        self.restore_values().await?;
        let archive = self.materials.archive.as_ref().filter(|_| with_chart);
        archive
            .map(|it| it.open().map_err(chart::unloadable))
            .transpose()
    }

    async fn restore_values(&mut self) -> Result<(), Obstacle> {
        if self.materials.values_shed {
            let gathered = values::gather(&self.cluster).await?;
            if gathered.inputs.wanted.config_digest != self.materials.inputs.wanted.config_digest {
                return Err(Obstacle::Outdated);
            }
            self.materials.take_values(gathered);
        }
        Ok(())
    }

    /// Whether the source or the values have moved on. Shed values are compared when they are restored.
    pub(super) async fn have_inputs_changed(&self) -> bool {
        let materials = &self.materials;
        // An uninstall for a deletion has no inputs to compare.
        if materials.served.is_none() {
            return false;
        }
        let moved = |now: SourceArtifact| now.artifact.digest != materials.artifact_digest();
        let differ = |now: values::Gathered| {
            now.inputs.wanted.config_digest != materials.inputs.wanted.config_digest
        };
        chart::artifact(&self.cluster).await.is_ok_and(moved)
            || (!materials.values_shed && values::gather(&self.cluster).await.is_ok_and(differ))
    }
}
