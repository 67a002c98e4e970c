//! Rolls a release back, by copying an old revision into a new one.

use std::sync::Arc;

use pinnace_record::{Info, Release, Time};

use super::deploy::{Action, Deployment, apply_method, refuse_if_pending};
use crate::error::{During, Error, Result};
use crate::manifest;
use crate::object::Object;
use crate::options::Execution;
use crate::prepare::{Prepared, inventory};
use crate::session::Session;
use crate::storage::{Encoded, Stored};

impl Session {
    /// Makes revision `version` the release's next. CRDs from `crds/` stay as they are.
    pub async fn rollback(&self, version: u64, execution: &Execution) -> Result<()> {
        let (newest, target, prepared, footprint) = self
            .interruptible(async {
                let (newest, _) = tokio::try_join!(self.newest(), self.discovery())?;
                refuse_if_pending(&newest.release)?;
                let target = self.storage.get(version).await?;
                let target = target
                    .ok_or_else(|| Error::NotFound(format!("release has no {version} version")))?;
                let (status, description) = Action::Rollback(version).pending();
                let info = Info {
                    first_deployed: newest.release.info.first_deployed,
                    last_deployed: Some(Time::now()),
                    status,
                    description,
                    notes: target.release.info.notes.clone(),
                    ..Info::default()
                };
                let release = Release {
                    version: newest.release.version.saturating_add(1),
                    info,
                    apply_method: Some(apply_method(execution.apply_method, &target.release)),
                    ..target.release.clone()
                };
                let objects = self.objects_to_write(&target).await?;
                let (encoded, footprint) =
                    tokio::try_join!(Encoded::of(&release), self.footprint())?;
                let prepared = Prepared {
                    inventory: inventory(&objects),
                    release,
                    encoded,
                    objects,
                    crds: None,
                    has_public_values: target.has_public_values(),
                };
                Ok((newest, target, prepared, footprint))
            })
            .await?;
        let deployment = Deployment {
            action: Action::Rollback(version),
            execution,
            footprint: &footprint,
            base: Some(&newest.release),
            validate: true,
        };
        deployment.run(self, prepared, &target.labels).await
    }

    /// A stored revision's objects, whose API versions must still be served.
    pub(super) async fn objects_to_write(&self, stored: &Arc<Stored>) -> Result<Vec<Object>> {
        let discovery = self.discovery().await?;
        (self.stored_bodies(stored.clone()).await)
            .and_then(|bodies| manifest::resolve(bodies, &discovery, &stored.release.namespace))
            .during(|| "unable to build kubernetes objects from new release manifest")
    }
}
