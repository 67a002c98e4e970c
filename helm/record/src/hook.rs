//! Hooks. Fields are declared in Helm's order, which digests depend on.

use serde::{Deserialize, Serialize};

use crate::fields::{is_empty, nullable};
use crate::time::or_never;
use crate::words::{closed_words, open_words};
use crate::{Map, Time};

/// An object that is created at a point in a release's life, not with its manifest.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Hook {
    /// The object's name.
    #[serde(skip_serializing_if = "is_empty", deserialize_with = "nullable")]
    pub name: String,
    /// The object's kind.
    #[serde(skip_serializing_if = "is_empty", deserialize_with = "nullable")]
    pub kind: String,
    /// The template that it came from.
    #[serde(skip_serializing_if = "is_empty", deserialize_with = "nullable")]
    pub path: String,
    /// The object, as YAML.
    #[serde(skip_serializing_if = "is_empty", deserialize_with = "nullable")]
    pub manifest: String,
    /// When it runs.
    #[serde(skip_serializing_if = "is_empty", deserialize_with = "nullable")]
    pub events: Vec<HookEvent>,
    /// How it last went.
    #[serde(deserialize_with = "nullable")]
    pub last_run: HookRun,
    /// Lighter hooks run first.
    #[serde(skip_serializing_if = "is_empty", deserialize_with = "nullable")]
    pub weight: i64,
    /// When the object is deleted.
    #[serde(skip_serializing_if = "is_empty", deserialize_with = "nullable")]
    pub delete_policies: Vec<HookPolicy>,
    /// When its pods' logs are shown.
    #[serde(skip_serializing_if = "is_empty", deserialize_with = "nullable")]
    pub output_log_policies: Vec<HookPolicy>,
    /// Fields that another Helm version wrote. They are stored again, but not digested.
    #[serde(flatten)]
    pub unknown: Map,
}

impl Hook {
    /// Whether `helm test` runs it.
    pub fn is_test(&self) -> bool {
        self.events.contains(&HookEvent::Test)
    }
}

/// One run of a hook.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct HookRun {
    /// When it began.
    #[serde(skip_serializing_if = "is_empty", deserialize_with = "or_never")]
    pub started_at: Option<Time>,
    /// When it ended.
    #[serde(skip_serializing_if = "is_empty", deserialize_with = "or_never")]
    pub completed_at: Option<Time>,
    /// How far it got.
    #[serde(deserialize_with = "nullable")]
    pub phase: HookPhase,
}

closed_words! {
    /// How far a hook's run got.
    HookPhase {
        /// It has not run.
        #[default]
        NotRun = "",
        /// It was started, and its outcome was never recorded.
        Unknown = "Unknown",
        /// It is running.
        Running = "Running",
        /// It finished well.
        Succeeded = "Succeeded",
        /// It failed or timed out.
        Failed = "Failed",
    }
}

open_words! {
    /// A point at which hooks run.
    HookEvent {
        /// Before an install.
        PreInstall = "pre-install",
        /// After an install.
        PostInstall = "post-install",
        /// Before an uninstall.
        PreDelete = "pre-delete",
        /// After an uninstall.
        PostDelete = "post-delete",
        /// Before an upgrade.
        PreUpgrade = "pre-upgrade",
        /// After an upgrade.
        PostUpgrade = "post-upgrade",
        /// Before a rollback.
        PreRollback = "pre-rollback",
        /// After a rollback.
        PostRollback = "post-rollback",
        /// On `helm test`.
        Test = "test",
    }
}

open_words! {
    /// When a hook's object is deleted, or its logs are shown.
    HookPolicy {
        /// After it succeeded.
        Succeeded = "hook-succeeded",
        /// After it failed.
        Failed = "hook-failed",
        /// Before it is created again.
        BeforeCreation = "before-hook-creation",
    }
}
