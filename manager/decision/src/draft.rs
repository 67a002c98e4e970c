//! A release's status while it is reconciled, and the events that go with its changes.
//!
//! Reasons and the start of each message are Flux's, since alerts and scripts match on them.

mod deferrals;
mod drift;
mod holds;
mod interruptions;
mod results;
mod snapshots;

use std::sync::Arc;

use jiff::Timestamp;
use pinnace_api::{
    activity::Activity,
    conditions::{
        APPROVED, DEFERRED, DRIFTED, JOB, READY, RECONCILING, RELEASED, REMEDIATED, STALLED, Stamp,
        TEST_SUCCESS, Truth,
    },
    helm_release::{Attempt, HelmRelease, History, Status},
    names,
};
use pinnace_record::legacy_values_checksum;
pub use snapshots::left_behind;

use crate::{
    Defaults, End, Inputs, Next, Pass, PostRenderDigests, Severity, Stall, State, Step, Wanted,
    approval::FORCE_AWAITING, job, policy::Policy,
};

const PROGRESSING: &str = "Progressing";
const RETRYING: &str = "ProgressingWithRetry";

/// An event.
#[derive(Clone, Debug, PartialEq)]
pub struct Notice {
    /// Who hears of it.
    pub severity: Severity,
    /// The cause, as one word.
    pub reason: &'static str,
    /// The cause, for people.
    pub message: String,
    /// The chart and values concerned.
    pub about: Option<Wanted>,
    /// The log of the job whose result this reports.
    pub log: Option<String>,
}

/// A release's status while it is reconciled.
#[derive(Clone, Debug)]
pub struct StatusDraft {
    /// The object as the reconcile found it.
    pub release: Arc<HelmRelease>,
    /// The manager's settings.
    pub defaults: Defaults,
    /// The status as it now stands.
    pub status: Status,
    /// What has run.
    pub pass: Pass,
    /// Events not yet published.
    pub notices: Vec<Notice>,
    clock: fn() -> Timestamp,
}

impl StatusDraft {
    /// Starts from the stored status.
    pub fn new(release: Arc<HelmRelease>, defaults: Defaults, clock: fn() -> Timestamp) -> Self {
        let status = release.status.clone().unwrap_or_default();
        Self {
            release,
            defaults,
            status,
            pass: Pass::default(),
            notices: Vec::new(),
            clock,
        }
    }

    /// The settings of the action last tried.
    pub(crate) fn policy(&self) -> Option<Policy> {
        self.status
            .last_attempted_release_action
            .map(|attempt| self.policy_of(attempt))
    }

    pub(crate) fn policy_of(&self, attempt: Attempt) -> Policy {
        Policy::of(attempt, &self.release.spec, &self.status, self.defaults)
    }

    /// Sets a condition for the current generation.
    pub fn set(&mut self, kind: &str, truth: Truth, reason: &str, message: &str) {
        let stamp = Stamp {
            generation: self.release.generation(),
            now: (self.clock)(),
        };
        self.status
            .conditions
            .set(kind, truth, reason, message, stamp);
    }

    /// Queues an event that concerns no particular chart.
    pub fn notify(&mut self, severity: Severity, reason: &'static str, message: String) {
        self.notices.push(Notice {
            severity,
            reason,
            message,
            about: None,
            log: None,
        });
    }

    /// Whether someone has asked for this reconcile, as `flux reconcile` does.
    pub fn is_requested(&self) -> bool {
        let token = self.release.annotation(names::REQUESTED_AT);
        token.is_some_and(|token| token != self.status.last_handled_reconcile_at)
    }

    /// Marks the release as being worked on.
    pub fn open(&mut self) {
        self.status.conditions.remove(JOB);
        self.set(
            RECONCILING,
            Truth::True,
            PROGRESSING,
            "Fulfilling prerequisites",
        );
    }

    /// Reports something that keeps the release from being worked on. Repeats make no new event.
    pub fn report_obstacle(&mut self, severity: Severity, reason: &'static str, message: String) {
        let stored = self
            .release
            .status
            .as_ref()
            .and_then(|status| status.conditions.get(READY));
        let known = stored.is_some_and(|ready| ready.reason == reason && ready.message == message);
        self.set(READY, Truth::False, reason, &message);
        if !known || severity == Severity::Error {
            self.notify(severity, reason, message);
        }
    }

    /// Reports something that only a change to the spec or the manager's settings can mend.
    pub fn refuse(&mut self, reason: &'static str, message: &str) -> End {
        let stored = self
            .release
            .status
            .as_ref()
            .map(|status| &status.conditions);
        match stored.filter(|stored| stored.message(STALLED) == message) {
            // Still stalled for the same cause, so nothing has happened.
            Some(stored) => self.status.conditions = stored.clone(),
            None => self.notify(Severity::Error, reason, message.to_owned()),
        }
        self.set(STALLED, Truth::True, reason, message);
        self.set(READY, Truth::False, reason, message);
        End::Stalled
    }

