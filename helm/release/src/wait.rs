//! Waits for objects to be ready, finished or gone, and says why one is not.
//!
//! Objects are judged first from the answer to their write, so most cost no further request.

pub(crate) mod cause;
mod follow;
mod kstatus;
mod legacy;
#[cfg(test)]
mod tests;
mod tracked;
mod verdict;

use std::collections::HashMap;
use std::time::Duration;

use futures::StreamExt;
use futures::future::join_all;
use futures::stream::FuturesUnordered;
use serde_json::Value;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use crate::apply::Applied;
use crate::cluster::{Api, Call};
use crate::error::{Error, Result};
use crate::object::Address;
use crate::observer::Phase;
use crate::revision::after;
use crate::session::Session;
use cause::Cause;
use follow::{Sighting, follow};
use tracked::{ROUND, Tracked};
pub(crate) use verdict::Goal;
use verdict::State;

/// Most waits are over before anything has to be explained.
const FIRST_LOOK: Duration = Duration::from_secs(1);
/// How long a controller gets to report on an object when nothing else is awaited.
const SHORT_GRACE: Duration = Duration::from_secs(2);
const LOOK_TIMEOUT: Duration = Duration::from_secs(4);
/// The look that explains a failure gets no second chance, and reads logs too.
const LAST_LOOK_TIMEOUT: Duration = Duration::from_secs(20);
/// An API server that takes longer than this over a read is as good as out.
const PROMPT_ANSWER: Duration = Duration::from_secs(10);
/// How many objects a message explains.
const EXPLAINED: usize = 8;
/// How many more a progress report lists, a line each.
const LISTED: usize = 20;

impl Session {
    /// Returns once all the objects have reached the goal together.
    pub(crate) async fn wait(
        &self,
        objects: Vec<Applied>,
        goal: Goal<'_>,
        phase: Phase,
        limit: Duration,
    ) -> Result<()> {
        let total = objects.len();
        let (mut tracked, inert) = judge_first(objects, goal, limit);
        let pending = tracked.iter().filter(|object| object.is_pending()).count();
        if pending == 0 {
            return Ok(());
        }
        self.log(format!(
            "waiting for {pending} of {total} resources with a timeout of {limit:?}"
        ));
        let report = |tracked: &[Tracked]| self.report_pending(tracked, phase, total);
        tokio::select! {
            () = Box::pin(settle_all(self.api(), &mut tracked, inert, goal, &report)) => {}
            () = Box::pin(self.time_out(limit)) => {}
        }
        // Silence is no reason to fail, and by now every grace has run out.
        for object in tracked.iter_mut().filter(|it| it.unheard_until.is_some()) {
            object.await_report(Instant::now(), goal);
        }
        let failed = tracked
            .iter()
            .any(|object| object.verdict.state == State::Failed);
        tracked.retain(|object| {
            object.is_pending() && (!failed || object.verdict.state == State::Failed)
        });
        if tracked.is_empty() {
            return Ok(());
        }
        for (index, cause) in look(self.api(), &tracked, true).await {
            tracked[index].cause = cause.or(tracked[index].cause.take());
        }
        let [whole, summary] = [true, false].map(|quoted| failure(&tracked, goal, !failed, quoted));
        Err(Error::Wait(whole).summarised_as(summary))
    }

