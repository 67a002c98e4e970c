//! A history: what a user and a cluster do to one release, as plain data.

use std::collections::BTreeSet;
use std::fmt::{self, Debug, Display};

use serde::{Deserialize, Serialize};

/// The HelmRelease is created by the first step, with that step's changes already made.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct History {
    pub settings: BTreeSet<Setting>,
    pub steps: Vec<Step>,
}

/// A departure from Flux's defaults, or from the bare chart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Setting {
    OneRetry,
    RemediateLastFailure,
    UninstallFailedUpgrade,
    RetryOnFailure,
    CleanupOnFail,
    KeepHistory,
    Replace,
    MaxHistoryTwo,
    ClientSideApply,
    LegacyWait,
    NoWait,
    CrdInFolder,
    CrdInTemplates,
    /// The chart has this hook. A test hook also turns tests on.
    Hook(Hook),
    /// The first values include this object.
    With(Thing),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Hook {
    PreInstall,
    PostInstall,
    PreUpgrade,
    PostUpgrade,
    PreRollback,
    PostRollback,
    PreDelete,
    PostDelete,
    Test,
}

/// An object that the values can add and remove.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Thing {
    Secret,
    Claim,
    /// A ConfigMap marked `keep`, with the same name in every release.
    Kept,
    /// A ConfigMap, which can become a hook.
    Extra,
    /// A custom resource whose controller reports on it.
    Database,
}

/// Something that can fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Part {
    Hook(Hook),
    Workload,
    Database,
    /// The write of one ConfigMap: invalid by its values, or made immutable from outside.
    Object,
}

/// Changes that are made together, after which the release comes to rest.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Step {
    pub changes: Vec<Change>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub midway: Option<Midway>,
}

/// Holds a hook or the workload while something else happens.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Midway {
    pub held: Part,
    pub change: Change,
    /// How the held part ends afterwards.
    pub passes: bool,
}

/// Changes of a name, a namespace or a setting go back when they are made again.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Change {
    EditValues,
    Add(Thing),
    Remove(Thing),
    ExtraBecomesHook,
    FailByValues(Part),
    MendValues,
    FailOutside(Part),
    MendOutside,
    NewChartVersion,
    RenameChart,
    UnloadableChart,
    /// Adds a field to the CRD, and uses it in the resource.
    GrowCrd,
    /// Renames the field that the resource uses, in both.
    RenameCrdField,
    RenameRelease,
    MoveTarget,
    MoveStorage,
    Toggle(Setting),
    /// Takes back the last edit of the values, the chart or the names.
    Revert,
    Force,
    Reset,
    Suspend,
    Resume,
    MakeByHand(Thing),
    KeepByHand(Thing),
    DeleteByHand(Thing),
    DeleteRelease,
    RecreateRelease,
    /// The baseline stays with helm-controller.
    SwitchController,
    /// The baseline suffers no fault.
    KillRunner,
}

/// A variant's name as the chart spells it: `PreInstall` is `pre-install`.
pub fn chart_name(variant: &impl Debug) -> String {
    let mut name = String::new();
    for letter in format!("{variant:?}").chars() {
        if letter.is_uppercase() && !name.is_empty() {
            name.push('-');
        }
        name.push(letter.to_ascii_lowercase());
    }
    name
}

impl Part {
    pub fn chart_name(self) -> String {
        match self {
            Self::Hook(hook) => chart_name(&hook),
            other => chart_name(&other),
        }
    }
}

impl Step {
    /// Its changes, with the one that is made midway.
    pub fn all_changes(&self) -> impl Iterator<Item = Change> {
        let midway = self.midway.iter().map(|midway| midway.change);
        self.changes.iter().copied().chain(midway)
    }
}

impl Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let changes: Vec<_> = self.changes.iter().map(|c| format!("{c:?}")).collect();
        if changes.is_empty() {
            f.write_str("Reconcile")?;
        }
        f.write_str(&changes.join(" + "))?;
        if let Some(Midway {
            held,
            change,
            passes,
        }) = &self.midway
        {
            let end = if *passes { "passes" } else { "fails" };
            write!(
                f,
                "; {change:?} during {}, which then {end}",
                held.chart_name()
            )?;
        }
        Ok(())
    }
}

impl Display for History {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "  settings: {:?}", self.settings)?;
        for (number, step) in (1..).zip(&self.steps) {
            write!(f, "\n  {number}. {step}")?;
        }
        Ok(())
    }
}
