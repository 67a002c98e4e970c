//! Writes to the reconciled object itself.
//!
//! Each names the version of the object that it was made for. Nothing else keeps a write from a
//! successor of the same name, since the status subresource ignores a UID in a patch.

use std::{fmt, sync::Arc};

use kube::api::{ObjectMeta, Patch, PatchParams};
use pinnace_api::{
    conditions::{READY, RECONCILING, Stamp, Truth},
    names,
};
use pinnace_client::{Key, RawObject, explain, is_not_found, is_too_large};
use pinnace_decision::Severity;
use serde_json::{Map, Value, json};

use super::{Cluster, Event, Object};

/// An object that changes faster than this is left for the next reconcile.
const TRIES: usize = 5;

#[derive(Debug, PartialEq)]
pub enum WriteError {
    /// The object is gone, or belongs to another shard.
    Gone,
    /// Another manager has entered a result meanwhile, so the reconcile must start over.
    Overtaken,
    /// The object would be too large to store.
    TooLarge(String),
    Failed(String),
}

impl fmt::Display for WriteError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Gone => "the object is gone",
            Self::Overtaken => "another manager has written the status",
            Self::TooLarge(cause) | Self::Failed(cause) => cause,
        })
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Part {
    Metadata,
    Status,
}

impl<K: Object> Cluster<'_, K> {
    /// Whether the last write of the status failed, so that nobody knows what is stored.
    pub fn is_status_unconfirmed(&self) -> bool {
        !self.unconfirmed.is_empty()
    }

    /// Replaces the status fields `old` with `new`. Fields that are the same in both are left alone.
    pub async fn write_status(
        &mut self,
        old: &Map<String, Value>,
        mut new: Map<String, Value>,
    ) -> Result<RawObject, WriteError> {
        for field in old.keys().chain(&self.unconfirmed) {
            new.entry(field).or_insert(Value::Null);
        }
        let changed = new.iter().filter(|(field, value)| {
            value.is_null() || old.get(*field) != Some(value) || self.unconfirmed.contains(*field)
        });
        let changed: Map<_, _> = changed
            .map(|(field, value)| (field.clone(), value.clone()))
            .collect();
        self.unconfirmed.extend(changed.keys().cloned());
        // Two managers' statuses must not be mixed.
        let patch = |_: &ObjectMeta, foreign: Option<&RawObject>| match foreign {
            None => json!({"status": changed}),
            Some(live) => {
                let (_, mut whole): (Map<_, _>, Map<_, _>) = live.readable_parts();
                whole.values_mut().for_each(|value| *value = Value::Null);
                whole.extend(new.clone());
                json!({"status": whole})
            }
        };
        let written = self.patch(Part::Status, patch).await;
        match written {
            Ok(_) => self.unconfirmed.clear(),
            Err(WriteError::Failed(_)) => self.visit.set_known(None),
            Err(WriteError::Gone | WriteError::Overtaken | WriteError::TooLarge(_)) => {}
        }
        written
    }

    /// Sets or removes an annotation.
    pub async fn annotate(&self, key: &str, value: Option<&str>) -> Result<(), WriteError> {
        let patch = |_: &ObjectMeta, _: Option<&RawObject>| json!({"metadata": {"annotations": {key: value}}});
        self.patch(Part::Metadata, patch).await.map(drop)
    }

    /// Adds or removes the kind's finalizer, leaving others' alone.
    pub async fn set_finalizer(&self, present: bool) -> Result<(), WriteError> {
        let patch = |metadata: &ObjectMeta, _: Option<&RawObject>| {
            let all = metadata.finalizers.iter().flatten().map(String::as_str);
            let others = all.filter(|name| *name != K::FINALIZER);
            let finalizers: Vec<_> = others.chain(present.then_some(K::FINALIZER)).collect();
            json!({"metadata": {"finalizers": finalizers}})
        };
        self.patch(Part::Metadata, patch).await.map(drop)
    }

    /// Says on the object that its reconcile has crashed.
    pub(super) async fn report_crash(&mut self) {
        let (reason, object) = ("InternalError", self.latest());
        let message = "Pinnace failed on this object and will try again. The manager's log has the \
                       details; please report them";
        let stamp = Stamp {
            generation: object.metadata().generation.unwrap_or_default(),
            now: jiff::Timestamp::now(),
        };
        let mut conditions = object.conditions();
        conditions.set(READY, Truth::False, reason, message, stamp);
        conditions.set(
            RECONCILING,
            Truth::True,
            "ProgressingWithRetry",
            message,
            stamp,
        );
        let status = Map::from_iter([("conditions".to_owned(), json!(conditions))]);
        if let Err(error) = self.write_status(&Map::new(), status).await {
            tracing::error!(%error, "cannot write the status");
        }
        self.publish(Event::new(Severity::Error, reason, message.to_owned()));
    }

    /// `patch_for` is given the live object if another manager may have written its status.
    async fn patch(
        &self,
        part: Part,
        patch_for: impl Fn(&ObjectMeta, Option<&RawObject>) -> Value,
    ) -> Result<RawObject, WriteError> {
        let (visit, Key { namespace, name }) = (self.visit, self.object().key());
        let api = visit.objects.api(&namespace);
        let params = PatchParams {
            field_manager: Some(names::CONTROLLER.to_owned()),
            ..Default::default()
        };
        // An overtaken reconcile names the version that it began with, to be refused and read anew.
        let now = Some(self.latest()).filter(|now| !visit.is_overtaken_in(now));
        let (mut now, mut live) = (now.unwrap_or_else(|| Arc::clone(&visit.object)), None);
        for _ in 0..TRIES {
            let (ours, overtaken) = (
                visit.is_ours(),
                live.is_some() && visit.is_overtaken_in(&now),
            );
            // The shard that an object has moved to cannot learn the result of a job of ours, so
            // that is still written, unless that shard has gone on without it.
            match (ours, overtaken, visit.holds_result()) {
                (false, true, _) | (false, _, false) => return Err(WriteError::Gone),
                (true, true, false) => return Err(WriteError::Overtaken),
                _ => {}
            }
            let metadata = now.metadata();
            let mut patch = patch_for(metadata, live.as_ref().filter(|_| overtaken || !ours));
            patch["metadata"]["resourceVersion"] = json!(metadata.resource_version);
            let patch = Patch::Merge(patch);
            let written = match part {
                Part::Metadata => api.patch(&name, &params, &patch).await,
                Part::Status => api.patch_status(&name, &params, &patch).await,
            };
            match written {
                Ok(object) => {
                    visit.set_known(Some(self.take_in(object.clone())?));
                    return Ok(object);
                }
                Err(kube::Error::Api(status)) if status.code == 409 => {}
                Err(error) => return Err(self.classify(&error)),
            }
            let read = (api.get(&name).await).map_err(|error| self.classify(&error))?;
            (now, live) = (self.take_in(read.clone())?, Some(read));
        }
        Err(WriteError::Failed("the object keeps changing".to_owned()))
    }

    /// Learns from an answer about the object, however far the watch lags.
    fn take_in(&self, live: RawObject) -> Result<Arc<K>, WriteError> {
        let visit = self.visit;
        if live.metadata.uid != self.object().metadata().uid {
            visit.note_loss();
            return Err(WriteError::Gone);
        }
        let is_selected = self.options().selects(&live.metadata);
        let live = Arc::new(K::read(live));
        if is_selected {
            visit.objects.refresh(&visit.entry, Arc::clone(&live));
        } else {
            visit.note_loss();
        }
        Ok(live)
    }

    fn classify(&self, error: &kube::Error) -> WriteError {
        match error {
            _ if is_not_found(error) => {
                self.visit.note_loss();
                WriteError::Gone
            }
            kube::Error::Api(status) if is_too_large(status.code, &status.message) => {
                WriteError::TooLarge(status.message.clone())
            }
            other => WriteError::Failed(explain(other)),
        }
    }
}
