//! The verbs that install and observe Pinnace in a cluster, and what any verb needs to behave as
//! kubectl does.
//!
//! Results go to standard output and progress to standard error. An error says what to do next.

mod check;
mod connection;
mod console;
mod details;
mod handback;
mod install;
mod logs;
mod output;
mod status;
mod system_namespace;
mod takeover;
mod uninstall;
mod values;

pub use connection::{ClusterFlags, Connection, block_on};
pub use console::Console;
pub use output::{Format, Palette, Tone, printable};
pub use values::{ValueFlags, is_url};

/// A verb and its arguments.
#[derive(clap::Subcommand)]
pub enum Command {
    /// Show what releases are doing, and what they wait for.
    Status(status::Arguments),
    /// Print the log of a release's current or last job.
    Logs(logs::Arguments),
    /// Install Pinnace. Repeat it to upgrade or repair.
    Install(install::Arguments),
    /// Check the installation, with one real runner.
    Check(check::Arguments),
    /// Remove Pinnace, and leave every release running.
    Uninstall(uninstall::Arguments),
    /// Replace helm-controller, after proving that no release would change.
    Takeover(takeover::Arguments),
    /// Undo a takeover.
    Handback(handback::Arguments),
}

impl Command {
    /// Runs the verb to its end.
    pub fn run(&self) -> anyhow::Result<()> {
        match self {
            Self::Status(arguments) => block_on(arguments.run()),
            Self::Logs(arguments) => block_on(arguments.run()),
            Self::Install(arguments) => arguments.run(),
            Self::Check(arguments) => block_on(arguments.run()),
            Self::Uninstall(arguments) => block_on(arguments.run()),
            Self::Takeover(arguments) => arguments.run(),
            Self::Handback(arguments) => block_on(arguments.run()),
        }
    }
}
