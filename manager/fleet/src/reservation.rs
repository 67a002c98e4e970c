//! The handles through which a reconcile holds a runner and follows its jobs.

use std::{
    collections::VecDeque,
    fs::File,
    sync::Arc,
    time::{Duration, Instant},
};

use pinnace_proto::{Claim, Job, JobResult, Progress, job::Action};
use tokio::sync::{oneshot, watch};

use crate::{ObjectRef, ReservationError, ReservationRequest, Shared, roster::Place};

/// How often a request that waits is told why.
const NOTE_PERIOD: Duration = Duration::from_secs(1);
const REJOIN_POLL: Duration = Duration::from_millis(25);

/// What a job's follower hears.
#[derive(Clone, Debug)]
pub enum JobEvent {
    /// The job took a step.
    Progress(Progress),
    /// The job ended.
    Done(Box<JobResult>),
    /// The runner went without a result, and may have left a record pending.
    Lost(Loss),
}

/// How a runner went.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Loss {
    /// The kind of loss.
    pub cause: LossCause,
    /// For the release's status.
    pub message: String,
}

/// The kinds of [`Loss`].
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum LossCause {
    /// It passed its memory limit.
    OutOfMemory,
    /// Its pod was evicted or deleted.
    Evicted,
    /// It crashed or was killed.
    Exited,
    /// It stayed out of reach, and may still be running.
    CutOff,
}

/// All that is known of a job so far.
#[derive(Default)]
pub(crate) struct Feed {
    /// The latest steps.
    pub progress: VecDeque<Progress>,
    pub end: Option<JobEvent>,
}

/// Keeps a runner from the pool until it is dropped.
struct RunnerGuard {
    shared: Arc<Shared>,
    name: String,
    address: String,
}

impl RunnerGuard {
    fn new(shared: &Arc<Shared>, name: String) -> Arc<Self> {
        let address = shared.roster().address(&name);
        Arc::new(Self {
            shared: shared.clone(),
            name,
            address,
        })
    }
}

impl Drop for RunnerGuard {
    fn drop(&mut self) {
        self.shared.roster().let_go(&self.name);
    }
}

/// A runner, at the service of one release. It goes back when this and its job are dropped.
pub struct Reservation {
    guard: Arc<RunnerGuard>,
    release_uid: String,
}

impl Reservation {
    /// The runner's pod as `namespace/name`, or the name of its process.
    pub fn runner(&self) -> &str {
        &self.guard.address
    }

    /// Starts a job, which acknowledges the one before. `chart` is the archive that it renders.
    pub fn start(&mut self, mut job: Job, chart: Option<File>) -> RunningJob {
        job.id = format!("{:016x}", rand::random::<u64>());
        let mut claim = Claim {
            job_id: job.id.clone(),
            release_uid: self.release_uid.clone(),
            action: job.action.as_ref().map_or("", Action::name).into(),
            context: std::mem::take(&mut job.context),
            seal: Vec::new(),
        };
        let RunnerGuard { shared, name, .. } = &*self.guard;
        shared.trust().seal(name, &mut claim);
        RunningJob {
            id: job.id.clone(),
            feed: shared.roster().assign(name, job, claim, chart),
            guard: self.guard.clone(),
            last_seen: 0,
        }
    }
}

/// A job on a runner.
///
/// One that changes the release stays with its runner if this is dropped unacknowledged, for
/// [`Fleet::resume`](crate::Fleet::resume) to find.
pub struct RunningJob {
    guard: Arc<RunnerGuard>,
    id: String,
    feed: watch::Receiver<Feed>,
    last_seen: u64,
}

impl RunningJob {
    /// The next step, or the end, which is then repeated. Cancel-safe.
    pub async fn next(&mut self) -> JobEvent {
        loop {
            let is_open = self.feed.has_changed().is_ok();
            if let Some(event) = self.unseen() {
                return event;
            }
            if !is_open {
                return JobEvent::Lost(Loss {
                    cause: LossCause::Exited,
                    message: format!("runner {} went away between two jobs", self.runner()),
                });
            }
            let _changed_or_closed = self.feed.changed().await;
        }
    }

    fn unseen(&mut self) -> Option<JobEvent> {
        let feed = self.feed.borrow_and_update();
        let mut steps = feed.progress.iter();
        let Some(step) = steps.find(|step| step.sequence > self.last_seen) else {
            return feed.end.clone();
        };
        self.last_seen = step.sequence;
        Some(JobEvent::Progress(step.clone()))
    }

    /// Asks the job to stop. It still ends with a result.
    pub fn cancel(&self) {
        (self.guard.shared.roster()).cancel(&self.guard.name, &self.id);
    }

    /// Lets the runner forget the result.
    pub fn acknowledge(self) {
        (self.guard.shared.roster()).acknowledge(&self.guard.name, &self.id);
    }

    /// As [`Reservation::runner`].
    pub fn runner(&self) -> &str {
        &self.guard.address
    }
}

/// A request in the queue. Dropping it leaves the queue, or hands back what was granted.
struct Queued<'a> {
    shared: &'a Shared,
    place: Place,
    answer: oneshot::Receiver<Result<String, ReservationError>>,
}

impl Drop for Queued<'_> {
    fn drop(&mut self) {
        let mut roster = self.shared.roster();
        roster.withdraw(&self.place);
        if let Ok(Ok(runner)) = self.answer.try_recv() {
            roster.let_go(&runner);
        }
    }
}

pub(crate) async fn acquire(
    shared: &Arc<Shared>,
    request: &ReservationRequest,
    mut on_wait: impl FnMut(&str),
) -> Result<Reservation, ReservationError> {
    let asked = Instant::now();
    let mut told = None;
    // A request is dropped from the queue unanswered when its class changes.
    'ask: loop {
        let (place, answer) = shared.roster().enqueue(request)?;
        let mut queued = Queued {
            shared,
            place,
            answer,
        };
        let runner = loop {
            match tokio::time::timeout(NOTE_PERIOD, &mut queued.answer).await {
                Ok(Ok(answer)) => break answer?,
                Ok(Err(_)) => continue 'ask,
                Err(_) => {
                    let note = shared.roster().explain(&queued.place);
                    if let Some(note) = note.filter(|note| Some(note) != told.as_ref()) {
                        on_wait(&note);
                        told = Some(note);
                    }
                }
            }
        };
        shared
            .metrics
            .reserved(&queued.place.class, asked.elapsed());
        return Ok(Reservation {
            guard: RunnerGuard::new(shared, runner),
            release_uid: request.release.uid.clone(),
        });
    }
}

pub(crate) async fn resume(
    shared: &Arc<Shared>,
    release: &ObjectRef,
) -> Option<(RunningJob, Vec<u8>)> {
    loop {
        let (parked, may_rejoin) = {
            let mut roster = shared.roster();
            let parked = roster.take_parked(release);
            (parked, roster.awaits_runner_of(&release.namespace))
        };
        if let Some((runner, claim, feed)) = parked {
            let job = RunningJob {
                guard: RunnerGuard::new(shared, runner),
                id: claim.job_id,
                feed,
                last_seen: 0,
            };
            return Some((job, claim.context));
        }
        if !may_rejoin {
            return None;
        }
        tokio::time::sleep(REJOIN_POLL).await;
    }
}
