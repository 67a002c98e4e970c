//! The settings of each Helm action.

use kube::KubeSchema;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Duration;

/// Settings of every action that changes objects.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Conduct {
    /// Overrides the HelmRelease's timeout.
    pub timeout: Option<Duration>,
    /// Does not wait for objects.
    pub disable_wait: bool,
    /// Runs no hooks.
    pub disable_hooks: bool,
}

/// Settings of the actions that render the chart.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Rollout {
    /// Timeout, waiting and hooks.
    #[serde(flatten)]
    pub conduct: Conduct,
    /// What follows a failure.
    pub strategy: Option<Strategy>,
    /// Does not wait for Jobs to finish.
    pub disable_wait_for_jobs: bool,
    /// Refuses existing objects that do not belong to the release.
    pub disable_take_ownership: bool,
    /// Does not check objects against the cluster's schemas.
    #[serde(rename = "disableOpenAPIValidation")]
    pub disable_open_api_validation: bool,
    /// Does not check values against values.schema.json.
    pub disable_schema_validation: bool,
    /// What to do with the chart's crds folder.
    pub crds: Option<CrdPolicy>,
}

/// How to install.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Install {
    /// Settings shared with upgrades.
    #[serde(flatten)]
    pub rollout: Rollout,
    /// Retries after a failure, with an uninstall before each.
    pub remediation: Remediation,
    /// Reuses the name of a failed or uninstalled release.
    pub replace: bool,
    /// Has no effect, as in Flux. Use `crds: Skip`.
    #[serde(rename = "skipCRDs")]
    pub skip_crds: bool,
    /// Creates targetNamespace. It is never deleted.
    pub create_namespace: bool,
    /// Uses server-side apply. Defaults to true.
    pub server_side_apply: Option<bool>,
}

/// How to upgrade.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Upgrade {
    /// Settings shared with installs.
    #[serde(flatten)]
    pub rollout: Rollout,
    /// Settings shared with rollbacks.
    #[serde(flatten)]
    pub update: Update,
    /// Retries after a failure, with a rollback or uninstall before each.
    pub remediation: UpgradeRemediation,
    /// Lays the new values over the stored ones.
    pub preserve_values: bool,
    /// What a new chart name causes. Defaults to Reinstall.
    pub chart_name_change_strategy: Option<ChartNameChange>,
}

/// Settings of the actions that update objects.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Update {
    /// Replaces objects instead of patching them. Ignored under server-side apply.
    pub force: bool,
    /// Deletes the objects that a failed action created.
    pub cleanup_on_fail: bool,
    /// Whether to use server-side apply. Defaults to auto: as the stored release did.
    pub server_side_apply: Option<ApplyMode>,
}

/// How to roll back.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Rollback {
    /// Timeout, waiting and hooks.
    #[serde(flatten)]
    pub conduct: Conduct,
    /// Settings shared with upgrades.
    #[serde(flatten)]
    pub update: Update,
    /// Does not wait for Jobs to finish.
    pub disable_wait_for_jobs: bool,
    /// Has no effect, as in Flux.
    pub recreate: bool,
}

/// How to uninstall.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Uninstall {
    /// Timeout, waiting and hooks.
    #[serde(flatten)]
    pub conduct: Conduct,
    /// Keeps Helm's records.
    pub keep_history: bool,
    /// What happens to the objects' dependents.
    pub deletion_propagation: Propagation,
}

/// How to test.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Test {
    /// Runs the chart's tests after each install and upgrade.
    pub enable: bool,
    /// Overrides the HelmRelease's timeout.
    pub timeout: Option<Duration>,
    /// A failed test leaves the release Ready.
    pub ignore_failures: bool,
    /// Tests to run or leave out.
    pub filters: Vec<TestFilter>,
}

impl Test {
    /// The names in the filters that exclude, or in those that do not.
    pub fn filtered(&self, exclude: bool) -> impl Iterator<Item = &str> {
        let filters = self
            .filters
            .iter()
            .filter(move |filter| filter.exclude == exclude);
        filters.map(|filter| filter.name.as_str())
    }

    /// Whether the filters let this test run.
    pub fn selects(&self, name: &str) -> bool {
        let listed = |exclude| self.filtered(exclude).any(|filtered| filtered == name);
        !listed(true) && (listed(false) || self.filtered(false).next().is_none())
    }
}

/// A test to run or leave out.
#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
pub struct TestFilter {
    /// The test hook's name.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
    /// Leaves it out.
    #[serde(default)]
    pub exclude: bool,
}

/// What follows a failure.
#[derive(Clone, Debug, Deserialize, KubeSchema, PartialEq, Serialize)]
#[x_kube(validation = Rule::new("!has(self.retryInterval) || self.name == 'RetryOnFailure'").message(".retryInterval can only be set when .name is 'RetryOnFailure'"))]
#[serde(rename_all = "camelCase")]
pub struct Strategy {
    /// RemediateOnFailure (the default) or RetryOnFailure.
    pub name: StrategyName,
    /// The wait between retries. Defaults to 5m.
    pub retry_interval: Option<Duration>,
}

/// What follows a failure.
#[derive(Clone, Copy, Debug, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
pub enum StrategyName {
    /// The remediation settings apply.
    RemediateOnFailure,
    /// An upgrade at each retry interval.
    RetryOnFailure,
}

/// Retries after a failure.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Remediation {
    /// How many. Negative is endless.
    pub retries: i64,
    /// Overrides test.ignoreFailures.
    pub ignore_test_failures: Option<bool>,
    /// Remediates when no retry is left. Defaults to false, or to true for upgrades with retries.
    pub remediate_last_failure: Option<bool>,
}

/// Retries after a failed upgrade.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(default)]
pub struct UpgradeRemediation {
    /// Settings shared with installs.
    #[serde(flatten)]
    pub common: Remediation,
    /// rollback (the default) or uninstall.
    pub strategy: Option<Remedy>,
}

/// How a failed release is undone.
#[derive(Clone, Copy, Debug, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Remedy {
    /// Roll back to the last good revision.
    Rollback,
    /// Uninstall.
    Uninstall,
}

/// What to do with a chart's crds folder.
#[derive(Clone, Copy, Debug, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
pub enum CrdPolicy {
    /// Nothing.
    Skip,
    /// Create missing CRDs.
    Create,
    /// Create missing CRDs and update the others.
    CreateReplace,
}

/// Whether to use server-side apply.
#[derive(Clone, Copy, Debug, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ApplyMode {
    /// Yes.
    Enabled,
    /// No.
    Disabled,
    /// As the stored release did.
    Auto,
}

/// What a new chart name causes.
#[derive(Clone, Copy, Debug, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
pub enum ChartNameChange {
    /// An upgrade.
    InPlaceUpdate,
    /// An uninstall and an install.
    Reinstall,
}

/// What happens to a deleted object's dependents.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Propagation {
    /// They go after it.
    #[default]
    Background,
    /// They go before it.
    Foreground,
    /// They stay.
    Orphan,
}
