//! Which changes are held, and what releases them.
//!
//! All that the gate remembers is in the conditions Approved and Plan.

use std::{fmt, str::FromStr};

use pinnace_api::{
    conditions::{APPROVED, Conditions, PLAN, Truth},
    helm_release::{HelmRelease, Spec},
    names,
};
use pinnace_record::{Algorithm, Digest};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{StatusDraft, Step, Wanted, report::Report};

/// The reason of Approved while a change is held, and of Ready.
pub const AWAITING: &str = "AwaitingApproval";
/// The reason of Approved while a forced upgrade is held.
pub const FORCE_AWAITING: &str = "ForceAwaitingApproval";
/// The reason of Approved once an ID has released the change.
pub const GRANTED: &str = "ApprovalGranted";
/// The reason of Approved for a change that went ahead without one.
pub const NOT_REQUIRED: &str = "ApprovalNotRequired";

/// What the approval annotation asks for.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Mode {
    /// Every change is held.
    Manual,
    /// Uninstalls are held, and changes that would delete data.
    Destructive,
    /// Every change is held, and no ID releases it.
    Never,
    /// A misspelling must not ship anything, so this is as `Never`.
    Unknown,
}

impl Mode {
    /// `None` without the annotation.
    pub fn of(release: &HelmRelease) -> Option<Self> {
        Some(match release.annotation(names::APPROVAL)? {
            "manual" => Self::Manual,
            "destructive" => Self::Destructive,
            "never" => Self::Never,
            _ => Self::Unknown,
        })
    }

    /// As the reason of the Plan condition.
    pub(crate) fn reason(self) -> &'static str {
        match self {
            Self::Manual => "Manual",
            Self::Destructive => "Destructive",
            Self::Never => "Never",
            Self::Unknown => "Unknown",
        }
    }

    /// Whether an ID can release a change.
    pub fn takes_approvals(self) -> bool {
        matches!(self, Self::Manual | Self::Destructive)
    }
}

/// A step that can be held.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub enum Change {
    /// An install.
    Install,
    /// An upgrade.
    Upgrade,
    /// An uninstall that is no remediation.
    Uninstall,
}

impl Change {
    /// The step that makes the change.
    pub fn step(self) -> Step {
        match self {
            Self::Install => Step::Install,
            Self::Upgrade => Step::Upgrade,
            Self::Uninstall => Step::Uninstall,
        }
    }

    /// The change that a step of the decision table would make. Its other steps only remedy or
    /// finish what was approved.
    pub fn of(step: Step) -> Option<Self> {
        match step {
            Step::Install => Some(Self::Install),
            Step::Upgrade => Some(Self::Upgrade),
            Step::Inspect
            | Step::Resume(_)
            | Step::FinishOutdated { .. }
            | Step::Test
            | Step::Rollback(_)
            | Step::ResumeRollback(_)
            | Step::Remove
            | Step::Uninstall
            | Step::Unlock(_)
            | Step::DetectDrift
            | Step::CorrectDrift
            | Step::Plan(_) => None,
        }
    }
}

/// Names a plan, as `INPUTS-REVISION-DELETIONS`.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct PlanId {
    inputs: String,
    revision: u64,
    deletions: String,
}

impl PlanId {
    /// The plan that the Approved condition is about, if it has this status.
    pub fn recorded(conditions: &Conditions, truth: Truth) -> Option<Self> {
        let approved = conditions.get(APPROVED).filter(|it| it.status == truth)?;
        match conditions.get(PLAN) {
            Some(plan) => plan.message.parse().ok(),
            None => Self::of_format_1(&approved.message),
        }
    }

    /// A status of format 1 has no Plan condition. It gains one when the change is next planned.
    fn of_format_1(approved: &str) -> Option<Self> {
        let (id, _) = approved.strip_prefix("Plan ")?.split_once(':')?;
        id.parse().ok()
    }
}

impl fmt::Display for PlanId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}-{}-{}", self.inputs, self.revision, self.deletions)
    }
}

