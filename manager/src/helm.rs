//! The HelmRelease kind.

mod access;
mod beta;
mod chart;
mod chart_metadata;
mod drift_watch;
mod helm_chart;
mod kubeconfig;
mod object;
mod reconcile;
mod records;
mod values;

use std::sync::Arc;

use pinnace_client::{RawMetadata, watch::Change};
use pinnace_decision::End;
use tokio::time::Instant;

use self::{
    drift_watch::DriftWatch,
    object::ReleaseObject,
    reconcile::{Memory, Reconcile},
    records::Records,
};
use crate::control::{self, Control, Objects, Reconciler};

type Cluster<'a> = control::Cluster<'a, ReleaseObject>;
type Runners<'a> = control::Runners<'a, ReleaseObject>;

/// Reconciles HelmReleases, with two watches of its own.
pub struct Helm {
    releases: Arc<Objects<ReleaseObject>>,
    records: Records,
    drift: DriftWatch,
}

impl Helm {
    pub fn new(control: &Arc<Control>) -> Arc<Self> {
        Arc::new(Self {
            releases: Objects::new(control),
            records: Records::default(),
            drift: DriftWatch::new(control),
        })
    }

    /// Learns of Helm's records from the watch of all Secrets.
    pub fn secret_observer(self: &Arc<Self>) -> impl Fn(&Change<RawMetadata>) + use<> {
        let helm = Arc::clone(self);
        move |change| helm.records.learn(change)
    }

    pub async fn run(self: Arc<Self>) {
        tracing::info!("reconciling HelmReleases");
        control::reconcile_all(Arc::clone(&self.releases), self).await;
    }
}

impl Reconciler for Helm {
    type Object = ReleaseObject;
    type Memory = Memory;

    async fn reconcile<'a>(
        &'a self,
        cluster: Cluster<'a>,
        runners: Runners<'a>,
        memory: &'a mut Memory,
    ) -> End {
        Reconcile::new(self, (cluster, runners), memory).run().await
    }

    fn hints_wait_until(memory: &Memory) -> Option<Instant> {
        memory.drift.paused_until
    }
}
