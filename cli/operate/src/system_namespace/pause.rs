//! Pauses managers: a standby does not start to lead, and a leader starts no job.
//!
//! A pause is a Lease that this process renews. If the process dies it lapses and the managers
//! carry on, so that no failure here leaves a cluster without a controller.

use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::api::{DeleteParams, ObjectMeta, Patch, PostParams};
use kube::{Api, ResourceExt};
use pinnace_api::names;
use serde_json::json;
use tokio_util::task::AbortOnDropHandle;

use super::installation::Installation;
use super::{Seen, SystemNamespace, editing};
use crate::connection::{explain, unless_gone};

const TERM_SECONDS: i32 = 30;
const RENEWAL: Duration = Duration::from_secs(3);

pub struct Pauses {
    identity: String,
    /// By the Lease's name.
    renewals: Vec<(String, AbortOnDropHandle<()>)>,
}

fn term(identity: &str) -> LeaseSpec {
    LeaseSpec {
        holder_identity: Some(identity.to_owned()),
        lease_duration_seconds: Some(TERM_SECONDS),
        renew_time: Some(MicroTime(Timestamp::now())),
        ..LeaseSpec::default()
    }
}

fn is_in_force(lease: &Lease) -> bool {
    lease.spec.as_ref().is_some_and(|spec| {
        let age = |at: &MicroTime| Timestamp::now().as_second() - at.0.as_second();
        let fresh = (spec.renew_time.as_ref()).is_some_and(|at| age(at) < TERM_SECONDS.into());
        fresh && spec.holder_identity.is_some()
    })
}

impl Pauses {
    pub fn new() -> Self {
        Self {
            identity: format!("pinnace-cli_{:x}", Timestamp::now().as_nanosecond()),
            renewals: Vec::new(),
        }
    }

    /// Pauses a fleet, which need not be installed yet. Two commands take turns.
    pub async fn place(&mut self, system: &SystemNamespace, fleet: &str) -> Result<()> {
        let (leases, name) = (system.api::<Lease>(), names::pause_lease(fleet));
        if self.renewals.iter().any(|(held, _)| *held == name) {
            return Ok(());
        }
        let take = async || {
            let old = leases.get_opt(&name).await?;
            if old.as_ref().is_some_and(is_in_force) {
                return Ok(Seen::Waiting(format!("it holds the Lease {name}")));
            }
            let lease = Lease {
                metadata: ObjectMeta {
                    name: Some(name.clone()),
                    resource_version: old.as_ref().and_then(ResourceExt::resource_version),
                    ..ObjectMeta::default()
                },
                spec: Some(term(&self.identity)),
            };
            let params = PostParams::default();
            match old {
                Some(_) => leases.replace(&name, &params, &lease).await?,
                None => leases.create(&params, &lease).await?,
            };
            Ok(Seen::Done(()))
        };
        system.wait("another pinnace command to end", take).await?;
        let renewal = tokio::spawn(renew(leases, name.clone(), self.identity.clone()));
        self.renewals.push((name, AbortOnDropHandle::new(renewal)));
        Ok(())
    }

    /// Pauses an installation, and waits until its jobs have ended and their results are stored.
    pub async fn drain(
        &mut self,
        system: &SystemNamespace,
        installation: &Installation,
    ) -> Result<()> {
        self.place(system, &installation.fleet).await?;
        let name = names::pause_lease(&installation.fleet);
        let look = async || {
            let lease = system.api::<Lease>().get(&name).await?;
            let drained = lease.annotations().get(names::DRAINED_FOR) == Some(&self.identity);
            let busy = !drained && installation.leader(system).await?.is_some();
            let advice = || "`pinnace status -A` shows them".to_owned();
            Ok(Seen::unless(busy.then(advice)))
        };
        let what = format!("the running jobs of {} to end", installation.release);
        system.wait(&what, look).await
    }

    /// Lets every manager carry on.
    pub async fn lift(&mut self, system: &SystemNamespace) {
        for (name, renewal) in self.renewals.drain(..) {
            drop(renewal);
            let leases = system.api::<Lease>();
            if let Err(error) = unless_gone(leases.delete(&name, &DeleteParams::default()).await) {
                let cause = explain(&error);
                (system.console).warn(&format!(
                    "the Lease {name} stays, and lapses in {TERM_SECONDS} s: {cause}"
                ));
            }
        }
    }
}

async fn renew(leases: Api<Lease>, name: String, identity: String) {
    loop {
        tokio::time::sleep(RENEWAL).await;
        let (params, patch) = (editing(), Patch::Merge(json!({"spec": term(&identity)})));
        // There are several more tries before it lapses.
        let _ = tokio::time::timeout(RENEWAL, leases.patch(&name, &params, &patch)).await;
    }
}
