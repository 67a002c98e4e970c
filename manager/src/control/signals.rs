//! Tells objects that something that they refer to has changed.

use std::collections::HashMap;

use parking_lot::Mutex;
use pinnace_api::{helm_release::ConfigKind, source::SourceKind};
use pinnace_client::Key;
use tokio::sync::watch;

/// Something that objects refer to.
#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub enum Subject {
    Source(SourceKind, Key),
    Config(ConfigKind, Key),
    /// An object of the named kind.
    Object(&'static str, Key),
    /// Whatever an object of the named kind has made.
    MadeBy(&'static str, Key),
}

/// How much a change matters to the objects that refer to its subject.
#[derive(Clone, Copy)]
pub enum Signal {
    /// All reconcile.
    Trigger,
    /// Those that are not settled reconcile.
    Input,
    /// Those that wait for a dependency reconcile.
    Dependency,
    /// Those that are settled reconcile, to see whether they still are.
    Hint,
}

/// Whether an object is still this manager's to work on.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Presence {
    #[default]
    Ours,
    Gone,
    /// It went just as it got our finalizer: to another shard, or by a delete that overtook that.
    Vanished,
}

/// How many signals of each kind an object has had. Counting means that none is missed.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Signals {
    pub triggers: u64,
    pub inputs: u64,
    pub dependencies: u64,
    pub hints: u64,
    pub presence: Presence,
}

impl Signals {
    /// Whether the object or one of its inputs has changed.
    pub fn show_a_change_since(self, seen: Self) -> bool {
        (self.triggers, self.inputs, self.presence) != (seen.triggers, seen.inputs, seen.presence)
    }
}

/// For each subject, the objects that refer to it, by UID.
#[derive(Default)]
pub(super) struct Followers(Mutex<HashMap<Subject, HashMap<String, watch::Sender<Signals>>>>);

impl Followers {
    /// Moves an object from one set of subjects to another, missing no signal of a subject in both.
    pub fn replace(
        &self,
        uid: &str,
        signals: &watch::Sender<Signals>,
        old: Vec<Subject>,
        new: Vec<Subject>,
    ) {
        let mut all = self.0.lock();
        for subject in old {
            let emptied = |of: &mut HashMap<_, _>| of.remove(uid).is_some() && of.is_empty();
            if all.get_mut(&subject).is_some_and(emptied) {
                all.remove(&subject);
            }
        }
        for subject in new {
            (all.entry(subject).or_default()).insert(uid.to_owned(), signals.clone());
        }
    }

    pub fn signal(&self, subject: &Subject, signal: Signal) {
        let all = self.0.lock();
        for follower in all.get(subject).into_iter().flat_map(HashMap::values) {
            follower.send_modify(|signals| match signal {
                Signal::Trigger => signals.triggers += 1,
                Signal::Input => signals.inputs += 1,
                Signal::Dependency => signals.dependencies += 1,
                Signal::Hint => signals.hints += 1,
            });
        }
    }
}
