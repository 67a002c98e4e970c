//! One reconcile of one object: what its two interfaces have in common.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use parking_lot::Mutex;

use super::{
    Cluster, Control, Object, Objects, Runners, objects::Entry, signals::Signals, turns::Turn,
};

pub struct Visit<K> {
    pub(super) objects: Arc<Objects<K>>,
    pub(super) entry: Arc<Entry<K>>,
    /// The object as the reconcile found it.
    pub(super) object: Arc<K>,
    pub(super) seen: Signals,
    /// The object as the reconcile last wrote it, unless that write may or may not have been stored.
    known: Mutex<Option<Arc<K>>>,
    /// Given up before any long wait.
    turn: Mutex<Option<Turn>>,
    /// A write has shown that the object is no longer ours, before the watch has.
    lost: AtomicBool,
    /// A runner keeps a result for this reconcile, which no other manager could enter.
    holds_result: AtomicBool,
}

impl<K: Object> Visit<K> {
    /// Waits for a turn, and takes the object as it is by then.
    pub(super) async fn begin(objects: &Arc<Objects<K>>, entry: &Arc<Entry<K>>) -> Self {
        let namespace = entry.object().key().namespace;
        let turn = objects.control.gathering.take(&namespace).await;
        // Read first, so that a change after this is never taken for seen.
        let seen = *entry.signals.borrow();
        let object = entry.object();
        Self {
            known: Mutex::new(Some(Arc::clone(&object))),
            objects: Arc::clone(objects),
            entry: Arc::clone(entry),
            object,
            seen,
            turn: Mutex::new(Some(turn)),
            lost: AtomicBool::default(),
            holds_result: AtomicBool::default(),
        }
    }

    /// A visit to an object that is not watched.
    pub async fn once(objects: &Arc<Objects<K>>, object: K) -> Self {
        Self::begin(objects, &Entry::new(object)).await
    }

    pub fn interfaces(&self) -> (Cluster<'_, K>, Runners<'_, K>) {
        (Cluster::new(self), Runners::new(self))
    }

    pub(super) fn control(&self) -> &Arc<Control> {
        &self.objects.control
    }

    pub(super) fn namespace(&self) -> &str {
        (self.object.metadata().namespace.as_deref()).unwrap_or_default()
    }

    pub(super) fn spread(&self) -> f64 {
        super::spread(&*self.object)
    }

    pub(super) fn is_ours(&self) -> bool {
        self.entry.is_ours() && !self.lost.load(Ordering::Relaxed)
    }

    /// Whether another manager has entered a result that this reconcile does not know of.
    pub(super) fn is_overtaken_in(&self, now: &K) -> bool {
        (self.known.lock().as_ref()).is_some_and(|known| now.has_progressed_since(known))
    }

    pub(super) fn set_known(&self, object: Option<Arc<K>>) {
        *self.known.lock() = object;
    }

    pub(super) fn note_loss(&self) {
        self.lost.store(true, Ordering::Relaxed);
    }

    pub(super) fn holds_result(&self) -> bool {
        self.holds_result.load(Ordering::Relaxed)
    }

    pub(super) fn set_holds_result(&self, holds: bool) {
        self.holds_result.store(holds, Ordering::Relaxed);
    }

    pub(super) fn end_turn(&self) {
        *self.turn.lock() = None;
    }

    /// Lets others have this reconcile's turn while it waits.
    pub(super) async fn step_aside<T>(&self, wait: impl Future<Output = T>) -> T {
        let had_turn = self.turn.lock().take().is_some();
        let outcome = wait.await;
        if had_turn {
            let turn = self.control().gathering.take(self.namespace()).await;
            *self.turn.lock() = Some(turn);
        }
        outcome
    }
}
