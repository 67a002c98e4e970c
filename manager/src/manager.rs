//! Starts the manager's parts in order, and stops them.

use std::{sync::Arc, time::Duration};

use anyhow::Context;
use pinnace_fleet::{Fleet, FleetMetrics};
use prometheus_client::registry::Registry;
use tokio::{
    signal::unix::{SignalKind, signal},
    task::JoinSet,
    time::timeout,
};
use tokio_util::sync::CancellationToken;

use crate::{
    control::Control,
    helm::Helm,
    process::{
        dry_run, endpoints, health::Health, leader::Elector, metrics::Metrics, options::Options,
        pause::Pause,
    },
};

/// Time for last words: queued events, and giving up the Lease.
const FAREWELL: Duration = Duration::from_secs(5);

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
        .map_or_default(ToString::to_string);
    let counting = tower::layer::layer_fn(|service| metrics.count(service, &host));
    let client = pinnace_client::builder(config.clone())?
        .with_layer(&counting)
        .build();
    let (health, mut services) = (Health::default(), JoinSet::new());
    let stopping = on_termination(&mut services)?;
    endpoints::serve_probes(&options.health_addr, health.clone(), &mut services).await?;
    endpoints::serve_metrics(
        &options.metrics_addr,
        registry,
        metrics.clone(),
        &mut services,
    )
    .await?;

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
        let fleet = fleet?;
        let client = if options.dry_run {
            dry_run::client(config.clone())?
        } else {
            client.clone()
        };
        let (pool, gauges) = (Box::new(fleet.clone()), (metrics.clone(), health.clone()));
        let control = Control::new(Arc::clone(&options), client, pool, gauges, stopping.clone())?;
        work(&control, &fleet, &stopping).await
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
        () = elector.renew() => Err(anyhow::anyhow!("lost the Lease")),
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
async fn work(
    control: &Arc<Control>,
    fleet: &Fleet,
    stopping: &CancellationToken,
) -> anyhow::Result<()> {
    let mut tasks = JoinSet::new();
    tokio::select! {
        () = stopping.cancelled() => {}
        () = fleet.stopped() => anyhow::bail!("a task of the runners' fleet has ended"),
        error = reconcile_every_kind(control, &mut tasks) => return Err(error),
    }
    tracing::info!("stopping; jobs in pods carry on for the next leader");
    let patience = control.options().graceful_shutdown_timeout.0;
    if timeout(patience, fleet.drain()).await.is_err() {
        tracing::error!("jobs of process runners did not finish in time");
    }
    tasks.shutdown().await;
    if timeout(FAREWELL, control.flush_events()).await.is_err() {
        tracing::error!("some events were not delivered");
    }
    Ok(())
}

/// Returns only if something that must go on has ended.
pub async fn reconcile_every_kind(
    control: &Arc<Control>,
    tasks: &mut JoinSet<()>,
) -> anyhow::Error {
    let (options, helm) = (control.options(), Helm::new(control));
    // The kinds come last, so that their first reconciles find everything else in place.
    control.watch_inputs(tasks, helm.secret_observer()).await;
    if options.dry_run {
        if let Err(error) = Box::pin(helm.dry_run(options)).await {
            return anyhow::Error::from(error).context("cannot list HelmReleases");
        }
        // An exit would only have the pod restarted.
        return std::future::pending().await;
    }
    if options.election.enabled {
        let (pause, control) = (
            Pause::new(control.client().clone(), options),
            Arc::clone(control),
        );
        tasks.spawn(async move { pause.obey(control.work()).await });
    }
    tasks.spawn(helm.run());
    anyhow::anyhow!("a watch has ended: {:?}", tasks.join_next().await)
}

fn on_termination(tasks: &mut JoinSet<()>) -> std::io::Result<CancellationToken> {
    let (mut terminate, mut interrupt) = (
        signal(SignalKind::terminate())?,
        signal(SignalKind::interrupt())?,
    );
    let stopping = CancellationToken::new();
    let trigger = stopping.clone();
    tasks.spawn(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        trigger.cancel();
    });
    Ok(stopping)
}
