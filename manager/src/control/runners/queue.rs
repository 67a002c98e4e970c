//! Waiting for a runner. A job that has not started costs nothing to give up, so any edit does that.

use futures::{FutureExt, future::BoxFuture};
use pinnace_api::names;
use pinnace_decision::End;
use pinnace_fleet::{Authority, ReservationError, ReservationRequest, Urgency};
use tokio::sync::{RwLockReadGuard, watch};

use super::Runners;
use crate::control::{Object, pool::PoolRunner, progress::Ticker};

type Grant<'a> = (Box<dyn PoolRunner>, Option<RwLockReadGuard<'a, ()>>);

pub enum QueueNews {
    /// What holds the request up. It is due to be shown.
    Waiting(String),
    /// Something that the object refers to may have changed.
    InputsChanged,
    /// A runner is reserved, and every change so far has been told.
    Reserved,
    Refused(ReservationError),
    /// The object has changed or gone, so the reconcile must end.
    Withdrawn(End),
}

pub(super) struct Queued<'a> {
    // The lock only lets the whole be shared between threads.
    grant: parking_lot::Mutex<BoxFuture<'a, Result<Grant<'a>, ReservationError>>>,
    delay: watch::Receiver<String>,
    ticker: Ticker<'a>,
}

impl<K: Object> Runners<'_, K> {
    /// Asks for a runner, unless one is at hand. Returns whether there is a queue to [sit
    /// out](Self::queue_news). A job that `may_write` also waits out a pause.
    pub fn enqueue(&mut self, authority: &Authority, urgency: Urgency, may_write: bool) -> bool {
        let (visit, control) = (self.visit, self.visit.control());
        visit.end_turn();
        let needs_leave = may_write && self.at_work.is_none();
        if self.reserved.is_some() && !needs_leave {
            return false;
        }
        // What changed while an earlier job only looked must be told again.
        self.changes.seen = visit.seen;
        let request = ReservationRequest {
            release: self.reference(),
            authority: authority.clone(),
            trusted: control.options.trusts(visit.namespace()),
            class: (visit.object.annotation(names::RUNNER_CLASS)).map(str::to_owned),
            urgency,
        };
        let ((report, delay), mut at_hand) = (watch::channel(String::new()), self.reserved.take());
        let grant = async move {
            loop {
                let runner = match at_hand.take() {
                    Some(runner) => runner,
                    None => control.pool.reserve(request.clone(), &report).await?,
                };
                if !needs_leave {
                    return Ok((runner, None));
                }
                if let Ok(leave) = control.work.try_read() {
                    return Ok((runner, Some(leave)));
                }
                drop(runner);
                drop(control.work.read().await);
            }
        };
        self.queued = Some(Queued {
            grant: grant.boxed().into(),
            delay,
            ticker: Ticker::new(&control.pacing.queued),
        });
        true
    }

    /// Waits for the next news of the request. Cancel-safe.
    pub async fn queue_news(&mut self) -> QueueNews {
        let outcome = loop {
            let Some(queued) = &mut self.queued else {
                return QueueNews::Withdrawn(End::Backoff);
            };
            tokio::select! {
                biased;
                _ = self.changes.next(), if !self.cleaning_up => return self.judge_change(),
                outcome = queued.grant.get_mut() => break outcome,
                Ok(()) = queued.delay.changed() => queued.ticker.note(),
                () = queued.ticker.due(self.visit.spread()) => {
                    return QueueNews::Waiting(queued.delay.borrow().clone());
                }
            }
        };
        self.queued = None;
        match outcome {
            Ok((runner, leave)) => {
                self.reserved = Some(runner);
                self.at_work = self.at_work.take().or(leave);
                QueueNews::Reserved
            }
            // The next leader starts from the status as it was.
            Err(ReservationError::Draining) => std::future::pending().await,
            Err(error) => QueueNews::Refused(error),
        }
    }

    fn judge_change(&self) -> QueueNews {
        let (then, now) = (&self.visit.object, self.visit.entry.object());
        let edited = now.metadata().generation != then.metadata().generation
            || now.differs_in(then, &[names::RUNNER_CLASS]);
        match self.check_still_wanted() {
            Err(end) => QueueNews::Withdrawn(end),
            Ok(()) if edited => QueueNews::Withdrawn(End::Again),
            Ok(()) => QueueNews::InputsChanged,
        }
    }
}