    /// Notes the inputs that are about to be judged, and handles the force and reset requests.
    pub fn note_inputs(&mut self, inputs: &Inputs) {
        let release = Arc::clone(&self.release);
        let status = &mut self.status;
        let fresh = (release.annotation(names::REQUESTED_AT))
            .filter(|requested| *requested != status.last_handled_reconcile_at);
        let requested = |annotation, handled: &mut String| {
            release.annotation(annotation).is_some_and(|token| {
                std::mem::replace(handled, token.to_owned()) != token && fresh == Some(token)
            })
        };
        let reset = requested(names::RESET_AT, &mut status.last_handled_reset_at);
        self.pass.forced |= requested(names::FORCE_AT, &mut status.last_handled_force_at);
        self.pass.forced |= status.conditions.reason(APPROVED) == FORCE_AWAITING;

        let checksum = std::mem::take(&mut status.last_attempted_values_checksum);
        let same_values = match status.last_attempted_config_digest.as_str() {
            "" => {
                checksum.is_empty()
                    || inputs
                        .parsed_values()
                        .is_some_and(|it| legacy_values_checksum(&it) == checksum)
            }
            digest => inputs.values_match(digest),
        };
        let Wanted {
            chart,
            config_digest,
        } = inputs.wanted.clone();
        if reset
            || !same_values
            || status.last_attempted_generation != release.generation()
            || status.last_attempted_revision != chart.version
        {
            status.clear_failures();
        }
        status.last_attempted_generation = release.generation();
        status.last_attempted_revision = chart.version;
        status.last_attempted_revision_digest = chart.oci_digest;
        status.last_attempted_config_digest = config_digest;
        release
            .storage_namespace()
            .clone_into(&mut status.storage_namespace);
        self.take_up_deferred_work();
    }

    /// Acts on a decision: tidies the history, and returns the step to run or the end of the pass.
    pub fn act_on(&mut self, state: State, next: Next) -> Result<Step, End> {
        let policy = self.policy();
        let retried = policy
            .as_ref()
            .is_some_and(|policy| policy.retry_interval.is_some());
        let ignore_tests = policy.map_or(self.release.spec.test.ignore_failures, |policy| {
            policy.ignore_tests
        });
        let history = &mut self.status.history;
        match (state, next) {
            (State::Unmanaged, _) => *history = History::default(),
            // Rolling back past a half-uninstalled revision would delete what that one added.
            (State::Uninstalling, Next::Run(Step::Upgrade)) => history.keep_only_latest(),
            (State::InSync | State::Failed, _) if retried => history.cut(),
            (State::InSync, _) | (State::Failed, Next::Run(Step::Rollback(_) | Step::Remove)) => {
                history.cut_after_target(ignore_tests);
            }
            _ => {}
        }
        if matches!(state, State::InSync | State::Untested) {
            self.mark_released();
        }
        match next {
            Next::Run(step) => Ok(step),
            Next::Pause => Err(self.pause()),
            Next::Stall(stall) => Err(self.stall(stall)),
            Next::Done => Err(self.settle()),
        }
    }

    /// Notes that a step is about to run.
    pub fn begin(&mut self, step: Step) {
        if let Some(attempt) = step.attempt() {
            self.pass.forced = false;
            self.status.last_attempted_release_action = Some(attempt);
            self.status.conditions.remove(TEST_SUCCESS);
            self.status.conditions.remove(REMEDIATED);
            if step == Step::Install {
                self.status.history = History::default();
            }
        }
        if !step.only_reads_storage() {
            self.show_progress(step, None, "");
        }
    }

    /// Shows what a step is doing.
    pub fn show_progress(&mut self, step: Step, runner: Option<&str>, detail: &str) {
        let activity = Activity {
            action: step.name().to_owned(),
            runner,
            queued: runner.is_none() && !detail.is_empty(),
            detail,
        };
        let timeout = job::timeout(&self.release.spec, step);
        let (truth, action, runner) = activity.condition();
        self.set(JOB, truth, &action, runner);
        self.set(
            RECONCILING,
            Truth::True,
            PROGRESSING,
            &activity.message(timeout),
        );
        // During any other step, Ready holds the more useful outcome of the last attempt.
        if step.rollout().is_some() {
            let brief = activity.brief().message(timeout);
            self.set(READY, Truth::Unknown, PROGRESSING, &brief);
        }
    }

    /// Reports that a step came to no verdict. It spends no retry.
    pub fn interrupt(&mut self, severity: Severity, reason: &'static str, message: String) {
        self.set(RECONCILING, Truth::True, RETRYING, &message);
        self.report_obstacle(severity, reason, message);
    }

    /// Says so if the uninstall that has just run left objects in the release's former namespace.
    pub fn tell_of_objects_left_by_a_move(&mut self) {
        let (latest, new) = (
            self.status.history.latest(),
            self.release.release_namespace(),
        );
        let moved = latest.filter(|latest| latest.namespace != new);
        if let Some(former) = moved {
            let message = format!(
                "The release moved from namespace '{0}' to '{new}'. As under helm-controller, those of \
                 its objects that name no namespace stay in '{0}' until they are deleted by hand",
                former.namespace
            );
            self.notify(Severity::Info, "ObjectsLeftBehind", message);
        }
    }

