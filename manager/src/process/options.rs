//! The command line: helm-controller's flags and Pinnace's own.

use std::path::PathBuf;

use clap::{ArgAction, Args, Parser};
use kube::api::ObjectMeta;
use pinnace_api::Duration;
use pinnace_decision::Defaults;
use pinnace_fleet::FleetOptions;
use pinnace_patch::LabelSelector;
use pinnace_record::Algorithm;

use super::{
    gates::{Gate, Setting},
    logging::{Encoding, Level},
};

/// Lets a boolean flag stand alone or take `=false`, as Go's flags do.
trait Switch {
    fn switch(self, default: bool) -> Self;
}

impl Switch for clap::Arg {
    fn switch(self, default: bool) -> Self {
        (self
            .action(ArgAction::Set)
            .num_args(0..=1)
            .require_equals(true)
            .required(false))
        .default_missing_value("true")
        .default_value(if default { "true" } else { "false" })
    }
}

/// Reconciles Flux HelmReleases through runner pods.
#[derive(Debug, Parser)]
#[command(name = "pinnace-manager", version, args_override_self = true)]
pub struct Options {
    /// The manager's own namespace.
    #[arg(long, env = "RUNTIME_NAMESPACE")]
    pub namespace: Option<String>,
    /// Namespaces whose releases behave as under stock Flux; * for all. Defaults to the manager's own.
    #[arg(long, value_delimiter = ',')]
    pub trusted_namespaces: Option<Vec<String>>,
    /// Hosts, as host:port, that sources outside the trusted namespaces may serve artifacts from.
    #[arg(long, value_delimiter = ',')]
    pub artifact_hosts: Vec<String>,
    /// The cluster's DNS domain, by which Services in artifact URLs are known.
    #[arg(long, default_value = "cluster.local")]
    pub cluster_domain: String,
    /// Where chart archives are kept. Defaults to a temporary folder.
    #[arg(long)]
    pub cache_dir: Option<PathBuf>,
    /// Print what would be done with each release, try one runner, and then wait. Changes no release.
    #[arg(long, switch = false)]
    pub dry_run: bool,

    /// Where metrics are served; 0 for nowhere.
    #[arg(long, default_value = ":8080")]
    pub metrics_addr: String,
    /// Where /healthz and /readyz are served; 0 for nowhere.
    #[arg(long, default_value = ":9440")]
    pub health_addr: String,
    /// The URL of notification-controller's event receiver.
    #[arg(long, default_value = "")]
    pub events_addr: String,
    /// The least severe messages to log.
    #[arg(long, value_enum, default_value = "info")]
    pub log_level: Level,
    /// The format of the log.
    #[arg(long, value_enum, default_value = "json")]
    pub log_encoding: Encoding,
    /// Gates to set, as Name=true,Other=false.
    #[arg(long, value_delimiter = ',')]
    pub feature_gates: Vec<Setting>,

