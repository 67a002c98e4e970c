//! Metrics under the names that Flux's dashboards query.

use std::{
    collections::BTreeMap,
    sync::{Arc, atomic::AtomicU64},
    task::{Context, Poll},
    time::Instant,
};

use futures::{FutureExt, future::BoxFuture};
use parking_lot::Mutex;
use pinnace_client::Key;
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

type Labels<const N: usize> = [(&'static str, String); N];
type Histograms<const N: usize> = Family<Labels<N>, Histogram, fn() -> Histogram>;
type Reading = Gauge<f64, AtomicU64>;

/// Linux reports CPU time in hundredths of a second, whatever the kernel's tick.
const TICKS_PER_SECOND: f64 = 100.0;

#[derive(Clone)]
pub struct Metrics {
    by_object: Histograms<3>,
    reconciles: Family<Labels<2>, Counter>,
    reconcile_time: Histograms<1>,
    work_time: Histograms<2>,
    longest_running: Family<Labels<2>, Reading>,
    requests: Family<Labels<3>, Counter>,
    cpu: Counter<f64, AtomicU64>,
    resident: Reading,
    /// When each reconcile under way began, by kind and UID.
    running: Arc<Mutex<BTreeMap<&'static str, BTreeMap<String, Instant>>>>,
}

/// Ten buckets from 10 ms to 30 minutes.
fn durations() -> Histogram {
    Histogram::new(exponential_buckets(0.01, 180_000_f64.powf(1.0 / 9.0), 10))
}

fn object_labels(kind: &str, key: &Key) -> Labels<3> {
    [
        ("kind", kind.into()),
        ("name", key.name.clone()),
        ("namespace", key.namespace.clone()),
    ]
}

fn controller(kind: &str) -> (&'static str, String) {
    ("controller", kind.to_lowercase())
}

fn queue(kind: &str) -> Labels<2> {
    [controller(kind), ("name", kind.to_lowercase())]
}

impl Metrics {
    pub fn register(registry: &mut Registry) -> Self {
        let metrics = Self {
            by_object: Family::new_with_constructor(durations),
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
            by_object,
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
            by_object,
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

    pub fn started(&self, kind: &'static str, uid: &str) {
        (self.running.lock().entry(kind).or_default()).insert(uid.to_owned(), Instant::now());
    }

    pub fn ended(&self, kind: &'static str, uid: &str, key: &Key, end: End) {
        let Some(start) = self.running.lock().entry(kind).or_default().remove(uid) else {
            return;
        };
        let seconds = start.elapsed().as_secs_f64();
        self.by_object
            .get_or_create(&object_labels(kind, key))
            .observe(seconds);
        self.reconcile_time
            .get_or_create(&[controller(kind)])
            .observe(seconds);
        self.work_time.get_or_create(&queue(kind)).observe(seconds);
        let result = match end {
            End::Suspended | End::Gone => "success",
            End::Again => "requeue",
            End::Stalled | End::Contested | End::Backoff | End::Blocked | End::Costly => "error",
            End::Settled
            | End::Held { .. }
            | End::RetryAfter(_)
            | End::AwaitInput
            | End::AwaitDependency
            | End::AwaitWriter(_) => "requeue_after",
        };
        self.reconciles
            .get_or_create(&[controller(kind), ("result", result.into())])
            .inc();
    }

    pub fn forget(&self, kind: &str, key: &Key) {
        self.by_object.remove(&object_labels(kind, key));
    }

    /// Takes the readings that are only worth taking for a scrape.
    pub fn refresh(&self) {
        for (kind, running) in &*self.running.lock() {
            let oldest = running.values().min().map(Instant::elapsed);
            (self.longest_running.get_or_create(&queue(kind)))
                .set(oldest.unwrap_or_default().as_secs_f64());
        }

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
