//! The fleet's flags.

use std::path::PathBuf;

use pinnace_api::Duration;

/// How the manager starts runners and is reached by them.
#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Runners")]
pub struct FleetOptions {
    /// Names the Service NAME, the Secret NAME-ca, and the service accounts NAME-runner and
    /// NAME-admin. Each shard in a namespace needs its own.
    #[arg(long, default_value = "pinnace", value_name = "NAME")]
    pub fleet_name: String,

    /// The address on which to accept runners.
    #[arg(long, default_value = ":9443", value_name = "[HOST]:PORT")]
    pub runner_addr: String,

    /// The address that runner pods dial [default: the Service's cluster IP].
    #[arg(long, value_name = "HOST:PORT")]
    pub runner_dial_addr: Option<String>,

    /// The runners' image, unless their class names another.
    #[arg(long, default_value = "localhost/pinnace-runner:dev")]
    pub runner_image: String,

    /// The program for Process placement [default: pinnace-runner beside this one].
    #[arg(long, value_name = "PATH")]
    pub runner_binary: Option<PathBuf>,

    /// The RunnerClass of releases that name none.
    #[arg(long, default_value = "default", value_name = "NAME")]
    pub default_runner_class: String,

    /// A TLS Secret with the CA that signs runners' certificates [default: the manager's own].
    #[arg(long, value_name = "NAME")]
    pub runner_ca_secret: Option<String>,

    /// How long a runner's certificate is valid. It is renewed after a third of that.
    #[arg(long, default_value = "1h", value_name = "DURATION", value_parser = positive)]
    pub runner_certificate_lifetime: Duration,

    /// How long a runner that holds a job may be out of reach before it is given up.
    #[arg(long, default_value = "30s", value_name = "DURATION", value_parser = positive)]
    pub runner_reconnect_timeout: Duration,
}

/// Certificates count in whole seconds, and a runner needs a moment to dial.
fn positive(text: &str) -> Result<Duration, String> {
    let duration: Duration = text.parse()?;
    match duration.0.as_secs() {
        0..3 => Err("must be at least 3s".into()),
        _ => Ok(duration),
    }
}
