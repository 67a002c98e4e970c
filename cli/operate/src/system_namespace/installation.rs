//! One release of Pinnace's chart: finding it, and taking it down in order.

use anyhow::{Result, bail};
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::{Pod, Secret};
use kube::api::{DeleteParams, ListParams};
use kube::{Api, ResourceExt};
use pinnace_api::names;
use pinnace_proto::{fleet, writer};

use super::workload::{Workload, has_ended, is_ready};
use super::{Seen, SystemNamespace, chart};
use crate::connection::unless_gone;
use crate::status::read_all;

pub const DEFAULT_RELEASE: &str = "pinnace";
const MANAGERS: &str = "app.kubernetes.io/name=pinnace,app.kubernetes.io/component=manager";

pub struct Installation {
    pub release: String,
    pub fleet: String,
    /// Missing before an install and halfway through an uninstall.
    pub manager: Option<Workload>,
}

impl Installation {
    /// Those of the namespace that have a manager.
    pub async fn all(system: &SystemNamespace) -> Result<Vec<Self>> {
        let of = |manager: Workload| Self {
            release: (manager
                .deployment
                .labels()
                .get("app.kubernetes.io/instance"))
            .unwrap_or(&manager.name)
            .clone(),
            fleet: manager.flag("fleet-name").unwrap_or(&manager.name).into(),
            manager: Some(manager),
        };
        let managers = Workload::list(system, MANAGERS).await?;
        Ok(managers.into_iter().map(of).collect())
    }

    /// The one of this name, whether or not it exists.
    pub async fn named(system: &SystemNamespace, release: &str) -> Result<Self> {
        let mut all = Self::all(system).await?.into_iter();
        let found = all.find(|one| one.release == release);
        Ok(found.unwrap_or_else(|| Self {
            release: release.to_owned(),
            fleet: release.to_owned(),
            manager: None,
        }))
    }

    /// Whether it only ever ran a takeover's proof.
    pub fn is_rehearsal(&self) -> bool {
        (self.manager.as_ref()).is_some_and(|manager| manager.switch("dry-run") == Some(true))
    }

    /// The pod that is at work.
    pub async fn leader(&self, system: &SystemNamespace) -> Result<Option<String>> {
        let Some(manager) = &self.manager else {
            return Ok(None);
        };
        let holders = lease_holders(system).await?;
        let leads = |pod: &Pod| {
            let spec = pod.spec.clone().unwrap_or_default();
            let node = spec.node_name.filter(|_| spec.host_network == Some(true));
            is_ready(pod) && holders.contains(&node.unwrap_or_else(|| pod.name_any()))
        };
        let pods = manager.pods(system).await?;
        Ok(pods.into_iter().find(leads).map(|pod| pod.name_any()))
    }

    /// Waits until one of its pods is at work.
    pub async fn await_leader(&self, system: &SystemNamespace) -> Result<String> {
        let look = async || {
            let leader = self.leader(system).await?;
            Ok(leader.map_or(Seen::Waiting(String::new()), Seen::Done))
        };
        system
            .wait(&format!("{} to lead", self.release), look)
            .await
    }

    /// Fails if a change is held that helm-controller would ship.
    pub async fn refuse_if_held(&self, system: &SystemNamespace) -> Result<()> {
        let Some(manager) = &self.manager else {
            return Ok(());
        };
        let (releases, shard) = manager.releases(system).await?;
        let entries = read_all(&releases, &shard).await?.into_iter();
        let held: Vec<_> = entries.filter(|it| it.held).map(|it| it.key()).collect();
        if held.is_empty() {
            return Ok(());
        }
        bail!(
            "helm-controller would ship the changes that are held for approval in {}; \
             `pinnace approve` or revert each, then try again",
            held.join(", ")
        )
    }

    /// Stops the manager, and then its runners. With `patient`, none is stopped in mid-write.
    pub async fn stop(&self, system: &SystemNamespace, patient: bool) -> Result<()> {
        if let Some(manager) = &self.manager {
            manager.scale(system, 0).await?;
            manager.await_exit(system).await?;
        }
        let client = &system.connection.client;
        let label = fleet::label(system.namespace(), &self.fleet);
        let ours = ListParams::default().labels(&format!("{}={label}", fleet::LABEL));
        let (pods, secrets) = (
            Api::<Pod>::all(client.clone()),
            Api::<Secret>::all(client.clone()),
        );
        // A manager that was not running could not be drained, but its jobs went on.
        let look = async || {
            let mut runners = pods.list(&ours).await?.items;
            runners.retain(|pod| patient && !has_ended(pod));
            if runners.is_empty() {
                return Ok(Seen::Done(()));
            }
            let names: Vec<_> = runners.iter().map(ResourceExt::name_any).collect();
            let held = format!("{} in ({})", writer::RUNNER, names.join(","));
            let held = ListParams::default().labels(&held).match_any();
            let records = secrets.list_metadata(&held).await?;
            let writing = (records.items.first()).map(|it| format!("one writes {}", it.name_any()));
            Ok(Seen::unless(writing))
        };
        system.wait("runners to finish their jobs", look).await?;
        let delete = DeleteParams::default();
        for pod in pods.list_metadata(&ours).await? {
            let home = Api::<Pod>::namespaced(client.clone(), &pod.namespace().unwrap_or_default());
            unless_gone(home.delete(&pod.name_any(), &delete).await)?;
        }
        // Deleting these revokes the runners' tokens.
        for secret in secrets.list_metadata(&ours.clone().match_any()).await? {
            let namespace = secret.namespace().unwrap_or_default();
            let home = Api::<Secret>::namespaced(client.clone(), &namespace);
            unless_gone(home.delete(&secret.name_any(), &delete).await)?;
        }
        Ok(())
    }

    /// Removes what is left of a stopped installation. CRDs stay.
    pub async fn delete(&self, system: &SystemNamespace) -> Result<()> {
        let (secrets, authority) = (system.api::<Secret>(), format!("{}-ca", self.fleet));
        let named = (self.manager.as_ref()).and_then(|manager| manager.flag("runner-ca-secret"));
        if named != Some(&authority) && self.manager.is_some() {
            unless_gone(secrets.delete(&authority, &DeleteParams::default()).await)?;
        }
        chart::uninstall(system, &self.release).await
    }
}

/// The host names of the controllers that lead in the namespace, one for each shard.
pub async fn lease_holders(system: &SystemNamespace) -> Result<Vec<String>> {
    let leases = system.api::<Lease>().list(&ListParams::default()).await?;
    let leases = leases.into_iter();
    let leases = leases.filter(|lease| lease.name_any().starts_with(names::LEADER_LEASE));
    let holder = |lease: Lease| Some(lease.spec?.holder_identity?.split_once('_')?.0.to_owned());
    Ok(leases.filter_map(holder).collect())
}
