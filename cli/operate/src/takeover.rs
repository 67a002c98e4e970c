//! `pinnace takeover`: each helm-controller is replaced by a Pinnace with its flags and its Lease.
//!
//! Pinnace is ready, though held back, before helm-controller is stopped. The Lease keeps the two
//! from working at once, and the pause lapses if this process dies, so one of them always works.
//! All shards are switched, or none.

mod proof;

use anyhow::{Context, Result, anyhow, ensure};
use pinnace_chart::Values;
use pinnace_format::{values::merge, yaml};
use pinnace_record::Labels;
use serde_json::json;

use crate::connection::explain;
use crate::output::print;
use crate::system_namespace::chart::{ChartFlags, Release, overlay};
use crate::system_namespace::flux::HelmController;
use crate::system_namespace::installation::Installation;
use crate::system_namespace::pause::Pauses;
use crate::system_namespace::{Seen, SystemFlags, SystemNamespace};
use crate::{block_on, handback};

/// Label of the Helm records of a release that a takeover made, and so may remove again.
const BY_TAKEOVER: &str = "pinnace.dev/takeover";

#[derive(clap::Args)]
pub struct Arguments {
    /// Stop after the first proof
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    system: SystemFlags,
    #[command(flatten)]
    chart: ChartFlags,
}

/// A helm-controller, and the release that is to replace it.
struct Shard<'a> {
    controller: &'a HelmController,
    release: String,
    values: Values,
}

impl Arguments {
    pub(crate) fn run(&self) -> Result<()> {
        let given = self.chart.values()?;
        block_on(async {
            let system = self.system.open().await?;
            let mut controllers = HelmController::all(&system).await?;
            controllers.retain(|controller| controller.working_replicas().is_some());
            ensure!(
                !controllers.is_empty(),
                "no helm-controller is running in {}; check --namespace, or run `pinnace install`",
                system.namespace()
            );
            let mut pauses = Pauses::new();
            let outcome = Box::pin(self.attempt(&system, &controllers, &given, &mut pauses)).await;
            pauses.lift(&system).await;
            for controller in &controllers {
                proof::dismantle(&system.undeterred(), &controller.successor()).await;
            }
            outcome?;
            print_git_patch(&system, &controllers)
        })
    }

    async fn attempt(
        &self,
        system: &SystemNamespace,
        controllers: &[HelmController],
        given: &Values,
        pauses: &mut Pauses,
    ) -> Result<()> {
        let mut shards = Vec::new();
        for controller in controllers {
            let (name, release) = (&controller.0.name, controller.successor());
            if !self.dry_run {
                pauses.place(system, &release).await?;
            }
            let installation = Installation::named(system, &release).await?;
            if installation.leader(system).await?.is_none() {
                shards.push(Shard::plan(system, controller, &installation, given).await?);
                continue;
            }
            // An earlier takeover got this far, and Flux may have started a standby since.
            if !self.dry_run {
                controller.stand_down(system).await?;
            }
            (system.console).done(&format!("{release} has already replaced {name}"));
        }
        if shards.is_empty() {
            return Ok(());
        }
        let first_proof = async {
            for shard in &shards {
                proof::set_up(system, shard).await?;
            }
            proof::run(system, &shards).await
        };
        (first_proof.await).context("nothing was switched")?;
        if self.dry_run {
            (system.console).done("a takeover would succeed; run it without --dry-run");
            return Ok(());
        }
        let Err(error) = Box::pin(switch(system, &shards, pauses)).await else {
            return Ok(());
        };
        let cause = explain(&error);
        system
            .console
            .warn("the takeover failed, and is being undone");
        Err(match undo(&system.undeterred(), &shards, pauses).await {
            Ok(()) => anyhow!("helm-controller is back at work: {cause}"),
            Err(second) => anyhow!(
                "{cause}\nUndoing that failed too: {}\n`pinnace check` shows which controller is at \
                 work; `pinnace takeover` or `pinnace handback` finishes the switch either way",
                explain(&second)
            ),
        })
    }
}

