//! Finishes a job that an earlier leader started, or whose result could not be stored.
//!
//! The job carries the object as it was when the job began, so its result is entered against that
//! spec and generation, however often it is entered and whatever has changed since.

use std::sync::Arc;

use futures::FutureExt;
use pinnace_api::helm_release::{HelmRelease, Spec, Status};
use pinnace_decision::{End, Ledger, Step, Wanted};
use serde::{Deserialize, Serialize};

use super::{Reconcile, jobs::reference};

#[derive(Deserialize, Serialize)]
struct Context {
    generation: i64,
    spec: Spec,
    status: Status,
    step: Step,
    wanted: Wanted,
}

pub(super) fn context(ledger: &Ledger, step: Step, wanted: &Wanted) -> Vec<u8> {
    let context = Context {
        generation: ledger.release.generation(),
        spec: Spec {
            values: None,
            ..ledger.release.spec.clone()
        },
        status: Status {
            inventory: None,
            ..ledger.status.clone()
        },
        step,
        wanted: wanted.clone(),
    };
    serde_json::to_vec(&context).unwrap_or_default()
}

impl Reconcile<'_> {
    /// Ends the reconcile if there was a job to finish.
    pub(super) async fn resume(&mut self) -> Result<(), End> {
        let current = Arc::clone(&self.ledger.release);
        let (fleet, release) = (&self.controller.fleet, reference(&current));
        let (job, context) = match fleet.resume(&release).now_or_never() {
            Some(Some(held)) => held,
            Some(None) => return Ok(()),
            // One of the last leader's runners has yet to reconnect, which holds up no other namespace.
            None => {
                self.turn = None;
                fleet.resume(&release).await.ok_or(End::Again)?
            }
        };
        self.turn = None;
        self.at_work = self.controller.work.try_read().ok();
        // Without its context a job is left to finish; its record is then judged like any other.
        let Ok(Context {
            generation,
            mut spec,
            status,
            step,
            wanted,
        }) = serde_json::from_slice(&context)
        else {
            return Ok(());
        };
        tracing::info!(
            runner = job.runner(),
            "taking over the running '{}' action",
            step.name()
        );
        let mut metadata = current.metadata.clone();
        metadata.generation = Some(generation);
        if generation == current.generation() {
            spec.values.clone_from(&current.spec.values);
        } else {
            // The signal for that change went to the last leader.
            self.seen.triggers = self.seen.triggers.wrapping_sub(1);
        }
        self.ledger.release = Arc::new(HelmRelease {
            metadata,
            spec,
            status: current.status.clone(),
        });
        self.ledger.status = Status {
            inventory: self.ledger.status.inventory.take(),
            ..status
        };
        self.inputs.wanted = wanted;
        match self.finish(step, job).await {
            Err(end) if generation == current.generation() => Err(end),
            _ => Err(End::Again),
        }
    }
}
