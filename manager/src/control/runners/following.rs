//! Follows a job that has started.

use std::time::Duration;

use pinnace_fleet::{JobEvent, Loss, LossCause};
use pinnace_proto::{JobResult, Phase};
use tokio::time::{Instant, sleep_until};

use crate::control::{
    pool::PoolJob,
    progress::{Pace, Ticker},
};

/// Most waits end within this time, and giving one up costs a failed revision.
const WAIT_GRACE: Duration = Duration::from_secs(1);
/// Anything else may be halfway through changing something, so it gets longer.
const WORK_GRACE: Duration = Duration::from_secs(10);

pub enum JobNews {
    /// It is due to be shown.
    Progress {
        runner: String,
        detail: String,
    },
    /// The object or one of its inputs has changed.
    Changed {
        triggered: bool,
    },
    /// The result must be stored, and then acknowledged.
    Done(Box<JobResult>),
    Lost {
        loss: Loss,
        last_heard: String,
    },
}

impl JobNews {
    pub(super) fn none() -> Self {
        Self::lost("no job was started".to_owned(), String::new())
    }

    fn lost(message: String, last_heard: String) -> Self {
        let cause = LossCause::CutOff;
        Self::Lost {
            loss: Loss { cause, message },
            last_heard,
        }
    }
}

/// What a job may be stopped in the middle of.
#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd)]
pub enum GiveUp {
    AWait,
    Anything,
}

pub(super) struct Followed<'a> {
    job: Box<dyn PoolJob>,
    ticker: Ticker<'a>,
    detail: String,
    last_heard: Instant,
    waiting_since: Option<Instant>,
    give_up: Option<(GiveUp, Instant)>,
    cancelled: bool,
}

impl<'a> Followed<'a> {
    pub fn new(job: Box<dyn PoolJob>, pace: &'a Pace) -> Self {
        Self {
            job,
            ticker: Ticker::new(pace),
            detail: String::new(),
            last_heard: Instant::now(),
            waiting_since: None,
            give_up: None,
            cancelled: false,
        }
    }

    pub fn into_job(self) -> Box<dyn PoolJob> {
        self.job
    }

    pub fn give_up(&mut self, what: GiveUp) {
        if self.give_up.is_none_or(|(earlier, _)| earlier < what) {
            self.give_up = Some((what, Instant::now()));
        }
    }

    fn cancellation_due(&self) -> Option<Instant> {
        let (what, since) = self.give_up.filter(|_| !self.cancelled)?;
        match (self.waiting_since, what) {
            (Some(waiting), _) => Some(waiting + WAIT_GRACE),
            (None, GiveUp::Anything) => Some(since + WORK_GRACE),
            (None, GiveUp::AWait) => None,
        }
    }

    /// Cancel-safe.
    pub async fn next(&mut self, silence: Duration, spread: f64) -> JobNews {
        loop {
            let cancellation = self.cancellation_due();
            tokio::select! {
                biased;
                event = self.job.next() => match event {
                    JobEvent::Done(result) => return JobNews::Done(result),
                    JobEvent::Lost(loss) => return JobNews::Lost { loss, last_heard: self.detail.clone() },
                    JobEvent::Progress(progress) => {
                        self.last_heard = Instant::now();
                        let waits = progress.phase() == Phase::Waiting;
                        self.waiting_since = waits.then(|| self.waiting_since.unwrap_or(self.last_heard));
                        self.detail = progress.message;
                        self.ticker.note();
                    }
                },
                () = sleep_until(cancellation.unwrap_or(self.last_heard)), if cancellation.is_some() => {
                    self.job.cancel();
                    self.cancelled = true;
                }
                () = self.ticker.due(spread) => {
                    return JobNews::Progress { runner: self.job.runner().to_owned(), detail: self.detail.clone() };
                }
                () = sleep_until(self.last_heard + silence) => {
                    self.job.cancel();
                    let (runner, silence) = (self.job.runner(), pinnace_api::Duration(silence));
                    let message = format!("runner {runner} said nothing for {silence}, and was told to stop");
                    return JobNews::lost(message, self.detail.clone());
                }
            }
        }
    }
}
