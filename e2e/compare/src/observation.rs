//! What one side did during one step, and the state in which it came to rest.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum State {
    Ready,
    #[default]
    NotReady,
    /// Not Ready, for a cause that is known to stop only helm-controller.
    Wedged,
    /// The HelmRelease does not exist.
    Gone,
}

/// Objects are named as `Kind/name`, and Helm's records as `Record/release.v1`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Observation {
    pub state: State,
    /// The reason of the Ready condition and, unless it is true, how its message ends.
    pub reason: String,
    /// Every object of today's manifest exists with today's values, and nothing has failed.
    #[serde(skip_serializing_if = "is_default")]
    pub current: bool,
    /// An object that the release waits for has reported a failure.
    #[serde(skip_serializing_if = "is_default")]
    pub failing: bool,
    pub objects: BTreeSet<String>,
    /// Those that the controller deleted, even if it made them again.
    #[serde(skip_serializing_if = "is_default")]
    pub deleted: BTreeSet<String>,
    /// The deleted ones that only failed attempts had written, that held no data and had no `keep`.
    #[serde(skip_serializing_if = "is_default")]
    pub disposable: BTreeSet<String>,
    /// The deleted ones that today's manifest names.
    #[serde(skip_serializing_if = "is_default")]
    pub still_named: BTreeSet<String>,
    /// The objects that a step by hand found to exist.
    #[serde(skip_serializing_if = "is_default")]
    pub found_by_hand: BTreeSet<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub hook_runs: BTreeMap<String, u32>,
    /// The inputs, `.Release.IsInstall` and `.Release.Revision` of each stored rendering.
    #[serde(skip_serializing_if = "is_default")]
    pub renderings: BTreeSet<String>,
    /// Installs and upgrades that stored a record.
    #[serde(skip_serializing_if = "is_default")]
    pub attempts: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub rollbacks: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub uninstalls: u32,
    /// One of the uninstalls was of a revision that this step had made.
    #[serde(skip_serializing_if = "is_default")]
    pub uninstalled_own_attempt: bool,
    /// The failures in status that count against the retries.
    #[serde(skip_serializing_if = "is_default")]
    pub retries_spent: i64,
    #[serde(skip_serializing_if = "is_default")]
    pub runner_killed: bool,
    /// It was wedged when the change in the middle of the step came, which may have hidden that.
    #[serde(skip_serializing_if = "is_default")]
    pub wedged_midway: bool,
    /// The step asked for a forced release.
    #[serde(skip_serializing)]
    pub forced: bool,
    /// The step ended with the HelmRelease suspended.
    #[serde(skip_serializing)]
    pub suspended: bool,
    /// Pinnace made an attempt, and the custom resource lacks a field that the values set.
    #[serde(skip_serializing_if = "is_default")]
    pub dropped_field: bool,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Display for Observation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let json = serde_json::to_string(self).map_err(|_| fmt::Error)?;
        f.write_str(&json.replace('"', "").replace(',', ", "))
    }
}
