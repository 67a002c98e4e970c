//! The scheduler of one RunnerClass. It does no I/O and reads no clock: it is told what
//! happened, and [`Pool::plan`] answers with what to do.

mod census;
mod plan;
#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::{Duration, Instant},
};

use pinnace_api::runner_class::Pool as Limits;

use crate::{Authority, Urgency};

/// A runner whose job has waited this long for a workload is not about to come back.
const LONG_WAIT: Duration = Duration::from_secs(2);
/// Nor is one that has been reserved for this long, whatever it does.
const LONG_LEASE: Duration = Duration::from_secs(30);
/// Requests closer together than this are one batch.
const BATCH_GAP: Duration = Duration::from_secs(1);
/// A request this soon after its release gave up another corrects that one.
const CORRECTION_WINDOW: Duration = Duration::from_secs(30);
const FIRST_BACK_OFF: Duration = Duration::from_secs(1);
const LONGEST_BACK_OFF: Duration = Duration::from_secs(30);

/// Those who may use the same runner, one after another.
#[derive(Clone, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub(crate) struct Tenant {
    pub namespace: String,
    pub authority: Authority,
    pub trusted: bool,
    /// The release's UID, where the class lets no runner be shared.
    pub release: Option<String>,
}

/// A place in the queue. Later ones are greater.
pub(crate) type Ticket = u64;

/// What the pool wants done. It has already counted it as done.
#[derive(Debug, PartialEq)]
pub(crate) enum Step {
    Grant { ticket: Ticket, runner: String },
    Start { runner: String, tenant: Arc<Tenant> },
    Retire { runner: String },
}

/// Why a tenant's requests wait.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Obstacle {
    /// Its runners will be free before another could start.
    #[default]
    Busy,
    Starting(String),
    /// The last start failed, for this reason.
    BackOff(String),
    NamespaceFull,
    ClassFull,
}

/// What a runner is doing.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Activity {
    Starting,
    Idle,
    Working,
    /// Reserved, but using next to no CPU and not about to come back.
    Waiting,
}

/// The order of a tenant's queue, and how far into a cap a request may reach.
#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
enum Priority {
    /// A change to a release that was still queued or being waited for.
    Correction,
    /// One of many corrections that came together.
    Corrections,
    /// A change that came alone.
    Single,
    /// One of many changes that came together.
    Batch,
    Periodic,
}

#[derive(Clone, Copy)]
enum State {
    Starting,
    Idle,
    Reserved { waiting_since: Option<Instant> },
}

struct Member {
    tenant: Arc<Tenant>,
    state: State,
    since: Instant,
    has_served: bool,
    /// Started from an older version of the class.
    outdated: bool,
}

impl Member {
    fn activity(&self, now: Instant) -> Activity {
        match self.state {
            State::Starting => Activity::Starting,
            State::Idle => Activity::Idle,
            State::Reserved { waiting_since }
                if waiting_since.is_some_and(|since| now - since >= LONG_WAIT)
                    || now - self.since >= LONG_LEASE =>
            {
                Activity::Waiting
            }
            State::Reserved { .. } => Activity::Working,
        }
    }
}

struct BackOff {
    delay: Duration,
    until: Instant,
    cause: String,
}

/// What one tenant wants, and what the pool has learnt about it.
struct Demand {
    /// The values are release UIDs.
    queue: BTreeMap<(Priority, Ticket), String>,
    /// When the queue last moved, or stopped being empty.
    moved: Instant,
    lease_time: Option<Duration>,
    back_off: Option<BackOff>,
    obstacle: Obstacle,
}

pub(crate) struct Pool {
    limits: Limits,
    demands: BTreeMap<Arc<Tenant>, Demand>,
    members: BTreeMap<String, Member>,
    start_time: Duration,
    /// Releases that gave up a request or a job, by UID.
    gave_up: HashMap<String, Instant>,
    /// When each namespace last asked for a correction, and for another change.
    last_asked: HashMap<(String, Priority), Instant>,
}

impl Pool {
    pub fn new(limits: Limits) -> Self {
        Self {
            limits,
            demands: BTreeMap::new(),
            members: BTreeMap::new(),
            start_time: Duration::from_secs(1),
            gave_up: HashMap::new(),
            last_asked: HashMap::new(),
        }
    }

    /// The class changed: no present runner gets another reservation, and the queue must ask again.
    pub fn reset(&mut self, limits: Limits) -> Vec<Ticket> {
        self.limits = limits;
        for member in self.members.values_mut() {
            member.outdated = true;
        }
        let demands = std::mem::take(&mut self.demands).into_values();
        let places = demands.flat_map(|demand| demand.queue.into_keys());
        places.map(|(_, ticket)| ticket).collect()
    }

