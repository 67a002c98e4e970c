//! Waits for objects to be ready, finished or gone, and says why one is not.
//!
//! Objects are judged first from the answer to their write, so most cost no further request.

pub(crate) mod cause;
mod follow;
mod kstatus;
mod legacy;
#[cfg(test)]
mod tests;
mod verdict;

use std::collections::HashMap;
use std::time::Duration;

use futures::StreamExt;
use futures::future::join_all;
use futures::stream::FuturesUnordered;
use serde_json::Value;
use tokio::sync::mpsc;
use tokio::time::{sleep, sleep_until, timeout};

use crate::apply::Applied;
use crate::cluster::Api;
use crate::error::{Error, Result};
use crate::object::Address;
use crate::observer::Phase;
use crate::revision::after;
use crate::session::Session;
use cause::Cause;
use follow::{Sighting, follow};
pub(crate) use verdict::Goal;
use verdict::{State, Verdict};

/// Most waits are over before anything has to be explained.
const FIRST_LOOK: Duration = Duration::from_secs(1);
const LOOK_EVERY: Duration = Duration::from_secs(5);
const LOOK_TIMEOUT: Duration = Duration::from_secs(4);
/// How many objects a message explains.
const EXPLAINED: usize = 8;
/// How many more a progress report lists, a line each.
const LISTED: usize = 20;

struct Tracked {
    address: Address,
    /// As last seen, which outlasts its deletion.
    live: Value,
    verdict: Verdict,
    cause: Option<Cause>,
}

impl Tracked {
    fn see(&mut self, sighting: Sighting, goal: Goal<'_>) {
        self.verdict = match sighting {
            Sighting::Present(live) if goal.is_successor(&self.live, &live) => Verdict::current(),
            Sighting::Present(live) => {
                self.live = live;
                goal.judge(&self.address.resource, &self.live)
            }
            Sighting::Absent => goal.judge_absent(&self.address.resource, &self.live),
            Sighting::Unreadable(error) => Verdict::new(State::Unknown, error.to_string()),
        };
    }

    fn is_pending(&self) -> bool {
        self.verdict.state != State::Current
    }

    fn explain(&self) -> String {
        match (self.verdict.message.as_str(), &self.cause) {
            (message, None) => message.to_owned(),
            ("", Some(cause)) => cause.message.clone(),
            (message, Some(cause)) => format!("{message}; {}", cause.message),
        }
    }
}

impl Session {
    pub(crate) async fn wait(
        &self,
        objects: Vec<Applied>,
        goal: Goal<'_>,
        phase: Phase,
        limit: Duration,
    ) -> Result<()> {
        let total = objects.len();
        let mut tracked = Vec::new();
        for Applied { address, live } in objects {
            let verdict = goal.judge(&address.resource, &live);
            if verdict.state != State::Current {
                tracked.push(Tracked {
                    address,
                    live,
                    verdict,
                    cause: None,
                });
            }
        }
        if tracked.is_empty() {
            return Ok(());
        }
        self.log(format!(
            "waiting for {} of {total} resources with a timeout of {limit:?}",
            tracked.len()
        ));
        let report = |tracked: &[Tracked]| self.report_pending(tracked, phase, total);
        let timed_out = tokio::select! {
            () = Box::pin(settle(self.api(), &mut tracked, goal, &report)) => false,
            () = sleep_until(after(limit)) => true,
        };
        tracked.retain(|object| {
            if timed_out {
                object.is_pending()
            } else {
                object.verdict.state == State::Failed
            }
        });
        if tracked.is_empty() {
            return Ok(());
        }
        for (index, cause) in look(self.api(), &tracked, true).await {
            tracked[index].cause = cause.or(tracked[index].cause.take());
        }
        Err(Error::Wait(failure(&tracked, goal, timed_out)))
    }

    fn report_pending(&self, tracked: &[Tracked], phase: Phase, total: usize) {
        let pending = || tracked.iter().filter(|object| object.is_pending());
        let explained = pending().find(|object| object.cause.is_some());
        let Some(first) = explained.or_else(|| pending().next()) else {
            return;
        };
        let count = pending().count();
        let others = if count > 1 {
            format!(" and {} more", count - 1)
        } else {
            String::new()
        };
        let mut message = format!("waiting for {}{others}: {}", first.address, first.explain());
        for object in pending()
            .filter(|object| object.address != first.address)
            .take(LISTED)
        {
            message.extend(["\n- ", &object.address.to_string(), ": ", &object.explain()]);
        }
        self.report(phase, message, total - count, total);
    }
}

