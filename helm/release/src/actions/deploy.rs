//! What install, upgrade and rollback share: from a pending record to a deployed or failed one.

use std::collections::HashSet;

use futures::future::try_join_all;
use pinnace_record::{
    ApplyMethod, Hook, HookEvent, Labels, PUBLIC_VALUES_LABEL, Release, Status, Work,
};
use serde_json::Value;

use crate::apply::{Applier, Method, ownership};
use crate::cluster::Call;
use crate::deletion::{Candidate, Ground, Permit};
use crate::error::{Error, Result};
use crate::fields::text;
use crate::footprint::{Footprint, Occasion};
use crate::history;
use crate::hooks::{Batch, UNFILTERED};
use crate::object::Object;
use crate::observer::Phase;
use crate::options::{Execution, Propagation};
use crate::prepare::Prepared;
use crate::revision::Revision;
use crate::session::Session;
use crate::traces::Traces;
use crate::wait::Goal;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Action {
    Install,
    Upgrade,
    /// To this revision.
    Rollback(u64),
}

impl Action {
    pub fn work(self) -> Work {
        match self {
            Self::Install => Work::Install,
            Self::Upgrade => Work::Upgrade,
            Self::Rollback(target) => Work::Rollback(target),
        }
    }

    /// The status and description of its record while it runs.
    pub fn pending(self) -> (Status, String) {
        match self {
            Self::Install => (
                Status::PendingInstall,
                "Initial install underway".to_owned(),
            ),
            Self::Upgrade => (Status::PendingUpgrade, "Preparing upgrade".to_owned()),
            Self::Rollback(target) => (Status::PendingRollback, format!("Rollback to {target}")),
        }
    }

    /// The hooks that run before its objects are written, and after they are ready.
    pub fn events(self) -> [HookEvent; 2] {
        match self {
            Self::Install => [HookEvent::PreInstall, HookEvent::PostInstall],
            Self::Upgrade => [HookEvent::PreUpgrade, HookEvent::PostUpgrade],
            Self::Rollback(_) => [HookEvent::PreRollback, HookEvent::PostRollback],
        }
    }

    fn is_rollback(self) -> bool {
        matches!(self, Self::Rollback(_))
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    PreHooks,
    Apply,
    Wait,
    PostHooks,
}

pub(super) struct Deployment<'a> {
    pub action: Action,
    pub execution: &'a Execution,
    pub footprint: &'a Footprint,
    /// The revision that client-side patches and pruning start from.
    pub base: Option<&'a Release>,
    pub validate: bool,
}

impl<'a> Deployment<'a> {
    /// `carried` are the labels of the record that the new one follows or copies.
    pub async fn run(
        &self,
        session: &'a Session,
        prepared: Prepared,
        carried: &Labels,
    ) -> Result<()> {
        let Prepared {
            release,
            encoded,
            objects,
            inventory,
            has_public_values,
            ..
        } = prepared;
        let mut labels = carried.clone();
        labels.remove(PUBLIC_VALUES_LABEL);
        if has_public_values {
            labels.insert(PUBLIC_VALUES_LABEL.to_owned(), release.version.to_string());
        }
        let room = async {
            let limit = if self.action == Action::Install {
                0
            } else {
                session.target.max_history
            };
            session
                .storage
                .delete(&history::surplus(&session.history(), limit))
                .await
        };
        session.interruptible(room).await?;
        let (work, timeout) = (self.action.work(), self.execution.timeout);
        let revision = Revision::create(session, release, &encoded, &labels, work, timeout).await?;
        drop(encoded);
        session.set_inventory(inventory);
        session.log(format!("created revision {}", revision.release.version));
        self.carry_out(revision, &objects).await
    }

    /// Takes a pending revision to its verdict.
    pub async fn carry_out(&self, mut revision: Revision<'a>, objects: &[Object]) -> Result<()> {
        let mut applier = self.applier(revision.session, &revision.release);
        applier.resumed = revision.is_resumed();
        let mut stage = Stage::Apply;
        let outcome = Box::pin(self.roll_out(&mut revision, &applier, objects, &mut stage)).await;
        revision.note_end(outcome.as_ref().err());
        revision.traces.created.extend(applier.take_created());
        match outcome {
            Ok(()) => self.succeed(revision).await,
            Err(error) => Err(self.fail(revision, objects, stage, error).await),
        }
    }

