//! What an install or upgrade would do, by server dry run.

use futures::future::join_all;
use pinnace_record::{Release, Status};
use serde_json::Value;

use super::deploy::{Action, Deployment};
use crate::apply::Applier;
use crate::cluster::Call;
use crate::error::Result;
use crate::footprint::{Footprint, Keep};
use crate::object::{Address, Object, ObjectId};
use crate::options::{Desired, Execution, Upgrade};
use crate::prepare::CrdsFirst;
use crate::session::Session;

/// The next revision, and what it would do to the cluster.
pub struct Preview {
    /// The record that would be stored, with its manifest and hooks.
    pub release: Release,
    /// The CRDs that would be written, the manifest's objects, then those that would be pruned.
    pub changes: Vec<Change>,
}

/// One object, before and after. Secret data is not masked.
pub struct Change {
    /// The object.
    pub id: ObjectId,
    /// As it is; `None` if it would be created.
    pub before: Option<Value>,
    /// As the server would store it, or as the chart has it if the server refuses to say; `None`
    /// if it would be deleted.
    pub after: Option<Value>,
    /// Why the server refused the dry run. It cannot know of namespaces, CRDs and other objects
    /// that the same revision would create first.
    pub refusal: Option<String>,
}

impl Session {
    /// Renders and prepares as [`Session::upgrade`] does, or [`Session::install`] if nothing is
    /// installed, and writes nothing.
    pub async fn preview(
        &self,
        desired: Desired,
        execution: &Execution,
        options: Upgrade,
    ) -> Result<Preview> {
        self.interruptible(async {
            let validate = desired.validate_objects;
            let method = execution.apply_method;
            let (prepared, footprint, base) = match self.history().last() {
                None | Some((_, Status::Uninstalled)) => {
                    let prepared = self
                        .prepare(desired, self.first_draft(method), CrdsFirst::Never)
                        .await?;
                    (prepared, Footprint::default(), None)
                }
                Some(_) => {
                    let planned = self
                        .plan_upgrade(desired, method, options, CrdsFirst::Never)
                        .await?;
                    (planned.prepared, planned.footprint, Some(planned.base))
                }
            };
            let deployment = Deployment {
                action: Action::Upgrade,
                execution,
                footprint: &footprint,
                base: base.as_ref().map(|base| &base.release),
                carried: &self.target.labels,
                validate,
            };
            let applier = deployment.applier(self, &prepared.release);
            let crds = prepared
                .crds
                .as_ref()
                .map(|crds| (Applier::new(self, crds.method), &crds.due));
            let dropped = footprint
                .removable(self, &prepared.objects, Keep::IfLiveSaysSo)
                .await?;

            let mut changes = Vec::new();
            if let Some((applier, due)) = &crds {
                changes.extend(
                    due.iter()
                        .map(|crd| change(self, &crd.address, Some((applier, crd)))),
                );
            }
            changes.extend(
                prepared
                    .objects
                    .iter()
                    .map(|object| change(self, &object.address, Some((&applier, object)))),
            );
            changes.extend(dropped.iter().map(|address| change(self, address, None)));
            let changes = join_all(changes).await.into_iter().collect::<Result<_>>()?;
            Ok(Preview {
                release: prepared.release.clone(),
                changes,
            })
        })
        .await
    }
}

async fn change(
    session: &Session,
    address: &Address,
    write: Option<(&Applier<'_>, &Object)>,
) -> Result<Change> {
    let mut change = Change {
        id: address.id(),
        before: None,
        after: None,
        refusal: None,
    };
    if address.is_named() {
        change.before = session.api().find(Call::get(address)).await?;
    }
    if let Some((applier, object)) = write {
        change.after = Some(applier.dry_run(object).await.unwrap_or_else(|error| {
            change.refusal = Some(error.to_string());
            object.body.clone()
        }));
    }
    Ok(change)
}
