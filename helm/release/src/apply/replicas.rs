//! Keeps a workload at its size when a chart stops setting `replicas`, as charts do once an
//! autoscaler is turned on. Left to itself, the server would reset it to one.

use std::borrow::Cow;

use serde_json::{Value, json};

use super::Applier;
use crate::cluster::{Call, PatchType};
use crate::error::{During, Result};
use crate::object::Object;

/// Shares the field until an autoscaler, or the chart, writes it again.
const HANDOVER_MANAGER: &str = "pinnace-replicas";

fn replicas(object: &Value) -> Option<i64> {
    object["spec"]["replicas"].as_i64()
}

impl Applier<'_> {
    /// Whether the object leaves its size to others, and this write would reset it. A size that a
    /// failed revision chose may be why it failed, and is not kept.
    fn would_reset_replicas(&self, object: &Object, replacing: bool) -> bool {
        let leaves_it = object.body["spec"].is_object() && replicas(&object.body).is_none();
        if !(self.keeps_sizes && object.address.resource.scalable && leaves_it) {
            return false;
        }
        let deployed = self.original(object).and_then(replicas);
        let mut attempted = self.attempts(object).into_iter().filter_map(replicas);
        (replacing || deployed.is_some()) && attempted.all(|size| Some(size) == deployed)
    }

    /// The object with its live size, if writing it as it is would scale it down.
    pub(super) fn keeping_replicas<'o>(
        &self,
        object: &'o Object,
        live: &Value,
        replacing: bool,
    ) -> Cow<'o, Object> {
        let Some(size) =
            replicas(live).filter(|size| *size > 1 && self.would_reset_replicas(object, replacing))
        else {
            return Cow::Borrowed(object);
        };
        let mut body = object.body.clone();
        body["spec"]["replicas"] = size.into();
        Cow::Owned(object.with_body(body))
    }

    /// What to apply server-side. The field gets a second owner first, so that it stays when we let go.
    pub(super) async fn releasing_replicas<'o>(
        &self,
        object: &'o Object,
        dry_run: bool,
    ) -> Result<Cow<'o, Object>> {
        if !self.would_reset_replicas(object, false) {
            return Ok(Cow::Borrowed(object));
        }
        let (api, address) = (self.session.api(), &object.address);
        let step = || format!("failed to keep the replicas of {address}");
        let live = api.find::<Value>(Call::get(address)).await.during(step)?;
        let kept = self.keeping_replicas(object, &live.unwrap_or_default(), false);
        let Some(size) = replicas(&kept.body).filter(|_| !dry_run) else {
            return Ok(kept);
        };
        let share = json!({
            "apiVersion": object.body["apiVersion"], "kind": object.body["kind"],
            "metadata": {"name": address.name}, "spec": {"replicas": size},
        });
        let call = Call::patch(address, PatchType::Apply, &share).by(Some(HANDOVER_MANAGER));
        // A conflict means that someone has just scaled it, and so owns the field.
        if let Err(error) = api.send(call.metadata_only()).await
            && !error.is_conflict()
        {
            return Err(error).during(step);
        }
        // A template may leave the field null, which an apply would take for a value.
        let mut body = object.body.clone();
        body["spec"]
            .as_object_mut()
            .map(|spec| spec.remove("replicas"));
        Ok(Cow::Owned(object.with_body(body)))
    }
}
