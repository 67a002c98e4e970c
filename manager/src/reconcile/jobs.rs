//! Runs a step on a runner, showing its progress and giving it up when it is no longer wanted.

use std::{sync::Arc, time::Duration};

use pinnace_api::{helm_release::HelmRelease, names};
use pinnace_decision::{End, Severity, Step, job};
use pinnace_fleet::{
    JobEvent, LeaseError, LeaseRequest, LossCause, ReleaseRef, RunningJob, Urgency,
};
use pinnace_proto::{JobResult, Phase, job::Action};
use tokio::{
    sync::watch,
    time::{Instant, sleep_until},
};

use super::{Reconcile, progress::Ticker, resumption};
use crate::workers::{Signals, Slot};

/// Most waits end within this time, and giving one up costs a failed revision.
const WAIT_GRACE: Duration = Duration::from_secs(1);

pub(super) fn reference(release: &HelmRelease) -> ReleaseRef {
    let uid = release.metadata.uid.clone().unwrap_or_default();
    ReleaseRef {
        namespace: release.home().to_owned(),
        name: release.name().to_owned(),
        uid,
    }
}

/// Returns when the release or one of its inputs has changed. Never, once the release is no longer ours.
async fn signalled(slot: &mut watch::Receiver<Slot>, seen: Signals) {
    let changed =
        |slot: &Slot| (slot.signals.triggers, slot.signals.inputs) != (seen.triggers, seen.inputs);
    if slot.wait_for(changed).await.is_err() {
        std::future::pending::<()>().await;
    }
}

