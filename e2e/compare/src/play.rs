//! Runs one history on one side.
//!
//! The controllers never retry by themselves. Every edit carries a reconcile request, whose echo in
//! status ends one pass, and further passes are requested until the release is at rest.

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use pinnace_e2e::{Artifact, Object, Source, kind, merged};
use serde_json::{Map, Value, json};

use crate::by_hand;
use crate::history::{Change, History, Midway, Setting, Step};
use crate::observation::Observation;
use crate::site::is_terminating;
use crate::stage::{ROUTE, Route, Stage, Tenancy};
use crate::wanted::Wanted;
use crate::witness::{self, Witness};
use crate::world::World;

const NAME: &str = "app";
/// Each kind has its own watch, so the end of a pass can be seen just before its last writes.
const QUIET: Duration = Duration::from_millis(400);
/// How long a hold lasts before its interruption, and again after it. That lets a controller reach
/// its wait, and then end the wait if it wants to.
const HOLD: Duration = Duration::from_millis(1500);
const STEP_DEADLINE: Duration = Duration::from_mins(3);
/// Under `RetryOnFailure`, which never gives up.
const ATTEMPTS_PER_STEP: u32 = 2;
/// What helm-controller says when an overloaded API server is too slow over its costliest request.
const STARVED: &str = "failed to download openapi";

struct Player<'a> {
    tenancy: Tenancy<'a>,
    /// The controller in charge, and the one that a switch hands over to.
    routes: [Route; 2],
    wanted: Wanted,
    world: World,
    witness: Witness,
    release: Option<Object>,
    /// The newest resource version of the HelmRelease that was seen.
    version: u64,
    annotations: Map<String, Value>,
    requests: usize,
    /// The reconcile request to await. A deletion cannot carry one.
    token: Option<String>,
    /// The witness's count when that was made. A pass may be over before a hold is.
    activity_at_request: usize,
    deadline: Instant,
    /// An action has failed for a reason that is no part of the history.
    starved: bool,
}

/// Returns an observation for each step until `is_enough`, or why the release did not come to rest.
pub fn play(
    stage: &Stage,
    history: &History,
    routes: [Route; 2],
    is_enough: impl Fn(&[Observation]) -> bool,
) -> Result<Vec<Observation>, String> {
    let tenancy = stage.admit();
    let mut player = Player {
        world: World::new(tenancy.site.clone()),
        wanted: Wanted::new(&history.settings),
        witness: Witness::default(),
        release: None,
        version: 0,
        annotations: Map::new(),
        requests: 0,
        token: None,
        activity_at_request: 0,
        deadline: Instant::now(),
        starved: false,
        tenancy,
        routes,
    };
    // The harness reports a refused request by panicking, which must not end the other histories.
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        player.prepare(history);
        let mut observations = Vec::new();
        let outcome = (1..).zip(&history.steps).try_for_each(|(number, step)| {
            if !is_enough(&observations) {
                observations.push(
                    player
                        .step(step)
                        .map_err(|why| format!("step {number}: {why}"))?,
                );
            }
            Ok(())
        });
        player.clean_up();
        outcome.map(|()| observations)
    }));
    outcome.unwrap_or_else(|_| Err("the harness panicked".into()))
}

