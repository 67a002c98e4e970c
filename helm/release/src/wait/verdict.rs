//! What a wait is for, and whether an object has got there.

use std::time::Duration;

use serde_json::Value;
use tokio::runtime::{Handle, RuntimeFlavor};

use super::{kstatus, legacy};
use crate::fields::{condition, explanation, items, text};
use crate::object::{JOB, Resource, job_ttl};
use crate::options::Readiness;

/// The states of kstatus. Messages show them by name.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) enum State {
    Current,
    InProgress,
    Failed,
    Terminating,
    NotFound,
    Unknown,
}

#[derive(Clone, Debug, Eq, PartialEq)]
pub(super) struct Verdict {
    pub state: State,
    pub message: String,
}

impl Verdict {
    pub fn new(state: State, message: impl Into<String>) -> Self {
        Self {
            state,
            message: message.into(),
        }
    }

    pub fn current() -> Self {
        Self::new(State::Current, "")
    }

    pub fn in_progress(message: impl Into<String>) -> Self {
        Self::new(State::InProgress, message)
    }

    pub fn failed(message: impl Into<String>) -> Self {
        Self::new(State::Failed, message)
    }

    /// In progress for the first reason that there is.
    pub fn unless(reasons: impl IntoIterator<Item = Option<String>>) -> Self {
        reasons
            .into_iter()
            .flatten()
            .next()
            .map_or_else(Self::current, Self::in_progress)
    }
}

/// A reason to wait while fewer than `wanted` are as `what` says.
pub(super) fn short(have: i64, wanted: i64, what: &str) -> Option<String> {
    (have < wanted).then(|| format!("{have} of {wanted} {what}"))
}

/// What a wait is for.
#[derive(Clone, Copy)]
pub(crate) enum Goal<'a> {
    /// A manifest's objects are ready and, with `jobs`, its Jobs complete.
    Ready {
        readiness: &'a Readiness,
        jobs: bool,
    },
    /// A hook has run to its end.
    Finished(&'a Readiness),
    /// Deleted objects are gone.
    Gone,
}

const POD: (&str, &str) = ("", "Pod");

