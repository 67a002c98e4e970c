//! What `pinnace-manager --dry-run` prints: one JSON line for each release, then one to end.

use serde::{Deserialize, Serialize};

/// One line of the report.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Line {
    /// What the manager would do with one release.
    Release(Finding),
    /// The report is complete.
    End {
        /// The number of findings, so that a reader can tell that it missed none.
        releases: usize,
        /// The runner that started and answered, or why none did.
        runner: Result<String, String>,
    },
}

/// What the manager would do with one release.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Finding {
    /// The HelmRelease's namespace.
    pub namespace: String,
    /// Its name.
    pub name: String,
    /// What would become of it.
    pub outcome: Outcome,
    /// The action that would run, or why the release would not be Ready.
    pub detail: String,
}

/// What would become of a release.
#[derive(Clone, Copy, Debug, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
pub enum Outcome {
    /// It would stay Ready.
    Unchanged,
    /// It is suspended.
    Suspended,
    /// It would stay not Ready, for the reason that it has now.
    StillNotReady,
    /// Something that does not stop it now would stop it.
    Obstructed,
    /// A Helm action would run.
    Changed,
}
