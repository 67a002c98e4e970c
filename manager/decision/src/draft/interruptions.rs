//! Steps that end without a verdict on today's inputs. They spend no retry.

use pinnace_api::helm_release::Attempt;
use pinnace_proto::{Failure, FailureKind, JobResult, Record};
use pinnace_record::Status;

use super::{End, Severity, StatusDraft, snapshots};
use crate::{Step, Wanted, job};

/// Equals no digest, so that an upgrade follows a revision whose post-rendering is not known.
const UNKNOWN_DIGEST: &str = "unknown";

impl StatusDraft {
    /// Ends the pass for the failures that say nothing of the release.
    pub(super) fn without_verdict(
        &mut self,
        step: Step,
        wanted: &Wanted,
        result: &JobResult,
        failure: &Failure,
    ) -> Result<(), End> {
        let (action, cause) = (step.name(), failure.message.trim());
        match failure.kind() {
            FailureKind::Action | FailureKind::NotFound => Ok(()),
            FailureKind::Chart => {
                let message = format!("Could not load chart: {cause}");
                self.report_obstacle(Severity::Error, "ArtifactFailed", message);
                Err(End::Backoff)
            }
            FailureKind::Access => {
                self.pass.forbidden = failure.forbidden;
                Err(self.unreadable(cause))
            }
            FailureKind::Cancelled => {
                let message =
                    format!("Health checks canceled: the inputs changed during the {action}");
                self.interrupt(Severity::Info, "HealthCheckCanceled", message);
                let remediated = |attempt| self.policy_of(attempt).remediates_next_failure();
                // Under its gate Flux counts this as a failure, and remediates it first.
                if self.defaults.cancel_on_trigger && step.attempt().is_some_and(remediated) {
                    return Ok(());
                }
                if let Some(attempt) = step.attempt() {
                    self.add_attempt(attempt, wanted, result);
                } else if let Some(attempt) = step.rollout() {
                    self.add_outdated(attempt, result);
                }
                Err(End::Again)
            }
            FailureKind::Interrupted | FailureKind::Conflict => {
                let message = format!("Helm {action} was interrupted and will be resumed: {cause}");
                self.lose(step, wanted, "Interrupted", message);
                Err(End::Backoff)
            }
        }
    }

    /// Reports that a step was stopped from outside, or lost with its runner.
    ///
    /// A first attempt may have left a release that the history does not know. Its name is noted,
    /// so that it is still found and uninstalled if the spec names another by now.
    pub fn lose(&mut self, step: Step, wanted: &Wanted, reason: &'static str, message: String) {
        self.interrupt(Severity::Error, reason, message);
        if step.attempt().is_none() || self.status.history.latest().is_some() {
            return;
        }
        let (target, now) = (
            job::target(&self.release, &self.status),
            (self.clock)().as_second(),
        );
        let record = Record {
            name: target.name,
            namespace: target.namespace,
            status: Status::Unknown.to_string(),
            chart_name: wanted.chart.name.clone(),
            chart_version: wanted.chart.version.clone(),
            config_digest: wanted.config_digest.clone(),
            first_deployed: now,
            last_deployed: now,
            ..Record::default()
        };
        self.status
            .history
            .put(snapshots::of(&record, step.name(), ""));
    }

    /// Enters the result of an attempt at earlier inputs, which says nothing of today's. As in Flux,
    /// its remediation comes first, and then the inputs are read anew.
    pub(super) fn finished_outdated(
        &mut self,
        attempt: Attempt,
        remediated: bool,
        result: &JobResult,
        error: Option<&str>,
    ) -> Result<(), End> {
        if !self.add_outdated(attempt, result) {
            return Err(self.unreadable(error.unwrap_or_default()));
        }
        self.status.last_attempted_release_action = Some(attempt);
        self.pass.remedy_due =
            error.is_some() && remediated && self.policy_of(attempt).remediates();
        if self.pass.remedy_due {
            Ok(())
        } else {
            Err(End::Again)
        }
    }

    fn add_outdated(&mut self, attempt: Attempt, result: &JobResult) -> bool {
        let inventory = self.status.inventory.clone();
        let made = self.add_revision(result, attempt.name(), "", "").is_some();
        self.keep_crds(inventory);
        if made {
            UNKNOWN_DIGEST.clone_into(&mut self.status.observed_post_renderers_digest);
        }
        made
    }
}
