//! The cluster, as the reconcile of one object sees it.

use std::{collections::BTreeSet, pin::pin, sync::Arc, time::Duration};

use futures::StreamExt;
use k8s_openapi::api::core::v1::ObjectReference;
use kube::{
    Api, Client,
    api::{ApiResource, ListParams, WatchEvent, WatchParams},
};
use pinnace_client::{Key, RawObject, is_not_found};
use tokio::time::timeout;

use super::{
    Event, Object, Visit, WriteError, objects::version_of, signals::Presence, turns::Turn,
};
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
    /// The object is known to have been deleted, and not moved to another shard.
    deleted: bool,
}

impl<'a, K: Object> Cluster<'a, K> {
    pub(super) fn new(visit: &'a Visit<K>) -> Self {
        Self {
            visit,
            unconfirmed: BTreeSet::new(),
            deleted: false,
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
    /// Ask as soon as the object may have gone, while the server still remembers how it went.
    pub async fn was_deleted_under_finalizer(&mut self) -> bool {
        let mut signals = self.visit.entry.signals.subscribe();
        if !self.visit.is_ours() {
            let reported = signals.wait_for(|now| now.presence != Presence::Ours);
            drop(timeout(WATCH_LAG, reported).await);
        }
        if signals.borrow().presence != Presence::Vanished {
            return false;
        }
        let Key { namespace, name } = self.object().key();
        let api = self.visit.objects.api(&namespace);
        self.deleted = self.deleted
            || self.options().watch_label_selector.is_empty()
            || self.was_deleted_next(&api, &name).await;
        self.deleted && (api.get(&name).await).is_err_and(|error| is_not_found(&error))
    }

    /// A shard's watch reports a move as it does a deletion. One with no selector tells them apart.
    async fn was_deleted_next(&self, api: &Api<RawObject>, name: &str) -> bool {
        let own = WatchParams::default().fields(&format!("metadata.name={name}"));
        let last_seen = version_of(self.latest().metadata()).to_string();
        let next = async {
            let events = api.watch(&own.disable_bookmarks(), &last_seen).await;
            pin!(events.ok()?).next().await?.ok()
        };
        let next = timeout(WATCH_LAG, next).await;
        matches!(next, Ok(Some(WatchEvent::Deleted(_))))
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
