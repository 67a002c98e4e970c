//! Runners, as the reconcile of one object sees them.
//!
//! No job starts for an object that is no longer ours, or that has been deleted, suspended or put
//! under another approval since the reconcile began. A job that has started runs to its end,
//! whatever becomes of the object, unless the reconcile gives it up.

mod following;
mod queue;

use std::{collections::BTreeMap, fs::File, time::Duration};

use futures::FutureExt;
use pinnace_api::names;
use pinnace_decision::End;
use pinnace_fleet::{Fence, ObjectRef};
use pinnace_proto::Job;
use tokio::sync::{RwLockReadGuard, watch};

use self::{following::Followed, queue::Queued};
pub use self::{
    following::{GiveUp, JobNews},
    queue::QueueNews,
};
use super::{
    Object, Visit,
    pool::{PoolJob, PoolRunner},
    signals::Signals,
};

pub struct Runners<'a, K> {
    visit: &'a Visit<K>,
    changes: Changes,
    queued: Option<Queued<'a>>,
    reserved: Option<Box<dyn PoolRunner>>,
    followed: Option<Followed<'a>>,
    /// A job whose runner keeps the result until the status holds it.
    unacknowledged: Option<Box<dyn PoolJob>>,
    /// Keeps a pause waiting until this reconcile has ended.
    at_work: Option<RwLockReadGuard<'a, ()>>,
    /// The object is gone, and jobs may start all the same.
    cleaning_up: bool,
}

/// Tells each change of the object or its inputs once.
struct Changes {
    signals: watch::Receiver<Signals>,
    seen: Signals,
}

impl Changes {
    /// Returns whether the change was a trigger. Cancel-safe.
    async fn next(&mut self) -> bool {
        let seen = self.seen;
        let changed = self.signals.wait_for(|now| now.show_a_change_since(seen));
        self.seen = changed.await.map_or(seen, |now| *now);
        self.seen.triggers != seen.triggers
    }
}

impl<'a, K: Object> Runners<'a, K> {
    pub(super) fn new(visit: &'a Visit<K>) -> Self {
        Self {
            visit,
            changes: Changes {
                signals: visit.entry.signals.subscribe(),
                seen: visit.seen,
            },
            queued: None,
            reserved: None,
            followed: None,
            unacknowledged: None,
            at_work: None,
            cleaning_up: false,
        }
    }

    /// The runner that is reserved for this reconcile.
    pub fn runner(&self) -> Option<&str> {
        self.reserved.as_deref().map(PoolRunner::name)
    }

    /// Starts a job on the reserved runner, to be [followed](Self::follow).
    pub fn start(&mut self, job: Job, archive: Option<File>) -> Result<(), End> {
        self.check_still_wanted()?;
        let job = (self.reserved.as_mut().ok_or(End::Backoff)?).start(job, archive);
        self.followed = Some(Followed::new(job, &self.visit.control().pacing.running));
        Ok(())
    }

    /// Takes over a job that an earlier reconcile or leader left, to be [followed](Self::follow).
    /// Returns the job's context, as `read` makes it out.
    pub async fn resume<T>(
        &mut self,
        read: impl FnOnce(&[u8]) -> Option<T>,
    ) -> Result<Option<T>, End> {
        let (visit, control) = (self.visit, self.visit.control());
        let mut held = control.pool.resume(self.reference());
        let (job, context) = match (&mut held).now_or_never() {
            Some(Some(held)) => held,
            Some(None) => return Ok(None),
            // One of the last leader's runners has yet to reconnect, which holds up no other namespace.
            None => {
                visit.end_turn();
                held.await.ok_or(End::Again)?
            }
        };
        // Without its context a job is left to finish; what it stores is then judged like any other.
        let Some(context) = read(&context) else {
            return Ok(None);
        };
        visit.end_turn();
        tracing::info!(runner = job.runner(), "taking over a running job");
        self.at_work = control.work.try_read().ok();
        self.followed = Some(Followed::new(job, &control.pacing.running));
        Ok(Some(context))
    }

    /// Waits for the next news of the job. One that says nothing for `silence` is taken for lost.
    pub async fn follow(&mut self, silence: Duration) -> JobNews {
        let Some(followed) = &mut self.followed else {
            return JobNews::none();
        };
        let news = tokio::select! {
            biased;
            news = followed.next(silence, self.visit.spread()) => news,
            triggered = self.changes.next() => JobNews::Changed { triggered },
        };
        match news {
            JobNews::Done(_) => {
                self.unacknowledged = self.followed.take().map(Followed::into_job);
                self.visit.set_holds_result(true);
            }
            JobNews::Lost { .. } => {
                if let Some(followed) = self.followed.take() {
                    followed.into_job().acknowledge();
                }
                self.reserved = None;
            }
            JobNews::Progress { .. } | JobNews::Changed { .. } => {}
        }
        news
    }

    /// Has the job stopped, if it does not end soon by itself.
    pub fn give_up(&mut self, when: GiveUp) {
        if let Some(followed) = &mut self.followed {
            followed.give_up(when);
        }
    }

    /// Whether a runner keeps a result that it would forget at its next job.
    pub fn holds_result(&self) -> bool {
        self.unacknowledged.is_some()
    }

    /// Lets the runner forget its result, once the status holds it.
    pub fn acknowledge(&mut self) {
        if let Some(job) = self.unacknowledged.take() {
            job.acknowledge();
        }
        self.visit.set_holds_result(false);
    }

    /// Gives the runner back.
    pub fn dismiss(&mut self) {
        (self.queued, self.reserved) = (None, None);
    }

    /// Whether the writer that these labels name can still write.
    pub async fn fence(&self, labels: &BTreeMap<String, String>) -> Fence {
        self.visit.control().pool.fence(labels).await
    }

    /// Lets jobs start for an object that went before it could be finalised.
    pub fn allow_clean_up(&mut self) {
        self.cleaning_up = true;
    }

    fn reference(&self) -> ObjectRef {
        let (object, key) = (&self.visit.object, self.visit.object.key());
        ObjectRef {
            namespace: key.namespace,
            name: key.name,
            uid: object.uid().to_owned(),
        }
    }

    /// Other edits do not stop a reconcile halfway: what it has begun decides how they are released.
    fn check_still_wanted(&self) -> Result<(), End> {
        let (then, now) = (&self.visit.object, self.visit.entry.object());
        if self.cleaning_up {
            Ok(())
        } else if !self.visit.is_ours() {
            Err(End::Gone)
        } else if (now.is_suspended() && !then.is_suspended())
            || self.visit.is_overtaken_in(&now)
            || now.is_deleted() != then.is_deleted()
            || now.differs_in(then, &[names::APPROVAL, names::APPROVE])
        {
            Err(End::Again)
        } else {
            Ok(())
        }
    }
}
