//! Finishes a job that an earlier leader started, or whose result could not be stored.
//!
//! The job carries the object as it was when the job began, so its result is entered against that
//! spec and generation, however often it is entered and whatever has changed since.

use std::sync::Arc;

use pinnace_api::helm_release::{HelmRelease, Spec, Status};
use pinnace_decision::{End, StatusDraft, Step, Wanted};
use serde::{Deserialize, Serialize};

use super::Reconcile;

#[derive(Deserialize, Serialize)]
struct Context {
    generation: i64,
    spec: Spec,
    status: Status,
    step: Step,
    wanted: Wanted,
}

pub(super) fn context(draft: &StatusDraft, step: Step, wanted: &Wanted) -> Vec<u8> {
    let context = Context {
        generation: draft.release.generation(),
        spec: Spec {
            values: None,
            ..draft.release.spec.clone()
        },
        status: Status {
            inventory: None,
            ..draft.status.clone()
        },
        step,
        wanted: wanted.clone(),
    };
    serde_json::to_vec(&context).unwrap_or_default()
}

impl Reconcile<'_> {
    /// Ends the reconcile if there was a job to finish.
    pub(super) async fn resume(&mut self) -> Result<(), End> {
        let current = Arc::clone(&self.draft.release);
        let context = self
            .runners
            .resume(|json| serde_json::from_slice(json).ok());
        let Some(Context {
            generation,
            mut spec,
            status,
            step,
            wanted,
        }) = context.await?
        else {
            return Ok(());
        };
        let mut metadata = current.metadata.clone();
        metadata.generation = Some(generation);
        if generation == current.generation() {
            spec.values.clone_from(&current.spec.values);
        }
        // The signal for any change since the job began went to the last leader.
        self.give_up_if_unwanted(step, generation != current.generation());
        self.draft.release = Arc::new(HelmRelease {
            metadata,
            spec,
            status: current.status.clone(),
        });
        self.draft.status = Status {
            inventory: self.draft.status.inventory.take(),
            ..status
        };
        self.materials.inputs.wanted = wanted;
        match self.finish(step).await {
            // A request that came meanwhile may be one to force, which this pass has not looked at.
            Err(end) if generation == current.generation() && !self.draft.is_requested() => {
                Err(end)
            }
            _ => Err(End::Again),
        }
    }
}
