//! Starts, enrols and reserves runners.
//!
//! All state is in one [`roster::Roster`], behind a lock that is never held across an await.
//! The gRPC server, the watches and each runner's supervisor tell it what happened; it asks the
//! pure [`pool::Pool`] what to do.

mod enrol;
mod fence;
mod launch;
mod metrics;
mod options;
mod pool;
mod request;
mod reservation;
mod roster;
mod server;
mod sweep;
#[cfg(test)]
mod tests;
mod trust;
mod watches;

use std::{io, net::SocketAddr, sync::Arc, time::Duration};

use futures::FutureExt;
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::{mpsc, watch};
use tokio_util::sync::CancellationToken;

pub use fence::Fence;
pub use launch::without_runner_names;
pub use metrics::FleetMetrics;
pub use options::FleetOptions;
pub use request::{
    Authority, ObjectRef, ReservationError, ReservationRequest, StartCause, Urgency,
};
pub use reservation::{JobEvent, Loss, LossCause, Reservation, RunningJob};
pub use server::listen;
pub use trust::TrustError;

use launch::Supervision;
use roster::Roster;
use trust::{Trust, store::Store};

/// How often timeouts are checked, and the pool looks at runners that have begun to wait.
const TICK: Duration = Duration::from_millis(200);
const FIRST_LIST_TIMEOUT: Duration = Duration::from_mins(1);

/// The manager's runners.
#[derive(Clone)]
pub struct Fleet(Arc<Shared>);

/// Why the fleet could not start.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    /// The CA is unusable.
    #[error(transparent)]
    Trust(#[from] TrustError),
    /// The port cannot be opened.
    #[error("cannot listen for runners on {address}: {source}")]
    Listen {
        /// The value of `--runner-addr`.
        address: String,
        /// What the system said.
        source: io::Error,
    },
    /// The first list of this kind did not arrive.
    #[error("cannot list {0}: check that the kind is installed and that the manager may watch it")]
    List(&'static str),
}

struct Shared {
    client: kube::Client,
    config: kube::Config,
    options: FleetOptions,
    namespace: String,
    listening: SocketAddr,
    metrics: FleetMetrics,
    trust: watch::Sender<Arc<Trust>>,
    roster: Mutex<Roster>,
    shutdown: CancellationToken,
}

impl Shared {
    fn roster(&self) -> MutexGuard<'_, Roster> {
        self.roster.lock()
    }

    fn trust(&self) -> Arc<Trust> {
        self.trust.borrow().clone()
    }

    /// Runs `task` until it ends or the fleet shuts down.
    fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        tokio::spawn(self.shutdown.clone().run_until_cancelled_owned(task));
    }

    /// Runs a task without which the fleet cannot work. If it ends or panics, the fleet shuts down.
    fn spawn_essential(&self, task: impl Future + Send + 'static) {
        let stops_the_fleet = self.shutdown.clone().drop_guard();
        self.spawn(async move {
            task.await;
            drop(stops_the_fleet);
        });
    }
}

impl Fleet {
    /// Opens the runners' port and takes over the previous leader's runners. Only the leader may
    /// call this: a standby's closed port is what sends runners on to the leader.
    pub async fn start(
        client: kube::Client,
        config: &kube::Config,
        options: FleetOptions,
        namespace: &str,
        metrics: FleetMetrics,
        shutdown: CancellationToken,
    ) -> Result<Self, StartError> {
        let store = Store::new(client.clone(), namespace, &options);
        let trust = Trust::new(store.sync(None).await?, trust::unix_now())?;
        let cannot_listen = |source| StartError::Listen {
            address: options.runner_addr.clone(),
            source,
        };
        let listener = listen(&options.runner_addr).await.map_err(cannot_listen)?;
        let listening = listener.local_addr().map_err(cannot_listen)?;
        let (roster, supervisions) = Roster::new(&options, namespace, metrics.clone());
        let shutdown = shutdown.child_token();
        let stop_on_error = shutdown.clone().drop_guard();
        let shared = Arc::new(Shared {
            client,
            config: config.clone(),
            options,
            namespace: namespace.into(),
            listening,
            metrics,
            trust: watch::Sender::new(trust.into()),
            roster: roster.into(),
            shutdown,
        });
        let classes = watches::follow_classes(&shared);
        let pods = watches::follow_pods(&shared);
        for (kind, listed) in [("RunnerClasses", classes), ("pods", pods)] {
            let listed = tokio::time::timeout(FIRST_LIST_TIMEOUT, listed.cancelled()).await;
            listed.map_err(|_| StartError::List(kind))?;
        }
        shared.roster().inherit_pods();
        shared.spawn_essential(store.follow(shared.clone()));
        shared.spawn_essential(sweep::run(shared.clone()));
        shared.spawn_essential(keep_time(shared.clone()));
        shared.spawn_essential(spawn_supervisors(shared.clone(), supervisions));
        server::serve(&shared, listener);
        stop_on_error.disarm();
        tracing::info!(address = %listening, "accepting runners");
        Ok(Self(shared))
    }

    /// Waits for a runner. `on_wait` is told what holds it up, if that takes over a second.
    ///
    /// Dropping the future gives up the place in the queue. If the release then asks again, that
    /// counts as a correction and is served first.
    pub async fn reserve(
        &self,
        request: ReservationRequest,
        on_wait: impl FnMut(&str) + Send,
    ) -> Result<Reservation, ReservationError> {
        reservation::acquire(&self.0, &request, on_wait).await
    }

    /// The unacknowledged job that a runner holds for `release`, and that job's context.
    ///
    /// Just after start-up this waits for the previous leader's runners to reconnect.
    pub async fn resume(&self, release: &ObjectRef) -> Option<(RunningJob, Vec<u8>)> {
        reservation::resume(&self.0, release).await
    }

    /// Whether the writer that a pending record's labels name can still write.
    pub fn fence<'a>(
        &self,
        labels: impl IntoIterator<Item = (&'a String, &'a String)>,
    ) -> futures::future::BoxFuture<'_, Fence> {
        fence::judge(&self.0, fence::Writer::from_labels(labels)).boxed()
    }

    /// Returns once the fleet has shut down, whether it was told to or one of its tasks has failed.
    pub async fn stopped(&self) {
        self.0.shutdown.cancelled().await;
    }

    /// Refuses further reservations, removes the runners that have no job, and waits for the jobs that
    /// would end with the manager. Jobs in pods carry on for the next leader.
    pub async fn drain(&self) {
        self.0.roster().drain();
        while !self.0.roster().is_drained() {
            tokio::time::sleep(TICK / 10).await;
        }
    }
}

async fn keep_time(shared: Arc<Shared>) {
    loop {
        tokio::time::sleep(TICK).await;
        shared.roster().tick();
    }
}

async fn spawn_supervisors(shared: Arc<Shared>, mut wanted: mpsc::UnboundedReceiver<Supervision>) {
    while let Some(supervision) = wanted.recv().await {
        tokio::spawn(launch::supervise(shared.clone(), supervision));
    }
}
