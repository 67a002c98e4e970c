//! Obeys the Lease by which the command line pauses the manager during a switch.
//!
//! A standby does not start to lead, and a leader finishes its jobs, starts no more and says so.
//! The pause lapses unless it is renewed, so a command that dies leaves a working controller.

use std::time::Duration;

use k8s_openapi::api::coordination::v1::Lease;
use kube::{Api, Client, ResourceExt, api::PostParams};
use pinnace_api::names;
use tokio::{sync::RwLock, time::sleep};

use super::{leader::Tenure, options::Options};

const FREE_PERIOD: Duration = Duration::from_secs(2);
const PAUSED_PERIOD: Duration = Duration::from_millis(250);

pub struct Pause {
    leases: Api<Lease>,
    name: String,
    tenure: Tenure,
}

impl Pause {
    pub fn new(client: Client, options: &Options) -> Self {
        Self {
            leases: Api::namespaced(client, options.own_namespace()),
            name: names::pause_lease(&options.fleet.fleet_name),
            tenure: Tenure::default(),
        }
    }

    /// The Lease, while it is in force. One that has lapsed is cleared, to delay no later leader.
    pub async fn read(&mut self) -> kube::Result<Option<Lease>> {
        let Some(mut lease) = self.leases.get_opt(&self.name).await? else {
            return Ok(None);
        };
        let spec = lease.spec.get_or_insert_default();
        if self.tenure.is_running(spec) {
            return Ok(Some(lease));
        }
        if spec.holder_identity.take().is_some() {
            lease.annotations_mut().remove(names::DRAINED_FOR);
            self.store(&lease).await?;
        }
        Ok(None)
    }

    /// The leader's part, for ever. Each reconcile that runs jobs holds `work` for reading.
    pub async fn obey(mut self, work: &RwLock<()>) {
        loop {
            while !matches!(self.read().await, Ok(Some(_))) {
                sleep(FREE_PERIOD).await;
            }
            tracing::info!(
                lease = self.name,
                "held back: finishing jobs and starting none"
            );
            let drained = tokio::select! {
                drained = work.write() => Some(drained),
                () = self.wait_out(false) => None,
            };
            if drained.is_some() {
                self.wait_out(true).await;
            }
            tracing::info!(lease = self.name, "no longer held back");
        }
    }

    async fn wait_out(&mut self, drained: bool) {
        loop {
            match self.read().await {
                Ok(None) => return,
                Ok(Some(lease)) if drained => self.acknowledge(lease).await,
                Ok(Some(_)) | Err(_) => {}
            }
            sleep(PAUSED_PERIOD).await;
        }
    }

    async fn acknowledge(&self, mut lease: Lease) {
        let holder = lease.spec.clone().and_then(|spec| spec.holder_identity);
        let key = names::DRAINED_FOR.to_owned();
        if (lease.annotations_mut()).insert(key, holder.clone().unwrap_or_default()) != holder {
            // A renewal may get in between; the next look tries again.
            let _ = self.store(&lease).await;
        }
    }

    async fn store(&self, lease: &Lease) -> kube::Result<Lease> {
        let params = PostParams::default();
        self.leases.replace(&self.name, &params, lease).await
    }
}
