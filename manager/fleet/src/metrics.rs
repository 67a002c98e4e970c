//! The fleet's metrics. Label values are class names or come from closed sets.

use std::time::{Duration, Instant};

use pinnace_proto::{FailureKind, JobResult, Phase};
use prometheus_client::{
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};

use crate::{
    LossCause, ReservationError, StartCause,
    pool::{Activity, Pool},
};

type Labels = Vec<(&'static str, String)>;

/// The metrics of the queue, the pool, runner starts and jobs.
#[derive(Clone)]
pub struct FleetMetrics {
    queue_depth: Family<Labels, Gauge>,
    queue_wait: Family<Labels, Histogram>,
    runners: Family<Labels, Gauge>,
    starts: Family<Labels, Counter>,
    start_time: Family<Labels, Histogram>,
    losses: Family<Labels, Counter>,
    jobs: Family<Labels, Counter>,
    phase_time: Family<Labels, Histogram>,
    /// A family without labels, so that a standby replica reports nothing rather than 1970.
    ca_expiry: Family<Labels, Gauge>,
}

impl FleetMetrics {
    /// Adds the metrics to `registry`.
    pub fn register(registry: &mut Registry) -> Self {
        fn seconds() -> Family<Labels, Histogram> {
            Family::new_with_constructor(|| Histogram::new(exponential_buckets(0.005, 3.0, 12)))
        }
        let registry = registry.sub_registry_with_prefix("pinnace");
        macro_rules! add {
            ($name:literal, $help:literal) => {
                add!($name, $help, Family::default())
            };
            ($name:literal, $help:literal, $family:expr) => {{
                let family = $family;
                registry.register($name, $help, Family::clone(&family));
                family
            }};
        }
        Self {
            queue_depth: add!("queue_depth", "Releases that wait for a runner"),
            queue_wait: add!("queue_wait_seconds", "Time to get a runner", seconds()),
            runners: add!("runners", "Runners by what they are doing"),
            starts: add!("runner_starts", "Runner starts by outcome"),
            start_time: add!("runner_start_seconds", "Time to start a runner", seconds()),
            losses: add!("runner_losses", "Runners lost in the middle of a job"),
            jobs: add!("jobs", "Finished jobs by outcome"),
            phase_time: add!("job_phase_seconds", "Time in a job's phases", seconds()),
            ca_expiry: add!("runner_ca_expiry_timestamp_seconds", "When the CA expires"),
        }
    }

    pub(crate) fn observe_pool(&self, class: &str, pool: &Pool, now: Instant) {
        let gauge = |count: usize| i64::try_from(count).unwrap_or(i64::MAX);
        (self.queue_depth.get_or_create(&labels([("class", class)]))).set(gauge(pool.queued()));
        for (activity, state) in [
            (Activity::Starting, "starting"),
            (Activity::Idle, "idle"),
            (Activity::Working, "working"),
            (Activity::Waiting, "waiting"),
        ] {
            let labels = labels([("class", class), ("state", state)]);
            (self.runners.get_or_create(&labels)).set(gauge(pool.count(activity, now)));
        }
    }

    pub(crate) fn reserved(&self, class: &str, waited: Duration) {
        (self.queue_wait.get_or_create(&labels([("class", class)]))).observe(waited.as_secs_f64());
    }

    pub(crate) fn started(&self, class: &str, took: Duration) {
        (self.start_time.get_or_create(&labels([("class", class)]))).observe(took.as_secs_f64());
        self.count_start(class, "started");
    }

    pub(crate) fn start_failed(&self, class: &str, error: &ReservationError) {
        let ReservationError::Start { cause, .. } = error else {
            return self.count_start(class, "no_account");
        };
        let outcome = match cause {
            StartCause::Quota => "quota",
            StartCause::PodSecurity => "pod_security",
            StartCause::Admission => "admission",
            StartCause::Image => "image",
            StartCause::Scheduling => "scheduling",
            StartCause::Timeout => "timeout",
            StartCause::Crashed => "crashed",
            StartCause::Other => "other",
        };
        self.count_start(class, outcome);
    }

    fn count_start(&self, class: &str, outcome: &str) {
        let labels = labels([("class", class), ("outcome", outcome)]);
        self.starts.get_or_create(&labels).inc();
    }

    pub(crate) fn job_done(&self, action: &str, result: &JobResult) {
        let outcome = match result.failure.as_ref().map(pinnace_proto::Failure::kind) {
            None => "succeeded",
            Some(FailureKind::Cancelled) => "cancelled",
            Some(FailureKind::Interrupted) => "interrupted",
            Some(_) => "failed",
        };
        self.count_job(action, outcome);
    }

    pub(crate) fn job_lost(&self, action: &str, cause: LossCause) {
        let cause = match cause {
            LossCause::OutOfMemory => "out_of_memory",
            LossCause::Evicted => "evicted",
            LossCause::Exited => "exited",
            LossCause::CutOff => "cut_off",
        };
        self.losses.get_or_create(&labels([("cause", cause)])).inc();
        self.count_job(action, "lost");
    }

    fn count_job(&self, action: &str, outcome: &str) {
        let labels = labels([("action", action), ("outcome", outcome)]);
        self.jobs.get_or_create(&labels).inc();
    }

    pub(crate) fn phase_ended(&self, action: &str, phase: Phase, took: Duration) {
        let phase = phase.as_str_name().trim_start_matches("PHASE_");
        let labels = labels([("action", action), ("phase", &phase.to_lowercase())]);
        (self.phase_time.get_or_create(&labels)).observe(took.as_secs_f64());
    }

    pub(crate) fn ca_expires(&self, unix_seconds: i64) {
        self.ca_expiry.get_or_create(&Vec::new()).set(unix_seconds);
    }
}

fn labels<const N: usize>(pairs: [(&'static str, &str); N]) -> Labels {
    pairs.map(|(name, value)| (name, value.to_owned())).into()
}
