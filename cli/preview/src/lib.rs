//! The verbs that show a change before it ships, and approve it.
//!
//! They make the job that the manager would make, and hand it to the code that a runner runs.

mod assumptions;
mod build;
mod diff;
mod documents;
mod held;
mod output;
mod recipe;
mod source;

use std::process::ExitCode;

pub use assumptions::Assumptions;
use pinnace_operate::block_on;

/// A verb and its arguments.
#[derive(clap::Subcommand)]
pub enum Command {
    /// Print the final manifests of a HelmRelease, with no cluster.
    Build(build::Arguments),
    /// Compare a HelmRelease file or a chart with the cluster. Exits with 1 if they differ, 2 on error.
    Diff(diff::Arguments),
    /// Show the change that a release holds for approval.
    Plan(held::Plan),
    /// Let a held change go ahead.
    Approve(held::Approve),
}

impl Command {
    /// Runs the verb to its end.
    pub fn run(&self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Build(arguments) => arguments.run()?,
            Self::Diff(arguments) => return block_on(arguments.run()),
            Self::Plan(arguments) => block_on(arguments.run())?,
            Self::Approve(arguments) => block_on(arguments.run())?,
        }
        Ok(ExitCode::SUCCESS)
    }
}
