//! `pinnace install`: the embedded chart, as a release that `helm` can manage too.

use anyhow::{Context, Result, bail};
use pinnace_api::source;
use pinnace_chart::Values;
use pinnace_format::values::merge;
use pinnace_record::{Labels, OWNER_NAME_LABEL};

use crate::block_on;
use crate::output::print;
use crate::system_namespace::chart::{self, ChartFlags, Release};
use crate::system_namespace::flux::HelmController;
use crate::system_namespace::installation::DEFAULT_RELEASE;
use crate::system_namespace::{SystemFlags, SystemNamespace};

pub const NO_SOURCES: &str = "Flux's source CRDs are missing, so releases have no charts to use; \
                              run `flux install --components source-controller`";

#[derive(clap::Args)]
pub struct Arguments {
    /// The Helm release's name
    #[arg(long, default_value = DEFAULT_RELEASE)]
    name: String,
    /// Print the manifests, and touch no cluster
    #[arg(long)]
    export: bool,
    /// Forget the values of earlier installs, which are otherwise kept
    #[arg(long, conflicts_with = "export")]
    reset_values: bool,
    /// Free a revision that a killed install left pending
    #[arg(long, conflicts_with = "export")]
    unlock: bool,
    #[command(flatten)]
    system: SystemFlags,
    #[command(flatten)]
    chart: ChartFlags,
}

impl Arguments {
    pub(crate) fn run(&self) -> Result<()> {
        let values = self.chart.values()?;
        if self.export {
            return print(&chart::export(&self.name, self.system.namespace(), values)?);
        }
        block_on(self.install(values))
    }

    async fn install(&self, given: Values) -> Result<()> {
        let system = self.system.open().await?;
        let release = Release::open(&system, &self.name, Labels::new()).await?;
        let mut values = Values::new();
        if !self.reset_values {
            values = release.values().await?;
        }
        merge(&mut values, given);
        match &release.newest {
            None => refuse_beside_helm_controller(&system, &values).await?,
            Some(newest) => {
                if let Some(owner) = newest.labels.get(OWNER_NAME_LABEL) {
                    bail!(
                        "the HelmRelease {owner} manages Pinnace, and would undo this; change it instead"
                    );
                }
            }
        }
        if self.unlock {
            release.unlock().await?;
        }
        let applied = release.apply(values).await;
        let notes = applied.context("the install failed; mend the cause and repeat it")?;
        system.console.done(&notes);
        let sources = system.connection.served(source::GROUP, "HelmChart").await?;
        if sources.is_none() {
            system.console.warn(NO_SOURCES);
        }
        let namespace = system.namespace();
        (system.console).done(&format!("to try a runner: pinnace check -n {namespace}"));
        Ok(())
    }
}

/// Pinnace would take the Lease at helm-controller's next restart, with no proof and another trust policy.
async fn refuse_beside_helm_controller(system: &SystemNamespace, values: &Values) -> Result<()> {
    let flags = values.get("flags");
    let shard = flags.and_then(|flags| flags["watch-label-selector"].as_str());
    for controller in HelmController::all(system).await? {
        if controller.competes_with(shard.unwrap_or_default()) {
            bail!(
                "{} is running in {}; `pinnace takeover` installs Pinnace in its place",
                controller.0.name,
                system.namespace()
            );
        }
    }
    Ok(())
}
