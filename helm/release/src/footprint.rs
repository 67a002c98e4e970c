//! What a release's stored revisions have put in the cluster: the facts that [`deletion`] judges.
//!
//! [`deletion`]: crate::deletion

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use futures::future::{join_all, try_join_all};
use pinnace_record::{Hook, Status};
use serde_json::Value;

use crate::apply::ownership;
use crate::cluster::Call;
use crate::deletion::{Candidate, Ground, Permit, RESOURCE_POLICY};
use crate::error::{During, Result, blocking};
use crate::fields::{annotation, text};
use crate::object::{Identity, Object};
use crate::session::Session;
use crate::storage::Stored;
use crate::{history, manifest};

/// The last revision that was applied in full and the attempts since, newest first.
pub(crate) struct Footprint {
    layers: Vec<Layer>,
    /// The newest of them was applied in full.
    complete: bool,
}

struct Layer {
    stored: Arc<Stored>,
    objects: Vec<Object>,
}

/// What makes objects come up for deletion.
#[derive(Clone, Copy)]
pub(crate) enum Occasion<'a> {
    /// A new revision has been applied.
    Pruning {
        /// The revision that Helm prunes from. An install has none.
        base: Option<u64>,
        staying: &'a [Object],
        /// The hooks that have run before the new revision's objects were written.
        hooks: &'a [&'a Hook],
    },
    /// The newest revision is being uninstalled.
    Uninstall {
        /// The release has moved to another namespace.
        moved: bool,
    },
}

impl Session {
    pub(crate) async fn footprint(&self) -> Result<Footprint> {
        self.footprint_of(&self.history()).await
    }

    pub(crate) async fn footprint_of(&self, history: &[(u64, Status)]) -> Result<Footprint> {
        let versions = history::in_cluster(history);
        let layers = try_join_all(versions.into_iter().map(|version| self.layer(version))).await?;
        Ok(Footprint {
            layers: layers.into_iter().flatten().collect(),
            complete: match history.last() {
                Some((_, Status::Deployed)) => true,
                // An uninstall hides what the record was: a failed attempt, if another is deployed.
                Some((_, Status::Uninstalling)) => history::last_deployed(history).is_none(),
                _ => false,
            },
        })
    }

    async fn layer(&self, version: u64) -> Result<Option<Layer>> {
        let Some(stored) = self.storage.get(version).await? else {
            return Ok(None);
        };
        let bodies = self.stored_bodies(stored.clone()).await?;
        let (discovery, namespace) = (self.discovery().await?, &stored.release.namespace);
        let objects = manifest::resolve_stored(bodies, self.api(), &discovery, namespace).await?;
        Ok(Some(Layer { stored, objects }))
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

impl Layer {
    fn version(&self) -> u64 {
        self.stored.release.version
    }

    fn named(&self) -> impl Iterator<Item = &Object> {
        (self.objects.iter()).filter(|object| object.address.is_named())
    }
}

/// An object, and what the revisions that have it say of it.
struct Trace<'a> {
    object: &'a Object,
    versions: Vec<u64>,
    has_policy: bool,
}

impl Footprint {
    /// One revision's objects.
    pub fn originals(&self, version: u64) -> HashMap<Identity<'_>, &Value> {
        let layers = self
            .layers
            .iter()
            .filter(|layer| layer.version() == version);
        (layers.flat_map(Layer::named))
            .map(|object| (object.address.identity(), &object.body))
            .collect()
    }

