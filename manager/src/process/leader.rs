//! Leader election on helm-controller's Lease, by client-go's rules, so that the two exclude each other.
//!
//! Every write carries the resourceVersion that was read, and a holder's silence is timed on our
//! own clock, never on the times that it wrote.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::{
    api::coordination::v1::{Lease, LeaseSpec},
    apimachinery::pkg::apis::meta::v1::MicroTime,
};
use kube::{
    Api, Client,
    api::{ObjectMeta, PostParams},
};
use pinnace_record::{Algorithm, Digest};
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::{
    HOSTNAME,
    options::{Election, Options},
    pause::Pause,
};

/// A standby looks more often than the leader writes, so that a hand-over is quick.
const STANDBY_PERIOD: Duration = Duration::from_secs(1);

pub struct Elector<'a> {
    leases: Api<Lease>,
    name: String,
    identity: String,
    timing: &'a Election,
    tenure: Tenure,
    pause: Pause,
    renewed: Instant,
}

fn lease_name(selector: &str) -> String {
    let base = pinnace_api::names::LEADER_LEASE;
    match selector {
        "" => base.to_owned(),
        _ => format!(
            "{base}-{}",
            &Digest::of(Algorithm::Sha256, selector.as_bytes()).hex()[..8]
        ),
    }
}

impl<'a> Elector<'a> {
    pub fn new(client: Client, options: &'a Options) -> Self {
        Self {
            pause: Pause::new(client.clone(), options),
            leases: Api::namespaced(client, options.own_namespace()),
            name: lease_name(&options.watch_label_selector),
            identity: format!("{}_{:032x}", *HOSTNAME, rand::random::<u128>()),
            timing: &options.election,
            tenure: Tenure::default(),
            renewed: Instant::now(),
        }
    }

    /// Returns once this replica leads.
    pub async fn acquire(&mut self) {
        tracing::info!(lease = self.name, "waiting to lead");
        while !self.try_to_lead().await {
            sleep(self.timing.retry_period.0.min(STANDBY_PERIOD)).await;
        }
        tracing::info!(lease = self.name, "leading");
    }

    /// Renews the Lease, and returns once that has failed for too long.
    pub async fn renew(&mut self) {
        loop {
            let deadline = self.renewed + self.timing.renew_deadline.0;
            let renewal = async {
                sleep(self.timing.retry_period.0).await;
                self.try_to_lead().await
            };
            if timeout_at(deadline, renewal).await.is_err() {
                return;
            }
        }
    }

    /// Lets another replica take over at once.
    pub async fn release(self) -> kube::Result<()> {
        match self.give_up().await {
            // A renewal that was dropped may have landed meanwhile.
            Err(kube::Error::Api(status)) if status.code == 409 => self.give_up().await,
            outcome => outcome,
        }
    }

    async fn give_up(&self) -> kube::Result<()> {
        let mut lease = self.leases.get(&self.name).await?;
        let spec = lease.spec.get_or_insert_default();
        if spec.holder_identity.as_ref() == Some(&self.identity) {
            spec.holder_identity = Some(String::new());
            spec.lease_duration_seconds = Some(1);
            self.leases
                .replace(&self.name, &PostParams::default(), &lease)
                .await?;
        }
        Ok(())
    }

    async fn try_to_lead(&mut self) -> bool {
        let start = Instant::now();
        // A request that gets no answer must leave time for another.
        let Ok(written) = timeout(self.timing.renew_deadline.0 / 3, self.write()).await else {
            tracing::error!(lease = self.name, "the API server did not answer in time");
            return false;
        };
        match written {
            Ok(held) => {
                if held {
                    self.renewed = start;
                }
                held
            }
            Err(kube::Error::Api(status)) if status.code == 409 => false,
            Err(error) => {
                tracing::error!(lease = self.name, %error, "cannot read or write the Lease");
                false
            }
        }
    }

    async fn write(&mut self) -> kube::Result<bool> {
        let existing = self.leases.get_opt(&self.name).await?;
        let metadata = ObjectMeta {
            name: Some(self.name.clone()),
            ..Default::default()
        };
        let mut lease = existing.clone().unwrap_or(Lease {
            metadata,
            spec: None,
        });
        let spec = lease.spec.get_or_insert_default();
        let now = Some(MicroTime(Timestamp::now()));
        if spec.holder_identity.as_ref() != Some(&self.identity) {
            // Both are asked each time, so that their terms run side by side.
            let paused = self.pause.read().await?.is_some();
            if self.tenure.is_running(spec) || paused {
                return Ok(false);
            }
            spec.holder_identity = Some(self.identity.clone());
            spec.acquire_time.clone_from(&now);
            spec.lease_transitions = Some(
                spec.lease_transitions
                    .map_or(0, |count| count.saturating_add(1)),
            );
        }
        spec.renew_time = now;
        spec.lease_duration_seconds = self
            .timing
            .lease_duration
            .0
            .as_secs()
            .max(1)
            .try_into()
            .ok();
        match existing {
            Some(_) => {
                self.leases
                    .replace(&self.name, &PostParams::default(), &lease)
                    .await?
            }
            None => self.leases.create(&PostParams::default(), &lease).await?,
        };
        Ok(true)
    }
}

/// Times a Lease's holder on our own clock.
#[derive(Default)]
pub(super) struct Tenure {
    /// The Lease as last read, and when it was first seen so.
    seen: Option<(LeaseSpec, Instant)>,
}

impl Tenure {
    pub fn is_running(&mut self, spec: &LeaseSpec) -> bool {
        self.seen.take_if(|(seen, _)| seen != spec);
        let (_, since) = self
            .seen
            .get_or_insert_with(|| (spec.clone(), Instant::now()));
        let term = Duration::from_secs(
            spec.lease_duration_seconds
                .unwrap_or(0)
                .unsigned_abs()
                .into(),
        );
        spec.holder_identity
            .as_ref()
            .is_some_and(|holder| !holder.is_empty())
            && since.elapsed() < term
    }
}
