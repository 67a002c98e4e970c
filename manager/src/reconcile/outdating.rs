//! Judges whether a step that is queued or waiting is still wanted after its inputs have moved on.

use std::sync::Arc;

use pinnace_api::{helm_release::HelmRelease, names};
use pinnace_decision::{Inputs, approval::Mode};

use super::Reconcile;
use crate::inputs::{chart, values};

impl Reconcile<'_> {
    /// The HelmRelease as it is by now, and whether it has been triggered since the last look.
    fn look_again(&mut self) -> (Arc<HelmRelease>, bool) {
        let slot = self.slot.borrow().clone();
        let before = std::mem::replace(&mut self.seen, slot.signals);
        (slot.release, before.triggers != slot.signals.triggers)
    }

    fn is_newly_deleted(&self, now: &HelmRelease) -> bool {
        now.metadata.deletion_timestamp != self.ledger.release.metadata.deletion_timestamp
    }

    /// A step that has not started costs nothing to give up.
    pub(super) async fn is_queued_step_outdated(&mut self) -> bool {
        let ((now, _), then) = (self.look_again(), &self.ledger.release);
        if self.is_newly_deleted(&now)
            || now.generation() != then.generation()
            || now.annotation(names::RUNNER_CLASS) != then.annotation(names::RUNNER_CLASS)
        {
            return true;
        }
        // An uninstall for a deletion has no inputs to compare.
        let Some(offer) = &self.offer else {
            return false;
        };
        let moved = |new: chart::Offer| new.artifact.digest != offer.artifact.digest;
        let differ = |composed: pinnace_decision::values::Composed| {
            let chart = self.inputs.wanted.chart.clone();
            Inputs::new(chart, composed.values, self.ledger.defaults).wanted != self.inputs.wanted
        };
        chart::offer(self.controller, &now).await.is_ok_and(moved)
            || values::gather(self.controller, &now)
                .await
                .is_ok_and(differ)
    }

    /// New inputs do not end a wait, since its outcome decides how they are released: by an upgrade
    /// or after a remediation, from which revision, and whether their hooks find the workloads up.
    pub(super) fn is_wait_unwanted(&mut self) -> bool {
        let (now, triggered) = self.look_again();
        let uninstall_follows =
            self.is_newly_deleted(&now) && !now.spec.suspend && Mode::of(&now).is_none();
        uninstall_follows || (triggered && self.ledger.defaults.cancel_on_trigger)
    }
}
