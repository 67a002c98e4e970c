//! A record while an action works on it.
//!
//! As long as it is pending or uninstalling, its labels say who writes it and until when. Every
//! change to the cluster is a [`Revision::step`], which ends before that deadline, so that another
//! writer may safely take over after it.

use std::sync::Arc;
use std::time::Duration;

use pinnace_record::{Labels, Release, Status, Time, UNFINISHED_LABEL, Unfinished, Work, writer};
use tokio::time::{Instant, sleep, sleep_until};

use crate::cluster::ApiError;
use crate::error::{Error, Result};
use crate::session::Session;
use crate::storage::{Encoded, Stored};
use crate::traces::Traces;

/// What a step may take on top of the action's timeout.
const STEP_MARGIN: Duration = Duration::from_mins(1);
/// Steps that start within this time of a write need no write to extend the deadline.
const HEADROOM: Duration = Duration::from_secs(30);
/// Covers requests in flight and clocks that disagree.
const STOP_EARLY: Duration = Duration::from_secs(10);
/// How long a write to storage outlasts an API outage.
const PATIENCE: Duration = Duration::from_mins(1);
const PATIENCE_WHEN_STOPPED: Duration = Duration::from_secs(5);
/// What is kept of a failure's description if the whole does not fit in the record.
const SHORT_DESCRIPTION: usize = 100;

pub(crate) struct Revision<'s> {
    pub session: &'s Session,
    pub release: Release,
    /// How far the action has got. It is stored with the record until there is a verdict.
    pub unfinished: Option<Unfinished>,
    pub traces: Traces,
    resumed: bool,
    stored: Option<Arc<Stored>>,
    labels: Labels,
    timeout: Duration,
    /// When this writer stops, if it holds the record.
    stop_at: Option<Instant>,
}

impl<'s> Revision<'s> {
    /// Stores a new, pending revision. It inherits the `carried` labels.
    pub async fn create(
        session: &'s Session,
        release: Release,
        encoded: &Encoded,
        carried: &Labels,
        work: Work,
        timeout: Duration,
    ) -> Result<Self> {
        let mut labels = lasting(&pinnace_record::custom_labels(carried));
        labels.extend(session.target.labels.clone());
        let mut revision = Self {
            session,
            release,
            unfinished: None,
            traces: Traces::default(),
            resumed: false,
            stored: None,
            labels,
            timeout,
            stop_at: None,
        };
        revision.begin(work);
        revision.write(encoded, true).await?;
        Ok(revision)
    }

    pub fn open(session: &'s Session, stored: Arc<Stored>, timeout: Duration) -> Self {
        Self {
            session,
            release: stored.release.clone(),
            unfinished: stored.unfinished(),
            traces: stored.traces.clone(),
            resumed: false,
            labels: lasting(&stored.labels),
            stored: Some(stored),
            timeout,
            stop_at: None,
        }
    }

    /// Starts this work, or carries it on if it is what the record's last writer left unfinished.
    pub fn begin(&mut self, work: Work) {
        let fresh = || Unfinished {
            work,
            version: self.release.version,
            steps_done: 0,
            note: self.session.target.note.clone(),
        };
        let left = self.unfinished.take().filter(|left| left.work == work);
        self.resumed = left.is_some();
        self.unfinished = Some(left.unwrap_or_else(fresh));
    }

    /// Whether another writer began this work.
    pub fn is_resumed(&self) -> bool {
        self.resumed
    }

    /// Whether the work is past this step. The first is step 0.
    pub fn has_done(&self, step: usize) -> bool {
        (self.unfinished.as_ref()).is_some_and(|unfinished| unfinished.steps_done > step)
    }

    /// Notes that a step is done. The next write stores that.
    pub fn note_done(&mut self, step: usize) {
        if let Some(unfinished) = &mut self.unfinished {
            unfinished.steps_done = unfinished.steps_done.max(step + 1);
        }
    }

    /// Notes how the work ended. Only work that was interrupted can be carried on.
    pub fn note_end(&mut self, error: Option<&Error>) {
        if error.is_none_or(|error| !error.halts() || error.is_cancellation()) {
            self.unfinished = None;
        }
    }

    /// Marks the record as ours and stores it.
    pub async fn lock(&mut self) -> Result<()> {
        self.write(&Encoded::of(&self.release).await?, true).await
    }

    /// Stores the record, which stays ours if it was.
    pub async fn save(&mut self) -> Result<()> {
        let held = self.stop_at.is_some();
        self.write(&Encoded::of(&self.release).await?, held).await
    }

