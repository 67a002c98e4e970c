//! The cluster, as the reconcile of one object sees it.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use k8s_openapi::api::core::v1::ObjectReference;
use kube::{
    Client,
    api::{ApiResource, ListParams},
};
use pinnace_client::{Key, is_not_found};
use tokio::time::timeout;

use super::{Event, Object, Visit, WriteError, signals::Presence, turns::Turn};
use crate::process::{HOSTNAME, options::Options};

/// How long the watch may take to report a removal that a write has run into.
const WATCH_LAG: Duration = Duration::from_mins(1);

/// Every request through it has a deadline, and no write is made for an object that is not ours.
///
/// Its other parts are in `writes`, `owned_secrets`, `configs`, `sources` and `dependencies`.
pub struct Cluster<'a, K> {
    pub(super) visit: &'a Visit<K>,
    /// Status fields whose last write failed, and may have been stored all the same.
    pub(super) unconfirmed: BTreeSet<String>,
    /// The object was seen to live on after it had left this shard.
    moved: bool,
}

impl<'a, K: Object> Cluster<'a, K> {
    pub(super) fn new(visit: &'a Visit<K>) -> Self {
        Self {
            visit,
            unconfirmed: BTreeSet::new(),
            moved: false,
        }
    }

    pub fn options(&self) -> &'a Options {
        &self.visit.control().options
    }

    /// The object as the reconcile found it.
    pub fn object(&self) -> &'a K {
        &self.visit.object
    }

    /// The object as it is by now.
    pub fn latest(&self) -> Arc<K> {
        self.visit.entry.object()
    }

    /// The version of the object's kind that is in use.
    pub fn resource(&self) -> ApiResource {
        self.visit.objects.resource()
    }

    /// For requests that store nothing.
    pub fn reader(&self) -> Client {
        self.visit.control().client.clone()
    }

    /// For writes on the object's behalf.
    pub fn writer(&self) -> Result<Client, WriteError> {
        (self.visit.is_ours().then(|| self.reader())).ok_or(WriteError::Gone)
    }

    /// Another object of this kind and shard, from the watch.
    pub fn sibling(&self, key: &Key) -> Option<Arc<K>> {
        self.visit.objects.get(key)
    }

    /// A namespace's objects of this kind, whatever their shard.
    pub async fn list_siblings(&self, namespace: &str) -> kube::Result<Vec<K>> {
        let api = self.visit.objects.api(namespace);
        let list = api.list(&ListParams::default()).await?;
        Ok(list.into_iter().map(K::read).collect())
    }

    /// Whether the object was deleted in spite of our finalizer, and has no successor. The API
    /// server lets a delete through that read the object just before the finalizer was added.
    ///
    /// Ask as soon as the object may have gone: later, a move and a deletion would look the same.
    pub async fn was_deleted_under_finalizer(&mut self) -> bool {
        let mut signals = self.visit.entry.signals.subscribe();
        if !self.visit.is_ours() {
            let reported = signals.wait_for(|now| now.presence != Presence::Ours);
            drop(timeout(WATCH_LAG, reported).await);
        }
        if self.moved || signals.borrow().presence != Presence::Vanished {
            return false;
        }
        let Key { namespace, name } = self.object().key();
        let found = self.visit.objects.api(&namespace).get(&name).await;
        self.moved = found
            .as_ref()
            .is_ok_and(|it| it.metadata.uid == self.object().metadata().uid);
        found.is_err_and(|error| is_not_found(&error))
    }

    /// Gathers inputs again, after the reconcile has given its turn up.
    pub async fn in_turn<T>(&self, gather: impl Future<Output = T>) -> T {
        let turns = &self.visit.control().gathering;
        let _turn = turns.take(self.visit.namespace()).await;
        gather.await
    }

    /// Runs work whose cost the tenant chooses, off the async threads and in the namespace's turn.
    pub async fn compute<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> T {
        let turns = &self.visit.control().computing;
        in_thread(turns.take(self.visit.namespace()).await, work).await
    }

    /// Publishes an event about the object.
    pub fn publish(&self, event: Event) {
        let (metadata, resource) = (self.object().metadata(), self.resource());
        let subject = ObjectReference {
            api_version: Some(resource.api_version),
            kind: Some(resource.kind),
            namespace: metadata.namespace.clone(),
            name: metadata.name.clone(),
            uid: metadata.uid.clone(),
            resource_version: metadata.resource_version.clone(),
            field_path: None,
        };
        let own = metadata.annotations.iter().flatten();
        let own = own.filter(|(key, _)| key.starts_with("event.toolkit.fluxcd.io/"));
        let facts = event.facts.iter().filter(|(_, value)| !value.is_empty());
        let annotations = (own.map(|(key, value)| (key.clone(), value.clone())))
            .chain(facts.map(|(key, value)| (format!("{}/{key}", resource.group), value.clone())))
            .collect();
        let events = &self.visit.control().events;
        events.send(subject, annotations, event, true);
    }

    /// Publishes an event about the manager's own pod, for news that must outlive the object's
    /// namespace.
    pub fn publish_on_manager(&self, event: Event) {
        let subject = ObjectReference {
            api_version: Some("v1".to_owned()),
            kind: Some("Pod".to_owned()),
            namespace: Some(self.options().own_namespace().to_owned()),
            name: Some(HOSTNAME.clone()),
            // Each object that it speaks of has its own allowance of events.
            field_path: Some(self.object().key().to_string()),
            ..Default::default()
        };
        let events = &self.visit.control().events;
        events.send(subject, [].into(), event, false);
    }
}

/// The turn lasts as long as the work, even if nobody waits for it any more.
pub(super) async fn in_thread<T: Send + 'static>(
    turn: Turn,
    work: impl FnOnce() -> T + Send + 'static,
) -> T {
    let done = tokio::task::spawn_blocking(move || {
        let _turn = turn;
        work()
    });
    match done.await.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(outcome) => outcome,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The process is exiting.
        Err(Err(_)) => std::future::pending().await,
    }
}
