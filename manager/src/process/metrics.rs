//! Metrics under the names that Flux's dashboards query.

use std::{
    collections::BTreeMap,
    sync::{Arc, atomic::AtomicU64},
    task::{Context, Poll},
    time::Instant,
};

use futures::{FutureExt, future::BoxFuture};
use parking_lot::Mutex;
use pinnace_decision::End;
use prometheus_client::{
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};
use tower::Service;

use crate::cluster::Key;

type Labels<const N: usize> = [(&'static str, String); N];
type Histograms<const N: usize> = Family<Labels<N>, Histogram, fn() -> Histogram>;
type Reading = Gauge<f64, AtomicU64>;

/// Linux reports CPU time in hundredths of a second, whatever the kernel's tick.
const TICKS_PER_SECOND: f64 = 100.0;

#[derive(Clone)]
pub struct Metrics {
    by_release: Histograms<3>,
    reconciles: Family<Labels<2>, Counter>,
    reconcile_time: Histograms<1>,
    work_time: Histograms<2>,
    longest_running: Family<Labels<2>, Reading>,
    requests: Family<Labels<3>, Counter>,
    cpu: Counter<f64, AtomicU64>,
    resident: Reading,
    running: Arc<Mutex<BTreeMap<Key, Instant>>>,
}

/// Ten buckets from 10 ms to 30 minutes.
fn durations() -> Histogram {
    Histogram::new(exponential_buckets(0.01, 180_000_f64.powf(1.0 / 9.0), 10))
}

fn release_labels(key: &Key) -> Labels<3> {
    [
        ("kind", "HelmRelease".into()),
        ("name", key.name.clone()),
        ("namespace", key.namespace.clone()),
    ]
}

fn controller() -> (&'static str, String) {
    ("controller", "helmrelease".into())
}

fn queue() -> Labels<2> {
    [controller(), ("name", "helmrelease".into())]
}

impl Metrics {
    pub fn register(registry: &mut Registry) -> Self {
        let metrics = Self {
            by_release: Family::new_with_constructor(durations),
            reconciles: Family::default(),
            reconcile_time: Family::new_with_constructor(durations),
            work_time: Family::new_with_constructor(durations),
            longest_running: Family::default(),
            requests: Family::default(),
            cpu: Counter::default(),
            resident: Gauge::default(),
            running: Arc::default(),
        };
        let Self {
            by_release,
            reconciles,
            reconcile_time,
            work_time,
            longest_running,
            requests,
            cpu,
            resident,
            ..
        } = metrics.clone();
        registry.register(
            "gotk_reconcile_duration_seconds",
            "Reconcile time by release",
            by_release,
        );
        registry.register(
            "controller_runtime_reconcile",
            "Reconciles by result",
            reconciles,
        );
        registry.register(
            "controller_runtime_reconcile_time_seconds",
            "Reconcile time",
            reconcile_time,
        );
        registry.register(
            "workqueue_work_duration_seconds",
            "Reconcile time",
            work_time,
        );
        registry.register(
            "workqueue_longest_running_processor_seconds",
            "Age of the oldest reconcile",
            longest_running,
        );
        registry.register(
            "rest_client_requests",
            "Requests to the API server",
            requests,
        );
        registry.register("process_cpu_seconds", "User and system CPU time", cpu);
        registry.register("process_resident_memory_bytes", "Resident memory", resident);
        metrics
    }

    pub fn started(&self, key: &Key) {
        self.running.lock().insert(key.clone(), Instant::now());
    }

    pub fn ended(&self, key: &Key, end: End) {
        let Some(start) = self.running.lock().remove(key) else {
            return;
        };
        let seconds = start.elapsed().as_secs_f64();
        self.by_release
            .get_or_create(&release_labels(key))
            .observe(seconds);
        self.reconcile_time
            .get_or_create(&[controller()])
            .observe(seconds);
        self.work_time.get_or_create(&queue()).observe(seconds);
        let result = match end {
            End::Suspended => "success",
            End::Again => "requeue",
            End::Stalled | End::Contested | End::Backoff | End::Blocked | End::Costly => "error",
            End::Settled
            | End::Held { .. }
            | End::RetryAfter(_)
            | End::AwaitInput
            | End::AwaitRelease
            | End::AwaitWriter(_) => "requeue_after",
        };
        self.reconciles
            .get_or_create(&[controller(), ("result", result.into())])
            .inc();
    }

    pub fn forget(&self, key: &Key) {
        self.by_release.remove(&release_labels(key));
    }

    /// Takes the readings that are only worth taking for a scrape.
    pub fn refresh(&self) {
        let oldest = self
            .running
            .lock()
            .values()
            .min()
            .map(Instant::elapsed)
            .unwrap_or_default();
        self.longest_running
            .get_or_create(&queue())
            .set(oldest.as_secs_f64());

        let read = |file| std::fs::read_to_string(file).unwrap_or_default();
        let stat = read("/proc/self/stat");
        let after_name = stat
            .rsplit(')')
            .next()
            .unwrap_or_default()
            .split_whitespace();
        let ticks: f64 = after_name
            .skip(11)
            .take(2)
            .filter_map(|field| field.parse::<f64>().ok())
            .sum();
        self.cpu
            .inc_by((ticks / TICKS_PER_SECOND - self.cpu.get()).max(0.0));
        let status = read("/proc/self/status");
        let resident = status
            .lines()
            .find_map(|line| line.strip_prefix("VmRSS:")?.split_whitespace().next());
        self.resident
            .set(resident.and_then(|kib| kib.parse().ok()).unwrap_or(0.0) * 1024.0);
    }

    /// Wraps a Kubernetes client's service so that its requests are counted.
    pub fn count<S>(&self, inner: S, host: &str) -> Counted<S> {
        Counted {
            inner,
            host: host.to_owned(),
            requests: self.requests.clone(),
        }
    }
}

pub struct Counted<S> {
    inner: S,
    host: String,
    requests: Family<Labels<3>, Counter>,
}

impl<S, In, Out> Service<http::Request<In>> for Counted<S>
where
    S: Service<http::Request<In>, Response = http::Response<Out>, Future: Send + 'static>,
{
    type Response = S::Response;
    type Error = S::Error;
    type Future = BoxFuture<'static, Result<S::Response, S::Error>>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(context)
    }

    fn call(&mut self, request: http::Request<In>) -> Self::Future {
        let (host, method) = (
            ("host", self.host.clone()),
            ("method", request.method().to_string()),
        );
        let requests = self.requests.clone();
        let count = move |response: &Result<S::Response, S::Error>| {
            let code = response.as_ref().map_or("<error>".into(), |response| {
                response.status().as_u16().to_string()
            });
            requests
                .get_or_create(&[("code", code), host, method])
                .inc();
        };
        self.inner.call(request).inspect(count).boxed()
    }
}
