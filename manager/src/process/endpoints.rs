//! The probe and metrics endpoints.

use std::sync::Arc;

use anyhow::Context;
use axum::{
    Router,
    http::{StatusCode, header::CONTENT_TYPE},
    routing::get,
};
use prometheus_client::{encoding::text::encode, registry::Registry};
use tokio::task::JoinSet;

use super::{health::Health, metrics::Metrics};

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// A standby replica is ready too: otherwise a rolling update could never replace the leader.
pub async fn serve_probes(
    address: &str,
    health: Health,
    tasks: &mut JoinSet<()>,
) -> anyhow::Result<()> {
    let probe = get(move || async move {
        let failure = |problem| Err((StatusCode::INTERNAL_SERVER_ERROR, problem));
        health.problem().map_or(Ok("ok"), failure)
    });
    let routes = (Router::new().route("/healthz", probe.clone())).route("/readyz", probe);
    serve(address, routes, tasks).await
}

pub async fn serve_metrics(
    address: &str,
    registry: Registry,
    metrics: Metrics,
    tasks: &mut JoinSet<()>,
) -> anyhow::Result<()> {
    let registry = Arc::new(registry);
    let scrape = move || async move {
        metrics.refresh();
        let mut text = String::new();
        let encoded = encode(&mut text, &registry);
        encoded
            .map(|()| ([(CONTENT_TYPE, OPEN_METRICS)], text))
            .map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)
    };
    serve(address, Router::new().route("/metrics", get(scrape)), tasks).await
}

async fn serve(address: &str, routes: Router, tasks: &mut JoinSet<()>) -> anyhow::Result<()> {
    if matches!(address, "" | "0") {
        return Ok(());
    }
    let listener = pinnace_fleet::listen(address)
        .await
        .with_context(|| format!("cannot listen on {address}"))?;
    tasks.spawn(async { drop(axum::serve(listener, routes).await) });
    Ok(())
}
