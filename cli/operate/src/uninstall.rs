//! `pinnace uninstall`. Each step can be repeated, so a run that fails is finished by the next.

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use kube::api::{DynamicObject, ObjectMeta, Patch};
use kube::{Api, ResourceExt};
use pinnace_api::names::FINALIZER;
use pinnace_record::Labels;
use serde_json::json;

use crate::connection::unless_gone;
use crate::output::count;
use crate::system_namespace::chart::Release;
use crate::system_namespace::flux::HelmController;
use crate::system_namespace::installation::{DEFAULT_RELEASE, Installation};
use crate::system_namespace::pause::Pauses;
use crate::system_namespace::workload::Workload;
use crate::system_namespace::{Seen, SystemFlags, SystemNamespace, editing};

/// Finalizers that are removed at once.
const AT_ONCE: usize = 16;

#[derive(clap::Args)]
pub struct Arguments {
    /// One Helm release of Pinnace, where the namespace has several [default: all]
    #[arg(long)]
    name: Option<String>,
    /// Interrupt running jobs rather than wait for them
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    system: SystemFlags,
}

impl Arguments {
    pub(crate) async fn run(&self) -> Result<()> {
        let system = self.system.open().await?;
        let mut installations = Installation::all(&system).await?;
        if self.name.is_some() || installations.is_empty() {
            let name = self.name.as_deref().unwrap_or(DEFAULT_RELEASE);
            installations = vec![Installation::named(&system, name).await?];
        }
        let namespace = system.namespace();
        for Installation {
            release, manager, ..
        } in &installations
        {
            let stored = Release::open(&system, release, Labels::new()).await?.newest;
            ensure!(
                stored.is_some() || manager.is_some(),
                "{release} is not installed in {namespace}; check --namespace and --context"
            );
            ensure!(
                stored.is_some(),
                "{release} is not a Helm release; remove it with the tool that applied it"
            );
        }
        let controllers = HelmController::all(&system).await?;
        let mut pauses = Pauses::new();
        let removal = self.remove(&system, &installations, &controllers, &mut pauses);
        let removed = removal.await;
        pauses.lift(&system).await;
        removed.context(
            "the uninstall did not finish; repeat it, or undo it with `pinnace install`",
        )?;
        let is_down = |it: &HelmController| it.former_replicas().is_some() && it.0.replicas() == 0;
        if controllers.iter().any(is_down) {
            (system.console)
                .warn("helm-controller is still scaled down; `pinnace handback` starts it");
        }
        Ok(())
    }

    async fn remove(
        &self,
        system: &SystemNamespace,
        installations: &[Installation],
        controllers: &[HelmController],
        pauses: &mut Pauses,
    ) -> Result<()> {
        for installation in installations {
            let working = (installation.manager.as_ref()).filter(|_| !installation.is_rehearsal());
            let has_heir = working.is_some_and(|manager| {
                let mut running = controllers.iter().filter(|it| it.0.replicas() > 0);
                running.any(|it| it.0.shard() == manager.shard())
            });
            if !self.force {
                let drained = pauses.drain(system, installation).await;
                drained.context("--force interrupts jobs")?;
            }
            if has_heir {
                installation.refuse_if_held(system).await?;
            }
            installation.stop(system, !self.force).await?;
            if let Some(manager) = working.filter(|_| !has_heir) {
                remove_finalizers(system, manager).await?;
            }
            installation.delete(system).await?;
            (system.console).done(&format!(
                "{} is uninstalled; its releases keep running, and CRDs stay",
                installation.release
            ));
        }
        Ok(())
    }
}

/// With no controller left, a finalizer would hold its HelmRelease, and that its namespace, for ever.
async fn remove_finalizers(system: &SystemNamespace, manager: &Workload) -> Result<()> {
    let (releases, shard) = manager.releases(system).await?;
    let kind = system.connection.helm_release_kind().await?;
    let remove = async |metadata: ObjectMeta| {
        let mut others = metadata.finalizers.unwrap_or_default();
        others.retain(|name| name != FINALIZER);
        let version = metadata.resource_version;
        let patch = json!({"metadata": {"resourceVersion": version, "finalizers": others}});
        let [namespace, name] = [metadata.namespace, metadata.name].map(Option::unwrap_or_default);
        let client = system.connection.client.clone();
        let home = Api::<DynamicObject>::namespaced_with(client, &namespace, &kind);
        let (params, patch) = (editing(), Patch::Merge(patch));
        unless_gone(home.patch_metadata(&name, &params, &patch).await)?;
        if metadata.deletion_timestamp.is_some() {
            (system.console).warn(&format!(
                "HelmRelease {namespace}/{name} was being deleted; its Helm release stays, for \
                 `helm uninstall`"
            ));
        }
        anyhow::Ok(())
    };
    let look = async || {
        let mut held = releases.list_metadata(&shard).await?.items;
        held.retain(|release| release.finalizers().iter().any(|name| name == FINALIZER));
        if held.is_empty() {
            return Ok(Seen::Done(()));
        }
        let found = count(held.len(), "HelmRelease");
        let removals = stream::iter(held).map(|release| remove(release.metadata));
        let removals = removals.buffer_unordered(AT_ONCE);
        removals.try_collect::<()>().await?;
        Ok(Seen::Waiting(found))
    };
    system.wait("finalizers to be removed", look).await
}
