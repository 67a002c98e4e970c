//! The job that a release has queued or running.

use std::fmt;

use crate::conditions::{Conditions, JOB, RECONCILING, Truth};

/// Starts each line of a detail that is about one more object.
const OBJECT: &str = "\n- ";

/// A job that has not ended.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Activity<'a> {
    /// Such as `install` or `drift detection`.
    pub action: String,
    /// As `namespace/name`, once the job has one.
    pub runner: Option<&'a str>,
    /// It has been kept waiting for a runner.
    pub queued: bool,
    /// What the job does or waits for, for people; may be empty.
    pub detail: &'a str,
}

impl<'a> Activity<'a> {
    /// The job that these conditions tell of.
    pub fn of(conditions: &'a Conditions) -> Option<Self> {
        let (job, progress) = (conditions.get(JOB)?, conditions.get(RECONCILING)?);
        let words = job.reason.chars().flat_map(|letter| {
            let gap = letter.is_uppercase().then_some(' ');
            gap.into_iter().chain(letter.to_lowercase())
        });
        Some(Self {
            action: words.collect::<String>().trim_start().to_owned(),
            runner: (job.status == Truth::True).then_some(&job.message),
            queued: job.status == Truth::False,
            detail: progress.message.split_once(": ").unwrap_or_default().1,
        })
    }

    /// The status, reason and message of its [`JOB`] condition.
    pub fn condition(&self) -> (Truth, String, &'a str) {
        let truth = match (self.runner, self.queued) {
            (Some(_), _) => Truth::True,
            (None, true) => Truth::False,
            (None, false) => Truth::Unknown,
        };
        let letters = self.action.split(' ').flat_map(|word| {
            let mut letters = word.chars();
            let first = letters.next().map(|first| first.to_ascii_uppercase());
            first.into_iter().chain(letters)
        });
        (truth, letters.collect(), self.runner.unwrap_or_default())
    }

    /// The message of Reconciling, which starts as Flux's does.
    pub fn message(&self, timeout: impl fmt::Display) -> String {
        let action = &self.action;
        let mut message = format!("Running '{action}' action with timeout of {timeout}");
        message.extend(self.runner.into_iter().flat_map(|it| [" on runner ", it]));
        if !self.detail.is_empty() {
            message.extend([": ", self.detail]);
        }
        message
    }

    /// The same, without its lines about further objects.
    #[must_use]
    pub fn brief(&self) -> Self {
        Self {
            detail: self.detail.split(OBJECT).next().unwrap_or_default(),
            ..self.clone()
        }
    }

    /// What each further object is waiting for.
    pub fn objects(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.detail.split(OBJECT).skip(1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::conditions::Stamp;

    #[test]
    fn a_job_reads_back_whatever_its_detail_says() {
        let stamp = Stamp {
            generation: 1,
            now: jiff::Timestamp::UNIX_EPOCH,
        };
        for (runner, queued) in [(None, false), (None, true), (Some("team/runner-1"), false)] {
            for detail in ["", "waiting: x on runner other/pod: y\n- Job/a/b: running"] {
                let activity = Activity {
                    action: "drift detection".to_owned(),
                    runner,
                    queued,
                    detail,
                };
                let (mut conditions, message) = (Conditions::default(), activity.message("5m0s"));
                conditions.set(RECONCILING, Truth::True, "Progressing", &message, stamp);
                assert_eq!(Activity::of(&conditions), None);
                let (truth, reason, runner) = activity.condition();
                assert_eq!(reason, "DriftDetection");
                conditions.set(JOB, truth, &reason, runner, stamp);
                assert_eq!(Activity::of(&conditions), Some(activity));
            }
        }
    }
}
