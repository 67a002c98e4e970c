//! One object during a wait: what was last seen of it, and how far that is believed.
//!
//! A watch shows states that helm-controller's polling never does. So a failure counts only once it
//! has lasted as long as one of its rounds, and a controller gets that long to report.

use std::time::Duration;

use serde_json::Value;
use tokio::time::Instant;

use super::cause::Cause;
use super::follow::Sighting;
use super::verdict::{Goal, State, Verdict};
use crate::apply::Applied;
use crate::object::Address;

/// The time between two of helm-controller's looks at a release's objects.
pub(super) const ROUND: Duration = Duration::from_secs(5);

pub(super) struct Tracked {
    pub address: Address,
    /// As last seen, which outlasts its deletion.
    pub live: Value,
    pub verdict: Verdict,
    pub cause: Option<Cause>,
    seen_at: Instant,
    present: bool,
    /// Until when its controller may still report for the first time on the spec just written.
    pub unheard_until: Option<Instant>,
    pub failing_since: Option<Instant>,
    /// The failure has lasted, or is of a kind that never ends.
    pub has_failed: bool,
}

impl Tracked {
    pub fn new(Applied { address, live, .. }: Applied, goal: Goal<'_>) -> Self {
        let mut tracked = Self {
            address,
            live,
            verdict: Verdict::current(),
            cause: None,
            seen_at: Instant::now(),
            present: true,
            unheard_until: None,
            failing_since: None,
            has_failed: false,
        };
        tracked.judge(goal);
        tracked
    }

    /// Holds it pending until its status changes, but no longer than `until`.
    pub fn await_report(&mut self, until: Instant, goal: Goal<'_>) {
        self.unheard_until = Some(until);
        self.judge(goal);
    }

    pub fn see(&mut self, sighting: Sighting, goal: Goal<'_>) {
        let verdict = match sighting {
            Sighting::Present(live) if goal.is_successor(&self.live, &live) => Verdict::current(),
            Sighting::Present(live) => {
                if live["status"] != self.live["status"] {
                    self.unheard_until = None;
                }
                (self.live, self.seen_at, self.present) = (live, Instant::now(), true);
                return self.judge(goal);
            }
            Sighting::Absent { witnessed } => {
                let unseen_for = (!witnessed).then(|| self.seen_at.elapsed());
                goal.judge_absent(&self.address.resource, &self.live, unseen_for)
            }
            Sighting::Unreadable(error) => Verdict::new(State::Unknown, error.to_string()),
        };
        (self.present, self.unheard_until) = (false, None);
        self.conclude(verdict, goal);
    }

    /// Judges what was last seen. Some verdicts change with time alone, or with the object's pods.
    pub fn judge(&mut self, goal: Goal<'_>) {
        if !self.present {
            return;
        }
        let resource = &self.address.resource;
        let mut verdict = goal.judge(resource, &self.live);
        self.unheard_until.take_if(|until| *until <= Instant::now());
        let crashing = self.cause.as_ref().is_some_and(|cause| cause.crash_loop);
        match verdict.state {
            State::InProgress if crashing && goal.fails_with_its_pods(resource) => {
                verdict.state = State::Failed;
            }
            State::Current if self.unheard_until.is_some() => {
                verdict = Verdict::in_progress("its controller has not reported on it yet");
            }
            _ => {}
        }
        self.conclude(verdict, goal);
    }

    /// Takes what a look at its pods and events found. Only then is a lasting failure believed,
    /// since a crash loop is known from nothing else.
    pub fn explain_by(&mut self, cause: Option<Cause>, goal: Goal<'_>) {
        self.cause = cause;
        self.judge(goal);
        self.has_failed |= self
            .failing_since
            .is_some_and(|since| since.elapsed() >= ROUND);
    }

    fn conclude(&mut self, verdict: Verdict, goal: Goal<'_>) {
        let failing = verdict.state == State::Failed;
        self.failing_since = failing.then(|| self.failing_since.unwrap_or_else(Instant::now));
        self.has_failed = failing && goal.is_failure_final(&self.address.resource);
        self.verdict = verdict;
    }

    pub fn is_pending(&self) -> bool {
        self.verdict.state != State::Current
    }

    pub fn explain(&self) -> String {
        match (self.verdict.message.as_str(), &self.cause) {
            (message, None) => message.to_owned(),
            ("", Some(cause)) => cause.message.clone(),
            (message, Some(cause)) => format!("{message}; {}", cause.message),
        }
    }
}
