//! Upgrades a release.

use std::sync::Arc;

use pinnace_record::{ApplyMethod, Info, Release, Time};

use super::deploy::{Action, Deployment, apply_method, refuse_if_pending};
use crate::apply::ownership;
use crate::error::{During, Error, Result};
use crate::footprint::Footprint;
use crate::history;
use crate::options::{Desired, Execution, Upgrade};
use crate::prepare::{CrdsFirst, Draft, Prepared};
use crate::session::Session;
use crate::storage::Stored;

/// An upgrade that has passed every check short of a write.
pub(super) struct Planned {
    pub prepared: Prepared,
    pub footprint: Footprint,
    newest: Arc<Stored>,
    /// The last deployed revision, or else the newest.
    pub base: Arc<Stored>,
}

impl Session {
    /// Renders the chart as the release's next revision. Any status but a pending one can be left
    /// this way.
    pub async fn upgrade(
        &self,
        desired: Desired,
        execution: &Execution,
        options: Upgrade,
    ) -> Result<()> {
        let validate = desired.validate_objects;
        let take_ownership = desired.take_ownership;
        let Planned {
            prepared,
            footprint,
            newest,
            base,
        } = self
            .interruptible(async {
                let planned = self
                    .plan_upgrade(
                        desired,
                        execution.apply_method,
                        options,
                        CrdsFirst::IfAskedFor,
                    )
                    .await?;
                let originals = planned.footprint.originals(planned.base.release.version);
                let mut newcomers: Vec<_> = planned
                    .prepared
                    .objects
                    .iter()
                    .map(|object| &object.address)
                    .collect();
                newcomers.retain(|address| !originals.contains_key(&address.identity()));
                ownership::check(self, newcomers, take_ownership)
                    .await
                    .during(|| "unable to continue with update")?;
                if let Some(crds) = &planned.prepared.crds {
                    crds.install(self).await?;
                }
                Ok(planned)
            })
            .await?;
        let deployment = Deployment {
            action: Action::Upgrade,
            execution,
            footprint: &footprint,
            base: Some(&base.release),
            validate,
        };
        deployment.run(self, prepared, &newest.labels).await
    }

    pub(super) async fn plan_upgrade(
        &self,
        desired: Desired,
        method: Option<ApplyMethod>,
        options: Upgrade,
        crds_first: CrdsFirst,
    ) -> Result<Planned> {
        let (newest, _) = tokio::try_join!(self.storage.newest(), self.discovery())?;
        let newest = newest.ok_or_else(|| {
            Error::NotFound(format!("{:?} has no deployed releases", self.target.name))
        })?;
        refuse_if_pending(&newest.release)?;
        let deployed = match history::last_deployed(&self.history()) {
            Some(version) => self.storage.get(version).await?,
            None => None,
        };
        let base = deployed.unwrap_or_else(|| newest.clone());
        let (status, description) = Action::Upgrade.pending();
        let info = Info {
            first_deployed: base.release.info.first_deployed,
            last_deployed: Some(Time::now()),
            status,
            description,
            ..Info::default()
        };
        let release = Release {
            name: self.target.name.clone(),
            namespace: self.target.namespace.clone(),
            version: newest.release.version.saturating_add(1),
            info,
            apply_method: Some(apply_method(method, &newest.release)),
            ..Release::default()
        };
        let draft = Draft {
            release,
            is_upgrade: true,
            reuse: options.preserve_values.then(|| base.clone()),
            decoy: None,
        };
        let footprint = async {
            self.footprint()
                .await
                .during(|| "unable to build kubernetes objects from current release manifest")
        };
        let (prepared, footprint) =
            tokio::try_join!(self.prepare(desired, draft, crds_first), footprint)?;
        Ok(Planned {
            prepared,
            footprint,
            newest,
            base,
        })
    }
}