    /// Forgets the release, once it has been uninstalled or found not to be ours.
    pub fn forget_release(&mut self) {
        self.status.history = History::default();
        self.status.inventory = None;
        self.status.storage_namespace.clear();
        self.status.clear_failures();
    }

    /// Finishes the status for the way that the reconcile ended.
    pub fn close(&mut self, end: End) {
        self.status.conditions.remove(JOB);
        if matches!(
            end,
            End::Settled
                | End::Held { .. }
                | End::RetryAfter(_)
                | End::Stalled
                | End::Contested
                | End::Suspended
        ) {
            self.status.observed_generation = self.release.generation();
        }
        if let Some(token) = self
            .release
            .annotation(names::REQUESTED_AT)
            .filter(|_| !matches!(end, End::Again | End::Gone))
        {
            token.clone_into(&mut self.status.last_handled_reconcile_at);
        }
    }

    /// The stored release is as specified, perhaps because the spec went back to it.
    fn mark_released(&mut self) {
        let conditions = &mut self.status.conditions;
        let remediated = conditions.is(REMEDIATED, Truth::True);
        let Some(latest) = self.status.history.latest() else {
            return;
        };
        if conditions.is(RELEASED, Truth::True) && !remediated {
            return;
        }
        conditions.remove(REMEDIATED);
        let installed = !remediated && conditions.reason(RELEASED) == "InstallFailed";
        let attempt = if installed {
            Attempt::Install
        } else {
            Attempt::Upgrade
        };
        let (reason, message) = results::success_of(attempt, latest);
        self.set(RELEASED, Truth::True, reason, &message);
    }

    fn settle(&mut self) -> End {
        if !self.release.spec.detects_drift() {
            self.status.conditions.remove(DRIFTED);
        }
        self.status.conditions.remove(RECONCILING);
        self.forget_approval();
        self.status.conditions.remove(DEFERRED);
        self.observe_post_rendering();
        self.summarise();
        End::Settled
    }

    fn pause(&mut self) -> End {
        match self.policy() {
            Some(Policy {
                retry_interval: None,
                spent: true,
                ..
            }) => {
                self.status.conditions.remove(RECONCILING);
                End::Settled
            }
            _ => self.retry(),
        }
    }

    fn retry(&mut self) -> End {
        self.retry_at_interval().unwrap_or_else(|| {
            let message = self.status.conditions.message(READY).to_owned();
            self.set(RECONCILING, Truth::True, RETRYING, &message);
            End::Backoff
        })
    }

    fn retry_at_interval(&mut self) -> Option<End> {
        let interval = self.policy()?.retry_interval?;
        self.set(
            RECONCILING,
            Truth::True,
            RETRYING,
            &format!("retrying after {interval}"),
        );
        Some(End::RetryAfter(interval))
    }

    fn stall(&mut self, stall: Stall) -> End {
        self.status.conditions.remove(DEFERRED);
        if self.status.conditions.is(APPROVED, Truth::False) {
            self.forget_approval();
        }
        // An obstacle that has gone must not stay on show, since no action will replace it.
        let conditions = &self.status.conditions;
        let outcome = |kind: &&str| conditions.reason(kind) == conditions.reason(READY);
        if ![REMEDIATED, TEST_SUCCESS, RELEASED].iter().any(outcome) {
            self.summarise();
        }
        let (reason, message) = match stall {
            Stall::RetriesExceeded => {
                let policy = self
                    .policy()
                    .unwrap_or_else(|| self.policy_of(Attempt::Install));
                let (action, count) = (policy.attempt.name(), policy.failures);
                (
                    "RetriesExceeded",
                    format!("Failed to {action} after {count} attempt(s)"),
                )
            }
            Stall::MissingRollbackTarget => (
                "MissingRollbackTarget",
                "Failed to perform remediation: missing target release for rollback: \
                 cannot remediate failed release"
                    .to_owned(),
            ),
        };
        self.set(STALLED, Truth::True, reason, &message);
        End::Stalled
    }

    fn observe_post_rendering(&mut self) {
        let digests = PostRenderDigests::of(&self.release, self.defaults);
        self.status.observed_post_renderers_digest = digests.post_renderers;
        self.status.observed_common_metadata_digest = digests.common_metadata;
    }

    /// Copies the newest outcome into Ready.
    fn summarise(&mut self) {
        let test = &self.release.spec.test;
        let conditions = &mut self.status.conditions;
        if !test.enable {
            conditions.remove(TEST_SUCCESS);
        }
        // Among equals `max_by_key` takes the last, so the weightiest is listed last.
        let outcome = [RELEASED, TEST_SUCCESS, REMEDIATED]
            .into_iter()
            .filter(|kind| *kind != TEST_SUCCESS || !test.ignore_failures)
            .filter_map(|kind| conditions.get(kind))
            .max_by_key(|condition| condition.observed_generation);
        let Some(outcome) = outcome.cloned() else {
            return;
        };
        let truth = if outcome.kind == REMEDIATED {
            Truth::False
        } else {
            outcome.status
        };
        if truth == Truth::True {
            conditions.remove(STALLED);
        }
        self.set(READY, truth, &outcome.reason, &outcome.message);
    }
}
