//! What any controller process needs: flags, logs, metrics, probes and leader election.

pub mod dry_run;
pub mod endpoints;
pub mod gates;
pub mod health;
pub mod leader;
pub mod logging;
pub mod metrics;
pub mod options;
pub mod pause;

use std::sync::LazyLock;

/// The name of this pod or machine.
pub static HOSTNAME: LazyLock<String> = LazyLock::new(|| {
    let kernel = || std::fs::read_to_string("/proc/sys/kernel/hostname").ok();
    let name = std::env::var("HOSTNAME").ok().or_else(kernel);
    name.map_or_else(
        || "pinnace-manager".to_owned(),
        |name| name.trim().to_owned(),
    )
});
