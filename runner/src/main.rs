//! Runs Helm actions for the manager, one at a time, for one tenant.
//!
//! A job outlives the connection that brought it: the runner carries on, dials whichever manager
//! leads next, and keeps the result until that one acknowledges it.

mod access;
mod actions;
mod link;
mod masks;
mod settings;
mod work;

use std::{
    io::{self, Write},
    process::ExitCode,
    time::Duration,
};

use clap::Parser;
use tokio::signal::unix::{SignalKind, signal};

use actions::Actions;
use link::Link;
use masks::Masks;
use settings::Settings;
use work::Work;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Within the 30 s that a pod has by default.
const STOP_TIMEOUT: Duration = Duration::from_secs(25);

fn main() -> ExitCode {
    let settings = Settings::parse();
    let masks = Masks::default();
    masks.cover_logs();
    // One job at a time has no use for a thread per core of a large node.
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    let outcome = match runtime.worker_threads(2).enable_all().build() {
        Ok(runtime) => {
            let outcome = runtime.block_on(run(&settings, masks.clone()));
            // A render that will not stop must not keep the process alive.
            runtime.shutdown_background();
            outcome
        }
        Err(error) => Err(error.into()),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            let mut cause = format!("{error:#}");
            masks.clean(&mut cause);
            if settings.token.is_some() {
                // For the manager that this is a child of, which may have gone.
                drop(writeln!(io::stdout(), "{cause}"));
            }
            tracing::error!("{cause}");
            ExitCode::FAILURE
        }
    }
}

async fn run(settings: &Settings, masks: Masks) -> anyhow::Result<()> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut orphaned = std::pin::pin!(orphaned(settings));
    let (link, cluster) = tokio::select! {
        enrolled = Link::enrol(settings) => enrolled?,
        _ = terminate.recv() => return Ok(()),
        () = &mut orphaned => return Ok(()),
    };
    let work = Work::new(Actions::new(cluster), link.charts(), masks);
    let mut serving = std::pin::pin!(link.serve(&work));
    let can_report = tokio::select! {
        _ = terminate.recv() => true,
        () = orphaned => false,
        () = &mut serving => false,
        error = work.broken() => return Err(error),
    };
    work.interrupt();
    let stopped = async {
        if can_report {
            tokio::select! {
                () = work.acknowledged() => {}
                () = serving => {}
            }
        }
        work.ended().await;
    };
    if tokio::time::timeout(STOP_TIMEOUT, stopped).await.is_err() {
        tracing::warn!("stopping without having delivered the job's result");
    }
    Ok(())
}

/// Returns when the manager that this is a child of lets go of it, or dies.
async fn orphaned(settings: &Settings) {
    if settings.token.is_none() {
        return std::future::pending().await;
    }
    let _closed = tokio::io::copy(&mut tokio::io::stdin(), &mut tokio::io::sink()).await;
}
