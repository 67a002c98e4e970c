//! The decision table: from a state to the next step.

use pinnace_api::helm_release::{Attempt, DriftMode, Remedy};
use pinnace_proto::{Outline, Record};
use pinnace_record::Work;
use serde::{Deserialize, Serialize};

use crate::{
    State, StatusDraft,
    approval::Change,
    intent::Intent,
    policy::Policy,
    state::{describes, unfinished},
};

/// One job for a runner.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub enum Step {
    /// Reads the stored records.
    Inspect,
    /// Installs.
    Install,
    /// Upgrades.
    Upgrade,
    /// Carries on an attempt that was stopped before its verdict.
    Resume(Attempt),
    /// The same for an attempt at earlier inputs. Today's are released afterwards, however it ends.
    FinishOutdated {
        /// What it is.
        attempt: Attempt,
        /// Its own spec would have remediated its failure.
        remediated: bool,
    },
    /// Runs the chart's tests.
    Test,
    /// Remediates by rolling back to a revision.
    Rollback(u64),
    /// Carries on a rollback to this revision that was stopped before its verdict.
    ResumeRollback(u64),
    /// Remediates by uninstalling.
    Remove,
    /// Uninstalls.
    Uninstall,
    /// Marks a pending revision failed.
    Unlock(u64),
    /// Compares the cluster with the manifest.
    DetectDrift,
    /// Compares the cluster with the manifest and restores what differs.
    CorrectDrift,
    /// Says what a change would do.
    Plan(Change),
}

impl Step {
    /// The action's name in messages.
    pub fn name(self) -> &'static str {
        match self {
            Self::Inspect => "inspect",
            Self::Install => "install",
            Self::Upgrade => "upgrade",
            Self::Resume(attempt) | Self::FinishOutdated { attempt, .. } => attempt.name(),
            Self::Test => "test",
            Self::Rollback(_) | Self::ResumeRollback(_) => "rollback",
            Self::Remove | Self::Uninstall => "uninstall",
            Self::Unlock(_) => "unlock",
            Self::DetectDrift | Self::CorrectDrift => "drift detection",
            Self::Plan(_) => "plan",
        }
    }

    /// The attempt at the spec that this step is, if it is one.
    pub fn attempt(self) -> Option<Attempt> {
        match self {
            Self::Install => Some(Attempt::Install),
            Self::Upgrade => Some(Attempt::Upgrade),
            Self::Resume(attempt) => Some(attempt),
            Self::Inspect
            | Self::FinishOutdated { .. }
            | Self::Test
            | Self::Rollback(_)
            | Self::ResumeRollback(_)
            | Self::Remove
            | Self::Uninstall
            | Self::Unlock(_)
            | Self::DetectDrift
            | Self::CorrectDrift
            | Self::Plan(_) => None,
        }
    }

    /// The install or upgrade that this step works on, whether of today's inputs or of earlier ones.
    pub fn rollout(self) -> Option<Attempt> {
        match self {
            Self::FinishOutdated { attempt, .. } => Some(attempt),
            other => other.attempt(),
        }
    }

    /// Whether the step cannot do without the chart.
    pub fn needs_chart(self) -> bool {
        self.attempt().is_some() || matches!(self, Self::Plan(Change::Install | Change::Upgrade))
    }

    /// Whether the step leaves Helm's storage as it is.
    pub fn only_reads_storage(self) -> bool {
        matches!(
            self,
            Self::Inspect | Self::DetectDrift | Self::CorrectDrift | Self::Plan(_)
        )
    }
}

/// Why nothing more will be tried.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Stall {
    /// The retries are spent.
    RetriesExceeded,
    /// A rollback is due and no revision is fit for it.
    MissingRollbackTarget,
}

/// The decision.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Next {
    /// Run this step.
    Run(Step),
    /// The step that is due already ran in this pass; it waits for the next.
    Pause,
    /// Nothing is due.
    Done,
    /// Nothing more will be tried until an input changes.
    Stall(Stall),
}