impl Reconcile<'_> {
    /// Runs a step and enters its result.
    pub(super) async fn perform(&mut self, step: Step) -> Result<(), End> {
        self.turn = None;
        if self.controller.options.dry_run && step != Step::Inspect {
            self.foreseen = Some(step);
            return Err(End::Suspended);
        }
        // A result is stored before its runner is given the next job, and so forgets it.
        let follows_a_result = self.unacknowledged.is_some();
        self.ledger.begin(step);
        // With the generation already observed, nothing else tells dependents that Ready is out of date.
        let looks_current =
            self.ledger.status.observed_generation == self.ledger.release.generation();
        if follows_a_result || (looks_current && step.attempt().is_some()) {
            self.save().await?;
        }
        self.acquire_unless_held(step).await?;
        let (Some(lease), Some(access)) = (&mut self.lease, &self.access) else {
            return Err(End::Backoff);
        };
        let digest = self
            .offer
            .as_ref()
            .map_or("", |offer| &offer.artifact.digest);
        let mut job = job::build(&self.ledger, step, &self.inputs, digest);
        job.remote.clone_from(&access.remote);
        job.secrets = [&self.secrets[..], &access.secrets[..]].concat();
        job.overridden_managers
            .clone_from(&self.controller.options.override_manager);
        if !step.only_reads_storage() {
            job.context = resumption::context(&self.ledger, step, &self.inputs.wanted);
            tracing::info!(runner = lease.runner(), "running '{}' action", step.name());
        }
        let needs_chart = job.action.as_ref().and_then(Action::chart_digest).is_some();
        let archive = self.archive.as_ref().filter(|_| needs_chart);
        match archive.map(|archive| archive.open()).transpose() {
            Ok(archive) => {
                let running = lease.start(job, archive);
                self.finish(step, running).await
            }
            Err(error) => {
                self.offer
                    .iter()
                    .for_each(|offer| self.controller.artifacts.forget(&offer.source.uid));
                self.ledger.obstruct(
                    Severity::Error,
                    "ArtifactFailed",
                    format!("Could not load chart: {error}"),
                );
                Err(End::Backoff)
            }
        }
    }

    /// A pass that has begun to write runs to its end; any other waits out a hold without its runner.
    async fn acquire_unless_held(&mut self, step: Step) -> Result<(), End> {
        let work = &self.controller.work;
        loop {
            if self.lease.is_none() {
                self.acquire(step).await?;
            }
            if step == Step::Inspect || self.at_work.is_some() {
                return Ok(());
            }
            self.at_work = work.try_read().ok();
            if self.at_work.is_none() {
                self.lease = None;
                drop(work.read().await);
            }
        }
    }

    async fn acquire(&mut self, step: Step) -> Result<(), End> {
        let (controller, release) = (self.controller, Arc::clone(&self.ledger.release));
        let stored = release.status.as_ref();
        let changed = release.metadata.deletion_timestamp.is_some()
            || self.ledger.is_requested()
            || stored.is_none_or(|stored| {
                let wanted = &self.inputs.wanted;
                (
                    stored.last_attempted_generation,
                    &stored.last_attempted_revision,
                    &stored.last_attempted_config_digest,
                ) != (
                    release.generation(),
                    &wanted.chart.version,
                    &wanted.config_digest,
                )
            });
        let request = LeaseRequest {
            release: reference(&release),
            authority: self.access.as_ref().ok_or(End::Backoff)?.authority.clone(),
            trusted: controller.options.trusts(release.home()),
            class: release.annotation(names::RUNNER_CLASS).map(str::to_owned),
            urgency: if changed {
                Urgency::Change
            } else {
                Urgency::Periodic
            },
        };
        let (report, mut hold_up) = watch::channel(String::new());
        let mut lease = std::pin::pin!(
            controller
                .fleet
                .lease(request, |line| drop(report.send_replace(line.to_owned())))
        );
        let mut ticker = Ticker::new(&controller.pacing.queued);
        let outcome = loop {
            tokio::select! {
                outcome = &mut lease => break outcome,
                Ok(()) = hold_up.changed(), if changed || !step.only_reads_storage() => ticker.note(),
                () = ticker.due() => {
                    let line = hold_up.borrow().clone();
                    self.show(step, None, &line).await;
                }
                () = signalled(&mut self.slot, self.seen) => if self.is_queued_step_outdated().await {
                    return Err(End::Again);
                },
            }
        };
        let error = match outcome {
            Ok(lease) => {
                self.lease = Some(lease);
                return Ok(());
            }
            // The next leader starts from the status as it was.
            Err(LeaseError::Draining) => return std::future::pending().await,
            Err(error) => self.refusal.insert(error),
        };
        let reason = if matches!(error, LeaseError::ClassNotOpen { .. }) {
            "AccessDenied"
        } else {
            "RunnerUnavailable"
        };
        self.ledger
            .interrupt(Severity::Error, reason, error.to_string());
        Err(End::Blocked)
    }

    /// Follows a job to its end and enters the result.
    pub(super) async fn finish(&mut self, step: Step, mut job: RunningJob) -> Result<(), End> {
        if !step.only_reads_storage() {
            self.remember(None);
        }
        let mut result = self.follow(step, &mut job).await?;
        if !step.only_reads_storage() {
            self.unacknowledged = Some(job);
        }
        for drifted in result.drifted.iter().filter(|drifted| !drifted.missing) {
            let name = drifted
                .object
                .as_ref()
                .map(|object| format!("{}/{}", object.kind, object.name));
            tracing::debug!(resource = name, patch = drifted.patch, "resource modified");
        }
        let earlier = self.ledger.notices.len();
        let entered = self.ledger.enter(step, &self.inputs.wanted, &result);
        if let Some(report) = self.ledger.notices.get_mut(earlier)
            && !(step.only_reads_storage() && result.transcript.is_empty())
        {
            report.log = Some(std::mem::take(&mut result.transcript));
        }
        self.remember(result.storage.take().map(|storage| storage.records));
        entered
    }

    async fn follow(&mut self, step: Step, job: &mut RunningJob) -> Result<Box<JobResult>, End> {
        let mut ticker = Ticker::new(&self.controller.pacing.running);
        let mut detail = String::new();
        let mut waiting_since = None::<Instant>;
        let (mut unwanted, mut cancelled) = (false, false);
        let loss = loop {
            let give_up = waiting_since
                .filter(|_| unwanted && !cancelled)
                .map(|since| since + WAIT_GRACE);
            tokio::select! {
                event = job.next() => match event {
                    JobEvent::Done(result) => return Ok(result),
                    JobEvent::Lost(loss) => break loss,
                    JobEvent::Progress(_) if step.only_reads_storage() => {}
                    JobEvent::Progress(progress) => {
                        waiting_since = (progress.phase() == Phase::Waiting).then(|| waiting_since.unwrap_or_else(Instant::now));
                        detail = progress.message;
                        ticker.note();
                    }
                },
                () = ticker.due() => self.show(step, Some(job.runner()), &detail).await,
                () = signalled(&mut self.slot, self.seen), if step.rollout().is_some() && !unwanted => {
                    unwanted = self.is_wait_unwanted();
                }
                () = sleep_until(give_up.unwrap_or_else(Instant::now)), if give_up.is_some() => {
                    job.cancel();
                    cancelled = true;
                }
            }
        };
        self.lease = None;
        let (reason, end) = match loss.cause {
            LossCause::OutOfMemory => ("RunnerOutOfMemory", End::Costly),
            LossCause::Evicted | LossCause::Exited | LossCause::CutOff => {
                ("RunnerLost", End::Backoff)
            }
        };
        let message = format!("Helm {} did not finish: {loss}", step.name());
        self.ledger.lose(step, &self.inputs.wanted, reason, message);
        // The log went with the runner; its last words are all that is known.
        if let Some(report) = self.ledger.notices.last_mut() {
            report.log = Some(format!(
                "{:.6} last heard: {detail}\n",
                jiff::Timestamp::now()
            ));
        }
        Err(end)
    }

    async fn show(&mut self, step: Step, runner: Option<&str>, detail: &str) {
        self.ledger.show_progress(step, runner, detail);
        // Progress is a courtesy: the write that carries the result is the one that must succeed.
        let _ = self.save().await;
    }
}
