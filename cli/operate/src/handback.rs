//! `pinnace handback`, which is also how a takeover that fails is undone.
//!
//! helm-controller is started before Pinnace is stopped. Their Lease lets only one of them work.

use anyhow::{Context, Result, ensure};

use crate::site::flux::HelmController;
use crate::site::hold::Holds;
use crate::site::installation::Installation;
use crate::site::{Seen, Site, SiteFlags};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    site: SiteFlags,
}

impl Arguments {
    pub(crate) async fn run(&self) -> Result<()> {
        let site = self.site.open().await?;
        let mut controllers = HelmController::all(&site).await?;
        controllers.retain(|controller| controller.former_replicas().is_some());
        ensure!(
            !controllers.is_empty(),
            "no helm-controller in {} was taken over; check --namespace, or start yours and run \
             `pinnace uninstall`",
            site.namespace()
        );
        let mut holds = Holds::new();
        let outcome = hand_back(&site, &controllers, &mut holds).await;
        holds.lift(&site).await;
        outcome
    }
}

async fn hand_back(site: &Site, controllers: &[HelmController], holds: &mut Holds) -> Result<()> {
    let mut pairs = Vec::new();
    for controller in controllers {
        let installation = Installation::named(site, &controller.successor()).await?;
        installation.refuse_if_held(site).await?;
        pairs.push((controller, installation));
    }
    drain(site, &pairs, holds).await?;
    // A change may have been held while the last jobs ran.
    for (_, installation) in &pairs {
        installation.refuse_if_held(site).await?;
    }
    for place in controllers.iter().filter_map(HelmController::managed_from) {
        (site.console).warn(&format!(
            "if a patch in {place} scales helm-controller to zero, remove it now: Flux would \
             leave the cluster with no controller"
        ));
    }
    reinstate(site, &pairs).await
}

/// A helm-controller and its successor.
pub(crate) type Pair<'a> = (&'a HelmController, Installation);

/// Holds every shard before it waits for any, so that they drain side by side.
pub(crate) async fn drain(site: &Site, pairs: &[Pair<'_>], holds: &mut Holds) -> Result<()> {
    for (_, installation) in pairs {
        holds.place(site, &installation.fleet).await?;
    }
    for (_, installation) in pairs {
        holds.drain(site, installation).await?;
    }
    Ok(())
}

/// Starts each helm-controller and, once all are ready, removes their drained successors.
pub(crate) async fn reinstate(site: &Site, pairs: &[Pair<'_>]) -> Result<()> {
    if let Err(error) = start(site, pairs).await {
        // On standby it would take the Lease unannounced, at Pinnace's next restart.
        let site = &site.undeterred();
        for (controller, installation) in pairs {
            if let Some(manager) = &installation.manager
                && controller.former_replicas().is_some()
                && matches!(manager.ready_pod(site).await, Ok(Seen::Done(_)))
            {
                controller.0.scale(site, 0).await?;
            }
        }
        return Err(error.context("helm-controller did not start, so Pinnace stays"));
    }
    let site = &site.undeterred();
    for (controller, installation) in pairs {
        let removal = async {
            installation.stop(site, true).await?;
            installation.delete(site).await?;
            controller.forget_takeover(site).await
        };
        let name = &controller.0.name;
        (removal.await).with_context(|| {
            format!("{name} is running, but Pinnace is not all gone; `pinnace uninstall` removes the rest")
        })?;
        (site.console).done(&format!("{name} is running, and Pinnace is removed"));
    }
    Ok(())
}

async fn start(site: &Site, pairs: &[Pair<'_>]) -> Result<()> {
    let controllers = || pairs.iter().map(|(controller, _)| *controller);
    for controller in controllers().filter(|it| it.former_replicas().is_some()) {
        let replicas = controller.working_replicas().unwrap_or(1);
        controller.0.scale(site, replicas).await?;
    }
    for HelmController(workload) in controllers().filter(|it| it.former_replicas().is_some()) {
        let ready = async || workload.ready_pod(site).await;
        (site.wait(&format!("{} to be ready", workload.name), ready)).await?;
    }
    Ok(())
}