    /// Releases of one namespace whose inputs are gathered at once; four times as many in all.
    #[arg(long, default_value_t = 4, value_parser = clap::value_parser!(u16).range(1..))]
    pub concurrent: u16,
    /// How often an awaited dependency or source is checked, besides whenever it changes.
    #[arg(long, default_value = "30s")]
    pub requeue_dependency: Duration,
    /// The first delay after a failure.
    #[arg(long, default_value = "750ms")]
    pub min_retry_delay: Duration,
    /// The longest delay after a failure.
    #[arg(long, default_value = "15m")]
    pub max_retry_delay: Duration,
    /// How far intervals are spread, in percent.
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u8).range(0..100))]
    pub interval_jitter_percentage: u8,
    /// How long jobs of process runners may take to finish when the manager stops.
    #[arg(long, default_value = "600s")]
    pub graceful_shutdown_timeout: Duration,
    /// Retries of a failed artifact download.
    #[arg(long, default_value_t = 9)]
    pub http_retry: u32,
    /// The time allowed for one artifact download.
    #[arg(long, default_value = "30s")]
    pub http_timeout: Duration,
    /// The algorithm of new digests in status.
    #[arg(long, default_value = "sha256")]
    pub snapshot_digest_algo: Algorithm,
    /// How often a release whose objects are watched is compared in full. 0 turns the watch off.
    #[arg(long, default_value = "1h")]
    pub drift_full_check_interval: Duration,
    /// A field manager whose fields drift correction takes over. May be repeated.
    #[arg(long)]
    pub override_manager: Vec<String>,

    /// Watch every namespace, not just the manager's own.
    #[arg(long, switch = true)]
    pub watch_all_namespaces: bool,
    /// Reconcile only the HelmReleases that match: one shard.
    #[arg(long, default_value = "", value_parser = valid_selector)]
    pub watch_label_selector: String,
    /// A change to a matching ConfigMap or Secret reconciles the releases that use it.
    #[arg(long, default_value = "reconcile.fluxcd.io/watch=Enabled")]
    pub watch_configs_label_selector: LabelSelector,
    /// Forbid sources in other namespaces, in trusted namespaces too.
    #[arg(long, switch = false)]
    pub no_cross_namespace_refs: bool,
    /// The account of releases that name none, in trusted namespaces too.
    #[arg(long, default_value = "")]
    pub default_service_account: String,
    /// The account whose token reaches a remote cluster when its ConfigMap names none.
    #[arg(long, default_value = "")]
    pub default_kubeconfig_service_account: String,
    /// Let kubeconfigs run programs in the runner.
    #[arg(long, switch = false)]
    pub insecure_kubeconfig_exec: bool,
    /// Let kubeconfigs skip TLS verification.
    #[arg(long, switch = false)]
    pub insecure_kubeconfig_tls: bool,

    #[command(flatten)]
    pub election: Election,
    #[command(flatten, next_help_heading = "Runners")]
    pub fleet: FleetOptions,
    #[command(flatten)]
    pub inert: Inert,
}

fn valid_selector(text: &str) -> Result<String, String> {
    text.parse::<LabelSelector>()
        .map(|_| text.to_owned())
        .map_err(|error| error.to_string())
}

#[derive(Args, Debug)]
#[command(next_help_heading = "Leader election")]
pub struct Election {
    /// Work only while holding helm-controller's Lease.
    #[arg(long = "enable-leader-election", switch = false)]
    pub enabled: bool,
    /// Give the Lease up when stopping.
    #[arg(long = "leader-election-release-on-cancel", switch = true)]
    pub release_on_cancel: bool,
    /// How long others wait for a silent leader.
    #[arg(long = "leader-election-lease-duration", default_value = "35s")]
    pub lease_duration: Duration,
    /// How long the leader tries to renew before it exits.
    #[arg(long = "leader-election-renew-deadline", default_value = "30s")]
    pub renew_deadline: Duration,
    /// The time between tries.
    #[arg(long = "leader-election-retry-period", default_value = "5s")]
    pub retry_period: Duration,
}

/// helm-controller's flags that have no meaning here. Setting one is logged.
#[derive(Args, Debug)]
pub struct Inert {
    #[arg(long, hide = true)]
    kube_api_qps: Option<String>,
    #[arg(long, hide = true)]
    kube_api_burst: Option<String>,
    #[arg(long, hide = true)]
    token_cache_max_size: Option<String>,
    #[arg(long, hide = true)]
    token_cache_max_duration: Option<String>,
    #[arg(long, hide = true)]
    oom_watch_interval: Option<String>,
    #[arg(long, hide = true)]
    oom_watch_memory_threshold: Option<String>,
    #[arg(long, hide = true)]
    oom_watch_max_memory_path: Option<String>,
    #[arg(long, hide = true)]
    oom_watch_current_memory_path: Option<String>,
}

impl Inert {
    fn given(&self) -> impl Iterator<Item = &'static str> {
        [
            ("--kube-api-qps", &self.kube_api_qps),
            ("--kube-api-burst", &self.kube_api_burst),
            ("--token-cache-max-size", &self.token_cache_max_size),
            ("--token-cache-max-duration", &self.token_cache_max_duration),
            ("--oom-watch-interval", &self.oom_watch_interval),
            (
                "--oom-watch-memory-threshold",
                &self.oom_watch_memory_threshold,
            ),
            (
                "--oom-watch-max-memory-path",
                &self.oom_watch_max_memory_path,
            ),
            (
                "--oom-watch-current-memory-path",
                &self.oom_watch_current_memory_path,
            ),
        ]
        .into_iter()
        .filter_map(|(flag, value)| value.as_ref().map(|_| flag))
    }
}

