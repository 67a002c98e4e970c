//! Judges whether a step that is queued or waiting is still wanted after its inputs have moved on.

use std::{sync::Arc, time::Duration};

use pinnace_api::{helm_release::HelmRelease, names};
use pinnace_decision::{Inputs, Step, Wanted, cutting};

use super::Reconcile;
use crate::inputs::{chart, values};

/// A download holds up the running job's progress, so a slow one leaves the wait to end by itself.
const DOWNLOAD_PATIENCE: Duration = Duration::from_secs(5);

/// What has become of an install's or upgrade's wait for its objects.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Wait {
    /// Its outcome matters.
    Wanted,
    /// It may end early if the runner says that nothing of the action depends on it.
    Needless,
    /// It is to end, whatever would have followed.
    Unwanted,
}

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

    /// The inputs of an outdated attempt are not known, only that today's differ.
    pub(super) fn wanted_at_first(&self, step: Step) -> Wait {
        let Step::FinishOutdated(attempt) = step else {
            return Wait::Wanted;
        };
        let (ledger, today) = (&self.ledger, &self.inputs.wanted);
        let unknown = Wanted {
            config_digest: String::new(),
            ..today.clone()
        };
        if cutting::upgrade_follows_either_way(ledger, attempt, &unknown, &ledger.release, today) {
            Wait::Needless
        } else {
            Wait::Wanted
        }
    }

    pub(super) async fn reconsider_wait(&mut self, step: Step) -> Wait {
        let (now, triggered) = self.look_again();
        if self.is_newly_deleted(&now) || (triggered && self.ledger.defaults.cancel_on_trigger) {
            return Wait::Unwanted;
        }
        let Some(attempt) = step.attempt() else {
            return self.wanted_at_first(step);
        };
        let (ledger, running) = (&self.ledger, &self.inputs.wanted);
        let new = tokio::time::timeout(DOWNLOAD_PATIENCE, self.wanted_by(&now)).await;
        match new.ok().flatten() {
            Some(new)
                if cutting::upgrade_follows_either_way(ledger, attempt, running, &now, &new) =>
            {
                Wait::Needless
            }
            _ => Wait::Wanted,
        }
    }

    /// The chart and values that a reconcile would now release, if it could get them.
    async fn wanted_by(&self, now: &HelmRelease) -> Option<Wanted> {
        let offer = chart::offer(self.controller, now).await.ok()?;
        let composed = values::gather(self.controller, now).await.ok()?;
        let (_, chart) = offer.fetch(self.controller, || {}).await.ok()?;
        Some(Inputs::new(chart, composed.values, self.ledger.defaults).wanted)
    }
}
