//! Removes a release.

use pinnace_record::{HookEvent, Status, Time, Work};

use crate::error::{During, Error, Result};
use crate::footprint::{Footprint, Occasion};
use crate::hooks::{Batch, UNFILTERED};
use crate::observer::Phase;
use crate::options::{Execution, Uninstall};
use crate::revision::Revision;
use crate::session::Session;
use crate::wait::Goal;

impl Session {
    /// Deletes the release's objects, whatever its status, and then its records.
    ///
    /// If the objects could not be deleted, the record stays `uninstalling` and a second call
    /// carries on. As in Helm, once they are deleted the release is uninstalled even if they
    /// outlast the wait or a `post-delete` hook fails, and the error says so.
    pub async fn uninstall(&self, execution: &Execution, options: Uninstall) -> Result<()> {
        let name = &self.target.name;
        let newest = (self.interruptible(self.newest()).await)
            .during(|| format!("uninstall: Release not loaded: {name}"))?;
        if newest.release.info.status == Status::Uninstalled {
            self.storage.note_written(newest);
            return if options.keep_history {
                Ok(())
            } else {
                self.purge().await
            };
        }
        let footprint = (self.interruptible(self.footprint()).await)
            .during(|| "unable to build kubernetes objects for delete")?;

        let mut revision = Revision::open(self, newest, execution.timeout);
        revision.begin(Work::Uninstall);
        let info = &mut revision.release.info;
        info.status = Status::Uninstalling;
        info.deleted = Some(Time::now());
        "Deletion in progress (or silently failed)".clone_into(&mut info.description);
        revision.lock().await?;

        let outcome = Box::pin(tear_down(&mut revision, &footprint, execution, options)).await;
        revision.note_end(outcome.as_ref().err());
        let mut errors = match outcome {
            Ok(errors) => errors,
            Err(error) => {
                revision
                    .give_up(
                        Status::Uninstalling,
                        format!("Uninstall {name:?} failed: {error}"),
                    )
                    .await;
                return Err(error);
            }
        };
        if options.keep_history {
            self.supersede_deployed(None).await;
            revision
                .finish(Status::Uninstalled, "Uninstallation complete".to_owned())
                .await?;
        } else if let Err(error) = self.purge().await {
            revision
                .give_up(Status::Uninstalled, "Uninstallation complete".to_owned())
                .await;
            errors.push(error);
        }
        let count = errors.len();
        Error::gather(errors, "; ")
            .during(|| format!("uninstallation completed with {count} error(s)"))
    }

    /// The newest record goes last: were it gone first, an older one would speak for the release.
    async fn purge(&self) -> Result<()> {
        let mut versions: Vec<u64> = self.history().iter().map(|(version, _)| *version).collect();
        let newest = versions.pop();
        let purge = async {
            self.storage.delete(&versions).await?;
            self.storage.delete(newest.as_slice()).await
        };
        purge
            .await
            .during(|| "uninstall: Failed to purge the release")
    }
}

/// Returns the errors that came after the objects were deleted.
async fn tear_down(
    revision: &mut Revision<'_>,
    footprint: &Footprint,
    execution: &Execution,
    options: Uninstall,
) -> Result<Vec<Error>> {
    let session = revision.session;
    let [before, mut after] = [HookEvent::PreDelete, HookEvent::PostDelete].map(|event| Batch {
        event,
        filter: &UNFILTERED,
        server_side: true,
        execution,
        first_step: 0,
    });
    after.first_step = before.next_step(&revision.release.hooks);
    revision.run_hooks(&before).await?;
    let delete = async {
        let moved = options.moved;
        let doomed = (footprint.removable(session, Occasion::Uninstall { moved })).await?;
        session.log(format!("deleting {} resources", doomed.len()));
        session.remove_all(doomed, options.propagation).await
    };
    let lingering = (revision.step(delete).await)
        .during(|| format!("failed to delete release: {}", session.target.name))?;

    let mut errors = Vec::new();
    let mut tolerate = |outcome: Result<()>| match outcome {
        Err(error) if !error.halts() => {
            errors.push(error);
            Ok(())
        }
        outcome => outcome,
    };
    if execution.wait {
        tolerate(
            revision
                .step(session.wait(lingering, Goal::Gone, Phase::Deleting, execution.timeout))
                .await,
        )?;
    }
    tolerate(revision.run_hooks(&after).await)?;
    Ok(errors)
}
