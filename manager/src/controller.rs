//! Starts the manager's parts in order, and stops them.

use std::{sync::Arc, time::Duration};

use anyhow::Context;
use kube::Client;
use pinnace_fleet::{Fleet, FleetMetrics};
use prometheus_client::registry::Registry;
use tokio::{
    signal::unix::{SignalKind, signal},
    sync::{RwLock, Semaphore},
    task::JoinSet,
    time::timeout,
};
use tokio_util::sync::CancellationToken;

use crate::{
    cluster::{
        configs, drift::DriftWatch, dry_run, events::Events, records::Records, releases::Releases,
        sources::Sources,
    },
    inputs::artifacts::Artifacts,
    process::{endpoints, hold::Hold, leader::Elector, metrics::Metrics, options::Options},
    reconcile::{Pacing, forecast},
    workers::{self, Workers},
};

/// Time for last words: queued events, and giving up the Lease.
const FAREWELL: Duration = Duration::from_secs(5);

/// Everything that a reconcile uses.
pub struct Controller {
    pub options: Arc<Options>,
    pub client: Client,
    pub fleet: Fleet,
    pub workers: Workers,
    pub releases: Releases,
    pub sources: Sources,
    pub records: Records,
    pub drift: DriftWatch,
    pub artifacts: Artifacts,
    pub events: Events,
    pub metrics: Metrics,
    pub pacing: Pacing,
    /// Bounds the releases whose inputs are being gathered.
    pub turns: Semaphore,
    /// Read by each reconcile that runs jobs, and written to drain them.
    pub work: RwLock<()>,
    /// Set once no new reconcile should start.
    pub stopping: CancellationToken,
}

pub async fn run(mut options: Options) -> anyhow::Result<()> {
    options.check()?;
    let config = kube::Config::infer()
        .await
        .context("cannot find a cluster")?;
    options
        .namespace
        .get_or_insert_with(|| config.default_namespace.clone());
    let options = Arc::new(options);

    let mut registry = Registry::default();
    let metrics = Metrics::register(&mut registry);
    let fleet_metrics = FleetMetrics::register(&mut registry);
    let host = config
        .cluster_url
        .authority()
        .map(ToString::to_string)
        .unwrap_or_default();
    let counting = tower::layer::layer_fn(|service| metrics.count(service, &host));
    let client = pinnace_client::builder(config.clone())?
        .with_layer(&counting)
        .build();
    let stopping = on_termination()?;
    endpoints::serve_probes(&options.health_addr).await?;
    endpoints::serve_metrics(&options.metrics_addr, registry, metrics.clone()).await?;

    let shutdown = CancellationToken::new();
    let lead = async {
        let (settings, namespace) = (options.fleet.clone(), options.own_namespace());
        let fleet = Fleet::start(
            client.clone(),
            &config,
            settings,
            namespace,
            fleet_metrics,
            shutdown.clone(),
        );
        let Some(fleet) = stopping.run_until_cancelled(fleet).await else {
            return Ok(());
        };
        let (workers, arrivals) = Workers::new();
        let (client, receiver) = if options.dry_run {
            (dry_run::client(config.clone())?, "")
        } else {
            (client.clone(), options.events_addr.as_str())
        };
        let controller = Controller {
            options: Arc::clone(&options),
            client: client.clone(),
            fleet: fleet?,
            workers,
            releases: Releases::default(),
            sources: Sources::default(),
            records: Records::default(),
            drift: DriftWatch::default(),
            artifacts: Artifacts::new(&options)?,
            events: Events::start(client, receiver)?,
            metrics: metrics.clone(),
            pacing: Pacing::default(),
            turns: Semaphore::new(options.concurrent.into()),
            work: RwLock::default(),
            stopping: stopping.clone(),
        };
        work(Arc::new(controller), arrivals).await
    };
    if !options.election.enabled || options.dry_run {
        let _stops_the_fleet = shutdown.drop_guard_ref();
        return lead.await;
    }

    let mut elector = Elector::new(client.clone(), &options);
    if stopping
        .run_until_cancelled(elector.acquire())
        .await
        .is_none()
    {
        return Ok(());
    }
    let outcome = tokio::select! {
        outcome = lead => outcome,
        () = elector.hold() => Err(anyhow::anyhow!("lost the Lease")),
    };
    shutdown.cancel();
    if options.election.release_on_cancel
        && !matches!(timeout(FAREWELL, elector.release()).await, Ok(Ok(())))
    {
        tracing::error!("cannot give up the Lease; the next leader waits for it to expire");
    }
    outcome
}

/// Reconciles until told to stop. Dropping this future stops every writer.
async fn work(controller: Arc<Controller>, arrivals: workers::Arrivals) -> anyhow::Result<()> {
    let mut tasks = JoinSet::new();
    let working = async {
        // Releases come last, so that their first reconcile finds everything else in place.
        configs::start(&controller, &mut tasks).await;
        Sources::start(&controller, &mut tasks).await;
        if controller.options.dry_run {
            if let Err(error) = Box::pin(forecast::report(&controller)).await {
                return anyhow::Error::from(error).context("cannot list HelmReleases");
            }
            // An exit would only have the pod restarted.
            return std::future::pending().await;
        }
        if controller.options.election.enabled {
            let controller = Arc::clone(&controller);
            let hold = Hold::new(controller.client.clone(), &controller.options);
            tasks.spawn(async move { hold.obey(&controller.work).await });
        }
        Releases::start(&controller, &mut tasks);
        tasks.spawn(workers::supervise(Arc::clone(&controller), arrivals));
        tracing::info!("reconciling HelmReleases");
        anyhow::anyhow!("a watch has ended: {:?}", tasks.join_next().await)
    };
    if let Some(error) = controller.stopping.run_until_cancelled(working).await {
        return Err(error);
    }
    tracing::info!("stopping; jobs in pods carry on for the next leader");
    if timeout(
        controller.options.graceful_shutdown_timeout.0,
        controller.fleet.drain(),
    )
    .await
    .is_err()
    {
        tracing::error!("jobs of process runners did not finish in time");
    }
    tasks.shutdown().await;
    if timeout(FAREWELL, controller.events.flush()).await.is_err() {
        tracing::error!("some events were not delivered");
    }
    Ok(())
}

fn on_termination() -> std::io::Result<CancellationToken> {
    let (mut terminate, mut interrupt) = (
        signal(SignalKind::terminate())?,
        signal(SignalKind::interrupt())?,
    );
    let stopping = CancellationToken::new();
    let trigger = stopping.clone();
    tokio::spawn(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        trigger.cancel();
    });
    Ok(stopping)
}
