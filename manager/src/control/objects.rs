//! The newest known state of each object of a kind.

use std::{collections::HashMap, sync::Arc, time::Duration};

use kube::{
    Api,
    api::{ApiResource, ObjectMeta},
};
use parking_lot::Mutex;
use pinnace_api::names;
use pinnace_client::{Key, RawMetadata, RawObject, watch::Change};
use tokio::{sync::watch, time::Instant};

use super::{
    Control, Object, Signal, Subject,
    served::Served,
    signals::{Presence, Signals},
};

/// A delete that overtakes the finalizer is reported within this time of the finalizer.
const OVERTAKING: Duration = Duration::from_secs(10);

/// One object, from its creation or arrival in this shard until it goes. A successor of the same
/// name is another entry.
pub(super) struct Entry<K> {
    object: Mutex<Arc<K>>,
    finalizer_added: Mutex<Option<Instant>>,
    pub signals: watch::Sender<Signals>,
}

impl<K> Entry<K> {
    pub fn new(object: K) -> Arc<Self> {
        Arc::new(Self {
            object: Mutex::new(Arc::new(object)),
            finalizer_added: Mutex::default(),
            signals: watch::Sender::default(),
        })
    }

    pub fn object(&self) -> Arc<K> {
        Arc::clone(&self.object.lock())
    }

    pub fn is_ours(&self) -> bool {
        self.signals.borrow().presence == Presence::Ours
    }
}

pub struct Objects<K> {
    pub(super) control: Arc<Control>,
    pub(super) served: Served,
    entries: Mutex<HashMap<Key, Arc<Entry<K>>>>,
}

/// The number that orders the versions of an object.
pub fn version_of(metadata: &ObjectMeta) -> u64 {
    let version = metadata.resource_version.as_ref();
    version.and_then(|it| it.parse().ok()).unwrap_or_default()
}

impl<K: Object> Objects<K> {
    pub fn new(control: &Arc<Control>) -> Arc<Self> {
        Arc::new(Self {
            control: Arc::clone(control),
            served: Served::new(K::KIND),
            entries: Mutex::default(),
        })
    }

    /// The version of the kind that is in use.
    pub fn resource(&self) -> ApiResource {
        self.served.resource()
    }

    /// For a caller that does not watch: looks up the served version, and gives the objects in scope.
    pub async fn look_up(&self) -> kube::Result<Api<RawObject>> {
        let Control {
            client, options, ..
        } = &*self.control;
        self.served.look_up(client).await?;
        Ok(self.served.api(client, options.scope()))
    }

    pub(super) fn api(&self, namespace: &str) -> Api<RawObject> {
        self.served.api(&self.control.client, Some(namespace))
    }

    pub(super) fn get(&self, key: &Key) -> Option<Arc<K>> {
        Some(self.entries.lock().get(key)?.object())
    }

    /// Follows the kind for ever, and calls `arrived` with each new object.
    pub(super) async fn watch(&self, arrived: impl Fn(Arc<Entry<K>>) + Sync) {
        // When either is refused, both start anew.
        let both = || async {
            tokio::select! {
                biased;
                () = self.watch_own(&arrived) => {}
                () = self.watch_other_shards() => {}
            }
        };
        self.served.track(&self.control, both, || {}).await;
    }

    async fn watch_own(&self, arrived: &(impl Fn(Arc<Entry<K>>) + Sync)) {
        let control = &self.control;
        let put = |object: RawObject, listed| {
            let key = Key::of(&object.metadata);
            self.put(K::read(object), listed).map(arrived);
            self.wake_dependents(key);
        };
        let report = |change: Change<RawObject>| match change {
            Change::Put(object) => put(object, false),
            Change::Listed(object) => put(object, true),
            Change::Removed(last) => {
                let last = K::read(last);
                let mut entries = self.entries.lock();
                if let Some(entry) = entries.remove(&last.key()) {
                    let just_added =
                        (entry.finalizer_added.lock()).is_some_and(|at| at.elapsed() < OVERTAKING);
                    let overtaken = just_added && last.has_finalizer() && !last.is_deleted();
                    self.close(
                        &entry,
                        if overtaken {
                            Presence::Vanished
                        } else {
                            Presence::Gone
                        },
                    );
                }
            }
            Change::Complete(present) => {
                let mut entries = self.entries.lock();
                for (_, entry) in entries.extract_if(|key, _| !present.contains(key)) {
                    self.close(&entry, Presence::Gone);
                }
            }
            Change::Unavailable => {}
        };
        let api = self.served.api(&control.client, control.options.scope());
        (control.follow(api, &control.options.watch_label_selector, report)).await;
    }

