//! Every runner that the manager knows, and every request that waits for one.
//!
//! A runner's credentials are honoured for exactly as long as it is on the roster.

mod jobs;
mod pods;
mod queue;
mod sessions;

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use pinnace_api::runner_class::RunnerClassSpec;
use pinnace_proto::{HostList, RunnerIdentity};
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::DropGuard;

use crate::{
    FleetMetrics, FleetOptions, Loss, LossCause, ReservationError, StartCause,
    launch::{self, Supervision},
    pool::{Pool, Ticket},
    server::Socket,
};

pub(crate) use pods::{Anchor, Key};
pub(crate) use queue::Place;

/// A RunnerClass.
#[derive(PartialEq)]
pub(crate) struct Class {
    pub name: String,
    pub uid: String,
    pub spec: RunnerClassSpec,
}

struct ClassPool {
    /// None once it has been deleted.
    class: Option<Arc<Class>>,
    pool: Pool,
}

/// What a runner has until it first connects.
struct Starting {
    since: Instant,
    timeout: Duration,
    /// What a child process must present to enrol.
    token: Option<String>,
    /// What holds its pod up.
    delay: Option<(StartCause, String)>,
}

struct Runner {
    identity: RunnerIdentity,
    schema_hosts: Option<HostList>,
    starting: Option<Starting>,
    session: Option<sessions::Session>,
    absent_since: Option<Instant>,
    /// A [`Reservation`](crate::Reservation) or [`RunningJob`](crate::RunningJob) has it.
    held: bool,
    reusable: bool,
    job: Option<jobs::Slot>,
    /// Tells its supervisor to remove it.
    _retire: DropGuard,
}

impl Runner {
    fn is_in_use(&self) -> bool {
        self.held || self.job.is_some()
    }
}

pub(crate) struct Roster {
    namespace: String,
    fleet_name: String,
    default_class: String,
    reconnect_timeout: Duration,
    metrics: FleetMetrics,
    classes: HashMap<String, ClassPool>,
    runners: HashMap<String, Runner>,
    /// One for each runner, which bounds the memory that its messages can take.
    connections: HashMap<String, Socket>,
    waiting: HashMap<Ticket, oneshot::Sender<Result<String, ReservationError>>>,
    /// Numbers tickets and sessions.
    counter: u64,
    pods: pods::Pods,
    /// For the sweep to try again.
    pub undeleted_secrets: Vec<Key>,
    /// Bounded by the classes' caps.
    supervisions: mpsc::UnboundedSender<Supervision>,
    /// Runners whose supervisor has not finished, those off the roster included.
    supervised: usize,
    draining: bool,
}

impl Roster {
    pub fn new(
        options: &FleetOptions,
        namespace: &str,
        metrics: FleetMetrics,
    ) -> (Self, mpsc::UnboundedReceiver<Supervision>) {
        let (supervisions, receiver) = mpsc::unbounded_channel();
        let roster = Self {
            namespace: namespace.into(),
            fleet_name: options.fleet_name.clone(),
            default_class: options.default_runner_class.clone(),
            reconnect_timeout: options.runner_reconnect_timeout.0,
            metrics,
            classes: HashMap::new(),
            runners: HashMap::new(),
            connections: HashMap::new(),
            waiting: HashMap::new(),
            counter: 0,
            pods: pods::Pods::default(),
            undeleted_secrets: Vec::new(),
            supervisions,
            supervised: 0,
            draining: false,
        };
        (roster, receiver)
    }

    pub fn has(&self, runner: &str) -> bool {
        self.runners.contains_key(runner)
    }

    pub fn address(&self, runner: &str) -> String {
        let known = self.runners.get(runner);
        known.map_or_else(|| runner.into(), |it| launch::address(&it.identity))
    }

    /// Puts a runner on the roster and has it supervised: launched, if `class` is given.
    fn add(&mut self, identity: RunnerIdentity, class: Option<Arc<Class>>) -> &mut Runner {
        let supervision = Supervision::new(identity.clone(), class);
        let starting = supervision.class.as_ref().map(|class| Starting {
            since: Instant::now(),
            timeout: class.spec.pool.start_timeout.0,
            token: supervision.token.clone(),
            delay: None,
        });
        let runner = Runner {
            identity,
            schema_hosts: None,
            reusable: starting.is_some(),
            starting,
            session: None,
            absent_since: None,
            held: false,
            job: None,
            _retire: supervision.retired.clone().drop_guard(),
        };
        self.supervised += usize::from(self.supervisions.send(supervision).is_ok());
        let entry = self.runners.entry(runner.identity.name.clone());
        entry.insert_entry(runner).into_mut()
    }