impl Options {
    /// Refuses settings that contradict each other, and logs those that do nothing.
    pub fn check(&self) -> anyhow::Result<()> {
        anyhow::ensure!(
            self.default_kubeconfig_service_account.is_empty()
                || self.gate(Gate::ObjectLevelWorkloadIdentity),
            "--default-kubeconfig-service-account needs the feature gate ObjectLevelWorkloadIdentity"
        );
        let Election {
            lease_duration,
            renew_deadline,
            retry_period,
            ..
        } = &self.election;
        anyhow::ensure!(
            lease_duration.0 > renew_deadline.0 && renew_deadline.0 > retry_period.0,
            "leader election needs a lease duration above the renew deadline, and that above the retry period"
        );
        let gates = self.feature_gates.iter().filter_map(Setting::inert_name);
        for setting in self.inert.given().map(str::to_owned).chain(gates) {
            tracing::info!(
                setting,
                "this setting has no meaning in Pinnace and is ignored"
            );
        }
        Ok(())
    }

    pub fn gate(&self, gate: Gate) -> bool {
        self.feature_gates
            .iter()
            .rev()
            .find(|setting| setting.gate == gate)
            .is_some_and(|setting| setting.on)
    }

    pub fn own_namespace(&self) -> &str {
        self.namespace.as_deref().unwrap_or_default()
    }

    /// The one namespace that is watched, if not all are.
    pub fn scope(&self) -> Option<&str> {
        (!self.watch_all_namespaces).then(|| self.own_namespace())
    }

    /// Whether an object belongs to this shard.
    pub fn selects(&self, metadata: &ObjectMeta) -> bool {
        let label = |key: &str| metadata.labels.as_ref()?.get(key).map(String::as_str);
        (self.watch_label_selector.parse::<LabelSelector>()).is_ok_and(|it| it.matches_with(label))
    }

    pub fn trusts(&self, namespace: &str) -> bool {
        match &self.trusted_namespaces {
            Some(trusted) => trusted
                .iter()
                .any(|entry| entry == "*" || entry == namespace),
            None => namespace == self.own_namespace(),
        }
    }

    pub fn defaults(&self) -> Defaults {
        Defaults {
            retry_on_failure: self.gate(Gate::DefaultToRetryOnFailure),
            helm3: self.gate(Gate::UseHelm3Defaults),
            dns_lookups: self.gate(Gate::AllowDnsLookups),
            ignore_chart_digest: self.gate(Gate::DisableChartDigestTracking),
            cancel_on_trigger: self.gate(Gate::CancelHealthCheckOnNewRevision),
            algorithm: self.snapshot_digest_algo,
        }
    }
}

#[cfg(test)]
impl Options {
    pub fn for_test(flags: &[&str]) -> Self {
        Self::parse_from(["manager", "--namespace=flux-system"].iter().chain(flags))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn switches_read_as_in_go() {
        let options =
            Options::for_test(&["--watch-all-namespaces=false", "--enable-leader-election"]);
        assert_eq!(
            (options.scope(), options.election.enabled),
            (Some("flux-system"), true)
        );
        let options = Options::for_test(&[]);
        assert_eq!((options.scope(), options.election.enabled), (None, false));
    }

    #[test]
    fn only_the_managers_namespace_is_trusted_by_default() {
        let trusts =
            |flags: &[&str]| ["flux-system", "a"].map(|name| Options::for_test(flags).trusts(name));
        assert_eq!(trusts(&[]), [true, false]);
        assert_eq!(trusts(&["--trusted-namespaces=a,b"]), [false, true]);
        assert_eq!(trusts(&["--trusted-namespaces=*"]), [true, true]);
        assert_eq!(trusts(&["--trusted-namespaces="]), [false, false]);
    }

    #[test]
    fn the_last_setting_of_a_gate_wins_and_an_unknown_gate_is_refused() {
        let flags = [
            "--feature-gates=OOMWatch=true,ExternalArtifact=true",
            "--feature-gates=OOMWatch=false",
        ];
        let options = Options::for_test(&flags);
        assert!(options.gate(Gate::ExternalArtifact) && !options.gate(Gate::OomWatch));
        let error = Options::try_parse_from(["manager", "--feature-gates=Nope=true"]).unwrap_err();
        assert!(
            error
                .to_string()
                .contains("feature-gate 'Nope' not supported"),
            "{error}"
        );
    }
}
