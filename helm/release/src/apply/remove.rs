//! Deletes objects: kinds in Helm's uninstall order, the objects of one kind side by side.

use futures::future::join_all;
use pinnace_chart::KindOrder;
use serde_json::{Value, json};

use super::{Applied, name_batch};
use crate::cluster::Call;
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
        mut addresses: Vec<Address>,
        propagation: Propagation,
    ) -> Result<Vec<Applied>> {
        addresses.sort_by(|a, b| KindOrder::Uninstall.compare(&a.resource.kind, &b.resource.kind));
        let batches: Vec<&[Address]> = addresses
            .chunk_by(|a, b| a.resource.kind == b.resource.kind)
            .collect();
        let (mut lingering, mut errors, mut done) = (Vec::new(), Vec::new(), 0);
        for batch in batches {
            let message = format!("deleting {}", name_batch(&batch[0], batch.len()));
            self.report(Phase::Deleting, message, done, addresses.len());
            for result in join_all(
                batch
                    .iter()
                    .map(|address| self.remove(address, propagation)),
            )
            .await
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
        address: &Address,
        propagation: Propagation,
    ) -> Result<Option<Applied>> {
        let policy = match propagation {
            Propagation::Background => "Background",
            Propagation::Foreground => "Foreground",
            Propagation::Orphan => "Orphan",
        };
        let call = Call::delete(address, &json!({"propagationPolicy": policy})).metadata_only();
        let answer = self.api().find::<Value>(call).await.during(|| {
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
        let lingering = answer.filter(|live| is_held(&live["metadata"]));
        Ok(lingering.map(|live| Applied {
            address: address.clone(),
            live,
        }))
    }
}

/// A pod that has finished is marked for deletion and deleted in the same request.
fn is_held(metadata: &Value) -> bool {
    metadata["deletionTimestamp"].is_string()
        && (metadata["deletionGracePeriodSeconds"] != 0
            || !items(&metadata["finalizers"]).is_empty())
}