    pub fn supervision_ended(&mut self) {
        self.supervised -= 1;
    }

    /// Takes a runner off the roster, which ends its session and has its pod removed.
    fn remove(&mut self, name: &str) -> Option<Runner> {
        let runner = self.runners.remove(name)?;
        if let Some(pool) = self.pool(&runner.identity.class) {
            pool.remove(name);
        }
        self.schedule(&runner.identity.class);
        Some(runner)
    }

    fn pool(&mut self, class: &str) -> Option<&mut Pool> {
        Some(&mut self.classes.get_mut(class)?.pool)
    }

    pub fn start_failed(&mut self, name: &str, error: &ReservationError) {
        let Some(runner) = self.runners.get(name).filter(|it| it.starting.is_some()) else {
            return;
        };
        let (class, tenant) = (runner.identity.class.clone(), &runner.identity.tenant);
        tracing::warn!(runner = name, tenant, %error, "a runner did not start");
        self.metrics.start_failed(&class, error);
        let pool = self.pool(&class);
        let failed = pool.map(|pool| pool.start_failed(name, &error.to_string(), Instant::now()));
        for ticket in failed.unwrap_or_default() {
            self.answer(ticket, Err(error.clone()));
        }
        self.remove(name);
    }

    /// The runner has stopped or been given up. `how` follows its name in a sentence.
    pub fn lost(&mut self, name: &str, cause: LossCause, how: &str) {
        let message = format!("runner {} {how}", self.address(name));
        self.start_failed(name, &StartCause::Crashed.because(&message));
        if let Some(slot) = self.remove(name).and_then(|runner| runner.job) {
            slot.lose(Loss { cause, message }, &self.metrics);
        }
    }

    /// Enforces every timeout.
    pub fn tick(&mut self) {
        let now = Instant::now();
        for name in self.names(|runner| runner.starting.is_some() || runner.is_in_use()) {
            self.check_timeouts(&name, now);
            self.settle(&name);
        }
        self.cut_unwanted();
        for class in self.class_names() {
            self.schedule(&class);
        }
        for (class, ClassPool { pool, .. }) in &mut self.classes {
            pool.forget(now);
            self.metrics.observe_pool(class, pool, now);
        }
    }

    fn check_timeouts(&mut self, name: &str, now: Instant) {
        let Some(runner) = self.runners.get(name) else {
            return;
        };
        let overdue = |since, timeout| now.saturating_duration_since(since) >= timeout;
        if let Some(starting) = &runner.starting {
            if overdue(starting.since, starting.timeout) {
                let timeout = pinnace_api::Duration(starting.timeout);
                let late = format!("{} did not connect within {timeout}", self.address(name));
                let error = match &starting.delay {
                    Some((cause, delay)) => cause.because(format!("{late}: {delay}")),
                    None => StartCause::Timeout.because(late),
                };
                self.start_failed(name, &error);
            }
        } else if (runner.absent_since).is_some_and(|since| overdue(since, self.reconnect_timeout))
        {
            let timeout = pinnace_api::Duration(self.reconnect_timeout);
            let how = format!("was out of reach for {timeout}");
            self.lost(name, LossCause::CutOff, &how);
        }
    }

    pub fn drain(&mut self) {
        self.draining = true;
        for (_, waiter) in self.waiting.drain() {
            let _gone = waiter.send(Err(ReservationError::Draining));
        }
        for name in self.names(|runner| !runner.is_in_use()) {
            self.remove(&name);
        }
    }

    /// Whether all that is left are pods at work.
    pub fn is_drained(&self) -> bool {
        let outlives_us = |runner: &Runner| runner.identity.place != pinnace_proto::Place::Process;
        self.supervised == self.runners.len() && self.runners.values().all(outlives_us)
    }

    fn names(&self, which: impl Fn(&Runner) -> bool) -> Vec<String> {
        let runners = self.runners.iter().filter(|(_, runner)| which(runner));
        runners.map(|(name, _)| name.clone()).collect()
    }
}