impl<'a> Shard<'a> {
    async fn plan(
        system: &SystemNamespace,
        controller: &'a HelmController,
        installation: &Installation,
        given: &Values,
    ) -> Result<Self> {
        let (name, release) = (&controller.0.name, installation.release.clone());
        controller.check_replaceable(system).await?;
        let stored = Release::open(system, &release, Labels::new()).await?.newest;
        let is_free = match stored {
            Some(stored) => stored.labels.contains_key(BY_TAKEOVER),
            None => installation.manager.is_none(),
        };
        ensure!(
            is_free,
            "{release} is already installed beside {name}; `pinnace uninstall` it first"
        );
        let equivalent = controller.equivalent_values()?;
        let mut values = equivalent.clone();
        merge(&mut values, given.clone());
        overlay(&mut values, json!({"fullnameOverride": release}));
        let differs = |flag: &&str| values["flags"].get(flag) != equivalent["flags"].get(flag);
        ensure!(
            !["watch-label-selector", "watch-all-namespaces", "dry-run"]
                .iter()
                .any(differs),
            "{release} must reconcile the same releases as {name}; change that after the takeover, \
             with `pinnace install`"
        );
        let retrusted = values["trustedNamespaces"] != equivalent["trustedNamespaces"]
            || ["default-service-account", "no-cross-namespace-refs"]
                .iter()
                .any(differs);
        let trust = controller.trust();
        if retrusted {
            (system.console).warn(&format!(
                "your values change {name}'s trust policy, by which {trust}"
            ));
        } else {
            (system.console).done(&format!(
                "{release} keeps {name}'s flags and trust policy: {trust}"
            ));
        }
        if controller.has_helm_3() {
            (system.console).done(&format!(
                "{name} has Helm 3, so the gate UseHelm3Defaults is set"
            ));
        }
        Ok(Self {
            controller,
            release,
            values,
        })
    }
}

async fn switch(system: &SystemNamespace, shards: &[Shard<'_>], pauses: &mut Pauses) -> Result<()> {
    for shard in shards {
        let labels = [(BY_TAKEOVER.to_owned(), "true".to_owned())].into();
        let release = Release::open(system, &shard.release, labels).await?;
        // The pause shows that no other command is at work on it.
        release.unlock().await?;
        release.apply(shard.values.clone()).await?;
        (system.console).done(&format!("{} is installed and stands by", shard.release));
    }
    for shard in shards {
        shard.controller.stand_down(system).await?;
    }
    for HelmController(workload) in shards.iter().map(|shard| shard.controller) {
        workload.await_exit(system).await?;
        system
            .console
            .done(&format!("{} has exited", workload.name));
    }
    proof::run(system, shards).await?;
    pauses.lift(system).await;
    for shard in shards {
        let installation = Installation::named(system, &shard.release).await?;
        installation.await_leader(system).await?;
        (system.console).done(&format!(
            "{} has taken over; `pinnace handback` reverses that",
            shard.release
        ));
    }
    Ok(())
}

async fn undo(system: &SystemNamespace, shards: &[Shard<'_>], pauses: &mut Pauses) -> Result<()> {
    // Read again, to see which were scaled down.
    let list = async || HelmController::all(system).await.map(Seen::Done);
    let controllers = system.wait("the API server", list).await?;
    let mut pairs = Vec::new();
    for controller in &controllers {
        let release = controller.successor();
        if shards.iter().any(|shard| shard.release == release) {
            pairs.push((controller, Installation::named(system, &release).await?));
        }
    }
    handback::drain(system, &pairs, pauses).await?;
    handback::reinstate(system, &pairs).await
}

fn print_git_patch(system: &SystemNamespace, controllers: &[HelmController]) -> Result<()> {
    let managed = controllers.iter().filter(|it| it.managed_from().is_some());
    let patches: Vec<_> = managed.map(HelmController::git_patch).collect();
    let mut places: Vec<_> =
        (controllers.iter().filter_map(HelmController::managed_from)).collect();
    places.dedup();
    if places.is_empty() {
        return Ok(());
    }
    (system.console).warn(&format!(
        "Flux manages itself, and would start helm-controller again. Once Pinnace has taken over, \
         add this to {}:",
        places.join(" and ")
    ));
    print(&yaml::to_string(&json!({"patches": patches}))?)
}
