//! One reconcile: gather the inputs, then observe, decide and run until nothing is due.

mod approval;
mod check;
mod deletion;
mod drift;
mod dry_run;
mod gathering;
mod jobs;
mod resumption;
mod status;
mod storage;

use std::sync::Arc;

use jiff::Timestamp;
use pinnace_api::{helm_release::Status, names};
use pinnace_client::Flaw;
use pinnace_decision::{
    End, Next, Severity, State, StatusDraft, Step, approval::Change, classify, decide,
    target_change,
};
use pinnace_fleet::ReservationError;
use pinnace_proto::Record;

use self::gathering::Materials;
use super::{Cluster, Helm, Runners};
use crate::control::{Object, Obstacle, WriteError};

/// What is kept between reconciles, so that an unchanged release costs nothing.
#[derive(Default)]
pub struct Memory {
    storage: storage::LastSeen,
    /// The digest of the archive that the first reconcile took for the released chart's without reading it.
    presumed_archive: Option<String>,
    reconciled: bool,
    pub drift: drift::DriftState,
}

pub struct Reconcile<'a> {
    helm: &'a Helm,
    cluster: Cluster<'a>,
    runners: Runners<'a>,
    memory: &'a mut Memory,
    draft: StatusDraft,
    /// The status as this reconcile last read or wrote it.
    stored: Status,
    materials: Materials,
    /// Storage as a runner saw it in this reconcile.
    observed: Option<Vec<Record>>,
    /// Why there is no runner.
    refusal: Option<ReservationError>,
    /// The step at which a dry run stopped.
    stopped_at: Option<Step>,
}

impl<'a> Reconcile<'a> {
    pub fn new(
        helm: &'a Helm,
        (cluster, runners): (Cluster<'a>, Runners<'a>),
        memory: &'a mut Memory,
    ) -> Self {
        let release = Arc::clone(&cluster.object().release);
        let draft = StatusDraft::new(release, cluster.options().defaults(), Timestamp::now);
        Self {
            helm,
            cluster,
            runners,
            memory,
            stored: draft.status.clone(),
            draft,
            materials: Materials::default(),
            observed: None,
            refusal: None,
            stopped_at: None,
        }
    }

    pub async fn run(mut self) -> End {
        let end = self.pass().await;
        self.draft.close(end);
        self.runners.dismiss();
        self.memory.reconciled |= end != End::Again;
        tracing::debug!(?end, "the reconcile has ended");
        let end = self.save().await.err().unwrap_or(end);
        if end == End::Gone {
            Box::pin(self.undo_unguarded_install()).await;
        }
        end
    }

    /// A step that ends the pass says how as an error, and has put the cause in the status.
    async fn pass(&mut self) -> End {
        let (Ok(end) | Err(end)) = self.steps().await;
        end
    }

    async fn steps(&mut self) -> Result<End, End> {
        self.resume().await?;
        let object = self.cluster.object();
        if object.is_suspended() || !object.release.spec.detects_drift() {
            self.memory.drift = drift::DriftState::default();
        }
        if object.is_deleted() {
            return self.finalise().await;
        }
        if object.is_suspended() && object.annotation(names::CHECK).is_some() {
            return Ok(self.answer_check().await);
        }
        if !object.has_finalizer() {
            self.set_finalizer(true).await?;
        }
        if object.is_suspended() {
            tracing::info!("reconciliation is suspended for this object");
            return Ok(End::Suspended);
        }
        self.draft.open();
        if let Some(flaw) = object.flaws().first() {
            return Ok(self.refuse_unreadable(flaw));
        }
        let gathered = self.gather().await;
        gathered.map_err(|obstacle| self.report(obstacle))?;
        self.uninstall_former_target().await?;
        self.draft.note_inputs(&self.materials.inputs);
        self.converge().await
    }

    async fn uninstall_former_target(&mut self) -> Result<(), End> {
        let Some(changed) = target_change(&self.draft, &self.materials.inputs.wanted.chart.name)
        else {
            return Ok(());
        };
        tracing::info!("the {changed} has changed: uninstalling the current release first");
        self.fetch_presumed_chart().await?;
        self.uninstall_own().await?;
        let uninstalled = self.draft.pass.ran.contains(&Step::Uninstall);
        if uninstalled {
            self.draft.tell_of_objects_left_by_a_move();
        }
        self.draft.forget_release();
        self.observed = None;
        // An uninstall may take long, and the install is of the spec as it is by then.
        if uninstalled { Err(End::Again) } else { Ok(()) }
    }

    async fn converge(&mut self) -> Result<End, End> {
        loop {
            let records = self.observe().await?;
            let newest = records.first();
            if let Some(owner) = self.rival(newest).await? {
                let message = format!(
                    "Helm release {}/{} belongs to HelmRelease {owner}; set another spec.releaseName, or remove one of the two",
                    self.draft.release.storage_namespace(),
                    self.draft.release.release_name(),
                );
                self.draft.forget_release();
                self.draft.refuse("ReleaseOwned", &message);
                return Ok(End::Contested);
            }
            self.draft.adopt_legacy(newest);
            let state = classify(&self.draft, &self.materials.inputs, newest);
            let next = decide(&self.draft, state, &records);
            tracing::debug!(?state, ?next, "decided");
            if self.needs_closer_look(state, next, newest).await {
                self.perform(Step::Inspect).await?;
                continue;
            }
            if matches!(state, State::Locked | State::Uninstalling) {
                self.await_writer(newest).await?;
            }
            if let Next::Run(step) = next
                && let Some(change) = Change::of(step)
            {
                self.gate(change, newest).await?;
            }
            let step = self.draft.act_on(state, next)?;
            if step.needs_chart() {
                self.fetch_presumed_chart().await?;
            }
            match step {
                Step::DetectDrift | Step::CorrectDrift => self.check_drift(step).await?,
                _ => self.perform(step).await?,
            }
        }
    }

    fn refuse_unreadable(&mut self, Flaw { path, cause }: &Flaw) -> End {
        let message = format!("{path} cannot be read, so correct or remove it: {cause}");
        self.draft.refuse("Unreadable", &message)
    }

    fn report(&mut self, obstacle: Obstacle) -> End {
        match obstacle {
            Obstacle::Outdated => End::Again,
            Obstacle::Refused(reason, message) => self.draft.refuse(reason, &message),
            Obstacle::Failed(reason, message) => {
                self.draft.report_obstacle(Severity::Error, reason, message);
                End::Backoff
            }
            Obstacle::Waiting(reason, message, end) => {
                // Flux alerts on a dependency, but not on a source that is still being built.
                let severity = if end == End::AwaitDependency {
                    Severity::Info
                } else {
                    Severity::Trace
                };
                self.draft.report_obstacle(severity, reason, message);
                end
            }
        }
    }

    async fn set_finalizer(&mut self, present: bool) -> Result<(), End> {
        match self.cluster.set_finalizer(present).await {
            Ok(()) => Ok(()),
            Err(WriteError::Gone) => Err(End::Gone),
            Err(WriteError::Overtaken) => Err(End::Again),
            Err(error) => {
                let message = format!("Could not update the finalizer: {error}");
                Err(self.report(Obstacle::Failed("FinalizerFailed", message)))
            }
        }
    }
}
