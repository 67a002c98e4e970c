//! Server-side apply, and the way round each of its refusals of an object that is sound.
//!
//! Each way round starts from the server's answer, so an ordinary object costs one request.

use std::borrow::Cow;

use pinnace_record::STAND_IN_MANAGER;
use serde_json::Value;

use super::client_side::Style;
use super::{Applier, Method, managers, nulls};
use crate::cluster::{Call, PatchType};
use crate::error::{Error, Result};
use crate::object::Object;

/// How the server refuses a list whose keys repeat, such as an `env` that names a variable twice.
const REPEATED_KEYS: &str = "duplicate entries for key";

impl Applier<'_> {
    pub(super) async fn server_side(&self, object: &Object, dry_run: bool) -> Result<Value> {
        let (api, address) = (self.session.api(), &object.address);
        let forced = self.method != Method::ServerSideUnforced;
        // Fields that we wrote client-side are not ours to the server, and would stay when the chart
        // drops them. Those of the `helm` command do stay, as under Flux: charts count on that.
        let former = |manager: &str, operation: &str| {
            manager == STAND_IN_MANAGER
                || (self.reclaims && manager == api.field_manager && operation == "Update")
        };
        let mut object = self.releasing_replicas(object, dry_run).await?;
        if self.method == Method::ServerSideFirstTime
            && self.original(&object).is_some()
            && !dry_run
        {
            managers::take_over(api, address, &former).await?;
        }
        let (mut may_take_over, mut may_patch) = (forced && !dry_run, forced);
        loop {
            let error = match self.send_apply(&object, forced, dry_run).await {
                Ok(live) if may_take_over && managers::any(&live, &former) => {
                    may_take_over = false;
                    managers::take_over(api, address, &former).await?;
                    continue;
                }
                Ok(live) => return Ok(live),
                Err(error) => error,
            };
            let Some(answer) = error.api() else {
                return Err(error);
            };
            if answer.message.contains(REPEATED_KEYS) {
                return Box::pin(self.client_side(&object, Style::StandInMerge, dry_run)).await;
            }
            if answer.code != 422 {
                return Err(error);
            }
            if let Some(body) = nulls::without_refused(&object.body, &answer.message) {
                object = Cow::Owned(object.with_body(body));
                continue;
            }
            if !std::mem::take(&mut may_patch) {
                return Err(error);
            }
            match Box::pin(self.clear_the_way(&object, &former, dry_run)).await? {
                Some(outcome) if dry_run => return Ok(outcome),
                Some(_) => {}
                None => return Err(error),
            }
        }
    }

    /// Removes fields that make the applied object invalid although the chart does not have them:
    /// those written client-side, or defaults, such as `rollingUpdate` beside a new `Recreate`.
    /// Returns the object if that may have helped.
    async fn clear_the_way(
        &self,
        object: &Object,
        former: &managers::Pick<'_>,
        dry_run: bool,
    ) -> Result<Option<Value>> {
        let (api, address) = (self.session.api(), &object.address);
        let Some(live) = api.find::<Value>(Call::get(address)).await? else {
            return Ok(None);
        };
        let reclaimable = managers::any(&live, former);
        let mut cleared = reclaimable.then(|| object.body.clone());
        if address.resource.is_built_in() {
            cleared = match self
                .change(
                    &without_rolling_update(object),
                    live,
                    Style::StandInPatch,
                    dry_run,
                )
                .await
            {
                Err(error) if error.halts() => return Err(error),
                Err(_) if dry_run => None,
                patched => patched.ok().or(cleared),
            };
        }
        if cleared.is_some() && !dry_run {
            managers::take_over(api, address, former).await?;
        }
        Ok(cleared)
    }

    async fn send_apply(&self, object: &Object, forced: bool, dry_run: bool) -> Result<Value> {
        let call = Call::patch(&object.address, PatchType::Apply, &object.body)
            .query("force", if forced { "true" } else { "false" });
        self.send(object, call, "Strict", dry_run)
            .await
            .map_err(|error| {
                let step = if error.is_conflict() {
                    "conflict occurred while applying object"
                } else {
                    "server-side apply failed for object"
                };
                Error::from(error).during(format!("{step} {}", object.address.with_version()))
            })
    }
}

/// Asks for the removal of `rollingUpdate` from a strategy of another type. A StatefulSet's schema
/// does not make a patch do that by itself.
fn without_rolling_update(object: &Object) -> Object {
    let mut body = object.body.clone();
    if let Some(Value::Object(strategy)) = body.pointer_mut("/spec/updateStrategy")
        && strategy
            .get("type")
            .is_some_and(|name| name != "RollingUpdate")
    {
        strategy.entry("rollingUpdate").or_insert(Value::Null);
    }
    object.with_body(body)
}
