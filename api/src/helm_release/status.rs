//! What a HelmRelease reports. Tenants may edit it, so it grants nothing.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::History;
use crate::{conditions::Conditions, is_default};

/// The observed state of the release.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    /// The last generation that was reconciled to an end.
    #[serde(skip_serializing_if = "is_default")]
    pub observed_generation: i64,
    /// The digest of the post-renderers last released.
    #[serde(skip_serializing_if = "is_default")]
    pub observed_post_renderers_digest: String,
    /// The digest of the common metadata last released.
    #[serde(skip_serializing_if = "is_default")]
    pub observed_common_metadata_digest: String,
    /// The conditions.
    #[serde(skip_serializing_if = "is_default")]
    pub conditions: Conditions,
    /// The HelmChart made from the chart template, as `namespace/name`.
    #[serde(skip_serializing_if = "is_default")]
    pub helm_chart: String,
    /// The namespace of Helm's records.
    #[serde(skip_serializing_if = "is_default")]
    pub storage_namespace: String,
    /// Revisions back to the last good one, newest first.
    #[serde(skip_serializing_if = "is_default")]
    pub history: History,
    /// The release's objects.
    #[serde(skip_serializing_if = "is_default")]
    pub inventory: Option<Inventory>,
    /// Failed actions since the inputs changed.
    #[serde(skip_serializing_if = "is_default")]
    pub failures: i64,
    /// Failed installs since the inputs changed.
    #[serde(skip_serializing_if = "is_default")]
    pub install_failures: i64,
    /// Failed upgrades since the inputs changed.
    #[serde(skip_serializing_if = "is_default")]
    pub upgrade_failures: i64,
    /// The generation last tried.
    #[serde(skip_serializing_if = "is_default")]
    pub last_attempted_generation: i64,
    /// The chart version last tried.
    #[serde(skip_serializing_if = "is_default")]
    pub last_attempted_revision: String,
    /// The OCI digest last tried.
    #[serde(skip_serializing_if = "is_default")]
    pub last_attempted_revision_digest: String,
    /// The digest of the values last tried.
    #[serde(skip_serializing_if = "is_default")]
    pub last_attempted_config_digest: String,
    /// The action last tried, which picks the remediation settings.
    #[serde(skip_serializing_if = "is_default")]
    pub last_attempted_release_action: Option<Attempt>,
    /// How long that action took.
    #[serde(skip_serializing_if = "is_default")]
    pub last_attempted_release_action_duration: String,
    /// The SHA-1 of the values last tried, as v2beta1 stored it.
    #[serde(skip_serializing_if = "is_default")]
    pub last_attempted_values_checksum: String,
    /// The last revision, as v2beta1 stored it.
    #[serde(skip_serializing_if = "is_default")]
    pub last_release_revision: i64,
    /// The last reconcile.fluxcd.io/requestedAt handled.
    #[serde(skip_serializing_if = "is_default")]
    pub last_handled_reconcile_at: String,
    /// The last reconcile.fluxcd.io/forceAt handled.
    #[serde(skip_serializing_if = "is_default")]
    pub last_handled_force_at: String,
    /// The last reconcile.fluxcd.io/resetAt handled.
    #[serde(skip_serializing_if = "is_default")]
    pub last_handled_reset_at: String,
}

impl Status {
    /// Forgets all failures.
    pub fn clear_failures(&mut self) {
        (self.failures, self.install_failures, self.upgrade_failures) = (0, 0, 0);
    }
}

/// An action that releases the spec.
#[derive(Clone, Copy, Debug, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Attempt {
    /// An install.
    Install,
    /// An upgrade.
    Upgrade,
}

impl Attempt {
    /// The action's name in messages.
    pub fn name(self) -> &'static str {
        match self {
            Self::Install => "install",
            Self::Upgrade => "upgrade",
        }
    }
}

/// The manifest's objects and the chart's CRDs.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
pub struct Inventory {
    /// The objects.
    pub entries: Vec<InventoryEntry>,
}

/// One object of a release.
#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
pub struct InventoryEntry {
    /// `namespace_name_group_kind`.
    pub id: Box<str>,
    /// The API version, without its group.
    pub v: Box<str>,
}

/// The parts of an inventory entry's ID.
#[derive(Debug, PartialEq)]
pub struct InventoryObject<'a> {
    /// Empty for a cluster-scoped object.
    pub namespace: &'a str,
    /// The object's name.
    pub name: String,
    /// Empty for the core group.
    pub group: &'a str,
    /// The object's kind.
    pub kind: &'a str,
}

impl InventoryEntry {
    /// Takes the ID apart. It spells the colons of RBAC names as two underscores.
    pub fn object(&self) -> Option<InventoryObject<'_>> {
        let (namespace, rest) = self.id.split_once('_')?;
        let (rest, kind) = rest.rsplit_once('_')?;
        let (name, group) = rest.rsplit_once('_')?;
        Some(InventoryObject {
            namespace,
            name: name.replace("__", ":"),
            group,
            kind,
        })
    }
}