    /// Stores the record with this status, and lets go of it.
    pub async fn finish(&mut self, status: Status, description: String) -> Result<()> {
        self.release.info.status = status;
        self.release.info.description = description;
        let encoded = match Encoded::of(&self.release).await {
            Err(Error::Encode(_)) => {
                let description = &mut self.release.info.description;
                description.truncate(description.floor_char_boundary(SHORT_DESCRIPTION));
                Encoded::of(&self.release).await?
            }
            encoded => encoded?,
        };
        self.write(&encoded, false).await
    }

    /// As [`Revision::finish`], after a failure that matters more than one to record it.
    pub async fn give_up(&mut self, status: Status, description: String) {
        if let Err(error) = self.finish(status, description).await {
            self.session
                .log_quoted(format!("failed to record the release: {error}"));
        }
    }

    /// Runs work that waits at most once, for at most the action's timeout.
    pub async fn step<T>(&mut self, work: impl Future<Output = Result<T>>) -> Result<T> {
        if let Some(stop_at) = self.stop_at {
            let left = stop_at.saturating_duration_since(Instant::now());
            if left.is_zero() {
                return Err(Error::Deadline);
            }
            if left < self.timeout.saturating_add(STEP_MARGIN) {
                self.lock().await?;
            }
        }
        let work = self.session.interruptible(work);
        let Some(stop_at) = self.stop_at else {
            return work.await;
        };
        tokio::select! {
            biased;
            () = sleep_until(stop_at) => Err(Error::Deadline),
            result = work => result,
        }
    }

    async fn write(&mut self, encoded: &Encoded, held: bool) -> Result<()> {
        let mut labels = self.labels.clone();
        if let Some(unfinished) = &self.unfinished {
            labels.insert(UNFINISHED_LABEL.to_owned(), unfinished.to_string());
        }
        let mut stop_at = None;
        if held {
            let lease = self.timeout.saturating_add(STEP_MARGIN + HEADROOM);
            let seconds = lease.saturating_add(STOP_EARLY).as_secs();
            let deadline = Time::now().unix_seconds().saturating_add_unsigned(seconds);
            labels.extend(self.session.target.writer_labels.clone());
            labels.insert(writer::DEADLINE.to_owned(), deadline.to_string());
            stop_at = Some(after(lease));
        }
        let attempts = async {
            let mut outage: Option<Instant> = None;
            loop {
                let result = self
                    .session
                    .storage
                    .put(encoded, &labels, &self.traces, self.stored.as_deref())
                    .await;
                // A server that has just restarted forbids everything until it has read its roles.
                let passing = |answer: &ApiError| {
                    answer.outage || (outage.is_some() && answer.is_forbidden())
                };
                let again = result
                    .as_ref()
                    .is_err_and(|error| error.api().is_some_and(passing));
                if !again || outage.get_or_insert_with(Instant::now).elapsed() > PATIENCE {
                    return result;
                }
                sleep(Duration::from_millis(500)).await;
            }
        };
        let abandoned = async {
            let reason = self.session.stopped().await;
            sleep(PATIENCE_WHEN_STOPPED).await;
            reason
        };
        let stored = tokio::select! {
            stored = Box::pin(attempts) => stored?,
            reason = abandoned => return Err(Error::Stopped(reason)),
        };
        self.stored = Some(stored);
        self.stop_at = stop_at;
        Ok(())
    }
}

/// The instant after `duration`, or a century hence for one too long to count.
pub(crate) fn after(duration: Duration) -> Instant {
    Instant::now() + duration.min(Duration::from_hours(100 * 365 * 24))
}

/// The labels that outlast an action.
fn lasting(labels: &Labels) -> Labels {
    let mut labels = labels.clone();
    labels.retain(|key, _| !key.starts_with(writer::RUNNER) && key != UNFINISHED_LABEL);
    labels
}

impl Session {
    /// Marks another revision superseded, with a new description or its own.
    pub(crate) async fn supersede(&self, version: u64, description: Option<&str>) -> Result<()> {
        let Some(stored) = self.storage.get(version).await? else {
            return Ok(());
        };
        let description = description
            .unwrap_or(&stored.release.info.description)
            .to_owned();
        Revision::open(self, stored, Duration::ZERO)
            .finish(Status::Superseded, description)
            .await
    }

    /// Supersedes every deployed revision and `base`. As in Helm, a failure here is only logged:
    /// the newest record decides, and the next action tries again.
    pub(crate) async fn supersede_deployed(&self, base: Option<u64>) {
        for (version, status) in self.history() {
            let due = status == Status::Deployed
                || (base == Some(version) && status != Status::Superseded);
            if due && let Err(error) = self.supersede(version, None).await {
                self.log_quoted(format!("failed to supersede revision {version}: {error}"));
            }
        }
    }
}
