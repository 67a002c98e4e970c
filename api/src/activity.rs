//! The job that a release has queued or running, as its Reconciling condition tells it.

use std::fmt;

/// Starts each line of a detail that is about one more object.
const OBJECT: &str = "\n- ";

/// A job that has not ended. Its `Display` is the condition's message, which starts as Flux's does.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Activity<'a> {
    /// Such as `install`.
    pub action: &'a str,
    /// Such as `5m0s`.
    pub timeout: &'a str,
    /// As `namespace/name`, once the job has one.
    pub runner: Option<&'a str>,
    /// What the job does or waits for; may be empty.
    pub detail: &'a str,
}

impl<'a> Activity<'a> {
    /// Reads a condition's message, if it tells of a job.
    pub fn parse(message: &'a str) -> Option<Self> {
        let (action, rest) = message
            .strip_prefix("Running '")?
            .split_once("' action with timeout of ")?;
        let (head, detail) = rest.split_once(": ").unwrap_or((rest, ""));
        let (timeout, runner) = match head.split_once(" on runner ") {
            Some((timeout, runner)) => (timeout, Some(runner)),
            None => (head, None),
        };
        Some(Self {
            action,
            timeout,
            runner,
            detail,
        })
    }

    /// The same, without its lines about further objects.
    #[must_use]
    pub fn brief(self) -> Self {
        Self {
            detail: self.detail.split(OBJECT).next().unwrap_or_default(),
            ..self
        }
    }

    /// What each further object is waiting for.
    pub fn objects(self) -> impl Iterator<Item = &'a str> {
        self.detail.split(OBJECT).skip(1)
    }
}

impl fmt::Display for Activity<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (action, timeout) = (self.action, self.timeout);
        write!(out, "Running '{action}' action with timeout of {timeout}")?;
        if let Some(runner) = self.runner {
            write!(out, " on runner {runner}")?;
        }
        match self.detail {
            "" => Ok(()),
            detail => write!(out, ": {detail}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_reads_back_whatever_its_detail_says() {
        for runner in [None, Some("team/pinnace-runner-1")] {
            for detail in ["", "waiting: x on runner other/pod: y\n- Job/a/b: running"] {
                let activity = Activity {
                    action: "install",
                    timeout: "5m0s",
                    runner,
                    detail,
                };
                assert_eq!(Activity::parse(&activity.to_string()), Some(activity));
            }
        }
        assert_eq!(Activity::parse("Fulfilling prerequisites"), None);
    }
}