impl Player<'_> {
    /// Publishes every chart at the start, so that a change of chart is one write and one pass.
    fn prepare(&self, history: &History) {
        let Tenancy { stage, site, .. } = &self.tenancy;
        site.create_namespace(false);
        let mut changes = history.steps.iter().flat_map(Step::all_changes);
        if changes.any(|change| matches!(change, Change::MoveTarget | Change::MoveStorage)) {
            site.create_namespace(true);
        }
        let (mut wanted, mut published) = (self.wanted.clone(), BTreeSet::new());
        let mut publish = |wanted: &Wanted| {
            let name = wanted.source_name();
            if published.insert(name.clone()) {
                let source = Source::new(
                    &site.cluster,
                    &stage.artifacts,
                    kind::HELM_CHART,
                    &site.name,
                    &name,
                );
                source.publish(&Artifact::of(&wanted.chart(site)));
            }
        };
        publish(&wanted);
        for step in &history.steps {
            wanted.make(&step.changes);
            publish(&wanted);
            if let Some(midway) = &step.midway {
                wanted.make(&[midway.change]);
                publish(&wanted);
            }
        }
    }

    /// The rest of a site costs only memory, and nothing here could delete a namespace.
    fn clean_up(&self) {
        let site = &self.tenancy.site;
        let abandon = json!({"metadata": {"finalizers": null, "labels": null}});
        let release = self
            .release
            .as_ref()
            .and_then(|release| site.patch(release, &abandon));
        let crd = self.wanted.has_crd().then(|| site.find_crd()).flatten();
        for object in release
            .iter()
            .chain(&crd)
            .filter(|object| !is_terminating(object))
        {
            site.cluster.collection_of(object).delete(object.name());
        }
    }

    fn step(&mut self, step: &Step) -> Result<Observation, String> {
        self.deadline = Instant::now() + STEP_DEADLINE;
        self.make(&step.changes)?;
        if let Some(midway) = &step.midway {
            self.interrupt(midway)?;
        } else {
            self.declare();
        }
        let limit = self
            .wanted
            .has(Setting::RetryOnFailure)
            .then_some(ATTEMPTS_PER_STEP);
        self.settle(limit.map(|limit| limit + u32::from(step.midway.is_some())))?;
        if self.starved {
            return Err("a request of helm-controller's timed out; lower --parallel".into());
        }
        let (site, release) = (&self.tenancy.site, self.release.as_ref());
        let mut seen = self
            .witness
            .conclude(site, release, &self.wanted, &self.world);
        // The one check that does not compare: helm-controller is known to fail it.
        seen.dropped_field &= self.routes[0] != Route::Peer;
        seen.forced = step.all_changes().any(|change| change == Change::Force);
        seen.suspended = self.wanted.suspended;
        Ok(seen)
    }

    /// Makes the changes everywhere but in the HelmRelease.
    fn make(&mut self, changes: &[Change]) -> Result<(), String> {
        for change in changes {
            by_hand::change_object(*change, &self.tenancy.site, &self.wanted, &mut self.witness);
        }
        self.wanted.make(changes);
        for change in changes {
            match change {
                Change::Force => self.annotate("forceAt"),
                Change::Reset => self.annotate("resetAt"),
                Change::SwitchController => self.routes.reverse(),
                Change::MendOutside => {
                    self.world.retry_failures(&self.wanted);
                    self.run_until(QUIET, |_| true)?;
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn interrupt(&mut self, midway: &Midway) -> Result<(), String> {
        self.world.hold(midway.held);
        self.declare();
        // If the first attempt never comes to the held part, the change follows that attempt.
        self.settle(Some(1))?;
        let is_held = self.world.is_holding() && !self.has_passed();
        self.witness.seen.wedged_midway = self.release.as_ref().is_some_and(witness::is_wedged);
        self.make(&[midway.change])?;
        if !is_held {
            self.world.release(midway.passes, &self.wanted);
            self.declare();
            return Ok(());
        }
        if midway.change != Change::KillRunner {
            self.declare();
        } else if self.routes[0] != Route::Peer {
            let manager = self
                .tenancy
                .stage
                .controller(self.routes[0])
                .ok_or("no manager")?;
            self.witness.seen.runner_killed = by_hand::kill_runner(manager, &self.witness)?;
        }
        let end = Instant::now() + HOLD;
        self.run_until(QUIET, |_| Instant::now() >= end)?;
        self.world.release(midway.passes, &self.wanted);
        Ok(())
    }

    /// Sets one of Flux's request annotations to the token of the next pass.
    fn annotate(&mut self, request: &str) {
        let token = (self.requests + 1).to_string();
        self.annotations
            .insert(format!("reconcile.fluxcd.io/{request}"), token.into());
    }

    /// Brings the HelmRelease in line with what is wanted, in one write that starts one pass.
    fn declare(&mut self) {
        self.annotate("requestedAt");
        self.requests += 1;
        self.activity_at_request = self.witness.activity;
        let site = &self.tenancy.site;
        let mut manifest = json!({
            "apiVersion": kind::HELM_RELEASE.api_version, "kind": kind::HELM_RELEASE.kind,
            "metadata": {
                "name": NAME, "namespace": site.name,
                "labels": {ROUTE: self.routes[0].label()}, "annotations": self.annotations,
            },
            "spec": self.wanted.spec(site),
        });
        self.token = Some(self.requests.to_string());
        let stored = match &self.release {
            None => self
                .wanted
                .exists
                .then(|| site.cluster.apply(&merged(json!({}), &manifest))),
            Some(release) if !self.wanted.exists && !is_terminating(release) => {
                site.cluster.collection_of(release).delete(NAME);
                self.token = None;
                None
            }
            Some(release) => {
                // Ends the tracking of field owners, which makes each write of status costly.
                manifest["metadata"]["managedFields"] = json!([{}]);
                site.patch(release, &manifest)
            }
        };
        if let Some(stored) = stored {
            self.see(stored, false);
        }
    }

    fn has_passed(&self) -> bool {
        let Some(release) = &self.release else {
            return true;
        };
        if let Some(token) = &self.token {
            return release.text("/status/lastHandledReconcileAt") == token;
        }
        is_terminating(release)
            && release.items("/status/conditions").iter().any(|condition| {
                condition["reason"] == "UninstallFailed"
                    && condition["observedGeneration"] == release["metadata"]["generation"]
            })
    }

    /// Requests passes until one is held, the step has made `attempts`, or more would be of no use.
    fn settle(&mut self, attempts: Option<u32>) -> Result<(), String> {
        let mut idle_passes = 0;
        loop {
            self.run_until(QUIET, |player| {
                player.has_passed() || player.world.is_holding()
            })?;
            if self.world.is_holding() {
                return self.run_until(HOLD, |_| true);
            }
            // helm-controller's first pass only adds its finalizer.
            let has_begun = self
                .release
                .as_ref()
                .is_some_and(|release| release.condition("Ready").is_some());
            idle_passes = if has_begun && self.witness.activity == self.activity_at_request {
                idle_passes + 1
            } else {
                0
            };
            let is_spent = attempts.is_some_and(|limit| self.witness.seen.attempts >= limit);
            if self.is_at_rest(idle_passes, is_spent) {
                return Ok(());
            }
            self.declare();
        }
    }

    fn is_at_rest(&self, idle_passes: u32, is_spent: bool) -> bool {
        let Some(release) = &self.release else {
            return !self.wanted.exists;
        };
        let is_stalled = release.is_observed() && release.condition("Stalled").is_some();
        if release.is_ready() || is_stalled || self.wanted.suspended {
            return true;
        }
        let Some(ready) = release
            .condition("Ready")
            .filter(|ready| ready.status != "Unknown")
        else {
            return false;
        };
        match ready.reason {
            // Pinnace has yet to take up the action again.
            "RunnerLost" | "RunnerUnavailable" | "Interrupted" => false,
            // The release has since been uninstalled for a new name, and the next pass installs it.
            "RollbackFailed" if release.items("/status/history").is_empty() => idle_passes >= 2,
            // Either is repeated without end, so each step gets one try.
            "UninstallFailed" | "RollbackFailed" if idle_passes == 0 => true,
            _ => is_spent || idle_passes >= 2,
        }
    }

    /// Plays the cluster's part until `is_done` holds and nothing has happened for `quiet`.
    fn run_until(
        &mut self,
        quiet: Duration,
        is_done: impl Fn(&Self) -> bool,
    ) -> Result<(), String> {
        while Instant::now() < self.deadline {
            let next_write = self.world.work();
            let patience =
                next_write.map_or(quiet, |due| due.saturating_duration_since(Instant::now()));
            match self.tenancy.events.recv_timeout(patience) {
                Ok((object, deleted)) => self.see(object, deleted),
                Err(_) if next_write.is_none() && is_done(self) => return Ok(()),
                Err(_) => {}
            }
        }
        let conditions = self
            .release
            .as_ref()
            .map(|release| release["status"]["conditions"].to_string());
        Err(format!(
            "{} did not come to rest: {}",
            self.routes[0].label(),
            conditions.unwrap_or_default()
        ))
    }

    fn see(&mut self, object: Object, deleted: bool) {
        if object.text("/kind") == kind::HELM_RELEASE.kind {
            self.starved |= object.message().contains(STARVED);
            // The reply to a write can be ahead of the watch.
            let version = object
                .text("/metadata/resourceVersion")
                .parse()
                .expect("etcd's revision");
            if version >= self.version {
                (self.version, self.release) = (version, (!deleted).then_some(object));
            }
            return;
        }
        self.world.see(&object, deleted, &self.wanted);
        let revisions = self.witness.revisions();
        self.witness.see(object, deleted);
        self.world.hook_failed &= self.witness.revisions() == revisions;
    }
}
