//! Stores the status, and publishes the events that go with it.

use pinnace_api::helm_release::Status;
use pinnace_decision::{End, Notice, Severity};
use serde_json::{Map, Value, json};

use super::Reconcile;
use crate::{
    control::{Event, Object, WriteError},
    helm::beta,
};

fn fields_of(status: &Status) -> Map<String, Value> {
    match json!(status) {
        Value::Object(fields) => fields,
        _ => Map::new(),
    }
}

fn event_of(notice: Notice) -> Event {
    let facts = notice.about.map(|about| {
        vec![
            ("revision", about.chart.version),
            ("token", about.config_digest),
            ("app-version", about.chart.app_version),
            ("oci-digest", about.chart.oci_digest),
        ]
    });
    Event {
        facts: facts.unwrap_or_default(),
        log: notice.log,
        ..Event::new(notice.severity, notice.reason, notice.message)
    }
}

impl Reconcile<'_> {
    /// Writes the status if it has changed, publishes the events, and lets a finished job go.
    pub(super) async fn save(&mut self) -> Result<(), End> {
        let mut written = self.write_status().await;
        if matches!(written, Err(WriteError::TooLarge(_)))
            && let Some(inventory) = self.draft.status.inventory.take()
        {
            let message = format!(
                "The HelmRelease is too large to store with an inventory of {} objects, so \
                 status.inventory is left out. Moving spec.values to a ConfigMap makes room",
                inventory.entries.len()
            );
            (self.draft).notify(Severity::Error, "InventoryOmitted", message);
            written = self.write_status().await;
        }
        match written {
            Ok(()) => {}
            // The last write of a deleted object goes with its finalizer.
            Err(WriteError::Gone) if self.cluster.object().is_deleted() => {}
            Err(WriteError::Gone) => {
                self.runners.acknowledge();
                return Err(End::Gone);
            }
            Err(WriteError::Overtaken) => return Err(End::Again),
            // The runner still holds the result, so the next reconcile enters it and makes its events.
            Err(WriteError::Failed(error)) => {
                tracing::error!(error, "cannot write the status");
                return Err(End::Blocked);
            }
            Err(WriteError::TooLarge(cause)) => {
                let message = format!(
                    "The HelmRelease is too large to store with its status. Moving spec.values to \
                     a ConfigMap makes room: {cause}"
                );
                (self.cluster).publish(Event::new(Severity::Error, "StatusTooLarge", message));
                return Err(End::Blocked);
            }
        }
        for notice in self.draft.notices.drain(..) {
            self.cluster.publish(event_of(notice));
        }
        self.runners.acknowledge();
        Ok(())
    }

    async fn write_status(&mut self) -> Result<(), WriteError> {
        let status = &self.draft.status;
        if self.stored == *status && !self.cluster.is_status_unconfirmed() {
            return Ok(());
        }
        let resource = self.cluster.resource();
        let (mut old, mut new) = (fields_of(&self.stored), fields_of(status));
        if !beta::is_beta(&resource) && self.cluster.object().annotation(beta::OVERFLOW).is_none() {
            self.cluster.write_status(&old, new).await?;
        } else {
            // Every field is sent, since only the answer tells which the CRD has no place for.
            old.values_mut().for_each(|value| *value = Value::Null);
            new.extend(beta::beta_fields(&resource, status));
            let written = self.cluster.write_status(&old, new.clone()).await?;
            let kept = serde_json::from_str(written.status()).unwrap_or_default();
            let overflow = beta::overflow(&resource, &new, &kept);
            if overflow.as_deref() != beta::overflow_of(&written) {
                (self.cluster.annotate(beta::OVERFLOW, overflow.as_deref())).await?;
            }
        }
        self.stored.clone_from(status);
        Ok(())
    }
}