    /// A dependency may belong to another shard. Its metadata is enough to know that it changed.
    async fn watch_other_shards(&self) {
        let (control, options) = (&self.control, &self.control.options);
        if options.watch_label_selector.is_empty() || options.scope().is_some() {
            return std::future::pending().await;
        }
        let report = |change: Change<RawMetadata>| {
            if let Change::Put(object) | Change::Listed(object) = change {
                self.wake_dependents(Key::of(&object.metadata));
            }
        };
        (control.follow(self.served.api(&control.client, None), "", report)).await;
    }

    fn wake_dependents(&self, key: Key) {
        (self.control).signal(&Subject::Object(K::KIND.kind, key), Signal::Dependency);
    }

    /// Takes an object from the watch, and returns its entry if it is new.
    fn put(&self, object: K, listed: bool) -> Option<Arc<Entry<K>>> {
        let mut entries = self.entries.lock();
        let known = entries.get(&object.key());
        if let Some(entry) = known.filter(|entry| entry.object().uid() == object.uid()) {
            self.update(entry, Arc::new(object), listed);
            return None;
        }
        let entry = Entry::new(object);
        let object = entry.object();
        if let Some(predecessor) = entries.insert(object.key(), Arc::clone(&entry)) {
            self.close(&predecessor, Presence::Gone);
        }
        let followers = &self.control.followers;
        followers.replace(object.uid(), &entry.signals, Vec::new(), subjects(&*object));
        Some(entry)
    }

    /// Takes an object from the answer to a request, which may come before the watch's copy.
    pub(super) fn refresh(&self, entry: &Entry<K>, object: Arc<K>) {
        let _one_change_at_a_time = self.entries.lock();
        if entry.is_ours() {
            self.update(entry, object, false);
        }
    }

    /// A list is believed even if it looks older, since the cluster may have been restored.
    fn update(&self, entry: &Entry<K>, new: Arc<K>, listed: bool) {
        let old = entry.object();
        if !listed && version_of(new.metadata()) <= version_of(old.metadata()) {
            return;
        }
        let respecified = old.metadata().generation != new.metadata().generation;
        if respecified {
            let followers = &self.control.followers;
            followers.replace(new.uid(), &entry.signals, subjects(&*old), subjects(&*new));
        }
        if new.has_finalizer() && !old.has_finalizer() {
            *entry.finalizer_added.lock() = Some(Instant::now());
        }
        let requests = [
            names::REQUESTED_AT,
            names::RUNNER_CLASS,
            names::APPROVAL,
            names::APPROVE,
        ];
        let triggered = respecified
            || old.is_deleted() != new.is_deleted()
            // The shard that it came from has entered a result for an earlier spec.
            || new.observed_generation() < old.observed_generation()
            || old.flaws() != new.flaws()
            || old.differs_in(&new, &requests);
        *entry.object.lock() = new;
        if triggered {
            entry.signals.send_modify(|signals| signals.triggers += 1);
        }
    }

    fn close(&self, entry: &Entry<K>, presence: Presence) {
        let (object, followers) = (entry.object(), &self.control.followers);
        followers.replace(object.uid(), &entry.signals, subjects(&*object), Vec::new());
        (entry.signals).send_modify(|signals| signals.presence = presence);
    }
}

fn subjects<K: Object>(object: &K) -> Vec<Subject> {
    let dependencies = object.dependencies().into_iter();
    let dependencies = dependencies.map(|it| Subject::Object(K::KIND.kind, it.key));
    dependencies.chain(object.inputs()).collect()
}
