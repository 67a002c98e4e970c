//! What the roster knows of runner pods, and of runners that have stopped.

use std::{
    collections::{HashMap, HashSet},
    time::{Duration, Instant},
};

use pinnace_proto::{Place, RunnerIdentity};

use super::Roster;
use crate::{
    LossCause, StartCause,
    launch::{Health, PodView},
};

/// The least that a new leader waits for the last one's runners. They redial at once, but it takes
/// a while until every node routes the Service to it.
const REJOIN: Duration = Duration::from_secs(30);
/// After this long the fence asks the API server again.
const EVIDENCE_KEPT: Duration = Duration::from_mins(30);

/// A namespace and a name. Both count: a tenant can give a pod of its own any name.
pub(crate) type Key = (String, String);

/// The object without which a runner's credentials stop working.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub(crate) enum Anchor {
    Pod,
    Secret,
}

#[derive(Default)]
pub(super) struct Pods {
    seen: HashMap<Key, PodView>,
    /// Those that were there before this leader, and have not reconnected yet.
    inherited: HashSet<Key>,
    inherited_at: Option<Instant>,
    /// Runners seen to have exited. A process is filed under the manager's namespace.
    exited: HashMap<Key, Instant>,
    vanished: HashMap<(Anchor, Key), Instant>,
}

impl Roster {
    pub fn pod_created(&mut self, name: &str, pod_uid: String) {
        let place = self.runners.get_mut(name).map(|it| &mut it.identity.place);
        if let Some(Place::Pod { uid, .. }) = place {
            *uid = pod_uid;
        }
    }

    pub fn pod_changed(&mut self, key: Key, pod: PodView) {
        if pod.has_exited {
            self.exited(key.clone());
        }
        if self.is_runners_pod(&key) {
            self.act_on(&key.1, &pod);
        }
        self.pods.seen.insert(key, pod);
    }

    fn act_on(&mut self, name: &str, pod: &PodView) {
        let Some(runner) = self.runners.get_mut(name) else {
            return;
        };
        match &pod.health {
            Health::Ended(cause, how) => self.lost(name, *cause, how),
            Health::Stuck(cause, why) => self.start_failed(name, &cause.because(why)),
            _ if pod.deleted_at.is_some() && runner.is_in_use() => runner.reusable = false,
            _ if pod.deleted_at.is_some() => self.lost(name, LossCause::Evicted, "was deleted"),
            Health::Delayed(cause, why) => set_delay(runner, Some((*cause, why.clone()))),
            Health::Pending | Health::Running => set_delay(runner, None),
        }
    }

    pub fn pod_gone(&mut self, key: &Key) {
        if self.is_runners_pod(key) {
            self.lost(&key.1, LossCause::Evicted, "was deleted");
        }
        self.pods.seen.remove(key);
        self.pods.inherited.remove(key);
        self.missing_for(Anchor::Pod, key.clone());
    }

    fn is_runners_pod(&self, (pod_namespace, name): &Key) -> bool {
        let place = self.runners.get(name).map(|runner| &runner.identity.place);
        matches!(place, Some(Place::Pod { namespace, .. }) if namespace == pod_namespace)
    }

    /// Call once, after the first list of pods.
    pub fn inherit_pods(&mut self) {
        let running = self.pods.seen.iter();
        let running = running.filter(|(_, pod)| matches!(pod.health, Health::Running));
        self.pods.inherited = running.map(|(key, _)| key.clone()).collect();
        self.pods.inherited_at = Some(Instant::now());
    }

    /// Whether this is the first call by a runner that the previous leader left.
    pub(super) fn take_inherited(&mut self, identity: &RunnerIdentity) -> bool {
        let Place::Pod { namespace, uid } = &identity.place else {
            return false;
        };
        let key = (namespace.clone(), identity.name.clone());
        let is_alive = |pod: &PodView| pod.uid == *uid && !pod.has_exited;
        self.pods.seen.get(&key).is_some_and(is_alive) && self.pods.inherited.remove(&key)
    }

    /// Whether a runner that may hold a job of this namespace is about to reconnect.
    pub fn awaits_runner_of(&self, namespace: &str) -> bool {
        self.pods.inherited.iter().any(|key| {
            self.pods.seen.get(key).is_some_and(|pod| {
                // A tenant could label a pod of its own with another's namespace.
                let is_ours = key.0 == self.namespace;
                let tenant = if is_ours { &pod.tenant } else { &key.0 };
                tenant == namespace && !pod.has_exited
            })
        })
    }

    /// Whether a runner of this name has, or may yet have, a place on the roster.
    pub fn may_have(&self, name: &str) -> bool {
        self.has(name) || self.pods.inherited.iter().any(|(_, pod)| pod == name)
    }

    /// The pods to delete, having given up on those that did not reconnect in time.
    pub fn orphans(&mut self, now: jiff::Timestamp) -> Vec<Key> {
        let patience = self.reconnect_timeout.max(REJOIN);
        if (self.pods.inherited_at).is_some_and(|since| since.elapsed() > patience) {
            self.pods.inherited.clear();
        }
        (self.pods.exited).retain(|_, since| since.elapsed() < EVIDENCE_KEPT);
        (self.pods.vanished).retain(|_, since| since.elapsed() < EVIDENCE_KEPT);
        let orphans = self.pods.seen.iter().filter(|(key, pod)| {
            let is_wanted = self.is_runners_pod(key)
                || (self.pods.inherited.contains(*key) && !pod.has_exited)
                || self.is_kept(key, now);
            !is_wanted && pod.deleted_at.is_none()
        });
        orphans.map(|(key, _)| key.clone()).collect()
    }

    /// Whether the pod failed, and its class wants it left for inspection.
    pub fn is_kept(&self, key: &Key, now: jiff::Timestamp) -> bool {
        let kept_until = || {
            let pod = self.pods.seen.get(key)?;
            let class = self.classes.get(&pod.class)?.class.as_ref()?;
            let time = class.spec.pool.keep_failed_for.0;
            pod.failed_at?.checked_add(time).ok()
        };
        kept_until().is_some_and(|until| now < until)
    }

    pub fn exited(&mut self, key: Key) {
        self.pods.exited.entry(key).or_insert_with(Instant::now);
    }

    pub fn has_exited(&self, key: &Key) -> bool {
        self.pods.exited.contains_key(key)
    }

    /// Notes that the object is gone, and says for how long that has been known.
    pub fn missing_for(&mut self, anchor: Anchor, key: Key) -> Duration {
        let since = self.pods.vanished.entry((anchor, key));
        since.or_insert_with(Instant::now).elapsed()
    }
}

fn set_delay(runner: &mut super::Runner, delay: Option<(StartCause, String)>) {
    if let Some(starting) = &mut runner.starting {
        starting.delay = delay;
    }
}
