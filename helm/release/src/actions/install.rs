//! Installs a release.

use pinnace_record::{ApplyMethod, Info, Labels, Release, Status, Time};
use serde_json::{Value, json};

use super::deploy::{Action, Deployment};
use crate::apply::ownership;
use crate::cluster::Call;
use crate::error::{During, Error, Result};
use crate::object::{Address, Resource};
use crate::options::{Desired, Execution, Install};
use crate::prepare::{CrdsFirst, Draft};
use crate::session::Session;

impl Session {
    /// Installs the chart as a new release, or in place of an uninstalled one.
    pub async fn install(
        &self,
        desired: Desired,
        execution: &Execution,
        options: Install,
    ) -> Result<()> {
        let newest = self.history().last().copied();
        let in_use = "release name check failed: cannot reuse a name that is still in use";
        match newest {
            None | Some((_, Status::Uninstalled)) => {}
            Some((_, status)) if status.is_pending() => {
                return Err(Error::Conflict(in_use.to_owned()));
            }
            Some(_) => return Err(Error::Invalid(in_use.to_owned())),
        }
        let validate = desired.validate_objects;
        let take_ownership = desired.take_ownership;
        let (prepared, footprint) = self
            .interruptible(async {
                let draft = self.first_draft(execution.apply_method);
                let prepared = self.prepare(desired, draft, CrdsFirst::IfAskedFor).await?;
                let footprint = self.footprint().await?;
                let newcomers = prepared
                    .objects
                    .iter()
                    .map(|object| &object.address)
                    .collect();
                ownership::check(self, newcomers, take_ownership)
                    .await
                    .during(|| "unable to continue with install")?;
                if let Some(crds) = &prepared.crds {
                    crds.install(self).await?;
                }
                if options.create_namespace {
                    self.create_namespace()
                        .await
                        .during(|| "failed to create the release's namespace")?;
                }
                Ok((prepared, footprint))
            })
            .await?;
        if let Some((version, Status::Uninstalled)) = newest {
            self.supersede(version, Some("superseded by new release"))
                .await?;
        }
        let deployment = Deployment {
            action: Action::Install,
            execution,
            footprint: &footprint,
            base: None,
            validate,
        };
        deployment.run(self, prepared, &Labels::new()).await
    }

    pub(super) fn first_draft(&self, apply_method: Option<ApplyMethod>) -> Draft {
        let now = Some(Time::now());
        let (status, description) = Action::Install.pending();
        let info = Info {
            first_deployed: now,
            last_deployed: now,
            status,
            description,
            ..Info::default()
        };
        let release = Release {
            name: self.target.name.clone(),
            namespace: self.target.namespace.clone(),
            version: self
                .history()
                .last()
                .map_or(1, |(version, _)| version.saturating_add(1)),
            info,
            apply_method: apply_method.or(Some(ApplyMethod::ServerSide)),
            ..Release::default()
        };
        Draft {
            release,
            is_upgrade: false,
            reuse: None,
            decoy: None,
        }
    }

    /// Reads first: a tenant often may read its namespace but not create one.
    async fn create_namespace(&self) -> Result<()> {
        let name = &self.target.namespace;
        let address = Address::new(Resource::core("Namespace", "namespaces"), "", name);
        if let Ok(Some(_)) = self
            .api()
            .find::<Value>(Call::get(&address).metadata_only())
            .await
        {
            return Ok(());
        }
        let body = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": {"name": name}}});
        match self.api().send(Call::create(&address, &body)).await {
            Err(error) if !error.already_exists() => Err(error.into()),
            _ => Ok(()),
        }
    }
}