    pub fn applier(&self, session: &'a Session, release: &Release) -> Applier<'a> {
        let method = match (
            is_server_side(release),
            self.base.is_none_or(is_server_side),
        ) {
            (true, true) => Method::ServerSide,
            (true, false) => Method::ServerSideFirstTime,
            (false, _) if self.execution.force_replace => Method::Replace,
            (false, _) => Method::ClientSide,
        };
        let mut applier = Applier::new(session, method);
        applier.reclaims |= self.action != Action::Upgrade;
        applier.validate = self.validate;
        applier.judged_by = self.execution.wait.then_some(&self.execution.readiness);
        if let Some(base) = self.base {
            applier.originals = self.footprint.originals(base.version);
        }
        applier.attempts = self.footprint.attempts();
        applier.keeps_sizes = self.action == Action::Upgrade
            && self
                .base
                .is_some_and(|base| base.info.status == Status::Deployed);
        applier
    }

    /// The objects of earlier revisions that go once `release` has written `objects`.
    pub async fn prunable(
        &self,
        session: &Session,
        release: &Release,
        objects: &[Object],
    ) -> Result<Vec<Permit>> {
        let [before, _] = self.batches(release);
        let order = before.order(&release.hooks).into_iter();
        let hooks: Vec<&Hook> = order.map(|index| &release.hooks[index]).collect();
        let occasion = Occasion::Pruning {
            base: self.base.map(|base| base.version),
            staying: objects,
            hooks: &hooks,
        };
        self.footprint.removable(session, occasion).await
    }

    /// Between the two lie two steps: writing the objects, and waiting for them.
    fn batches(&self, release: &Release) -> [Batch<'a>; 2] {
        let [before, mut after] = self.action.events().map(|event| Batch {
            event,
            filter: &UNFILTERED,
            server_side: is_server_side(release),
            execution: self.execution,
            first_step: 0,
        });
        after.first_step = before.next_step(&release.hooks) + 2;
        [before, after]
    }

    async fn roll_out(
        &self,
        revision: &mut Revision<'_>,
        applier: &Applier<'_>,
        objects: &[Object],
        stage: &mut Stage,
    ) -> Result<()> {
        let (session, execution) = (revision.session, self.execution);
        let release = revision.release.clone();
        let [before, after] = self.batches(&release);
        let apply_step = before.next_step(&release.hooks);
        let wait_step = apply_step + 1;

        // The record exists by now, so that a rejected upgrade counts and is remedied as any other.
        let mut doubtful = Vec::new();
        if self.action == Action::Upgrade && self.validate && !revision.is_resumed() {
            let hooks_first = !before.order(&release.hooks).is_empty();
            let at_risk = applier.at_risk(objects, hooks_first);
            doubtful = revision
                .step(applier.preflight(at_risk, hooks_first))
                .await?;
        }
        *stage = Stage::PreHooks;
        revision.run_hooks(&before).await?;

        if !revision.has_done(wait_step) {
            *stage = Stage::Apply;
            let again = revision.has_done(apply_step);
            let write = async {
                applier.preflight(doubtful, false).await?;
                if again {
                    return applier.find_all(objects).await;
                }
                let needs_each = self.action == Action::Upgrade;
                let written = applier.apply_all(objects, needs_each).await?;
                let dropped = self.prunable(session, &release, objects).await?;
                session.remove_all(dropped, Propagation::Background).await?;
                Ok(written)
            };
            let written = revision.step(write).await?;
            revision.note_done(apply_step);
            // Whoever resumes must know which objects to clean up, and not run an expired Job again.
            if execution.cleanup_on_fail || objects.iter().any(Object::expires) {
                revision.traces.created.extend(applier.take_created());
                revision.save().await?;
            }
            if execution.wait {
                *stage = Stage::Wait;
                let goal = Goal::Ready {
                    readiness: &execution.readiness,
                    jobs: execution.wait_for_jobs,
                };
                revision
                    .step(session.wait(written, goal, Phase::Waiting, execution.timeout))
                    .await?;
            }
            revision.note_done(wait_step);
        }
        *stage = Stage::PostHooks;
        revision.run_hooks(&after).await
    }

    async fn succeed(&self, mut revision: Revision<'_>) -> Result<()> {
        let (base, description) = match self.action {
            Action::Install => (None, "Install complete".to_owned()),
            Action::Upgrade => (self.base, "Upgrade complete".to_owned()),
            Action::Rollback(_) => (None, revision.release.info.description.clone()),
        };
        revision.traces = Traces::default();
        revision
            .session
            .supersede_deployed(base.map(|base| base.version))
            .await;
        revision.finish(Status::Deployed, description).await
    }

    async fn fail(
        &self,
        mut revision: Revision<'_>,
        objects: &[Object],
        stage: Stage,
        error: Error,
    ) -> Error {
        let (session, name) = (revision.session, revision.release.name.clone());
        let mut error = match (self.action, stage) {
            (Action::Install, Stage::PreHooks) => error.during("failed pre-install"),
            (Action::Install, Stage::PostHooks) => error.during("failed post-install"),
            (Action::Upgrade, Stage::PreHooks) => error.during("pre-upgrade hooks failed"),
            (Action::Upgrade, Stage::PostHooks) => error.during("post-upgrade hooks failed"),
            _ => error,
        };
        let noun = match (self.action, stage) {
            (Action::Install, _) | (Action::Rollback(_), Stage::Wait) => "Release",
            (Action::Upgrade, _) => "Upgrade",
            (Action::Rollback(_), _) => "Rollback",
        };
        let description = format!("{noun} {name:?} failed: {error}");
        let rollback_rejected = self.action.is_rollback() && stage == Stage::Apply;
        if let Some(base) = self.base.filter(|_| rollback_rejected && !error.halts())
            && let Err(error) = session.supersede(base.version, None).await
        {
            session.log_quoted(format!(
                "failed to supersede revision {}: {error}",
                base.version
            ));
        }
        if self.execution.cleanup_on_fail && (self.action == Action::Upgrade || rollback_rejected) {
            let created = revision.traces.created.clone();
            let cleaned = if error.is_cancellation() {
                // It might have succeeded, so what is kept or holds data stays.
                clean_up(session, objects, &created, Ground::Leftover).await
            } else if error.halts() {
                Ok(())
            } else {
                revision
                    .step(clean_up(session, objects, &created, Ground::Cleanup))
                    .await
            };
            if let Err(cleanup) = cleaned {
                let errors = vec![error, cleanup.during("unable to cleanup resources")];
                let step = format!(
                    "an error occurred while cleaning up resources. original {} error",
                    noun.to_lowercase()
                );
                error = Error::Many {
                    errors,
                    separator: ": ",
                }
                .during(step);
            }
        }
        revision.give_up(Status::Failed, description).await;
        match (self.action, stage) {
            (Action::Rollback(_), Stage::Wait) => error.during(format!("release {name} failed")),
            _ => error,
        }
    }
}

/// Deletes those of a failed revision's objects that have the UIDs which it `created`.
async fn clean_up(
    session: &Session,
    objects: &[Object],
    created: &[String],
    ground: Ground,
) -> Result<()> {
    let created: HashSet<&str> = created.iter().map(String::as_str).collect();
    let mut reads = Vec::new();
    for object in objects {
        reads.push(
            session
                .api()
                .find::<Value>(Call::get(&object.address).metadata_only()),
        );
    }
    let permit = |(object, live): (&Object, Option<Value>)| {
        let live = live.filter(|live| created.contains(text(&live["metadata"]["uid"])))?;
        let mut candidate = Candidate::new(&object.address, ground);
        candidate.release = ownership::owner(&object.body)?;
        (candidate.live, candidate.created_by_failure) = (Some(&live), true);
        candidate.judge().ok()
    };
    let found = objects.iter().zip(try_join_all(reads).await?);
    let permits = found.filter_map(permit).collect();
    session
        .remove_all(permits, Propagation::Background)
        .await
        .map(drop)
}

pub(super) fn is_server_side(release: &Release) -> bool {
    release.apply_method == Some(ApplyMethod::ServerSide)
}

/// The method asked for, or else the one that `precedent` used. Helm 3 records name none.
pub(super) fn apply_method(asked: Option<ApplyMethod>, precedent: &Release) -> ApplyMethod {
    asked
        .or(precedent.apply_method)
        .unwrap_or(ApplyMethod::ClientSide)
}

pub(super) fn refuse_if_pending(newest: &Release) -> Result<()> {
    if newest.info.status.is_pending() {
        return Err(Error::Conflict(
            "another operation (install/upgrade/rollback) is in progress".to_owned(),
        ));
    }
    Ok(())
}
