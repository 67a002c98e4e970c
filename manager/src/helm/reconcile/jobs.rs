//! Runs a step on a runner, and enters its result.

use std::time::Duration;

use futures::FutureExt;
use pinnace_api::{details::Details, names};
use pinnace_decision::{End, Severity, Step, approval::Mode, job};
use pinnace_fleet::{Loss, LossCause, ReservationError, Urgency};
use pinnace_proto::JobResult;
use serde_json::json;

use super::{Reconcile, resumption};
use crate::control::{Event, GiveUp, JobNews, Object, QueueNews};

/// A job reports at least once within its timeout, and the runner's own deadlines add less than this.
const SILENCE_MARGIN: Duration = Duration::from_mins(5);

impl Reconcile<'_> {
    pub(super) async fn perform(&mut self, step: Step) -> Result<(), End> {
        if self.cluster.options().dry_run && step != Step::Inspect {
            self.stopped_at = Some(step);
            return Err(End::Suspended);
        }
        let started = self.start(step).await;
        started.inspect_err(|_| self.draft.withdraw(step))?;
        self.finish(step).await
    }

    async fn start(&mut self, step: Step) -> Result<(), End> {
        self.draft.begin(step);
        // With the generation already observed, nothing else tells dependents that Ready is out of date.
        let looks_current =
            self.draft.status.observed_generation == self.draft.release.generation();
        // A result is stored before its runner is given the next job, and so forgets it.
        if self.runners.holds_result() || (looks_current && step.attempt().is_some()) {
            self.save().await?;
        }
        self.reserve(step).await?;
        let renames = step == Step::Uninstall && self.materials.served.is_some();
        let archive = self.restore(step.needs_chart() || renames).await;
        let archive = archive.map_err(|obstacle| self.report(obstacle))?;
        let materials = &self.materials;
        let access = materials.access.as_ref().ok_or(End::Backoff)?;
        let mut job = job::build(
            &self.draft,
            step,
            &materials.inputs,
            materials.artifact_digest(),
        );
        job.remote.clone_from(&access.remote);
        job.secrets = [&materials.secrets[..], &access.secrets[..]].concat();
        job.overridden_managers
            .clone_from(&self.cluster.options().override_manager);
        if !step.only_reads_storage() {
            job.expected = self.expectation();
            job.context = resumption::context(&self.draft, step, &materials.inputs.wanted);
        }
        self.runners.start(job, archive)?;
        if !step.only_reads_storage() {
            tracing::info!(
                runner = self.runners.runner(),
                "running '{}' action",
                step.name()
            );
        }
        Ok(())
    }

    async fn reserve(&mut self, step: Step) -> Result<(), End> {
        let urgency = self.urgency();
        let access = self.materials.access.as_ref().ok_or(End::Backoff)?;
        if !(self.runners).enqueue(&access.authority, urgency, step != Step::Inspect) {
            return Ok(());
        }
        loop {
            let news = self.runners.queue_news().now_or_never();
            let news = if let Some(news) = news {
                news
            } else {
                self.materials.shed();
                self.runners.queue_news().await
            };
            match news {
                QueueNews::Reserved => return Ok(()),
                QueueNews::Withdrawn(end) => return Err(end),
                QueueNews::Refused(error) => return Err(self.refused(error)),
                QueueNews::InputsChanged
                    if self.cluster.in_turn(self.have_inputs_changed()).await =>
                {
                    return Err(End::Again);
                }
                QueueNews::Waiting(delay)
                    if urgency == Urgency::Change || !step.only_reads_storage() =>
                {
                    self.show(step, None, &delay).await;
                }
                QueueNews::InputsChanged | QueueNews::Waiting(_) => {}
            }
        }
    }

    fn urgency(&self) -> Urgency {
        let (object, wanted) = (self.cluster.object(), &self.materials.inputs.wanted);
        let tried = object.release.status.as_ref().is_some_and(|stored| {
            stored.last_attempted_generation == object.release.generation()
                && stored.last_attempted_revision == wanted.chart.version
                && stored.last_attempted_config_digest == wanted.config_digest
        });
        if tried && !object.is_deleted() && !self.draft.is_requested() {
            Urgency::Periodic
        } else {
            Urgency::Change
        }
    }

    fn refused(&mut self, error: ReservationError) -> End {
        let reason = if matches!(error, ReservationError::ClassNotOpen { .. }) {
            "AccessDenied"
        } else {
            "RunnerUnavailable"
        };
        (self.draft).interrupt(Severity::Error, reason, error.to_string());
        self.refusal = Some(error);
        End::Blocked
    }

    /// Follows a job to its end and enters the result.
    pub(super) async fn finish(&mut self, step: Step) -> Result<(), End> {
        if !step.only_reads_storage() {
            self.remember(None);
        }
        let mut result = self.follow(step).await?;
        if step.only_reads_storage() {
            self.runners.acknowledge();
        }
        self.store_details(step, &result).await;
        let earlier = self.draft.notices.len();
        let entered = self
            .draft
            .record_result(step, &self.materials.inputs.wanted, &result);
        if let Some(report) = self.draft.notices.get_mut(earlier)
            && !(step.only_reads_storage() && result.transcript.is_empty())
        {
            report.log = Some(std::mem::take(&mut result.transcript));
        }
        self.remember(result.storage.take().map(|storage| storage.records));
        entered
    }

    /// Before the status that points to them.
    async fn store_details(&self, step: Step, result: &JobResult) {
        let failure = result.failure.clone().unwrap_or_default();
        let details = Details {
            summary: failure.message.trim().to_owned(),
            log_start: result
                .transcript
                .lines()
                .next()
                .unwrap_or_default()
                .to_owned(),
            text: format!("{}{}", result.quoted_log, failure.details),
        };
        if details.text.is_empty() {
            return;
        }
        let data = [(step.name().replace(' ', "-"), json!(details).to_string())];
        let name = names::details_secret(self.draft.release.name());
        if let Err(error) = self.cluster.store_in_secret(&name, data.into()).await {
            let message = format!("The details of the {} are lost: {error}", step.name());
            self.cluster
                .publish(Event::new(Severity::Trace, "DetailsNotStored", message));
        }
    }

    async fn follow(&mut self, step: Step) -> Result<Box<JobResult>, End> {
        let silence = job::timeout(&self.draft.release.spec, step).0 + SILENCE_MARGIN;
        loop {
            match self.runners.follow(silence).await {
                JobNews::Done(result) => return Ok(result),
                JobNews::Lost { loss, last_heard } => {
                    return Err(self.lost(step, &loss, &last_heard));
                }
                JobNews::Changed { triggered } => {
                    self.give_up_if_unwanted(step, triggered);
                    if self.cluster.was_deleted_under_finalizer().await {
                        tracing::info!(
                            "the HelmRelease is gone; what this job installs will be uninstalled"
                        );
                    }
                }
                JobNews::Progress { .. } if step.only_reads_storage() => {}
                JobNews::Progress { runner, detail } => {
                    self.show(step, Some(&runner), &detail).await;
                }
            }
        }
    }

    /// New inputs do not end a step, since its outcome decides how they are released: by an upgrade
    /// or after a remediation, from which revision, and whether their hooks find the workloads up.
    pub(super) fn give_up_if_unwanted(&mut self, step: Step, triggered: bool) {
        let (now, rolls_out) = (self.cluster.latest(), step.rollout().is_some());
        let uninstall_follows = now.is_deleted()
            && now.has_finalizer()
            && !now.is_suspended()
            && Mode::of(&now.release).is_none();
        if uninstall_follows && (rolls_out || step == Step::Test) {
            self.runners.give_up(GiveUp::Anything);
        } else if rolls_out && triggered && self.draft.defaults.cancel_on_trigger {
            self.runners.give_up(GiveUp::AWait);
        }
    }

    fn lost(&mut self, step: Step, loss: &Loss, last_heard: &str) -> End {
        let (reason, end) = match loss.cause {
            LossCause::OutOfMemory => ("RunnerOutOfMemory", End::Costly),
            LossCause::Evicted | LossCause::Exited | LossCause::CutOff => {
                ("RunnerLost", End::Backoff)
            }
        };
        let message = format!("Helm {} did not finish: {loss}", step.name());
        (self.draft).lose(step, &self.materials.inputs.wanted, reason, message);
        // The log went with the runner; its last words are all that is known.
        if let Some(report) = self.draft.notices.last_mut() {
            let now = jiff::Timestamp::now();
            report.log = Some(format!("{now:.6} last heard: {last_heard}\n"));
        }
        end
    }

    async fn show(&mut self, step: Step, runner: Option<&str>, detail: &str) {
        // Nothing would be stored, and the release that a dry run tries a runner for does not exist.
        if self.cluster.options().dry_run {
            return;
        }
        self.draft.show_progress(step, runner, detail);
        // Progress is a courtesy: the write that carries the result is the one that must succeed.
        let _ = self.save().await;
    }
}
