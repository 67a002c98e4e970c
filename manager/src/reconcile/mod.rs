//! One reconcile: gather the inputs, then observe, decide and run until nothing is due.

mod approval;
mod check;
mod deletion;
mod drift;
pub mod forecast;
mod jobs;
mod outdating;
mod progress;
mod resumption;
mod storage;

use std::sync::Arc;

use jiff::Timestamp;
use pinnace_api::{
    conditions::{READY, Truth},
    helm_release::{HelmRelease, Status},
    names,
};
use pinnace_decision::{
    ChartIdentity, End, Inputs, Ledger, Next, State, Step, approval::Change, classify, decide,
    target_change,
};
use pinnace_expr::{HealthCheck, HealthChecks};
use pinnace_fleet::{Lease, LeaseError, RunningJob};
use pinnace_proto::Record;
pub use progress::Pacing;
use tokio::sync::{RwLockReadGuard, SemaphorePermit, watch};

use crate::{
    cluster::{explain, is_not_found},
    controller::Controller,
    inputs::{
        Obstacle,
        access::{self, Access},
        artifacts::Archive,
        chart::{self, Offer},
        dependencies, helm_chart, invalid_expression, values,
    },
    workers::{Signals, Slot},
};

/// What a worker keeps between reconciles, so that an unchanged release costs nothing.
#[derive(Default)]
pub struct Memory {
    storage: storage::Recall,
    /// The digest of the archive that the first reconcile took for the released chart's without reading it.
    presumed_archive: Option<String>,
    reconciled: bool,
    pub vigil: drift::Vigil,
}

struct Reconcile<'a> {
    controller: &'a Arc<Controller>,
    slot: watch::Receiver<Slot>,
    /// The signals that this reconcile has taken into account.
    seen: Signals,
    memory: &'a mut Memory,
    /// Given up before any long wait.
    turn: Option<SemaphorePermit<'a>>,
    ledger: Ledger,
    /// The status as the API server has it.
    stored: Option<Status>,

    offer: Option<Offer>,
    archive: Option<Arc<Archive>>,
    inputs: Inputs,
    /// Text from Secrets, for the runner to mask.
    secrets: Vec<String>,
    access: Option<Access>,

    /// Storage as a runner saw it in this reconcile.
    observed: Option<Vec<Record>>,
    lease: Option<Lease>,
    /// Why there is no lease.
    refusal: Option<LeaseError>,
    /// A job whose runner keeps the result until the status holds it.
    unacknowledged: Option<RunningJob>,
    /// Keeps a drain waiting until this reconcile has ended.
    at_work: Option<RwLockReadGuard<'a, ()>>,
    /// The step at which a dry run stopped.
    foreseen: Option<Step>,
}

pub async fn run<'a>(
    controller: &'a Arc<Controller>,
    slot: watch::Receiver<Slot>,
    memory: &'a mut Memory,
    turn: SemaphorePermit<'a>,
) -> End {
    let mut reconcile = Reconcile::new(controller, slot, memory, Some(turn));
    let (Ok(end) | Err(end)) = reconcile.pass().await;
    reconcile.ledger.close(end);
    reconcile.lease = None;
    reconcile.memory.reconciled |= end != End::Again;
    tracing::debug!(?end, "the reconcile has ended");
    reconcile.save().await.err().unwrap_or(end)
}

fn has_finalizer(release: &HelmRelease) -> bool {
    release
        .metadata
        .finalizers
        .iter()
        .flatten()
        .any(|name| name == names::FINALIZER)
}

impl<'a> Reconcile<'a> {
    fn new(
        controller: &'a Arc<Controller>,
        slot: watch::Receiver<Slot>,
        memory: &'a mut Memory,
        turn: Option<SemaphorePermit<'a>>,
    ) -> Self {
        let Slot {
            release, signals, ..
        } = slot.borrow().clone();
        Self {
            controller,
            slot,
            seen: signals,
            memory,
            turn,
            stored: release.status.clone(),
            ledger: Ledger::new(release, controller.options.defaults(), Timestamp::now),
            offer: None,
            archive: None,
            inputs: Inputs::default(),
            secrets: Vec::new(),
            access: None,
            observed: None,
            lease: None,
            refusal: None,
            unacknowledged: None,
            at_work: None,
            foreseen: None,
        }
    }

    async fn pass(&mut self) -> Result<End, End> {
        self.resume().await?;
        let release = Arc::clone(&self.ledger.release);
        if release.metadata.deletion_timestamp.is_some() {
            return self.finalise().await;
        }
        if release.spec.suspend && release.annotation(names::CHECK).is_some() {
            return Ok(self.answer_check().await);
        }
        if !has_finalizer(&release) {
            self.set_finalizer(true).await?;
        }
        if release.spec.suspend {
            tracing::info!("reconciliation is suspended for this object");
            return Ok(End::Suspended);
        }
        self.ledger.open();
        if let Err(obstacle) = self.gather().await {
            return Err(obstacle.report(&mut self.ledger));
        }
        if let Some(changed) = target_change(&self.ledger, &self.inputs.wanted.chart.name) {
            tracing::info!("the {changed} has changed: uninstalling the current release first");
            self.fetch_presumed_chart().await?;
            self.uninstall_own().await?;
            let uninstalled = self.ledger.pass.ran.contains(&Step::Uninstall);
            if uninstalled {
                self.ledger.tell_of_objects_left_by_a_move();
            }
            self.ledger.forget_release();
            self.observed = None;
            // An uninstall may take long, and the install is of the spec as it is by then.
            if uninstalled {
                return Err(End::Again);
            }
        }
        self.ledger.aim(&self.inputs);
        self.converge().await
    }