    /// Returns after `limit`, not counting any time in which the API server was out: nothing could
    /// become ready then, or be seen to.
    async fn time_out(&self, limit: Duration) {
        let mut deadline = after(limit);
        loop {
            let last_reached = Instant::now();
            sleep_until(deadline.min(after(ROUND))).await;
            let mut was_out = false;
            while timeout(PROMPT_ANSWER, self.storage.is_reachable()).await != Ok(true) {
                was_out = true;
                sleep(FIRST_LOOK).await;
            }
            if was_out {
                let lost = last_reached.elapsed();
                self.log(format!(
                    "the API server was out; waiting {}s longer",
                    lost.as_secs()
                ));
                // The watches need a moment to catch up.
                deadline = (deadline + lost).max(after(ROUND));
            } else if Instant::now() >= deadline {
                return;
            }
        }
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

/// Parts the objects that must be followed from those that are done for as long as they exist.
fn judge_first(
    objects: Vec<Applied>,
    goal: Goal<'_>,
    limit: Duration,
) -> (Vec<Tracked>, Vec<Tracked>) {
    let (mut tracked, mut inert, mut silent) = (Vec::new(), Vec::new(), Vec::new());
    for object in objects {
        if object.respecified && goal.expects_a_report(&object.address.resource, &object.live) {
            silent.push(tracked.len());
            tracked.push(Tracked::new(object, goal));
            continue;
        }
        let object = Tracked::new(object, goal);
        if object.is_pending() || goal.may_relapse(&object.address.resource) {
            tracked.push(object);
        } else if goal.needs_presence() {
            inert.push(object);
        }
    }
    // With nothing else to wait for, helm-controller looks only once, and almost at once.
    let grace = if tracked.iter().any(Tracked::is_pending) {
        ROUND
    } else {
        SHORT_GRACE
    };
    for index in silent {
        tracked[index].await_report(after(grace.min(limit)), goal);
    }
    (tracked, inert)
}

/// As [`settle`], but after a wait of any length the `inert` objects must still be there too.
async fn settle_all(
    api: &Api,
    tracked: &mut Vec<Tracked>,
    mut inert: Vec<Tracked>,
    goal: Goal<'_>,
    report: &(dyn Fn(&[Tracked]) + Sync),
) {
    loop {
        let started = Instant::now();
        settle(api, tracked, goal, report).await;
        if started.elapsed() < FIRST_LOOK || tracked.iter().any(Tracked::is_pending) {
            return;
        }
        let mut reads = Vec::new();
        for object in &inert {
            reads.push(api.find::<Value>(Call::get(&object.address).metadata_only()));
        }
        let mut found = join_all(reads).await.into_iter();
        for mut gone in inert.extract_if(.., |_| matches!(found.next(), Some(Ok(None)))) {
            gone.see(Sighting::Absent { witnessed: false }, goal);
            tracked.push(gone);
        }
        if !tracked.iter().any(Tracked::is_pending) {
            return;
        }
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
    // The answer to a delete may describe an object that is gone already, and a watch from an
    // earlier sighting would replay what is over.
    let read_first = matches!(goal, Goal::Gone)
        || tracked
            .iter()
            .any(|object| object.verdict.state == State::NotFound);
    let mut followers = FuturesUnordered::new();
    for (collection, members) in collections {
        followers.push(follow(api, collection, members, read_first, sender.clone()));
    }
    let mut looks = FuturesUnordered::new();
    let (mut next_look, mut last_look) = (after(FIRST_LOOK), Instant::now());
    while tracked.iter().any(Tracked::is_pending) && !tracked.iter().any(|it| it.has_failed) {
        report(tracked);
        let grace_ends = tracked.iter().filter_map(|it| it.unheard_until).min();
        let failures_due = tracked
            .iter()
            .filter_map(|it| Some(it.failing_since? + ROUND));
        let look_due = failures_due
            .filter(|due| *due > last_look)
            .fold(next_look, Instant::min);
        tokio::select! {
            Some((index, sighting)) = sightings.recv() => tracked[index].see(sighting, goal),
            Some(()) = followers.next() => {}
            () = sleep_until(grace_ends.unwrap_or(next_look)), if grace_ends.is_some() => {
                for object in tracked.iter_mut().filter(|it| it.unheard_until.is_some()) {
                    object.judge(goal);
                }
            }
            () = sleep_until(look_due) => {
                (next_look, last_look) = (after(ROUND), Instant::now());
                looks.push(look(api, tracked, false));
            }
            Some(causes) = looks.next() => {
                for (index, cause) in causes {
                    let object: &mut Tracked = &mut tracked[index];
                    object.explain_by(cause, goal);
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
    let limit = if with_logs {
        LAST_LOOK_TIMEOUT
    } else {
        LOOK_TIMEOUT
    };
    let mut looks = Vec::new();
    for (index, object) in tracked
        .iter()
        .enumerate()
        .filter(|(_, object)| object.is_pending())
    {
        if looks.len() < EXPLAINED
            || object.failing_since.is_some()
            || verdict::runs_pods_directly(&object.address.resource)
        {
            let (address, live) = (object.address.clone(), object.live.clone());
            looks.push(async move {
                let cause = timeout(
                    limit,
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
fn failure(unmet: &[Tracked], goal: Goal<'_>, timed_out: bool, with_output: bool) -> String {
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
        let output = object
            .cause
            .as_ref()
            .and_then(|cause| cause.output.as_ref());
        if let Some(output) = output.filter(|_| with_output) {
            message.extend(["; ", output]);
        }
    }
    message
}
