//! What install, upgrade and rollback share: from a pending record to a deployed or failed one.

use pinnace_record::{ApplyMethod, HookEvent, Labels, Release, Status};

use crate::apply::{Applier, Method};
use crate::error::{Error, Result};
use crate::footprint::{Footprint, Keep};
use crate::history;
use crate::hooks::{Batch, UNFILTERED};
use crate::object::Object;
use crate::observer::Phase;
use crate::options::{Execution, Propagation};
use crate::prepare::Prepared;
use crate::revision::Revision;
use crate::session::Session;
use crate::wait::Goal;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Action {
    Install,
    Upgrade,
    Rollback,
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
    /// The revision that client-side patches start from.
    pub base: Option<&'a Release>,
    /// The labels of the record that the new one follows or copies.
    pub carried: &'a Labels,
    pub validate: bool,
}

impl<'a> Deployment<'a> {
    pub async fn run(&self, session: &'a Session, prepared: Prepared) -> Result<()> {
        let Prepared {
            release,
            encoded,
            objects,
            inventory,
            ..
        } = prepared;
        let applier = self.applier(session, &release);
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
        let mut revision = Revision::create(
            session,
            release,
            &encoded,
            self.carried,
            self.execution.timeout,
        )
        .await?;
        drop(encoded);
        session.set_inventory(inventory);
        session.log(format!("created revision {}", revision.release.version));

        let mut stage = Stage::Apply;
        match Box::pin(self.roll_out(&mut revision, &applier, &objects, &mut stage)).await {
            Ok(()) => self.succeed(revision).await,
            Err(error) => Err(self.fail(revision, &applier, stage, error).await),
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
        applier.validate = self.validate;
        applier.judged_by = self.execution.wait.then_some(&self.execution.readiness);
        if let Some(base) = self.base {
            applier.originals = self.footprint.originals(base.version);
        }
        applier
    }

    async fn roll_out(
        &self,
        revision: &mut Revision<'_>,
        applier: &Applier<'_>,
        objects: &[Object],
        stage: &mut Stage,
    ) -> Result<()> {
        let (session, execution) = (revision.session, self.execution);
        let events = match self.action {
            Action::Install => [HookEvent::PreInstall, HookEvent::PostInstall],
            Action::Upgrade => [HookEvent::PreUpgrade, HookEvent::PostUpgrade],
            Action::Rollback => [HookEvent::PreRollback, HookEvent::PostRollback],
        };
        let server_side = is_server_side(&revision.release);
        let [before, after] = events.map(|event| Batch {
            event,
            filter: &UNFILTERED,
            server_side,
            execution,
        });

        // The record exists by now, so that a rejected upgrade counts and is remedied as any other.
        let mut doubtful = Vec::new();
        if self.action == Action::Upgrade && self.validate {
            let hooks_first = !before.order(&revision.release.hooks).is_empty();
            let at_risk = applier.at_risk(objects, hooks_first);
            doubtful = revision
                .step(applier.preflight(at_risk, hooks_first))
                .await?;
        }
        *stage = Stage::PreHooks;
        revision.run_hooks(&before).await?;

        *stage = Stage::Apply;
        let write = async {
            applier.preflight(doubtful, false).await?;
            // A rollback restores all that it can; nothing else goes on after a rejection.
            let written = applier
                .apply_all(objects, self.action == Action::Rollback)
                .await?;
            let dropped = self
                .footprint
                .removable(session, objects, Keep::IfLiveSaysSo)
                .await?;
            if !dropped.is_empty() {
                session.log(format!("pruning {} resources", dropped.len()));
            }
            session.remove_all(dropped, Propagation::Background).await?;
            Ok(written)
        };
        let written = revision.step(write).await?;

        *stage = Stage::Wait;
        if execution.wait {
            let goal = Goal::Ready {
                readiness: &execution.readiness,
                jobs: execution.wait_for_jobs,
            };
            revision
                .step(session.wait(written, goal, Phase::Waiting, execution.timeout))
                .await?;
        }
        *stage = Stage::PostHooks;
        revision.run_hooks(&after).await
    }

    async fn succeed(&self, mut revision: Revision<'_>) -> Result<()> {
        let (base, description) = match self.action {
            Action::Install => (None, "Install complete".to_owned()),
            Action::Upgrade => (self.base, "Upgrade complete".to_owned()),
            Action::Rollback => (None, revision.release.info.description.clone()),
        };
        revision
            .session
            .supersede_deployed(base.map(|base| base.version))
            .await;
        revision.finish(Status::Deployed, description).await
    }

    async fn fail(
        &self,
        mut revision: Revision<'_>,
        applier: &Applier<'_>,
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
            (Action::Install, _) | (Action::Rollback, Stage::Wait) => "Release",
            (Action::Upgrade, _) => "Upgrade",
            (Action::Rollback, _) => "Rollback",
        };
        let description = format!("{noun} {name:?} failed: {error}");
        let rollback_rejected = (self.action, stage) == (Action::Rollback, Stage::Apply);
        if !error.halts() {
            if let Some(base) = self.base.filter(|_| rollback_rejected)
                && let Err(error) = session.supersede(base.version, None).await
            {
                session.log(format!(
                    "failed to supersede revision {}: {error}",
                    base.version
                ));
            }
            if self.execution.cleanup_on_fail
                && (self.action == Action::Upgrade || rollback_rejected)
            {
                let cleanup = session.remove_all(applier.created(), Propagation::Background);
                if let Err(cleanup) = revision.step(cleanup).await {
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
        }
        revision.give_up(Status::Failed, description).await;
        match (self.action, stage) {
            (Action::Rollback, Stage::Wait) => error.during(format!("release {name} failed")),
            _ => error,
        }
    }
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
