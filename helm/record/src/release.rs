//! One revision of a release.

use serde::{Deserialize, Serialize};

use crate::fields::{is_empty, nullable};
use crate::time::or_never;
use crate::words::closed_words;
use crate::{Bulk, Chart, Hook, Map, Time};

/// One revision of a release. Clones share their large parts.
///
/// `C` is [`ChartHead`](crate::ChartHead) after a light decode, which therefore cannot be stored.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, bound = "C: Deserialize<'de> + Default")]
pub struct Release<C = Chart> {
    /// The release's name.
    #[serde(deserialize_with = "nullable")]
    pub name: String,
    /// Where its objects go unless they name a namespace.
    #[serde(deserialize_with = "nullable")]
    pub namespace: String,
    /// The revision, from 1.
    #[serde(deserialize_with = "nullable")]
    pub version: u64,
    /// Its state.
    #[serde(deserialize_with = "nullable")]
    pub info: Info,
    /// The chart that was rendered.
    #[serde(deserialize_with = "nullable")]
    pub chart: C,
    /// The values that the user gave.
    #[serde(deserialize_with = "nullable")]
    pub config: Bulk<Map>,
    /// The rendered objects, hooks excepted.
    #[serde(deserialize_with = "nullable")]
    pub manifest: Bulk<String>,
    /// The rendered hooks.
    #[serde(deserialize_with = "nullable")]
    pub hooks: Vec<Hook>,
    /// How its objects were applied. Helm 3 leaves it out, which means client-side.
    pub apply_method: Option<ApplyMethod>,
    /// Fields that another Helm version wrote.
    #[serde(flatten)]
    pub unknown: Map,
}

/// The state of a revision. Fields are declared in Helm's order, which digests depend on.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Info {
    /// When the first revision was made.
    #[serde(skip_serializing_if = "is_empty", deserialize_with = "or_never")]
    pub first_deployed: Option<Time>,
    /// When this revision was made.
    #[serde(skip_serializing_if = "is_empty", deserialize_with = "or_never")]
    pub last_deployed: Option<Time>,
    /// When it was uninstalled.
    #[serde(skip_serializing_if = "is_empty", deserialize_with = "or_never")]
    pub deleted: Option<Time>,
    /// What last happened, for people.
    #[serde(skip_serializing_if = "is_empty", deserialize_with = "nullable")]
    pub description: String,
    /// What last happened.
    #[serde(deserialize_with = "nullable")]
    pub status: Status,
    /// The rendered NOTES.txt.
    #[serde(skip_serializing_if = "is_empty", deserialize_with = "nullable")]
    pub notes: String,
    /// Fields that another Helm version wrote. They are stored again, but not digested.
    #[serde(flatten)]
    pub unknown: Map,
}

closed_words! {
    /// Where a revision stands.
    Status {
        /// Helm could not tell.
        #[default]
        Unknown = "unknown",
        /// It is the one in the cluster.
        Deployed = "deployed",
        /// It was uninstalled, and its history kept.
        Uninstalled = "uninstalled",
        /// A later revision replaced it.
        Superseded = "superseded",
        /// Its action failed.
        Failed = "failed",
        /// It is being uninstalled.
        Uninstalling = "uninstalling",
        /// It is being installed.
        PendingInstall = "pending-install",
        /// It is being upgraded to.
        PendingUpgrade = "pending-upgrade",
        /// It is being rolled back to.
        PendingRollback = "pending-rollback",
    }
}

impl Status {
    /// Whether it locks the release against other writers.
    pub fn is_pending(self) -> bool {
        matches!(
            self,
            Self::PendingInstall | Self::PendingUpgrade | Self::PendingRollback
        )
    }
}

closed_words! {
    /// How objects are sent to the cluster.
    ApplyMethod {
        /// As patches that the client computes.
        #[default]
        ClientSide = "csa",
        /// By server-side apply.
        ServerSide = "ssa",
    }
}