    async fn gather(&mut self) -> Result<(), Obstacle> {
        let (controller, release) = (self.controller, Arc::clone(&self.ledger.release));
        let checks = release
            .spec
            .health_check_exprs
            .iter()
            .cloned()
            .map(|check| HealthCheck {
                api_version: check.api_version,
                kind: check.kind,
                in_progress: check.in_progress,
                failed: check.failed,
                current: check.current,
            });
        HealthChecks::compile(&checks.collect::<Vec<_>>()).map_err(invalid_expression)?;
        helm_chart::sync(controller, &mut self.ledger).await?;
        dependencies::check(controller, &release).await?;
        let offer = self
            .offer
            .insert(chart::offer(controller, &release).await?)
            .clone();
        let composed = values::gather(controller, &release).await?;
        let chart = match self.presume_chart(&offer) {
            Some(chart) => chart,
            None => self.fetch_chart(&offer).await?,
        };
        self.inputs = Inputs::new(chart, composed.values, self.ledger.defaults);
        self.secrets = composed.secrets;
        self.access = Some(access::resolve(controller, &release).await?);
        Ok(())
    }

    /// After a restart, spares a Ready release the download if its source still names the released chart.
    fn presume_chart(&mut self, Offer { source, artifact }: &Offer) -> Option<ChartIdentity> {
        let Ledger {
            release,
            status,
            defaults,
            ..
        } = &self.ledger;
        let settled = status.observed_generation == release.generation()
            && status.conditions.is(READY, Truth::True);
        let unchanged = !self.memory.reconciled
            || self.memory.presumed_archive.as_ref() == Some(&artifact.digest);
        let latest = status.history.latest().filter(|_| settled && unchanged);
        let chart = latest.and_then(|latest| {
            ChartIdentity::still_served(
                latest,
                source.kind,
                &artifact.revision,
                &source.chart_name,
                *defaults,
            )
        });
        self.memory.presumed_archive = chart.as_ref().map(|_| artifact.digest.clone());
        chart
    }

    async fn fetch_chart(&mut self, offer: &Offer) -> Result<ChartIdentity, Obstacle> {
        let (turn, mut slot, seen) = (&mut self.turn, self.slot.clone(), self.seen);
        let fetch = offer.fetch(self.controller, || *turn = None);
        // A download may be retried for minutes; a new spec or artifact need not wait for that.
        let triggered = async {
            slot.wait_for(|slot| slot.signals.triggers != seen.triggers)
                .await
                .is_ok()
        };
        let (archive, chart) = tokio::select! {
            biased;
            fetched = fetch => fetched?,
            true = triggered => return Err(Obstacle::Outdated),
        };
        self.archive = Some(archive);
        Ok(chart)
    }

    async fn converge(&mut self) -> Result<End, End> {
        loop {
            let records = self.observe().await?;
            let newest = records.first();
            if let Some(owner) = self.rival(newest).await? {
                let message = format!(
                    "Helm release {}/{} belongs to HelmRelease {owner}; set another spec.releaseName, or remove one of the two",
                    self.ledger.release.storage_namespace(),
                    self.ledger.release.release_name(),
                );
                self.ledger.forget_release();
                self.ledger.refuse("ReleaseOwned", &message);
                return Ok(End::Contested);
            }
            self.ledger.adopt_legacy(newest);
            let state = classify(&self.ledger, &self.inputs, newest);
            let next = decide(&self.ledger, state, &records);
            tracing::debug!(?state, ?next, "decided");
            if self.needs_closer_look(state, next) {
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
            let step = self.ledger.follow(state, next)?;
            if step.needs_chart() {
                self.fetch_presumed_chart().await?;
            }
            match step {
                Step::DetectDrift | Step::CorrectDrift => self.check_drift(step).await?,
                _ => self.perform(step).await?,
            }
        }
    }

    /// Downloads the archive if `gather` went without.
    async fn fetch_presumed_chart(&mut self) -> Result<(), End> {
        if let Some(offer) = self.offer.clone().filter(|_| self.archive.is_none()) {
            self.memory.presumed_archive = None;
            match self.fetch_chart(&offer).await {
                Ok(chart) if chart == self.inputs.wanted.chart => {}
                Ok(_) => return Err(End::Again),
                Err(obstacle) => return Err(obstacle.report(&mut self.ledger)),
            }
        }
        Ok(())
    }

    async fn set_finalizer(&mut self, present: bool) -> Result<(), End> {
        match self
            .controller
            .set_finalizer(&self.ledger.release, present)
            .await
        {
            Ok(()) => Ok(()),
            Err(error) if is_not_found(&error) => Err(End::Suspended),
            Err(kube::Error::Api(status)) if status.code == 409 => Err(End::Backoff),
            Err(error) => {
                tracing::error!(error = explain(&error), "cannot update the finalizer");
                Err(End::Backoff)
            }
        }
    }

    /// Writes the status if it has changed, publishes the events, and lets a finished job go.
    async fn save(&mut self) -> Result<(), End> {
        let Ledger {
            release,
            status,
            notices,
            ..
        } = &mut self.ledger;
        if self.stored.as_ref() != Some(status) {
            match self
                .controller
                .write_status(release, self.stored.as_ref(), status)
                .await
            {
                Err(error) if !is_not_found(&error) => {
                    // The runner still holds the result, so the next reconcile enters it and makes its events.
                    tracing::error!(error = explain(&error), "cannot write the status");
                    return Err(End::Blocked);
                }
                _ => self.stored = Some(status.clone()),
            }
        }
        let resource = self.controller.releases.0.resource();
        for notice in notices.drain(..) {
            self.controller.events.publish(&resource, release, &notice);
        }
        if let Some(job) = self.unacknowledged.take() {
            job.acknowledge();
        }
        Ok(())
    }
}