impl Goal<'_> {
    fn readiness(&self) -> Option<&Readiness> {
        match self {
            Self::Ready { readiness, .. } | Self::Finished(readiness) => Some(readiness),
            Self::Gone => None,
        }
    }

    pub(super) fn is_legacy(self) -> bool {
        matches!(self.readiness(), Some(Readiness::Legacy))
    }

    pub(super) fn judge(self, resource: &Resource, live: &Value) -> Verdict {
        let kind = resource.group_kind();
        if matches!(self, Self::Ready { .. })
            && kind == ("apps", "Deployment")
            && live["spec"]["paused"] == true
        {
            return Verdict::current();
        }
        if let Some(Readiness::Status(checks)) = self.readiness()
            && checks.covers(kind.0, kind.1)
            && let Some(judged) = off_the_runtime(|| checks.judge(live))
        {
            return match judged {
                Ok(pinnace_expr::Verdict::Current) => Verdict::current(),
                Ok(pinnace_expr::Verdict::InProgress) => {
                    Verdict::in_progress("its health check is not met yet")
                }
                Ok(pinnace_expr::Verdict::Failed) => {
                    Verdict::failed("its health check says that it has failed")
                }
                Err(error) => Verdict::new(State::Unknown, error.to_string()),
            };
        }
        match self {
            Self::Gone => Verdict::new(State::Terminating, holding(live)),
            Self::Ready { jobs, .. } if self.is_legacy() => legacy::judge(kind, live, jobs),
            // As in Flux, a Job that waits for someone to start it is as the chart wants it.
            _ if kind == JOB && live["spec"]["suspend"] == true && !self.is_legacy() => {
                Verdict::current()
            }
            Self::Ready { jobs: true, .. } | Self::Finished(_) if kind == JOB => finished_job(live),
            Self::Ready { .. } => kstatus::judge(kind, live, jiff::Timestamp::now()),
            Self::Finished(_) if kind == POD => finished_pod(live),
            Self::Finished(_) => Verdict::current(),
        }
    }

    /// Judges an object that is gone. Unless `last` is its final state, it was `unseen_for` a time.
    pub(super) fn judge_absent(
        self,
        resource: &Resource,
        last: &Value,
        unseen_for: Option<Duration>,
    ) -> Verdict {
        let ttl = job_ttl(resource, last);
        match self {
            Self::Ready { .. } if ttl.is_none() => {
                Verdict::new(State::NotFound, "it has been deleted")
            }
            Self::Finished(Readiness::Status(_)) => {
                let verdict = self.judge(resource, last);
                let may_have_expired = ttl.zip(unseen_for).is_some_and(|(ttl, gap)| ttl <= gap);
                match verdict.state {
                    State::Current | State::Failed => verdict,
                    _ if may_have_expired => Verdict::current(),
                    _ => Verdict::failed("it was deleted before it finished"),
                }
            }
            Self::Ready { .. } | Self::Finished(_) | Self::Gone => Verdict::current(),
        }
    }

    /// Whether an object of this kind that has reached the goal can fall short of it again.
    pub(super) fn may_relapse(self, resource: &Resource) -> bool {
        let Self::Ready { readiness, .. } = self else {
            return false;
        };
        let (group, kind) = resource.group_kind();
        matches!(
            (group, kind),
            (
                "apps",
                "DaemonSet" | "Deployment" | "ReplicaSet" | "StatefulSet"
            ) | ("", "PersistentVolumeClaim" | "Pod")
                | JOB
        ) || matches!(readiness, Readiness::Status(checks) if resource.is_custom() || checks.covers(group, kind))
    }

    /// Whether every object must exist, even of a kind that has no readiness of its own.
    pub(super) fn needs_presence(self) -> bool {
        matches!(self, Self::Ready { .. }) && !self.is_legacy()
    }

    /// Whether a controller is meant to report on the object, and its status cannot show that it has yet to.
    pub(super) fn expects_a_report(self, resource: &Resource, live: &Value) -> bool {
        self.needs_presence()
            && resource.has_status
            && resource.is_custom()
            && live["status"]["observedGeneration"].is_null()
    }

    /// A workload's failure may be that of its last spec, or may pass.
    pub(super) fn is_failure_final(self, resource: &Resource) -> bool {
        matches!(self, Self::Finished(_)) || resource.group_kind() == JOB || resource.is_crd()
    }

    /// Whether the awaited object is gone, and another has taken its name.
    pub(super) fn is_successor(self, last: &Value, live: &Value) -> bool {
        matches!(self, Self::Gone) && last["metadata"]["uid"] != live["metadata"]["uid"]
    }

    /// kstatus fails these kinds as soon as a pod of theirs is in a crash loop.
    pub(super) fn fails_with_its_pods(self, resource: &Resource) -> bool {
        let Self::Ready {
            readiness: Readiness::Status(checks),
            ..
        } = self
        else {
            return false;
        };
        runs_pods_directly(resource) && !checks.covers(&resource.group, &resource.kind)
    }
}

/// A user's expression may take seconds, which must not hold up the runtime's other tasks.
fn off_the_runtime<T>(work: impl FnOnce() -> T) -> T {
    if Handle::try_current()
        .is_ok_and(|runtime| runtime.runtime_flavor() == RuntimeFlavor::MultiThread)
    {
        tokio::task::block_in_place(work)
    } else {
        work()
    }
}

pub(super) fn runs_pods_directly(resource: &Resource) -> bool {
    matches!(
        resource.group_kind(),
        ("apps", "StatefulSet" | "ReplicaSet")
    )
}

pub(super) fn finished_job(job: &Value) -> Verdict {
    if condition(job, "Complete", "True").is_some() {
        Verdict::current()
    } else if let Some(failed) = condition(job, "Failed", "True") {
        Verdict::failed(explanation(failed))
    } else if job["spec"]["suspend"] == true {
        Verdict::in_progress("suspended")
    } else if job["status"]["startTime"].is_null() {
        Verdict::in_progress("not started")
    } else {
        Verdict::in_progress("not complete")
    }
}

fn finished_pod(pod: &Value) -> Verdict {
    match text(&pod["status"]["phase"]) {
        "Succeeded" => Verdict::current(),
        "Failed" => Verdict::failed(explanation(&pod["status"])),
        phase => Verdict::in_progress(phase.to_lowercase()),
    }
}

fn holding(live: &Value) -> String {
    let finalizers: Vec<&str> = items(&live["metadata"]["finalizers"])
        .iter()
        .map(text)
        .collect();
    if finalizers.is_empty() {
        "terminating".to_owned()
    } else {
        format!("held by finalizer {}", finalizers.join(", "))
    }
}