    pub fn enqueue(
        &mut self,
        ticket: Ticket,
        tenant: &Arc<Tenant>,
        release: &str,
        urgency: Urgency,
        now: Instant,
    ) {
        let priority = match urgency {
            Urgency::Periodic => Priority::Periodic,
            Urgency::Change => self.rank_change(&tenant.namespace, release, now),
        };
        let demand = self.demands.entry(tenant.clone()).or_insert(Demand {
            queue: BTreeMap::new(),
            moved: now,
            lease_time: None,
            back_off: None,
            obstacle: Obstacle::Busy,
        });
        if demand.queue.is_empty() {
            demand.moved = now;
        }
        demand.queue.insert((priority, ticket), release.to_owned());
    }

    /// What comes alone ranks higher, or a batch would use up the runners kept spare.
    fn rank_change(&mut self, namespace: &str, release: &str, now: Instant) -> Priority {
        let (alone, together) = match self.gave_up.remove(release) {
            Some(when) if now - when < CORRECTION_WINDOW => {
                (Priority::Correction, Priority::Corrections)
            }
            _ => (Priority::Single, Priority::Batch),
        };
        match self.last_asked.insert((namespace.into(), alone), now) {
            Some(last) if now - last < BATCH_GAP => together,
            _ => alone,
        }
    }

    pub fn withdraw(&mut self, ticket: Ticket, tenant: &Tenant, now: Instant) {
        use Priority::{Batch, Correction, Corrections, Periodic, Single};
        let Some(demand) = self.demands.get_mut(tenant) else {
            return;
        };
        let mut priorities = [Correction, Corrections, Single, Batch, Periodic].into_iter();
        if let Some(release) = priorities.find_map(|rank| demand.queue.remove(&(rank, ticket))) {
            self.gave_up.insert(release, now);
        }
    }

    pub fn job_cancelled(&mut self, release: &str, now: Instant) {
        self.gave_up.insert(release.to_owned(), now);
    }

    /// The runner has started, or its reservation has ended.
    pub fn free(&mut self, runner: &str, now: Instant) {
        let Some(member) = self.members.get_mut(runner) else {
            return;
        };
        let took = (now - member.since).min(LONG_LEASE);
        match (member.state, self.demands.get_mut(&member.tenant)) {
            (State::Starting, demand) => {
                self.start_time = blend(self.start_time, took);
                if let Some(demand) = demand {
                    demand.back_off = None;
                }
            }
            (State::Reserved { .. }, Some(demand)) => {
                demand.lease_time = Some(demand.lease_time.map_or(took, |mean| blend(mean, took)));
            }
            (State::Reserved { .. } | State::Idle, _) => {}
        }
        member.state = State::Idle;
        member.since = now;
    }

    /// Whether the runner's job is now waiting for a workload.
    pub fn set_waiting(&mut self, runner: &str, waiting: bool, now: Instant) {
        let state = self.members.get_mut(runner).map(|member| &mut member.state);
        if let Some(State::Reserved { waiting_since }) = state {
            *waiting_since = waiting.then(|| waiting_since.unwrap_or(now));
        }
    }

    pub fn remove(&mut self, runner: &str) {
        self.members.remove(runner);
    }

    /// Returns the requests that fail with it: all of its tenant's, unless that has another runner.
    pub fn start_failed(&mut self, runner: &str, cause: &str, now: Instant) -> Vec<Ticket> {
        let Some(failed) = self.members.remove(runner) else {
            return Vec::new();
        };
        let Some(demand) = self.demands.get_mut(&failed.tenant) else {
            return Vec::new();
        };
        let doubled = (demand.back_off.as_ref()).map(|last| (last.delay * 2).min(LONGEST_BACK_OFF));
        let delay = doubled.unwrap_or(FIRST_BACK_OFF);
        demand.back_off = Some(BackOff {
            delay,
            until: now + delay,
            cause: cause.to_owned(),
        });
        if (self.members.values()).any(|other| other.tenant == failed.tenant && !other.outdated) {
            return Vec::new();
        }
        let queue = std::mem::take(&mut demand.queue);
        queue.into_keys().map(|(_, ticket)| ticket).collect()
    }

    /// Drops what no longer bears on any decision.
    pub fn forget(&mut self, now: Instant) {
        self.gave_up
            .retain(|_, when| now - *when < CORRECTION_WINDOW);
        self.last_asked.retain(|_, when| now - *when < BATCH_GAP);
        self.demands.retain(|tenant, demand| {
            let failed_lately = |back_off: &BackOff| now < back_off.until + LONGEST_BACK_OFF;
            !demand.queue.is_empty()
                || demand.back_off.as_ref().is_some_and(failed_lately)
                || self.members.values().any(|member| member.tenant == *tenant)
        });
    }

    /// As of the last plan.
    pub fn obstacle(&self, tenant: &Tenant) -> Option<&Obstacle> {
        Some(&self.demands.get(tenant)?.obstacle)
    }

    pub fn queued(&self) -> usize {
        self.demands.values().map(|demand| demand.queue.len()).sum()
    }

    pub fn count(&self, activity: Activity, now: Instant) -> usize {
        let members = self.members.values();
        members
            .filter(|member| member.activity(now) == activity)
            .count()
    }
}

/// A moving average.
fn blend(mean: Duration, sample: Duration) -> Duration {
    (mean * 3 + sample) / 4
}
