//! `pinnace handback`, which is also how a takeover that fails is undone.
//!
//! helm-controller is started before Pinnace is stopped. Their Lease lets only one of them work.

use anyhow::{Context, Result, ensure};

use crate::system_namespace::flux::HelmController;
use crate::system_namespace::installation::Installation;
use crate::system_namespace::pause::Pauses;
use crate::system_namespace::{Seen, SystemFlags, SystemNamespace};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    system: SystemFlags,
}

impl Arguments {
    pub(crate) async fn run(&self) -> Result<()> {
        let system = self.system.open().await?;
        let mut controllers = HelmController::all(&system).await?;
        controllers.retain(|controller| controller.former_replicas().is_some());
        ensure!(
            !controllers.is_empty(),
            "no helm-controller in {} was taken over; check --namespace, or start yours and run \
             `pinnace uninstall`",
            system.namespace()
        );
        let mut pauses = Pauses::new();
        let outcome = hand_back(&system, &controllers, &mut pauses).await;
        pauses.lift(&system).await;
        outcome
    }
}

async fn hand_back(
    system: &SystemNamespace,
    controllers: &[HelmController],
    pauses: &mut Pauses,
) -> Result<()> {
    let mut pairs = Vec::new();
    for controller in controllers {
        let installation = Installation::named(system, &controller.successor()).await?;
        installation.refuse_if_held(system).await?;
        pairs.push((controller, installation));
    }
    drain(system, &pairs, pauses).await?;
    // A change may have been held while the last jobs ran.
    for (_, installation) in &pairs {
        installation.refuse_if_held(system).await?;
    }
    for place in controllers.iter().filter_map(HelmController::managed_from) {
        (system.console).warn(&format!(
            "if a patch in {place} scales helm-controller to zero, remove it now: Flux would \
             leave the cluster with no controller"
        ));
    }
    reinstate(system, &pairs).await
}

/// A helm-controller and its successor.
pub(crate) type Pair<'a> = (&'a HelmController, Installation);

/// Pauses every shard before it waits for any, so that they drain side by side.
pub(crate) async fn drain(
    system: &SystemNamespace,
    pairs: &[Pair<'_>],
    pauses: &mut Pauses,
) -> Result<()> {
    for (_, installation) in pairs {
        pauses.place(system, &installation.fleet).await?;
    }
    for (_, installation) in pairs {
        pauses.drain(system, installation).await?;
    }
    Ok(())
}

/// Starts each helm-controller and, once all are ready, removes their drained successors.
pub(crate) async fn reinstate(system: &SystemNamespace, pairs: &[Pair<'_>]) -> Result<()> {
    if let Err(error) = start(system, pairs).await {
        // On standby it would take the Lease unannounced, at Pinnace's next restart.
        let system = &system.undeterred();
        for (controller, installation) in pairs {
            if let Some(manager) = &installation.manager
                && controller.former_replicas().is_some()
                && matches!(manager.ready_pod(system).await, Ok(Seen::Done(_)))
            {
                controller.0.scale(system, 0).await?;
            }
        }
        return Err(error.context("helm-controller did not start, so Pinnace stays"));
    }
    let system = &system.undeterred();
    for (controller, installation) in pairs {
        let removal = async {
            installation.stop(system, true).await?;
            installation.delete(system).await?;
            controller.forget_takeover(system).await
        };
        let name = &controller.0.name;
        (removal.await).with_context(|| {
            format!("{name} is running, but Pinnace is not all gone; `pinnace uninstall` removes the rest")
        })?;
        (system.console).done(&format!("{name} is running, and Pinnace is removed"));
    }
    Ok(())
}

async fn start(system: &SystemNamespace, pairs: &[Pair<'_>]) -> Result<()> {
    let controllers = || pairs.iter().map(|(controller, _)| *controller);
    for controller in controllers().filter(|it| it.former_replicas().is_some()) {
        let replicas = controller.working_replicas().unwrap_or(1);
        controller.0.scale(system, replicas).await?;
    }
    for HelmController(workload) in controllers().filter(|it| it.former_replicas().is_some()) {
        let ready = async || workload.ready_pod(system).await;
        (system.wait(&format!("{} to be ready", workload.name), ready)).await?;
    }
    Ok(())
}
