//! Shares something scarce among namespaces.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
};

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// A namespace has only so many turns, held or waiting in the common queue, so a crowd in one
/// delays another by no more than that.
pub(super) struct Turns {
    share: usize,
    common: Arc<Semaphore>,
    namespaces: Mutex<HashMap<String, Weak<Semaphore>>>,
}

/// It ends when it is dropped.
pub(super) struct Turn {
    _permits: [Option<OwnedSemaphorePermit>; 2],
}

impl Turns {
    /// Gives each namespace `share` turns, and has enough for `namespaces` to use them all.
    pub fn new(share: usize, namespaces: usize) -> Self {
        Self {
            share,
            common: Arc::new(Semaphore::new(share * namespaces)),
            namespaces: Mutex::default(),
        }
    }

    pub async fn take(&self, namespace: &str) -> Turn {
        let own = self.share_of(namespace).acquire_owned().await;
        let common = Arc::clone(&self.common).acquire_owned().await;
        Turn {
            _permits: [own.ok(), common.ok()],
        }
    }

    fn share_of(&self, namespace: &str) -> Arc<Semaphore> {
        let mut namespaces = self.namespaces.lock();
        if let Some(share) = namespaces.get(namespace).and_then(Weak::upgrade) {
            return share;
        }
        if namespaces.len() == namespaces.capacity() {
            namespaces.retain(|_, share| share.strong_count() > 0);
        }
        let share = Arc::new(Semaphore::new(self.share));
        namespaces.insert(namespace.to_owned(), Arc::downgrade(&share));
        share
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[tokio::test]
    async fn a_crowded_namespace_leaves_turns_for_others() {
        let turns = Turns::new(2, 2);
        let take = |namespace| turns.take(namespace).now_or_never();
        let taken = ["a", "a", "a", "b", "c", "d"].map(take);
        let granted = taken.each_ref().map(Option::is_some);
        assert_eq!(granted, [true, true, false, true, true, false]);
        drop(taken);
        assert!(take("d").is_some());
    }
}