impl FromStr for PlanId {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let parts: Vec<_> = text.split('-').collect();
        let [inputs, revision, deletions] = parts[..] else {
            return Err(());
        };
        Ok(Self {
            inputs: inputs.to_owned(),
            revision: revision.parse().map_err(drop)?,
            deletions: deletions.to_owned(),
        })
    }
}

/// What the gate does next.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Verdict {
    /// The change was released before, and is being retried.
    Proceed,
    /// A runner must say what the change would do.
    Plan,
    /// The change is held, and its plan is current.
    Hold,
}

/// A change that is due, before it is planned.
#[derive(Clone, Debug)]
pub struct Proposal {
    /// What the annotation asks for.
    pub mode: Mode,
    /// What is due.
    pub change: Change,
    inputs: String,
    revision: u64,
}

fn digest(value: &Value, length: usize) -> String {
    let digest = Digest::of(Algorithm::Sha256, value.to_string().as_bytes());
    digest.hex()[..length].to_owned()
}

impl Proposal {
    /// `None` for a release without the annotation. `revision` is the newest stored, or 0.
    pub fn new(
        release: &HelmRelease,
        change: Change,
        wanted: &Wanted,
        artifact_digest: &str,
        revision: u64,
    ) -> Option<Self> {
        let mode = Mode::of(release)?;
        // The fields that say when to release and what to watch, and those that `wanted` stands for.
        let mut spec = json!(Spec {
            values: None,
            values_from: Vec::new(),
            ..release.spec.clone()
        });
        for field in ["interval", "suspend", "dependsOn", "driftDetection"] {
            spec[field] = Value::Null;
        }
        // A failed install may be retried as an upgrade, and a failed upgrade as an install.
        let removal = change == Change::Uninstall;
        let metadata = &release.metadata;
        let deleted = metadata.deletion_timestamp.is_some();
        let inputs = json!([
            metadata.uid,
            deleted,
            removal,
            wanted,
            artifact_digest,
            spec
        ]);
        Some(Self {
            mode,
            change,
            inputs: digest(&inputs, 16),
            revision,
        })
    }

    /// Judges the change by what the status remembers.
    pub fn verdict(&self, draft: &StatusDraft) -> Verdict {
        let conditions = &draft.status.conditions;
        let same_inputs = |id: &PlanId| id.inputs == self.inputs;
        let released = PlanId::recorded(conditions, Truth::True).is_some_and(|id| same_inputs(&id));
        let granted = conditions.reason(APPROVED) == GRANTED;
        if released && (self.mode == Mode::Destructive || (self.mode == Mode::Manual && granted)) {
            return Verdict::Proceed;
        }
        let current = PlanId::recorded(conditions, Truth::False).is_some_and(|id| {
            same_inputs(&id) && id.revision == self.revision && !self.is_approved(draft, &id)
        });
        if current && draft.is_held_by_same_mode() && !draft.is_requested() {
            Verdict::Hold
        } else {
            Verdict::Plan
        }
    }

    /// The ID of the plan with this report.
    pub fn id(&self, report: &Report) -> PlanId {
        let mut deleted: Vec<_> = (report.changes.iter())
            .filter(|entry| entry.is_deletion() || entry.destructive)
            .map(|entry| {
                (
                    &entry.api_version,
                    &entry.kind,
                    &entry.namespace,
                    &entry.name,
                )
            })
            .collect();
        deleted.sort();
        PlanId {
            inputs: self.inputs.clone(),
            revision: self.revision,
            deletions: digest(&json!([self.change, deleted]), 8),
        }
    }

    /// Why a change that has just been planned may go ahead, if it may.
    pub fn release(&self, draft: &StatusDraft, report: &Report) -> Option<&'static str> {
        let harmless = self.change != Change::Uninstall
            && !report.changes.iter().any(|entry| entry.destructive);
        if self.is_approved(draft, &self.id(report)) {
            Some(GRANTED)
        } else {
            (self.mode == Mode::Destructive && harmless).then_some(NOT_REQUIRED)
        }
    }

    fn is_approved(&self, draft: &StatusDraft, id: &PlanId) -> bool {
        let given = draft.release.annotation(names::APPROVE);
        self.mode.takes_approvals() && given.is_some_and(|given| given.trim() == id.to_string())
    }
}
