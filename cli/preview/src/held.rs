//! `pinnace plan` and `pinnace approve`: the change that a release holds.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use k8s_openapi::api::core::v1::Secret;
use kube::Api;
use kube::api::{DynamicObject, Patch, PatchParams};
use kube::runtime::wait::await_condition;
use pinnace_api::conditions::{APPROVED, Conditions, READY, Truth};
use pinnace_api::names;
use pinnace_decision::approval::PlanId;
use pinnace_decision::report::{REPORT_KEY, Report};
use pinnace_operate::{ClusterFlags, Connection, Console, printable};
use serde_json::json;

use crate::output::Format;

#[derive(clap::Args)]
pub struct Plan {
    /// The HelmRelease
    name: String,
    /// Have a runner plan again first
    #[arg(long)]
    refresh: bool,
    /// How long --refresh waits, in seconds
    #[arg(long, value_name = "SECONDS", default_value_t = 300)]
    timeout: u64,
    /// The output's format
    #[arg(short, long, default_value = "text")]
    output: Format,
    #[command(flatten)]
    cluster: ClusterFlags,
}

#[derive(clap::Args)]
pub struct Approve {
    /// The HelmRelease
    name: String,
    /// Approve only if this is still the plan, as `pinnace plan` showed it
    #[arg(long)]
    id: Option<String>,
    #[command(flatten)]
    cluster: ClusterFlags,
}

impl Plan {
    pub async fn run(&self) -> Result<()> {
        let connection = self.cluster.connect().await?;
        let mut release = connection.helm_release(&self.name).await?;
        if self.refresh {
            release = self.refreshed(&connection, &release).await?;
        }
        let (id, _) = held(&release)?;
        let secrets = Api::<Secret>::namespaced(connection.client, &connection.namespace);
        let secret = secrets.get_opt(&names::plan_secret(&self.name)).await?;
        let stored = secret.and_then(|secret| secret.data?.remove(REPORT_KEY));
        let report = stored.and_then(|json| serde_json::from_slice::<Report>(&json.0).ok());
        let report = report.filter(|report| report.id == id);
        let report = report.context("the stored plan is missing or out of date; pass --refresh")?;
        Ok(self.output.print(&report)?)
    }

    async fn refreshed(
        &self,
        connection: &Connection,
        release: &DynamicObject,
    ) -> Result<DynamicObject> {
        ensure!(
            annotation(release, names::APPROVAL).is_some(),
            "{} has no annotation {}, so a reconcile would ship its changes; use `pinnace diff`",
            self.name,
            names::APPROVAL
        );
        let token = jiff::Timestamp::now().to_string();
        annotate(connection, &self.name, names::REQUESTED_AT, &token).await?;
        let console = Console::new();
        console.doing("planning");
        let releases = connection
            .helm_releases(Some(&connection.namespace))
            .await?;
        let handled = await_condition(releases, &self.name, |now: Option<&DynamicObject>| {
            now.is_none_or(|now| now.data["status"]["lastHandledReconcileAt"] == token)
        });
        let handled = tokio::time::timeout(Duration::from_secs(self.timeout), handled).await;
        let handled = handled
            .ok()
            .context("no new plan came; see `pinnace status`")?;
        handled?.context("the HelmRelease is gone")
    }
}

impl Approve {
    pub async fn run(&self) -> Result<()> {
        let connection = self.cluster.connect().await?;
        let release = connection.helm_release(&self.name).await?;
        let (id, message) = held(&release)?;
        let mode = annotation(&release, names::APPROVAL).unwrap_or_default();
        ensure!(
            matches!(mode, "manual" | "destructive"),
            "no approval releases a change under {}={mode:?}; set it to manual first",
            names::APPROVAL
        );
        if let Some(given) = self.id.as_ref().filter(|given| **given != id) {
            bail!("the plan is now {id}, not {given}; review it with `pinnace plan`");
        }
        annotate(&connection, &self.name, names::APPROVE, &id).await?;
        let plan = message.split(". Held by ").next().unwrap_or_default();
        let console = Console::new();
        console.done(&format!("Approved. {plan}"));
        if release.data["spec"]["suspend"] == true {
            console.warn("The release is suspended; it ships after `flux resume helmrelease`");
        }
        Ok(())
    }
}

/// The ID and message of the change that is held.
fn held(release: &DynamicObject) -> Result<(String, String)> {
    let name = release.metadata.name.as_deref().unwrap_or_default();
    let conditions = release.data["status"]["conditions"].clone();
    let conditions: Conditions = serde_json::from_value(conditions).unwrap_or_default();
    let message = conditions.message(APPROVED);
    if let Some(id) = PlanId::recorded(&conditions, Truth::False) {
        return Ok((id.to_string(), message.to_owned()));
    }
    if conditions.is(APPROVED, Truth::False) {
        bail!("{name} is held without a plan. {}", printable(message));
    }
    if annotation(release, names::APPROVAL).is_none() {
        bail!(
            "{name} holds no change; annotate it with {}=manual to have its changes held",
            names::APPROVAL
        );
    }
    let state = printable(conditions.message(READY));
    bail!("{name} holds no change ({state}); `pinnace status {name}` says more")
}

fn annotation<'a>(release: &'a DynamicObject, key: &str) -> Option<&'a str> {
    Some(release.metadata.annotations.as_ref()?.get(key)?)
}

async fn annotate(connection: &Connection, name: &str, key: &str, value: &str) -> Result<()> {
    let releases = connection
        .helm_releases(Some(&connection.namespace))
        .await?;
    let patch = Patch::Merge(json!({"metadata": {"annotations": {key: value}}}));
    let params = PatchParams {
        field_manager: Some("pinnace".to_owned()),
        ..PatchParams::default()
    };
    releases.patch(name, &params, &patch).await?;
    Ok(())
}
