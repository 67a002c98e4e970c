//! The job that a runner holds, from its assignment until its result is acknowledged.

use std::{
    fs::File,
    sync::Arc,
    time::{Duration, Instant},
};

use pinnace_proto::{
    Assignment, Claim, FailureKind, Job, JobResult, Phase, Progress, bound_text, job::Action,
    order::Order,
};
use tokio::sync::watch;

use super::{Roster, Runner};
use crate::{FleetMetrics, JobEvent, Loss, ObjectRef, fence, reservation::Feed};

/// How long a result that nobody follows keeps its runner.
const UNCLAIMED_RESULT: Duration = Duration::from_mins(2);
const KEPT_STEPS: usize = 32;

pub(super) struct Slot {
    claim: Claim,
    /// Kept until the runner is known to have it.
    undelivered: Option<Assignment>,
    /// The only archive that the runner may fetch, by digest.
    chart: Option<(String, Arc<File>)>,
    feed: watch::Sender<Feed>,
    phase: (Phase, Instant),
    cancelled: bool,
    ended: Option<Instant>,
    acknowledged: bool,
}

impl Slot {
    pub fn new(claim: Claim) -> Self {
        Self {
            claim,
            undelivered: None,
            chart: None,
            feed: watch::Sender::default(),
            phase: (Phase::Preparing, Instant::now()),
            cancelled: false,
            ended: None,
            acknowledged: false,
        }
    }

    /// Whether its result says something that asking again would not.
    fn is_worth_resuming(&self) -> bool {
        !self.acknowledged
            && !matches!(&*self.claim.action, "inspect" | "drift" | "unlock" | "plan")
    }

    pub fn lose(self, loss: Loss, metrics: &FleetMetrics) {
        if self.ended.is_none() {
            tracing::warn!(action = self.claim.action, "{loss}");
            metrics.job_lost(&self.claim.action, loss.cause);
            (self.feed).send_modify(|feed| feed.end = Some(JobEvent::Lost(loss)));
        }
    }

    fn end_phase(&mut self, next: Phase, metrics: &FleetMetrics) {
        let (phase, since) = std::mem::replace(&mut self.phase, (next, Instant::now()));
        metrics.phase_ended(&self.claim.action, phase, since.elapsed());
    }
}

impl Runner {
    /// Repeats the orders that a runner which holds the job `held` may have missed.
    pub(super) fn catch_up(&mut self, held: Option<String>) {
        let Some(slot) = &self.job else {
            return held
                .into_iter()
                .for_each(|id| self.order(Order::Acknowledge(id)));
        };
        let id = &slot.claim.job_id;
        let missed = slot
            .undelivered
            .clone()
            .filter(|_| held.as_ref() != Some(id));
        let cancel = slot.cancelled.then(|| Order::Cancel(id.clone()));
        for order in missed.map(Order::Assign).into_iter().chain(cancel) {
            self.order(order);
        }
    }

    fn cancel(&mut self) {
        if let Some(slot) = self.job.as_mut().filter(|slot| !slot.cancelled) {
            slot.cancelled = true;
            let id = slot.claim.job_id.clone();
            self.order(Order::Cancel(id));
        }
    }

    fn running(&mut self, id: &str) -> Option<&mut Slot> {
        (self.job.as_mut()).filter(|slot| slot.claim.job_id == id && slot.ended.is_none())
    }
}

impl Roster {
    pub fn assign(
        &mut self,
        name: &str,
        job: Job,
        claim: Claim,
        chart: Option<File>,
    ) -> watch::Receiver<Feed> {
        let mut slot = Slot::new(claim.clone());
        let feed = slot.feed.subscribe();
        let Some(runner) = self.runners.get_mut(name) else {
            return feed;
        };
        if runner.job.as_ref().is_some_and(|last| last.ended.is_none()) {
            let busy = JobResult::failed(FailureKind::Conflict, "the runner has another job");
            (slot.feed).send_modify(|feed| feed.end = Some(JobEvent::Done(busy.into())));
            return feed;
        }
        let digest = job
            .action
            .as_ref()
            .and_then(Action::chart_digest)
            .map(str::to_owned);
        slot.chart = digest.zip(chart.map(Arc::new));
        let assignment = Assignment {
            writer_labels: fence::writer_labels(&runner.identity, &job.id),
            schema_hosts: runner.schema_hosts.clone(),
            job: Some(job),
            claim: Some(claim),
        };
        slot.undelivered = Some(assignment.clone());
        runner.job = Some(slot);
        runner.order(Order::Assign(assignment));
        feed
    }

    pub fn chart(&self, name: &str, digest: &str) -> Option<Arc<File>> {
        let (allowed, file) = self.runners.get(name)?.job.as_ref()?.chart.as_ref()?;
        (allowed == digest).then(|| file.clone())
    }

