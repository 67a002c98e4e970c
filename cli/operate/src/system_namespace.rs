//! The namespace that Pinnace lives in, and what the verbs that change it have in common.

pub mod chart;
pub mod flux;
pub mod installation;
pub mod pause;
pub mod workload;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use futures::{Stream, StreamExt, stream};
use k8s_openapi::NamespaceResourceScope;
use kube::api::PatchParams;
use kube::{Api, Resource};
use pinnace_release::{Cluster, Stop};
use tokio::sync::{OnceCell, watch};
use tokio::time::{sleep, timeout};

use crate::connection::{explain, is_passing};
use crate::{ClusterFlags, Connection, Console};

pub const DEFAULT_NAMESPACE: &str = "flux-system";
const PERIOD: Duration = Duration::from_millis(250);
/// As a shell reports an interrupt.
const INTERRUPTED: i32 = 130;

#[derive(clap::Args)]
#[command(mut_arg("namespace", |flag| flag.help("Flux's namespace [default: flux-system]")))]
pub struct SystemFlags {
    #[command(flatten)]
    cluster: ClusterFlags,
    /// How long each step may take
    #[arg(long, default_value = "5m", value_name = "DURATION")]
    timeout: pinnace_api::Duration,
}

#[derive(Clone)]
pub struct SystemNamespace {
    /// Its namespace is Pinnace's.
    pub connection: Connection,
    pub console: Console,
    timeout: pinnace_api::Duration,
    engine: Arc<OnceCell<Cluster>>,
    stop: watch::Receiver<Option<Stop>>,
}

/// What one look during a wait found.
pub enum Seen<T> {
    Done(T),
    /// With what holds it up, if that is known.
    Waiting(String),
}

impl Seen<()> {
    pub fn unless(obstacle: Option<String>) -> Self {
        obstacle.map_or(Self::Done(()), Self::Waiting)
    }
}

impl SystemFlags {
    pub fn namespace(&self) -> &str {
        let named = self.cluster.namespace.as_deref();
        (named.filter(|name| !name.is_empty())).unwrap_or(DEFAULT_NAMESPACE)
    }

    /// From here on, a first signal makes waits fail, so that the verb can tidy up.
    pub async fn open(&self) -> Result<SystemNamespace> {
        let mut connection = self.cluster.connect().await?;
        self.namespace().clone_into(&mut connection.namespace);
        connection.client.apiserver_version().await?;
        let (stopper, stop) = watch::channel(None);
        let mut signalled = signals()?;
        tokio::spawn(async move {
            signalled.next().await;
            stopper.send_replace(Some(Stop::Interrupted));
            Console::new().warn("tidying up; interrupt again to leave things as they are");
            signalled.next().await;
            std::process::exit(INTERRUPTED);
        });
        Ok(SystemNamespace {
            connection,
            console: Console::new(),
            timeout: self.timeout,
            engine: Arc::default(),
            stop,
        })
    }
}

#[cfg(unix)]
fn signals() -> std::io::Result<impl Stream<Item = ()> + Unpin> {
    use tokio::signal::unix::{SignalKind, signal};
    let mut streams = Vec::new();
    for kind in [
        SignalKind::interrupt(),
        SignalKind::terminate(),
        SignalKind::hangup(),
    ] {
        let mut signal = signal(kind)?;
        streams.push(stream::poll_fn(move |context| signal.poll_recv(context)));
    }
    Ok(stream::select_all(streams))
}

#[cfg(windows)]
fn signals() -> std::io::Result<impl Stream<Item = ()> + Unpin> {
    let mut signal = tokio::signal::windows::ctrl_c()?;
    Ok(stream::poll_fn(move |context| signal.poll_recv(context)))
}

/// For our own edits, which neither Helm nor Flux should take for theirs.
pub fn editing() -> PatchParams {
    PatchParams {
        field_manager: Some("pinnace".to_owned()),
        ..PatchParams::default()
    }
}

impl SystemNamespace {
    pub fn namespace(&self) -> &str {
        &self.connection.namespace
    }

    pub fn api<K>(&self) -> Api<K>
    where
        K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>,
    {
        Api::namespaced(self.connection.client.clone(), self.namespace())
    }

    /// For tidying up, which a first signal does not stop.
    pub fn undeterred(&self) -> Self {
        Self {
            stop: watch::channel(None).1,
            ..self.clone()
        }
    }

    /// Looks until `look` is done or fails. An API server that is briefly away is no failure.
    pub async fn wait<T>(
        &self,
        what: &str,
        mut look: impl AsyncFnMut() -> Result<Seen<T>>,
    ) -> Result<T> {
        let mut news = format!("waiting for {what}");
        let looking = async {
            loop {
                let obstacle = match look().await {
                    Ok(Seen::Done(found)) => return Ok(found),
                    Ok(Seen::Waiting(obstacle)) => obstacle,
                    Err(error) if is_passing(&error) => explain(&error),
                    Err(error) => return Err(error),
                };
                let colon = if obstacle.is_empty() { "" } else { ": " };
                news = format!("waiting for {what}{colon}{obstacle}");
                self.console.doing(&news);
                sleep(PERIOD).await;
            }
        };
        let mut stop = self.stop.clone();
        let outcome = tokio::select! {
            biased;
            Ok(_) = stop.wait_for(Option::is_some) => bail!("interrupted while waiting for {what}"),
            outcome = timeout(self.timeout.0, Box::pin(looking)) => outcome,
        };
        match outcome {
            Ok(outcome) => outcome,
            Err(_) => bail!("gave up after {} (--timeout) {news}", self.timeout),
        }
    }
}
