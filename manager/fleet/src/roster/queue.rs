//! Classes and requests: what the roster tells the pools, and how it carries out their plans.

use std::{sync::Arc, time::Instant};

use pinnace_api::runner_class::{Isolation, Placement};
use pinnace_proto::HostList;
use tokio::sync::oneshot;

use super::{Class, ClassPool, Roster};
use crate::{
    ReservationError, ReservationRequest, launch,
    pool::{Obstacle, Pool, Step, Tenant, Ticket},
};

/// A runner's name, or why there is none.
type Answer = Result<String, ReservationError>;

/// Where a request waits.
pub(crate) struct Place {
    pub class: String,
    tenant: Arc<Tenant>,
    ticket: Ticket,
}

impl Roster {
    /// Records that the class was created, changed or, with `None`, deleted.
    pub fn set_class(&mut self, name: &str, class: Option<Class>) {
        let known = self.classes.get(name).and_then(|it| it.class.as_deref());
        if known == class.as_ref() {
            return;
        }
        let limits = class.as_ref().map_or_default(|it| it.spec.pool);
        let entry = self.classes.entry(name.into()).or_insert(ClassPool {
            class: None,
            pool: Pool::new(limits),
        });
        entry.class = class.map(Arc::new);
        for ticket in entry.pool.reset(limits) {
            self.waiting.remove(&ticket);
        }
        self.schedule(name);
    }

    pub fn class_names(&self) -> Vec<String> {
        self.classes.keys().cloned().collect()
    }

    pub fn enqueue(
        &mut self,
        request: &ReservationRequest,
    ) -> Result<(Place, oneshot::Receiver<Answer>), ReservationError> {
        if self.draining {
            return Err(ReservationError::Draining);
        }
        let release = &request.release;
        let class = request
            .class
            .as_ref()
            .unwrap_or(&self.default_class)
            .clone();
        let Some(ClassPool {
            class: Some(found),
            pool,
        }) = self.classes.get_mut(&class)
        else {
            return Err(ReservationError::ClassNotFound { class });
        };
        let namespace = release.namespace.clone();
        if !found.spec.is_open_to(&namespace) {
            return Err(ReservationError::ClassNotOpen { class, namespace });
        }
        let tenant = Arc::new(Tenant {
            namespace,
            authority: request.authority.clone(),
            trusted: request.trusted,
            release: (found.spec.isolation == Isolation::Release).then(|| release.uid.clone()),
        });
        self.counter += 1;
        let ticket = self.counter;
        pool.enqueue(
            ticket,
            &tenant,
            &release.uid,
            request.urgency,
            Instant::now(),
        );
        let (sender, receiver) = oneshot::channel();
        self.waiting.insert(ticket, sender);
        self.schedule(&class);
        let place = Place {
            class,
            tenant,
            ticket,
        };
        Ok((place, receiver))
    }

    pub fn withdraw(&mut self, place: &Place) {
        if self.waiting.remove(&place.ticket).is_some()
            && let Some(pool) = self.pool(&place.class)
        {
            pool.withdraw(place.ticket, &place.tenant, Instant::now());
        }
    }

    /// What holds a request up, for its release's status.
    pub fn explain(&self, place: &Place) -> Option<String> {
        let class = &place.class;
        Some(
            match self.classes.get(class)?.pool.obstacle(&place.tenant)? {
                Obstacle::Busy => "waiting for a runner".into(),
                Obstacle::Starting(runner) => {
                    match &self.runners.get(runner)?.starting.as_ref()?.delay {
                        Some((_, delay)) => format!("waiting for a runner to start: {delay}"),
                        // The same words as above, or a whole queue would rewrite its status at each start.
                        None => "waiting for a runner".into(),
                    }
                }
                Obstacle::BackOff(cause) => format!("waiting for a runner: {cause}"),
                Obstacle::NamespaceFull => format!(
                    "waiting for a runner: the namespace has its share of RunnerClass '{class}' \
                 (pool.maxRunnersPerNamespace)"
                ),
                Obstacle::ClassFull => {
                    format!("waiting for a runner: RunnerClass '{class}' is full (pool.maxRunners)")
                }
            },
        )
    }

    /// Does what the class's pool wants done.
    pub(super) fn schedule(&mut self, class: &str) {
        let Some(entry) = self.classes.get_mut(class).filter(|_| !self.draining) else {
            return;
        };
        let class = entry.class.clone();
        for step in entry.pool.plan(Instant::now(), launch::new_name) {
            match (step, &class) {
                (Step::Retire { runner }, _) => drop(self.runners.remove(&runner)),
                (Step::Grant { ticket, runner }, _) => {
                    if let Some(runner) = self.runners.get_mut(&runner) {
                        runner.held = true;
                    }
                    self.answer(ticket, Ok(runner));
                }
                (Step::Start { runner, tenant }, Some(class)) => self.start(runner, &tenant, class),
                // A deleted class has no queue to start a runner for.
                (Step::Start { .. }, None) => {}
            }
        }
    }

    fn start(&mut self, name: String, tenant: &Tenant, class: &Arc<Class>) {
        let identity = launch::identity(name, tenant, class, &self.namespace, &self.fleet_name);
        let is_guest = !tenant.trusted && class.spec.placement != Placement::Tenant;
        let hosts = class.spec.schema_hosts.clone();
        self.add(identity, Some(class.clone())).schema_hosts =
            is_guest.then_some(HostList { hosts });
    }

    /// The receiver is dropped only after its ticket has been withdrawn, so no grant is lost.
    pub(super) fn answer(&mut self, ticket: Ticket, answer: Answer) {
        if let Some(waiter) = self.waiting.remove(&ticket) {
            let _received = waiter.send(answer);
        }
    }
}
