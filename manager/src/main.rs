//! Watches HelmReleases and decides what runners do. No chart ever runs in this process.

mod control;
mod helm;
mod manager;
mod process;
#[cfg(test)]
mod simulation;

use std::process::ExitCode;

use clap::Parser;

use crate::process::{logging, options::Options};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

// The manager only waits and passes messages on; more threads would just hold more memory.
#[tokio::main(worker_threads = 2)]
async fn main() -> ExitCode {
    let options = Options::parse();
    logging::start(options.log_level, options.log_encoding);
    match Box::pin(manager::run(options)).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            tracing::error!(error = format!("{error:#}"), "the manager has stopped");
            ExitCode::FAILURE
        }
    }
}
