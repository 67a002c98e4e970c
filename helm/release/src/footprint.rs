//! What a release's stored revisions have put in the cluster, and which of that may be deleted.
//!
//! Helm looks at one revision, and so leaks what a failed attempt created. Here every attempt since
//! the last complete revision counts, and an object is deleted only if it is still this release's.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use futures::future::{join_all, try_join_all};
use pinnace_record::Status;
use serde_json::Value;

use crate::apply::ownership;
use crate::cluster::Call;
use crate::error::{During, Result, blocking};
use crate::fields::annotation;
use crate::object::{Address, Identity, Object};
use crate::session::Session;
use crate::storage::Stored;
use crate::{history, manifest};

const RESOURCE_POLICY: &str = "helm.sh/resource-policy";

/// The objects of each revision that may have some in the cluster, newest first.
#[derive(Default)]
pub(crate) struct Footprint(Vec<Layer>);

struct Layer {
    version: u64,
    /// Every object was applied, so one that has lost its marks is still this release's.
    complete: bool,
    objects: Vec<Object>,
}

/// Where the annotation that spares an object is read.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Keep {
    /// On the live object, as when Helm prunes.
    IfLiveSaysSo,
    /// In the manifest and with any value, as when Helm uninstalls.
    IfManifestSaysSo,
}

impl Session {
    pub(crate) async fn footprint(&self) -> Result<Footprint> {
        let versions = history::in_cluster(&self.history());
        let layers = try_join_all(versions.into_iter().map(|version| self.layer(version))).await?;
        Ok(Footprint(layers.into_iter().flatten().collect()))
    }

    async fn layer(&self, version: u64) -> Result<Option<Layer>> {
        let Some(stored) = self.storage.get(version).await? else {
            return Ok(None);
        };
        let bodies = self.stored_bodies(stored.clone()).await?;
        let release = &stored.release;
        let discovery = self.discovery().await?;
        let complete = match release.info.status {
            Status::Deployed | Status::Superseded => true,
            // An uninstall hides what the record was: a failed attempt, if another is deployed.
            Status::Uninstalling => history::last_deployed(&self.history()).is_none(),
            _ => false,
        };
        Ok(Some(Layer {
            version,
            complete,
            objects: manifest::resolve_stored(bodies, self.api(), &discovery, &release.namespace)
                .await?,
        }))
    }

    /// A record's objects, marked as they were when applied.
    pub(crate) async fn stored_bodies(&self, stored: Arc<Stored>) -> Result<Vec<Value>> {
        let observer = self.observer.clone();
        blocking(move || {
            let release = &stored.release;
            let mut bodies = manifest::parse(release.manifest.as_bytes())?;
            for body in &mut bodies {
                ownership::stamp(body, &release.name, &release.namespace);
            }
            observer.secrets(manifest::secret_values(&bodies));
            // A later hook may print a Secret that an earlier one made.
            for hook in release.hooks.iter().filter(|hook| hook.kind == "Secret") {
                let secrets = manifest::parse(hook.manifest.as_bytes()).unwrap_or_default();
                observer.secrets(manifest::secret_values(&secrets));
            }
            Ok(bodies)
        })
        .await
    }
}

impl Footprint {
    /// One revision's objects.
    pub fn originals(&self, version: u64) -> HashMap<Identity<'_>, &Value> {
        let layers = self.0.iter().filter(|layer| layer.version == version);
        let objects = layers
            .flat_map(|layer| &layer.objects)
            .filter(|object| object.address.is_named());
        objects
            .map(|object| (object.address.identity(), &object.body))
            .collect()
    }

    /// The objects that exist, are not among `staying`, are still this release's and are not kept.
    pub async fn removable(
        &self,
        session: &Session,
        staying: &[Object],
        keep: Keep,
    ) -> Result<Vec<Address>> {
        let mut settled: HashSet<Identity<'_>> = staying
            .iter()
            .map(|object| object.address.identity())
            .collect();
        let mut complete = HashSet::new();
        for layer in &self.0 {
            for Object { address, body } in &layer.objects {
                if layer.complete {
                    complete.insert(address.identity());
                }
                let kept =
                    keep == Keep::IfManifestSaysSo && annotation(body, RESOURCE_POLICY).is_some();
                if kept && settled.insert(address.identity()) {
                    session.log(format!("{address} is kept due to the resource policy"));
                }
            }
        }
        let mut checks = Vec::new();
        for layer in &self.0 {
            for object in &layer.objects {
                let identity = object.address.identity();
                if object.address.is_named() && settled.insert(identity) {
                    checks.push(check(session, object, complete.contains(&identity), keep));
                }
            }
        }
        join_all(checks)
            .await
            .into_iter()
            .filter_map(Result::transpose)
            .collect()
    }
}

async fn check(
    session: &Session,
    object: &Object,
    complete: bool,
    keep: Keep,
) -> Result<Option<Address>> {
    let address = &object.address;
    let spared = match session
        .api()
        .find::<Value>(Call::get(address).metadata_only())
        .await
    {
        Ok(None) => return Ok(None),
        Ok(Some(live)) => reason_to_spare(&live, &object.body, complete, keep),
        // Helm uninstalls without reading, and prunes only what it can read.
        Err(error) if error.is_forbidden() => {
            (!complete || keep == Keep::IfLiveSaysSo).then(|| error.to_string())
        }
        Err(error) => {
            return Err(error).during(|| {
                format!(
                    "could not get information about the resource {}",
                    address.in_words()
                )
            });
        }
    };
    let Some(reason) = spared else {
        return Ok(Some(address.clone()));
    };
    session.log(format!("{address} is not deleted: {reason}"));
    Ok(None)
}

fn reason_to_spare(live: &Value, written: &Value, complete: bool, keep: Keep) -> Option<String> {
    if keep == Keep::IfLiveSaysSo && annotation(live, RESOURCE_POLICY) == Some("keep") {
        return Some("its resource policy keeps it".to_owned());
    }
    match ownership::owner(live) {
        Some(owner) if Some(owner) == ownership::owner(written) => None,
        Some((name, namespace)) => Some(format!("it now belongs to release {namespace}/{name}")),
        None => (!complete).then(|| "this release never wrote it".to_owned()),
    }
}
