//! What every kind shares: watches, scheduling, sources, dependencies, status, events and runners.
//!
//! A kind supplies an [`Object`] and a [`Reconciler`]. Its reconcile reaches the world only through
//! [`Cluster`] and [`Runners`], which is where deadlines, fair shares and "is this still ours, and
//! still wanted?" are enforced.

mod cluster;
mod configs;
mod dependencies;
mod events;
mod kind;
mod objects;
mod obstacle;
mod owned_secrets;
mod pool;
mod progress;
mod runners;
mod schedule;
mod served;
mod signals;
mod sources;
mod turns;
mod visit;
mod writes;

use std::sync::Arc;

use kube::{Api, Client};
use pinnace_client::{
    RawMetadata, RawObject,
    watch::{self, Change},
};
use tokio::{sync::RwLock, task::JoinSet};
use tokio_util::sync::CancellationToken;

#[cfg(test)]
pub use self::pool::{ParkedJob, PoolJob, PoolRunner};
pub use self::{
    cluster::Cluster,
    configs::Data,
    events::Event,
    kind::{Dependency, Object, Reconciler},
    objects::{Objects, version_of},
    obstacle::Obstacle,
    pool::RunnerPool,
    runners::{GiveUp, JobNews, QueueNews, Runners},
    schedule::{reconcile_all, spread},
    served::KindName,
    signals::{Signal, Subject},
    sources::{Archive, FetchError, SourceArtifact, fingerprint},
    visit::Visit,
    writes::WriteError,
};
use self::{
    events::Events,
    progress::Pacing,
    signals::Followers,
    sources::{Artifacts, Sources},
    turns::Turns,
};
use crate::process::{health::Health, metrics::Metrics, options::Options};

/// How many namespaces can use their whole share of turns at once.
const BUSY_NAMESPACES: usize = 4;

/// The shared parts. Only the modules under this one see their insides.
pub struct Control {
    options: Arc<Options>,
    client: Client,
    pool: Box<dyn RunnerPool>,
    followers: Arc<Followers>,
    sources: Sources,
    artifacts: Artifacts,
    events: Events,
    metrics: Metrics,
    health: Health,
    pacing: Pacing,
    /// Bounds the reconciles that gather their inputs.
    gathering: Turns,
    /// Bounds the threads that parse tenants' input.
    computing: Turns,
    /// Bounds the threads that evaluate tenants' expressions.
    evaluating: Turns,
    /// Read by each reconcile that runs jobs, and written to pause them.
    work: RwLock<()>,
    /// Set once no new reconcile should start.
    stopping: CancellationToken,
}

impl Control {
    pub fn new(
        options: Arc<Options>,
        client: Client,
        pool: Box<dyn RunnerPool>,
        (metrics, health): (Metrics, Health),
        stopping: CancellationToken,
    ) -> anyhow::Result<Arc<Self>> {
        let followers = Arc::new(Followers::default());
        let receiver = Some(options.events_addr.as_str());
        let receiver = receiver.filter(|url| !url.is_empty() && !options.dry_run);
        Ok(Arc::new(Self {
            artifacts: Artifacts::new(&options, Arc::clone(&followers))?,
            events: Events::start(client.clone(), receiver)?,
            gathering: Turns::new(options.concurrent.into(), BUSY_NAMESPACES),
            computing: Turns::new(1, BUSY_NAMESPACES),
            evaluating: Turns::new(1, BUSY_NAMESPACES),
            sources: Sources::default(),
            pacing: Pacing::default(),
            work: RwLock::default(),
            options,
            client,
            pool,
            followers,
            metrics,
            health,
            stopping,
        }))
    }

    /// Starts the watches of what objects refer to, and returns once each has listed its kind.
    /// `on_secret` hears of every Secret's metadata.
    pub async fn watch_inputs(
        self: &Arc<Self>,
        tasks: &mut JoinSet<()>,
        on_secret: impl Fn(&Change<RawMetadata>) + Send + Sync + 'static,
    ) {
        let secrets = self.watch_configs(tasks, on_secret);
        self.watch_sources(tasks).await;
        secrets.cancelled().await;
    }

    pub fn options(&self) -> &Options {
        &self.options
    }

    /// For a kind's own watches.
    pub fn client(&self) -> &Client {
        &self.client
    }

    /// Tells the objects that refer to a subject that it has changed.
    pub fn signal(&self, subject: &Subject, signal: Signal) {
        self.followers.signal(subject, signal);
    }

    /// Whoever holds this for writing keeps jobs from starting, once those under way have ended.
    pub fn work(&self) -> &RwLock<()> {
        &self.work
    }

    /// Returns once the events so far have been delivered or given up.
    pub async fn flush_events(&self) {
        self.events.flush().await;
    }

    /// Follows a kind that the manager cannot work without, so the probes fail if that goes on failing.
    async fn follow<const METADATA_ONLY: bool>(
        &self,
        api: Api<RawObject<METADATA_ONLY>>,
        labels: &str,
        mut report: impl FnMut(Change<RawObject<METADATA_ONLY>>),
    ) {
        let what = format!("watch {}?{labels}", api.resource_url());
        let report = |change| {
            match change {
                Change::Unavailable => self.health.failed(&what),
                // A list may fail at its last page each time.
                Change::Listed(_) => {}
                Change::Put(_) | Change::Removed(_) | Change::Complete(_) => {
                    self.health.succeeded(&what);
                }
            }
            report(change);
        };
        watch::follow(api, labels, report).await;
    }
}