/// What has happened so far in one reconcile.
#[derive(Clone, Debug, Default)]
pub struct Pass {
    /// An upgrade was requested by annotation and has not run yet.
    pub forced: bool,
    /// The cluster has been compared with the manifest, and nothing is left to correct.
    pub drift_checked: bool,
    /// The steps that have run.
    pub ran: Vec<Step>,
    /// An attempt at earlier inputs has failed, and is to be remediated though no failure is counted.
    pub remedy_due: bool,
    /// A runner's account was not allowed to read the release.
    pub forbidden: bool,
    /// What the last plan found.
    pub outline: Option<Outline>,
}

impl Pass {
    /// Installs and upgrades count as one: a pass makes one attempt.
    fn has_run(&self, step: Step) -> bool {
        let alike = |other: &Step| other.attempt().is_some() && step.attempt().is_some();
        self.ran.iter().any(|other| *other == step || alike(other))
    }
}

/// Picks the next step. `records` holds the newest record first, then those in the history.
pub fn decide(draft: &StatusDraft, state: State, records: &[Record]) -> Next {
    let (spec, pass) = (&draft.release.spec, &draft.pass);
    let unless_spent = |attempt, step| {
        if draft.policy_of(attempt).spent && !pass.forced {
            Next::Stall(Stall::RetriesExceeded)
        } else {
            Next::Run(step)
        }
    };
    let next = match state {
        State::Absent => unless_spent(Attempt::Install, Step::Install),
        State::OutOfSync => unless_spent(Attempt::Upgrade, Step::Upgrade),
        State::Locked => Next::Run(Step::Unlock(records.first().map_or(0, |r| r.version))),
        State::Uninstalling => after_partial_uninstall(draft, records),
        State::Interrupted(step) => Next::Run(step),
        State::Unmanaged => Next::Run(Step::Upgrade),
        State::Failed => after_failure(draft, records),
        State::Untested => Next::Run(Step::Test),
        State::InSync if pass.forced => Next::Run(Step::Upgrade),
        State::InSync if !spec.detects_drift() || pass.drift_checked => Next::Done,
        State::InSync => {
            let corrects = spec.drift_detection.mode == Some(DriftMode::Enabled);
            if corrects && !pass.has_run(Step::CorrectDrift) {
                Next::Run(Step::CorrectDrift)
            } else {
                Next::Run(Step::DetectDrift)
            }
        }
    };
    match next {
        Next::Run(step) if pass.has_run(step) => Next::Pause,
        other => other,
    }
}

/// The spec wants this release, so an uninstall that stopped halfway is undone by an upgrade. Only
/// a remediation that lost its runner goes on, if the spec still asks for such remediation.
fn after_partial_uninstall(draft: &StatusDraft, records: &[Record]) -> Next {
    let left = records.first().and_then(unfinished);
    let was_remedy =
        left.is_some_and(|it| it.work == Work::Uninstall && Intent::read(&it.note).remediated);
    match draft.policy() {
        Some(policy) if was_remedy && policy.remedy == Remedy::Uninstall && policy.remediates() => {
            Next::Run(Step::Remove)
        }
        Some(policy) if policy.spent && policy.retry_interval.is_none() && !draft.pass.forced => {
            Next::Stall(Stall::RetriesExceeded)
        }
        _ => Next::Run(Step::Upgrade),
    }
}

fn after_failure(draft: &StatusDraft, records: &[Record]) -> Next {
    // No failure is counted when the inputs have changed since, so they deserve a try.
    let remediated = |policy: &Policy| {
        policy.retry_interval.is_none() && (policy.failures > 0 || draft.pass.remedy_due)
    };
    let Some(policy) = draft
        .policy()
        .filter(remediated)
        .filter(|_| !draft.pass.forced)
    else {
        return Next::Run(Step::Upgrade);
    };
    if policy.spent && !policy.remediate_last {
        return Next::Stall(Stall::RetriesExceeded);
    }
    if policy.remedy == Remedy::Uninstall {
        return Next::Run(Step::Remove);
    }
    let Some(target) = draft.status.history.rollback_target(policy.ignore_tests) else {
        if policy.failures == 0 {
            return Next::Run(Step::Upgrade);
        }
        return Next::Stall(Stall::MissingRollbackTarget);
    };
    let intact = |record: &Record| record.version == target.version && describes(target, record);
    Next::Run(if records.iter().any(intact) {
        Step::Rollback(target.version)
    } else {
        Step::Upgrade
    })
}