    /// Each object as the revisions that never succeeded had it.
    pub fn attempts(&self) -> HashMap<Identity<'_>, Vec<&Value>> {
        let mut attempts = HashMap::<_, Vec<_>>::new();
        let failed = |layer: &&Layer| layer.stored.release.info.status == Status::Failed;
        for object in self.layers.iter().filter(failed).flat_map(Layer::named) {
            let bodies = attempts.entry(object.address.identity()).or_default();
            bodies.push(&object.body);
        }
        attempts
    }

    /// The objects that exist and may be deleted. Each of the others is logged with its reason.
    pub async fn removable(
        &self,
        session: &Session,
        occasion: Occasion<'_>,
    ) -> Result<Vec<Permit>> {
        let traces = self.traces(match occasion {
            Occasion::Pruning { staying, .. } => staying,
            Occasion::Uninstall { .. } => &[],
        });
        let stored = self.layers.iter().map(|layer| &layer.stored);
        let created: HashSet<&str> = (stored.flat_map(|stored| &stored.traces.created))
            .map(String::as_str)
            .collect();
        let mut checks = Vec::new();
        for trace in &traces {
            checks.push(self.check(session, trace, occasion, &created));
        }
        let results = join_all(checks).await;
        results.into_iter().filter_map(Result::transpose).collect()
    }

    fn traces<'a>(&'a self, staying: &'a [Object]) -> Vec<Trace<'a>> {
        let staying: HashSet<_> = staying.iter().map(|it| it.address.identity()).collect();
        let (mut traces, mut positions) = (Vec::new(), HashMap::new());
        for layer in &self.layers {
            for object in layer.named() {
                let identity = object.address.identity();
                if staying.contains(&identity) {
                    continue;
                }
                let position = *positions.entry(identity).or_insert_with(|| {
                    traces.push(Trace {
                        object,
                        versions: Vec::new(),
                        has_policy: false,
                    });
                    traces.len() - 1
                });
                let trace = &mut traces[position];
                trace.versions.push(layer.version());
                trace.has_policy |= annotation(&object.body, RESOURCE_POLICY).is_some();
            }
        }
        traces
    }

    fn ground(&self, trace: &Trace<'_>, occasion: Occasion<'_>) -> Ground {
        let is_in = |layer: &Layer| trace.versions.contains(&layer.version());
        match occasion {
            Occasion::Uninstall { .. } if self.layers.first().is_some_and(is_in) => {
                Ground::Uninstalled
            }
            Occasion::Pruning {
                base: Some(base), ..
            } if trace.versions.contains(&base) => Ground::Dropped,
            _ => Ground::Leftover,
        }
    }

    async fn check(
        &self,
        session: &Session,
        trace: &Trace<'_>,
        occasion: Occasion<'_>,
        created: &HashSet<&str>,
    ) -> Result<Option<Permit>> {
        let Object {
            address,
            body,
            placed_by_default,
        } = trace.object;
        let read = session
            .api()
            .find::<Value>(Call::get(address).metadata_only());
        let live = match read.await {
            Ok(None) => return Ok(None),
            Err(error) if error.is_forbidden() => None,
            live => live.during(|| {
                let object = address.in_words();
                format!("could not get information about the resource {object}")
            })?,
        };
        let newest = self.layers.first().map(Layer::version);
        let uid = live.as_ref().map(|live| text(&live["metadata"]["uid"]));
        let is_it = |hook: &&Hook| hook.kind == address.resource.kind && hook.name == address.name;
        let candidate = Candidate {
            address,
            ground: self.ground(trace, occasion),
            release: ownership::owner(body).unwrap_or_default(),
            live: live.as_ref(),
            surely_written: self.complete && trace.versions.first() == newest.as_ref(),
            created_by_failure: uid.is_some_and(|uid| created.contains(uid)),
            has_policy: trace.has_policy,
            now_a_hook: matches!(occasion, Occasion::Pruning { hooks, .. } if hooks.iter().any(is_it)),
            in_former_namespace: *placed_by_default
                && (matches!(occasion, Occasion::Uninstall { moved: true })
                    || address.namespace != session.target.namespace),
        };
        let verdict = candidate.judge();
        let log = |reason: &_| session.log(format!("{address} is not deleted: {reason}"));
        Ok(verdict.inspect_err(log).ok())
    }
}
