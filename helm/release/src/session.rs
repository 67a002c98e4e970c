//! One action on one release.

use std::sync::Arc;

use parking_lot::Mutex;
use pinnace_record::Status;
use tokio::sync::watch;

use crate::apply::definitions::Definitions;
use crate::cluster::{Api, Cluster, Discovery};
use crate::error::{Error, Result};
use crate::object::ObjectId;
use crate::observer::{Observer, Phase, Progress, Stop};
use crate::options::Target;
use crate::storage::{Storage, Stored};

/// A release, with its revisions as they were when the session opened and as it has written them.
///
/// Stop an action through the channel given to [`Session::open`], never by dropping its future:
/// only then can it mark its record failed.
pub struct Session {
    pub(crate) cluster: Cluster,
    pub(crate) target: Target,
    pub(crate) storage: Storage,
    pub(crate) observer: Arc<dyn Observer>,
    pub(crate) definitions: Definitions,
    stop: watch::Receiver<Option<Stop>>,
    discovery: Mutex<Option<Arc<Discovery>>>,
    inventory: Mutex<Option<Vec<ObjectId>>>,
}

impl Session {
    /// Lists the release's revisions.
    pub async fn open(
        cluster: &Cluster,
        target: Target,
        observer: Arc<dyn Observer>,
        stop: watch::Receiver<Option<Stop>>,
    ) -> Result<Self> {
        pinnace_chart::validate_release_name(&target.name)
            .map_err(|error| Error::Invalid(format!("release name {:?}: {error}", target.name)))?;
        let storage = Storage::open(cluster.clone(), &target.storage_namespace, &target.name);
        let storage = until_stopped(&stop, storage).await?;
        Ok(Self {
            cluster: cluster.clone(),
            target,
            storage,
            observer,
            definitions: Definitions::default(),
            stop,
            discovery: Mutex::default(),
            inventory: Mutex::default(),
        })
    }

    /// Lists the revisions again, as after a conflict with another writer.
    pub async fn reload(&self) -> Result<()> {
        self.storage.list().await
    }

    /// Learns of revisions that were added while this session wrote its own, since `helm rollback`
    /// waits for nobody. A failure is only logged: it takes nothing from the work that was done.
    pub async fn catch_up(&self) {
        let caught_up = async {
            if !self.written().is_empty() && self.storage.is_overtaken().await? {
                self.reload().await?;
            }
            Ok::<_, Error>(())
        };
        if let Err(error) = caught_up.await {
            self.log_quoted(format!("failed to look for a later revision: {error}"));
        }
    }

    /// The number and status of every revision, oldest first.
    pub fn history(&self) -> Vec<(u64, Status)> {
        self.storage.history()
    }

    /// Reads one revision.
    pub async fn record(&self, version: u64) -> Result<Option<Arc<Stored>>> {
        self.storage.get(version).await
    }

    /// The revisions that this session created, updated or uninstalled, newest first.
    pub fn written(&self) -> Vec<Arc<Stored>> {
        self.storage.written()
    }

    /// The manifest's objects and the chart's CRDs, once this session has created a revision.
    pub fn inventory(&self) -> Option<Vec<ObjectId>> {
        self.inventory.lock().clone()
    }

    pub(crate) fn set_inventory(&self, objects: Vec<ObjectId>) {
        *self.inventory.lock() = Some(objects);
    }

    pub(crate) fn api(&self) -> &Api {
        self.cluster.api()
    }

    /// What the cluster serves, revalidated once in this session.
    pub(crate) async fn discovery(&self) -> Result<Arc<Discovery>> {
        let known = self.discovery.lock().clone();
        match known {
            Some(discovery) => Ok(discovery),
            None => self.rediscover().await,
        }
    }

    pub(crate) async fn rediscover(&self) -> Result<Arc<Discovery>> {
        let discovery = self.cluster.discover().await?;
        *self.discovery.lock() = Some(discovery.clone());
        Ok(discovery)
    }

    /// Makes a CRD's kinds known to this session before discovery lists them.
    pub(crate) fn anticipate(&self, crd: &serde_json::Value) {
        let mut discovery = self.discovery.lock();
        if let Some(discovery) = discovery.as_mut().filter(|known| !known.reflects(crd)) {
            Arc::make_mut(discovery).anticipate(crd);
        }
    }

    /// The newest record, which must exist.
    pub(crate) async fn newest(&self) -> Result<Arc<Stored>> {
        let newest = self.storage.newest().await?;
        newest.ok_or_else(|| Error::NotFound("release: not found".to_owned()))
    }

    /// Runs work that may be abandoned at any point, which a write to storage may not.
    pub(crate) fn interruptible<T>(
        &self,
        work: impl Future<Output = Result<T>>,
    ) -> impl Future<Output = Result<T>> {
        // Boxed, or every action's future would hold every step's at once.
        until_stopped(&self.stop, Box::pin(work))
    }

    pub(crate) async fn stopped(&self) -> Stop {
        stopped(self.stop.clone()).await
    }

    pub(crate) fn report(&self, phase: Phase, message: String, done: usize, total: usize) {
        self.observer.progress(Progress {
            phase,
            message,
            done,
            total,
        });
    }

    pub(crate) fn log(&self, line: String) {
        self.observer.log(line);
    }

    pub(crate) fn log_quoted(&self, line: String) {
        self.observer.log_quoted(line);
    }
}

async fn stopped(mut stop: watch::Receiver<Option<Stop>>) -> Stop {
    let reason = stop
        .wait_for(Option::is_some)
        .await
        .ok()
        .and_then(|reason| *reason);
    match reason {
        Some(reason) => reason,
        None => std::future::pending().await,
    }
}

async fn until_stopped<T>(
    stop: &watch::Receiver<Option<Stop>>,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    tokio::select! {
        biased;
        reason = stopped(stop.clone()) => Err(Error::Stopped(reason)),
        result = work => result,
    }
}
