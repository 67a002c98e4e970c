//! Carries on an install, upgrade or rollback that was stopped before its verdict.
//!
//! Nothing is rendered again, so the revision keeps its number and whatever its templates generated.

use std::sync::Arc;

use pinnace_record::{Status, Work};

use super::deploy::{Action, Deployment, is_server_side};
use crate::crds::Crds;
use crate::error::{Error, ErrorKind, Result};
use crate::footprint::Footprint;
use crate::history;
use crate::object::Object;
use crate::options::{Desired, Execution};
use crate::prepare::inventory;
use crate::revision::Revision;
use crate::session::Session;
use crate::storage::Stored;

/// What the action had before it, as far as storage still shows that.
struct Scene {
    base: Option<Arc<Stored>>,
    footprint: Footprint,
    objects: Vec<Object>,
}

impl Session {
    /// Finishes the action that left the newest revision failed and
    /// [unfinished](crate::Stored::unfinished). Its finished hooks do not run again, and one that is
    /// still running is awaited. `desired` only serves to list the chart's CRDs in the inventory.
    pub async fn resume(&self, desired: Option<Desired>, execution: &Execution) -> Result<()> {
        let newest = self.interruptible(self.newest()).await?;
        let version = newest.release.version;
        let action = match (
            newest.release.info.status,
            newest.unfinished().map(|it| it.work),
        ) {
            (Status::Failed, Some(Work::Install)) => Action::Install,
            (Status::Failed, Some(Work::Upgrade)) => Action::Upgrade,
            (Status::Failed, Some(Work::Rollback(target))) => Action::Rollback(target),
            _ => {
                return Err(Error::Conflict(format!(
                    "revision {version} has no unfinished action"
                )));
            }
        };
        let scene = self
            .interruptible(self.recall(action, &newest, desired.as_ref()))
            .await;
        let mut revision = Revision::open(self, newest, execution.timeout);
        let Scene {
            base,
            footprint,
            objects,
        } = match scene {
            // Without a verdict it would be tried for ever, and nothing else in its place.
            Err(error) if error.kind() == ErrorKind::Action => {
                revision.note_end(Some(&error));
                let description = format!("Release {:?} failed: {error}", self.target.name);
                revision.give_up(Status::Failed, description).await;
                return Err(error);
            }
            scene => scene?,
        };
        revision.begin(action.work());
        let info = &mut revision.release.info;
        (info.status, info.description) = action.pending();
        revision.lock().await?;
        self.log(format!("resuming revision {version}"));
        let deployment = Deployment {
            action,
            execution,
            footprint: &footprint,
            base: base.as_ref().map(|base| &base.release),
            validate: desired.is_none_or(|desired| desired.validate_objects),
        };
        deployment.carry_out(revision, &objects).await
    }

    async fn recall(
        &self,
        action: Action,
        newest: &Arc<Stored>,
        desired: Option<&Desired>,
    ) -> Result<Scene> {
        let mut earlier = self.history();
        earlier.pop();
        let previous = earlier.last().map(|(version, _)| *version);
        let base = match action {
            Action::Install => None,
            Action::Upgrade => history::last_deployed(&earlier).or(previous),
            Action::Rollback(_) => previous,
        };
        let objects = self.objects_to_write(newest).await?;
        let mut listed = inventory(&objects);
        if let Some(desired) = desired {
            let chart = desired.chart.resolve(desired.values.clone(), None)?;
            let (server_side, discovery) =
                (is_server_side(&newest.release), self.discovery().await?);
            listed
                .extend(Crds::plan(&chart, desired, server_side, &discovery, &*self.observer)?.ids);
        }
        self.set_inventory(listed);
        Ok(Scene {
            base: match base {
                Some(version) => self.storage.get(version).await?,
                None => None,
            },
            footprint: self.footprint_of(&earlier).await?,
            objects,
        })
    }
}