/// Returns when every object has reached the goal, or one has failed.
async fn settle(
    api: &Api,
    tracked: &mut [Tracked],
    goal: Goal<'_>,
    report: &(dyn Fn(&[Tracked]) + Sync),
) {
    let (sender, mut sightings) = mpsc::channel(16);
    let mut collections: HashMap<Address, Vec<follow::Member>> = HashMap::new();
    for (index, object) in tracked.iter().enumerate() {
        let member = follow::Member::new(index, &object.address, &object.live);
        collections
            .entry(object.address.collection())
            .or_default()
            .push(member);
    }
    // The answer to a delete may describe an object that is gone already.
    let read_first = matches!(goal, Goal::Gone);
    let mut followers = FuturesUnordered::new();
    for (collection, members) in collections {
        followers.push(follow(api, collection, members, read_first, sender.clone()));
    }
    let mut looks = FuturesUnordered::new();
    let mut next_look = Box::pin(sleep(FIRST_LOOK));
    while tracked.iter().any(Tracked::is_pending)
        && tracked
            .iter()
            .all(|object| object.verdict.state != State::Failed)
    {
        report(tracked);
        tokio::select! {
            Some((index, sighting)) = sightings.recv() => tracked[index].see(sighting, goal),
            Some(()) = followers.next() => {}
            () = &mut next_look => {
                next_look.as_mut().reset(after(LOOK_EVERY));
                looks.push(look(api, tracked, false));
            }
            Some(causes) = looks.next() => {
                for (index, cause) in causes {
                    let object: &mut Tracked = &mut tracked[index];
                    if object.verdict.state == State::InProgress {
                        // Some verdicts change with time alone, or with the object's pods.
                        object.verdict = goal.judge(&object.address.resource, &object.live);
                        let crashing = cause.as_ref().is_some_and(|cause: &Cause| cause.crash_loop);
                        if crashing && goal.fails_with_its_pods(&object.address.resource) {
                            object.verdict.state = State::Failed;
                        }
                    }
                    object.cause = cause;
                }
            }
        }
    }
}

/// Asks why objects are pending. It only explains, so it is brief and ignores what it may not read.
fn look<'a>(
    api: &'a Api,
    tracked: &[Tracked],
    with_logs: bool,
) -> impl Future<Output = Vec<(usize, Option<Cause>)>> + use<'a> {
    let mut looks = Vec::new();
    for (index, object) in tracked
        .iter()
        .enumerate()
        .filter(|(_, object)| object.is_pending())
    {
        if looks.len() < EXPLAINED || verdict::runs_pods_directly(&object.address.resource) {
            let (address, live) = (object.address.clone(), object.live.clone());
            looks.push(async move {
                let cause = timeout(
                    LOOK_TIMEOUT,
                    Box::pin(cause::find(api, &address, &live, with_logs)),
                )
                .await;
                (index, cause.ok().flatten())
            });
        }
    }
    join_all(looks)
}

/// Starts as Flux's message does, or Helm's under the legacy rules, and goes on with the causes.
fn failure(unmet: &[Tracked], goal: Goal<'_>, timed_out: bool) -> String {
    let first = &unmet[0];
    let headline = match (goal, timed_out) {
        (_, true) if goal.is_legacy() => "context deadline exceeded".to_owned(),
        (_, false) if goal.is_legacy() => legacy::failure(
            &first.address,
            &first.live,
            matches!(goal, Goal::Finished(_)),
        ),
        (Goal::Gone, _) => format!("{} termination timeout", first.address),
        (_, true) => "timeout waiting for".to_owned(),
        (_, false) => "failed early due to stalled resources".to_owned(),
    };
    let statuses: Vec<String> = unmet
        .iter()
        .map(|object| format!("{} status: '{:?}'", object.address, object.verdict.state))
        .collect();
    let mut message = format!("{headline}: [{}]", statuses.join(", "));
    for object in unmet.iter().take(EXPLAINED) {
        let explanation = object.explain();
        if !explanation.is_empty() {
            message.extend(["\n", &object.address.to_string(), ": ", &explanation]);
        }
    }
    message
}
