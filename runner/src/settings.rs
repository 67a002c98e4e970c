//! What the manager tells a new runner.

use std::path::PathBuf;

use anyhow::Context;
use pinnace_proto::environment;

/// Runs Helm actions for pinnace-manager, which starts it and sets its environment.
#[derive(clap::Parser)]
#[command(version)]
pub struct Settings {
    /// The runner's name.
    #[arg(long, env = environment::NAME)]
    pub name: String,

    /// The manager's address, as host:port.
    #[arg(long, env = environment::MANAGER)]
    pub manager: String,

    /// The CAs that may sign the manager's certificate, as PEM.
    #[arg(long, env = environment::AUTHORITIES, hide_env_values = true)]
    pub authorities: String,

    /// In a pod: the file that holds the enrolment token.
    #[arg(long, env = environment::TOKEN_FILE, required_unless_present = "token")]
    token_file: Option<PathBuf>,

    /// In a child of the manager: the enrolment token.
    #[arg(long, env = environment::TOKEN, hide_env_values = true)]
    pub token: Option<String>,

    /// A folder of the runner's own.
    #[arg(long, env = environment::SCRATCH)]
    pub scratch: PathBuf,
}

impl Settings {
    pub fn enrolment_token(&self) -> anyhow::Result<String> {
        match &self.token_file {
            Some(file) => std::fs::read_to_string(file).context("cannot read the enrolment token"),
            None => Ok(self.token.clone().unwrap_or_default()),
        }
    }
}
