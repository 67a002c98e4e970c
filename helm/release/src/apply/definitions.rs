//! Writes CRDs, and holds their resources back until the server judges them by the new schema.
//!
//! For a moment after a CRD is written the server still uses the old one, and refuses a new field
//! or drops it in silence. Nothing tells when that ends, except that a strict dry run passes.

use std::collections::HashMap;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::Value;
use tokio::time::{Instant, sleep};

use super::{Applier, Method, unchanged};
use crate::cluster::Call;
use crate::error::Result;
use crate::fields::text;
use crate::object::Object;

/// After this long a refusal is the new schema's own.
const SCHEMA_PATIENCE: Duration = Duration::from_secs(10);
/// Helm's limit for a new CRD to be served.
const SERVING_PATIENCE: Duration = Duration::from_mins(1);

#[derive(Clone, Copy)]
struct Written {
    at: Instant,
    is_new: bool,
}

/// The kinds whose CRDs an action has created or changed, by group and kind.
#[derive(Default)]
pub(crate) struct Definitions(Mutex<HashMap<(String, String), Written>>);

impl Definitions {
    /// Notes that discovery lists them all. A new CRD has no older schema, so that is enough.
    pub fn note_all_served(&self) {
        self.0.lock().retain(|_, written| !written.is_new);
    }

    fn get(&self, (group, kind): (&str, &str)) -> Option<Written> {
        let all = self.0.lock();
        if all.is_empty() {
            return None;
        }
        all.get(&(group.to_owned(), kind.to_owned())).copied()
    }
}

impl Applier<'_> {
    /// Skips the write if a read shows that it would change nothing.
    pub(super) async fn write_crd(&self, crd: &Object) -> Result<Value> {
        let Object { address, body, .. } = crd;
        let writes_whole = matches!(self.method, Method::ServerSide | Method::Replace);
        let mut before = Value::Null;
        if self.method != Method::Create && address.is_named() {
            let call = Call::get(address);
            let call = if writes_whole {
                call
            } else {
                call.metadata_only()
            };
            before = self.session.api().fetch(call).await.unwrap_or_default();
            if writes_whole && unchanged::is_unchanged_crd(body, &before) {
                return Ok(before);
            }
        }
        let after = self.write(crd, false).await?;
        let generation = &after["metadata"]["generation"];
        if *generation != before["metadata"]["generation"] {
            let spec = &body["spec"];
            let [group, kind] = [&spec["group"], &spec["names"]["kind"]].map(text);
            let written = Written {
                at: Instant::now(),
                is_new: *generation == 1,
            };
            let definitions = &self.session.definitions.0;
            definitions
                .lock()
                .insert((group.to_owned(), kind.to_owned()), written);
            self.session.anticipate(body);
        }
        Ok(after)
    }

    /// Returns once a write of the object would be judged by the CRD that this action wrote, if any.
    pub(super) async fn await_definition(&self, object: &Object) {
        let kind = object.address.resource.group_kind();
        let Some(Written { at, is_new }) = self.session.definitions.get(kind) else {
            return;
        };
        let strict = Applier::new(self.session, Method::ServerSide);
        let mut pause = Duration::from_millis(10);
        while let Err(error) = Box::pin(strict.dry_run(object)).await {
            let patience = match error.api().map(|answer| answer.code) {
                Some(404) if is_new => SERVING_PATIENCE,
                Some(400 | 404 | 422 | 500) if !is_new => SCHEMA_PATIENCE,
                _ => return,
            };
            if at.elapsed() > patience {
                return;
            }
            sleep(pause).await;
            pause = (pause * 2).min(Duration::from_millis(500));
        }
    }
}
