//! The decision table: from a state to the next step.

use pinnace_api::helm_release::{Attempt, DriftMode, Remedy};
use pinnace_proto::{Outline, Record};
use serde::{Deserialize, Serialize};

use crate::{Ledger, State, approval::Change, policy::Policy, state::describes};

/// One job for a runner.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub enum Step {
    /// Reads the stored records.
    Inspect,
    /// Installs.
    Install,
    /// Installs over the record of an interrupted install, so that install hooks still run.
    Reinstall,
    /// Upgrades.
    Upgrade,
    /// Runs the chart's tests.
    Test,
    /// Remediates by rolling back to a revision.
    Rollback(u64),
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
            Self::Install | Self::Reinstall => "install",
            Self::Upgrade => "upgrade",
            Self::Test => "test",
            Self::Rollback(_) => "rollback",
            Self::Remove | Self::Uninstall => "uninstall",
            Self::Unlock(_) => "unlock",
            Self::DetectDrift | Self::CorrectDrift => "drift detection",
            Self::Plan(_) => "plan",
        }
    }

    /// The attempt at the spec that this step is, if it is one.
    pub fn attempt(self) -> Option<Attempt> {
        match self {
            Self::Install | Self::Reinstall => Some(Attempt::Install),
            Self::Upgrade => Some(Attempt::Upgrade),
            _ => None,
        }
    }

    /// Whether the step renders the chart.
    pub fn renders(self) -> bool {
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
pub fn decide(ledger: &Ledger, state: State, records: &[Record]) -> Next {
    let (spec, pass) = (&ledger.release.spec, &ledger.pass);
    let unless_spent = |attempt, step| {
        if ledger.policy_of(attempt).spent && !pass.forced {
            Next::Stall(Stall::RetriesExceeded)
        } else {
            Next::Run(step)
        }
    };
    let next = match state {
        State::Absent => unless_spent(Attempt::Install, Step::Install),
        State::OutOfSync => unless_spent(Attempt::Upgrade, Step::Upgrade),
        State::Locked => Next::Run(Step::Unlock(records.first().map_or(0, |r| r.version))),
        State::Uninstalling => Next::Run(Step::Uninstall),
        State::Interrupted => after_interruption(ledger, records),
        State::Unmanaged => Next::Run(Step::Upgrade),
        State::Failed => after_failure(ledger, records),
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

/// Repeats whatever was interrupted.
fn after_interruption(ledger: &Ledger, records: &[Record]) -> Next {
    let status = &ledger.status;
    match (
        status.last_attempted_release_action,
        status.history.latest(),
    ) {
        (Some(Attempt::Install), None) => Next::Run(Step::Reinstall),
        (Some(Attempt::Upgrade), Some(latest))
            if latest.status == "failed" || latest.failed_a_test() =>
        {
            match after_failure(ledger, records) {
                rollback @ Next::Run(Step::Rollback(_)) => rollback,
                _ => Next::Run(Step::Upgrade),
            }
        }
        _ => Next::Run(Step::Upgrade),
    }
}

fn after_failure(ledger: &Ledger, records: &[Record]) -> Next {
    // No failure is counted when the inputs have changed since, so they deserve a try.
    let remediated = |policy: &Policy| policy.retry_interval.is_none() && policy.failures > 0;
    let Some(policy) = ledger
        .policy()
        .filter(remediated)
        .filter(|_| !ledger.pass.forced)
    else {
        return Next::Run(Step::Upgrade);
    };
    if policy.spent && !policy.remediate_last {
        return Next::Stall(Stall::RetriesExceeded);
    }
    if policy.remedy == Remedy::Uninstall {
        return Next::Run(Step::Remove);
    }
    let Some(target) = ledger.status.history.rollback_target(policy.ignore_tests) else {
        return Next::Stall(Stall::MissingRollbackTarget);
    };
    let intact = |record: &Record| record.version == target.version && describes(target, record);
    Next::Run(if records.iter().any(intact) {
        Step::Rollback(target.version)
    } else {
        Step::Upgrade
    })
}
