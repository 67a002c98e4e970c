//! One task per HelmRelease, so that a release is never reconciled twice at once and none waits for another.

mod schedule;

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use parking_lot::Mutex;
use pinnace_api::{
    helm_release::{ConfigKind, HelmRelease},
    names,
    source::SourceKind,
};
pub use schedule::supervise;
use tokio::sync::{mpsc, watch};

use crate::{
    cluster::{Key, is_newer},
    inputs::chart::source_of,
};

/// Something that releases refer to.
#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub enum Subject {
    Source(SourceKind, Key),
    Config(ConfigKind, Key),
    Release(Key),
}

/// How much a change matters to the releases that refer to its subject.
#[derive(Clone, Copy)]
pub enum Signal {
    /// All reconcile.
    Trigger,
    /// Those that are not settled reconcile.
    Input,
    /// Those that wait for a dependency reconcile.
    Dependency,
}

/// How many signals of each kind a release has had. Counting means that none is missed.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Signals {
    pub triggers: u64,
    pub inputs: u64,
    pub dependencies: u64,
    pub drifts: u64,
}

/// The newest known state of a release.
#[derive(Clone)]
pub struct Slot {
    pub release: Arc<HelmRelease>,
    pub signals: Signals,
    /// The field manager that was last seen to change one of its objects.
    pub last_editor: Option<Arc<str>>,
}

/// New releases. There is one entry per object, so the cluster bounds its length.
pub type Arrivals = mpsc::UnboundedReceiver<watch::Receiver<Slot>>;

#[derive(Default)]
struct Index {
    slots: HashMap<Key, watch::Sender<Slot>>,
    followers: HashMap<Subject, HashSet<Key>>,
}

pub struct Workers {
    index: Mutex<Index>,
    arrivals: mpsc::UnboundedSender<watch::Receiver<Slot>>,
}

impl Workers {
    pub fn new() -> (Self, Arrivals) {
        let (arrivals, receiver) = mpsc::unbounded_channel();
        (
            Self {
                index: Mutex::default(),
                arrivals,
            },
            receiver,
        )
    }

    pub fn get(&self, key: &Key) -> Option<Arc<HelmRelease>> {
        Some(Arc::clone(
            &self.index.lock().slots.get(key)?.borrow().release,
        ))
    }

    /// Takes a release from the watch, starting a worker for it if it is new.
    pub fn put(&self, release: HelmRelease, listed: bool) {
        let key = Key::of(&release.metadata);
        let mut index = self.index.lock();
        let Some(release) = index.update(&key, release, listed) else {
            return;
        };
        index.remove(&key);
        index.follow(&key, &release);
        let (slot, worker) = watch::channel(Slot {
            release: Arc::new(release),
            signals: Signals::default(),
            last_editor: None,
        });
        index.slots.insert(key, slot);
        // The receiver only goes when the manager stops.
        let _ = self.arrivals.send(worker);
    }

    /// Takes a release from the answer to our own write, which may come before the watch's copy.
    pub fn refresh(&self, release: HelmRelease) {
        self.index
            .lock()
            .update(&Key::of(&release.metadata), release, false);
    }

    pub fn remove(&self, key: &Key) {
        self.index.lock().remove(key);
    }

    pub fn retain(&self, present: &HashSet<Key>) {
        let mut index = self.index.lock();
        let gone: Vec<_> = index
            .slots
            .keys()
            .filter(|key| !present.contains(key))
            .cloned()
            .collect();
        for key in &gone {
            index.remove(key);
        }
    }

    /// Tells a release that one of its objects may have drifted.
    pub fn suspect_drift(&self, key: &Key, editor: Option<&str>) {
        let index = self.index.lock();
        let cares = |slot: &&watch::Sender<Slot>| slot.borrow().release.spec.detects_drift();
        if let Some(slot) = index.slots.get(key).filter(cares) {
            slot.send_modify(|slot| {
                slot.signals.drifts += 1;
                // Our own correction can look like an edit by nobody, which says nothing of who fights it.
                if let Some(editor) = editor {
                    slot.last_editor = Some(editor.into());
                }
            });
        }
    }

    /// Tells the releases that refer to a subject that it has changed.
    pub fn signal(&self, subject: &Subject, signal: Signal) {
        let index = self.index.lock();
        let followers = index.followers.get(subject).into_iter().flatten();
        for slot in followers.filter_map(|key| index.slots.get(key)) {
            slot.send_modify(|Slot { signals, .. }| match signal {
                Signal::Trigger => signals.triggers += 1,
                Signal::Input => signals.inputs += 1,
                Signal::Dependency => signals.dependencies += 1,
            });
        }
    }
}

impl Index {
    /// Updates a known object, or hands back an unknown one. A list is believed even if it looks older.
    fn update(&mut self, key: &Key, release: HelmRelease, listed: bool) -> Option<HelmRelease> {
        let known = |slot: &&watch::Sender<Slot>| {
            slot.borrow().release.metadata.uid == release.metadata.uid
        };
        let Some(slot) = self.slots.get(key).filter(known).cloned() else {
            return Some(release);
        };
        let old = Arc::clone(&slot.borrow().release);
        if !listed && !is_newer(&release.metadata, &old.metadata) {
            return None;
        }
        if release.generation() != old.generation() {
            self.unfollow(key, &old);
            self.follow(key, &release);
        }
        let triggered = triggers(&old, &release);
        slot.send_if_modified(|slot| {
            slot.release = Arc::new(release);
            slot.signals.triggers += u64::from(triggered);
            triggered
        });
        None
    }

    fn remove(&mut self, key: &Key) {
        if let Some(slot) = self.slots.remove(key) {
            self.unfollow(key, &slot.borrow().release);
        }
    }

    fn follow(&mut self, key: &Key, release: &HelmRelease) {
        for subject in subjects(release) {
            self.followers
                .entry(subject)
                .or_default()
                .insert(key.clone());
        }
    }

    fn unfollow(&mut self, key: &Key, release: &HelmRelease) {
        for subject in subjects(release) {
            let emptied = |keys: &mut HashSet<Key>| keys.remove(key) && keys.is_empty();
            if self.followers.get_mut(&subject).is_some_and(emptied) {
                self.followers.remove(&subject);
            }
        }
    }
}

fn triggers(old: &HelmRelease, new: &HelmRelease) -> bool {
    old.generation() != new.generation()
        || old.metadata.deletion_timestamp != new.metadata.deletion_timestamp
        || [
            names::REQUESTED_AT,
            names::RUNNER_CLASS,
            names::APPROVAL,
            names::APPROVE,
        ]
        .iter()
        .any(|key| old.annotation(key) != new.annotation(key))
}

fn subjects(release: &HelmRelease) -> Vec<Subject> {
    let spec = &release.spec;
    let config = |kind, name: &str| Subject::Config(kind, Key::new(release.home(), name));
    let mut subjects: Vec<_> = spec
        .values_from
        .iter()
        .map(|values| config(values.kind, &values.name))
        .collect();
    subjects.extend(source_of(release).map(|(kind, key)| Subject::Source(kind, key)));
    if let Some(cluster) = &spec.kube_config {
        subjects.extend(
            cluster
                .secret_ref
                .iter()
                .map(|secret| config(ConfigKind::Secret, &secret.name)),
        );
        subjects.extend(
            cluster
                .config_map_ref
                .iter()
                .map(|map| config(ConfigKind::ConfigMap, &map.name)),
        );
    }
    subjects.extend(
        spec.depends_on
            .iter()
            .map(|dependency| Subject::Release(Key::of_dependency(release, dependency))),
    );
    subjects
}
