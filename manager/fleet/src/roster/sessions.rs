//! Who may enrol and attach, and what happens when a runner comes and goes.

use std::time::Instant;

use aws_lc_rs::constant_time::verify_slices_are_equal;
use pinnace_proto::{Claim, Order, Place, RunnerIdentity, order};
use tokio::sync::mpsc;
use tokio_util::sync::{CancellationToken, DropGuard};
use tonic::Status;

use super::{Roster, Runner, jobs::Slot};
use crate::server::Socket;

/// A job needs three orders at most, so a runner that is this far behind is not reading them.
const UNREAD_ORDERS: usize = 16;

pub(super) struct Session {
    id: u64,
    orders: mpsc::Sender<Result<Order, Status>>,
    _close: DropGuard,
}

/// The server's end of a session.
pub(crate) struct Attachment {
    pub id: u64,
    pub orders: mpsc::Receiver<Result<Order, Status>>,
    pub closed: CancellationToken,
}

impl Runner {
    /// What cannot be sent now is sent when it next attaches.
    pub(super) fn order(&mut self, order: order::Order) {
        let order = Ok(Order { order: Some(order) });
        if (self.session.as_ref()).is_some_and(|session| session.orders.try_send(order).is_err()) {
            self.session = None;
            self.absent_since = Some(Instant::now());
        }
    }
}

impl Roster {
    /// The identity of a runner that may enrol. A pod's token has yet to be reviewed.
    pub fn candidate(&self, name: &str, token: &str) -> Result<RunnerIdentity, Status> {
        let runner = self.runners.get(name);
        let starting = runner.and_then(|runner| Some((runner, runner.starting.as_ref()?)));
        let Some((runner, starting)) = starting else {
            return Err(Status::permission_denied("no such runner is starting"));
        };
        let matches =
            |it: &String| verify_slices_are_equal(it.as_bytes(), token.as_bytes()).is_ok();
        match &runner.identity.place {
            Place::Pod { uid, .. } if uid.is_empty() => {
                Err(Status::unavailable("the pod is still being created"))
            }
            Place::Process if !starting.token.as_ref().is_some_and(matches) => {
                Err(Status::permission_denied("the token is not this runner's"))
            }
            Place::Pod { .. } | Place::Process => Ok(runner.identity.clone()),
        }
    }

    /// Cuts the runner's earlier connection, and says whether it may have this one.
    pub fn connect(&mut self, name: String, socket: impl FnOnce() -> Option<Socket>) -> bool {
        let Some(socket) = self.may_have(&name).then(socket).flatten() else {
            return false;
        };
        self.connections.insert(name, socket);
        true
    }

    pub(super) fn cut_unwanted(&mut self) {
        let mut connections = std::mem::take(&mut self.connections);
        connections.retain(|name, _| self.may_have(name));
        self.connections = connections;
    }

    /// Opens a session. `held` is the job that the runner holds, if its seal is good.
    pub fn attach(
        &mut self,
        identity: &RunnerIdentity,
        held: Option<Claim>,
    ) -> Result<Attachment, Status> {
        let (name, now) = (&identity.name, Instant::now());
        if !self.has(name) {
            self.adopt(identity, held.clone());
        }
        let Some(runner) = self
            .runners
            .get_mut(name)
            .filter(|it| it.identity == *identity)
        else {
            return Err(Status::permission_denied("this runner is no longer wanted"));
        };
        self.counter += 1;
        let (sender, orders) = mpsc::channel(UNREAD_ORDERS);
        let (id, closed) = (self.counter, CancellationToken::new());
        runner.session = Some(Session {
            id,
            orders: sender,
            _close: closed.clone().drop_guard(),
        });
        runner.absent_since = None;
        runner.catch_up(held.map(|claim| claim.job_id));
        if let Some(starting) = runner.starting.take() {
            tracing::debug!(runner = name, tenant = identity.tenant, "a runner started");
            self.metrics.started(&identity.class, now - starting.since);
            self.give_back(name);
        }
        Ok(Attachment { id, orders, closed })
    }

    /// Takes on a runner of the previous leader, only to see its job through: it may be of
    /// another version, or of a class that has changed since.
    fn adopt(&mut self, identity: &RunnerIdentity, held: Option<Claim>) {
        if self.take_inherited(identity)
            && let Some(claim) = held
        {
            let (runner, action) = (&identity.name, &claim.action);
            tracing::info!(
                runner,
                action,
                "a runner of the previous leader holds a job"
            );
            self.add(identity.clone(), None).job = Some(Slot::new(claim));
        }
    }

    pub fn detach(&mut self, name: &str, session: u64) {
        let Some(runner) = self.runners.get_mut(name) else {
            return;
        };
        if runner.session.take_if(|it| it.id == session).is_some() {
            runner.absent_since = Some(Instant::now());
            if !runner.is_in_use() {
                self.remove(name);
            }
        }
    }
}
