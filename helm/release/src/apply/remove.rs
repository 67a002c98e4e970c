//! Deletes objects: kinds in Helm's uninstall order, the objects of one kind side by side.

use futures::future::join_all;
use pinnace_chart::KindOrder;
use serde_json::{Value, json};

use super::{Applied, name_batch};
use crate::cluster::Call;
use crate::deletion::Permit;
use crate::error::{During, Error, Result};
use crate::fields::items;
use crate::object::Address;
use crate::observer::Phase;
use crate::options::Propagation;
use crate::session::Session;

impl Session {
    /// Deletes all that it can, and returns the objects that finalizers or a grace period hold.
    pub(crate) async fn remove_all(
        &self,
        mut permits: Vec<Permit>,
        propagation: Propagation,
    ) -> Result<Vec<Applied>> {
        permits.sort_by(|a, b| KindOrder::Uninstall.compare(kind(a), kind(b)));
        let batches: Vec<&[Permit]> = permits.chunk_by(|a, b| kind(a) == kind(b)).collect();
        let (mut lingering, mut errors, mut done) = (Vec::new(), Vec::new(), 0);
        for batch in batches {
            let message = format!("deleting {}", name_batch(batch[0].address(), batch.len()));
            self.report(Phase::Deleting, message, done, permits.len());
            for result in
                join_all(batch.iter().map(|permit| self.remove(permit, propagation))).await
            {
                match result {
                    Ok(object) => lingering.extend(object),
                    Err(error) => errors.push(error),
                }
            }
            done += batch.len();
        }
        Error::gather(errors, " && ").map(|()| lingering)
    }

    /// Deletes one object, and returns it if it is not gone yet.
    pub(crate) async fn remove(
        &self,
        permit: &Permit,
        propagation: Propagation,
    ) -> Result<Option<Applied>> {
        let address = permit.address();
        let policy = match propagation {
            Propagation::Background => "Background",
            Propagation::Foreground => "Foreground",
            Propagation::Orphan => "Orphan",
        };
        let options = json!({"propagationPolicy": policy, "preconditions": {"uid": permit.uid()}});
        let call = Call::delete(address, &options).metadata_only();
        let answer = match self.api().find::<Value>(call).await {
            // The object that was judged is gone, and another has its name.
            Err(error) if error.is_conflict() && error.message.contains("UID in") => Ok(None),
            answer => answer,
        };
        let answer = answer.during(|| {
            let Address {
                namespace,
                name,
                resource,
            } = address;
            format!(
                "failed to delete resource namespace={namespace}, name={name}, kind={}",
                resource.kind
            )
        })?;
        if answer.is_some() {
            self.log(format!("deleted {permit}"));
        }
        let lingering = answer.filter(|live| is_held(&live["metadata"]));
        Ok(lingering.map(|live| Applied::new(address, live)))
    }
}

fn kind(permit: &Permit) -> &str {
    &permit.address().resource.kind
}

/// A pod that has finished is marked for deletion and deleted in the same request.
fn is_held(metadata: &Value) -> bool {
    metadata["deletionTimestamp"].is_string()
        && (metadata["deletionGracePeriodSeconds"] != 0
            || !items(&metadata["finalizers"]).is_empty())
}
