//! Rolls a release back, by copying an old revision into a new one.

use pinnace_record::{Info, Release, Status, Time};

use super::deploy::{Action, Deployment, apply_method, refuse_if_pending};
use crate::error::{During, Error, Result};
use crate::manifest;
use crate::options::Execution;
use crate::prepare::{Prepared, inventory};
use crate::session::Session;
use crate::storage::Encoded;

impl Session {
    /// Makes revision `version` the release's next. CRDs from `crds/` stay as they are.
    pub async fn rollback(&self, version: u64, execution: &Execution) -> Result<()> {
        let (newest, target, prepared, footprint) = self
            .interruptible(async {
                let (newest, discovery) = tokio::try_join!(self.newest(), self.discovery())?;
                refuse_if_pending(&newest.release)?;
                let target = self.storage.get(version).await?;
                let target = target
                    .ok_or_else(|| Error::NotFound(format!("release has no {version} version")))?;
                let info = Info {
                    first_deployed: newest.release.info.first_deployed,
                    last_deployed: Some(Time::now()),
                    status: Status::PendingRollback,
                    description: format!("Rollback to {version}"),
                    notes: target.release.info.notes.clone(),
                    ..Info::default()
                };
                let release = Release {
                    version: newest.release.version.saturating_add(1),
                    info,
                    apply_method: Some(apply_method(execution.apply_method, &target.release)),
                    ..target.release.clone()
                };
                let objects = (self.stored_bodies(target.clone()).await)
                    .and_then(|bodies| manifest::resolve(bodies, &discovery, &release.namespace))
                    .during(|| "unable to build kubernetes objects from new release manifest")?;
                let (encoded, footprint) =
                    tokio::try_join!(Encoded::of(&release), self.footprint())?;
                let prepared = Prepared {
                    inventory: inventory(&objects),
                    release,
                    encoded,
                    objects,
                    crds: None,
                };
                Ok((newest, target, prepared, footprint))
            })
            .await?;
        let deployment = Deployment {
            action: Action::Rollback,
            execution,
            footprint: &footprint,
            base: Some(&newest.release),
            carried: &target.labels,
            validate: true,
        };
        deployment.run(self, prepared).await
    }
}