    pub fn progress(&mut self, name: &str, job: &str, mut step: Progress) {
        let Some(runner) = self.runners.get_mut(name) else {
            return;
        };
        let class = self.classes.get_mut(&runner.identity.class);
        let Some(slot) = runner.running(job) else {
            return;
        };
        let last = slot.feed.borrow().progress.back().map(|last| last.sequence);
        if last.is_some_and(|last| step.sequence <= last) {
            return;
        }
        slot.undelivered = None;
        let phase = step.phase();
        if phase != slot.phase.0 {
            slot.end_phase(phase, &self.metrics);
        }
        if let Some(class) = class {
            let works = matches!(phase, Phase::Preparing | Phase::Rendering | Phase::Applying);
            class.pool.set_waiting(name, !works, Instant::now());
        }
        bound_text(&mut step.message);
        slot.feed.send_modify(|feed| {
            if feed.progress.len() == KEPT_STEPS {
                feed.progress.pop_front();
            }
            feed.progress.push_back(step);
        });
    }

    pub fn done(&mut self, name: &str, job: &str, result: JobResult) {
        let Some(runner) = self.runners.get_mut(name) else {
            return;
        };
        let Some(slot) = runner.running(job) else {
            return;
        };
        let was_rendering = slot.phase.0 == Phase::Rendering;
        slot.end_phase(Phase::Preparing, &self.metrics);
        self.metrics.job_done(&slot.claim.action, &result);
        (slot.undelivered, slot.chart) = (None, None);
        slot.ended = Some(Instant::now());
        let kind = result.failure.as_ref().map(pinnace_proto::Failure::kind);
        (slot.feed).send_modify(|feed| feed.end = Some(JobEvent::Done(result.into())));
        // Its account may be gone, or have been made anew; or it is on its way out.
        if matches!(kind, Some(FailureKind::Access | FailureKind::Interrupted)) {
            runner.reusable = false;
        }
        // Only its exit stops a render that was given up.
        if was_rendering && kind == Some(FailureKind::Cancelled) {
            runner.reusable = false;
        }
        if let Some(class) = self.classes.get_mut(&runner.identity.class) {
            class.pool.set_waiting(name, false, Instant::now());
        }
        self.settle(name);
    }

    pub fn cancel(&mut self, name: &str, job: &str) {
        let Some(runner) = self.runners.get_mut(name) else {
            return;
        };
        let class = self.classes.get_mut(&runner.identity.class);
        if let Some(slot) = runner.running(job) {
            if let Some(class) = class {
                (class.pool).job_cancelled(&slot.claim.release_uid, Instant::now());
            }
            runner.cancel();
        }
    }

    pub fn acknowledge(&mut self, name: &str, job: &str) {
        let Some(runner) = self.runners.get_mut(name) else {
            return;
        };
        if let Some(slot) = runner.job.as_mut().filter(|slot| slot.claim.job_id == job) {
            slot.acknowledged = true;
        }
        if let Some(slot) = runner
            .job
            .take_if(|it| it.acknowledged && it.ended.is_some())
        {
            runner.order(Order::Acknowledge(slot.claim.job_id));
        }
    }

    /// The last handle on the runner was dropped.
    pub fn let_go(&mut self, name: &str) {
        let Some(runner) = self.runners.get_mut(name) else {
            return;
        };
        runner.held = false;
        match runner.job {
            Some(_) => self.settle(name),
            None => self.give_back(name),
        }
    }

    /// Decides what becomes of a job that nobody follows.
    pub(super) fn settle(&mut self, name: &str) {
        let Some(runner) = self.runners.get_mut(name).filter(|runner| !runner.held) else {
            return;
        };
        let Some(slot) = &runner.job else { return };
        match (slot.ended, slot.is_worth_resuming()) {
            (None, true) => {}
            (None, false) => runner.cancel(),
            (Some(ended), true) if ended.elapsed() < UNCLAIMED_RESULT => {}
            (Some(_), _) => {
                let id = slot.claim.job_id.clone();
                self.acknowledge(name, &id);
                self.give_back(name);
            }
        }
    }

    pub(super) fn give_back(&mut self, name: &str) {
        let Some(runner) = self.runners.get(name) else {
            return;
        };
        if self.draining || !runner.reusable || runner.session.is_none() {
            self.remove(name);
            return;
        }
        let class = runner.identity.class.clone();
        if let Some(pool) = self.pool(&class) {
            pool.free(name, Instant::now());
        }
        self.schedule(&class);
    }

    /// Holds the runner whose job for `release` nobody follows.
    pub fn take_parked(
        &mut self,
        release: &ObjectRef,
    ) -> Option<(String, Claim, watch::Receiver<Feed>)> {
        self.runners.iter_mut().find_map(|(name, runner)| {
            let slot = runner.job.as_ref()?;
            let is_parked = !runner.held
                && slot.claim.release_uid == release.uid
                && runner.identity.tenant == release.namespace
                && slot.is_worth_resuming();
            runner.held |= is_parked;
            is_parked.then(|| (name.clone(), slot.claim.clone(), slot.feed.subscribe()))
        })
    }

    /// Whether the runner is at work on this job, if it is on the roster.
    pub fn is_running(&mut self, name: &str, job: &str) -> Option<bool> {
        Some(self.runners.get_mut(name)?.running(job).is_some())
    }
}
