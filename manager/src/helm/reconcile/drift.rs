//! Sends a runner to compare the cluster with the manifest only when that may find something.

use std::{sync::Arc, time::Duration};

use pinnace_api::{
    conditions::{DRIFTED, Truth},
    helm_release::Attempt,
};
use pinnace_decision::{End, Severity, Step};
use tokio::time::Instant;

use super::Reconcile;
use crate::{
    control::spread,
    helm::drift_watch::{Hint, Owned},
};

/// Corrections in quick succession from which they count as a fight.
const FIGHT: u32 = 3;
/// A correction follows the last in quick succession if it is due within this time of being allowed.
const TRUCE: Duration = Duration::from_mins(1);
const FIRST_PAUSE: Duration = Duration::from_secs(5);

/// What is remembered of a release's comparisons.
#[derive(Default)]
pub struct DriftState {
    full_check_due: Option<Instant>,
    owned: Owned,
    corrections: u32,
    /// The field manager that was last seen to undo one of those corrections.
    rival: Option<Arc<str>>,
    /// No hint is acted on before this.
    pub paused_until: Option<Instant>,
}

impl Reconcile<'_> {
    /// Runs a drift step, unless the watch shows that it would find nothing.
    pub(super) async fn check_drift(&mut self, step: Step) -> Result<(), End> {
        let options = self.cluster.options();
        let period = options.drift_full_check_interval.0;
        if period.is_zero()
            || options.scope().is_some()
            || self.draft.release.spec.kube_config.is_some()
        {
            return self.perform(step).await;
        }
        let owned = (self.helm.drift.watch(self.draft.status.inventory.as_ref())).await;
        let quiet = self.is_quiet(owned.hint(), period);
        // Before the comparison, so that a change during it is not lost.
        owned.accept();
        self.memory.drift.owned = owned;
        if quiet {
            self.draft.rule_out_drift();
            return Ok(());
        }
        // Until a comparison has ended, the next reconcile must not take the watch's word.
        self.memory.drift.full_check_due = Some(Instant::now());
        self.perform(step).await?;
        self.memory.drift.full_check_due =
            Some(Instant::now() + period.mul_f64(1.0 - spread(self.cluster.object()) / 10.0));
        if step == Step::CorrectDrift && !self.draft.pass.drift_checked {
            self.count_correction();
        }
        Ok(())
    }

    fn is_quiet(&mut self, hint: Hint, period: Duration) -> bool {
        let draft = &self.draft;
        // After a restart the full checks are spread out, not all due at once.
        let first = Instant::now() + period.mul_f64(1.0 - spread(self.cluster.object()) / 2.0);
        let due = *self.memory.drift.full_check_due.get_or_insert(first) <= Instant::now();
        let verdict = draft
            .status
            .conditions
            .get(DRIFTED)
            .filter(|drifted| drifted.status == Truth::False);
        let undrifted = verdict.filter(|_| !due && !draft.is_requested());
        match (draft.pass.ran.iter().find_map(|step| step.attempt()), hint) {
            (_, Hint::Blind | Hint::Suspect) | (None, Hint::Unseen) => false,
            // What has just been applied is as the manifest says, though the watch may not have seen it yet.
            (Some(Attempt::Install), _) => !draft.pass.ran.contains(&Step::CorrectDrift),
            (Some(Attempt::Upgrade), _) => undrifted.is_some(),
            (None, Hint::Quiet) => undrifted
                .is_some_and(|verdict| verdict.observed_generation == draft.release.generation()),
        }
    }

    /// Pauses for longer each time that a correction is promptly undone.
    fn count_correction(&mut self) {
        let (state, now) = (&mut self.memory.drift, Instant::now());
        let prompt = state.paused_until.is_some_and(|until| now < until + TRUCE);
        state.corrections = if prompt {
            state.corrections.saturating_add(1)
        } else {
            1
        };
        state.rival = (state.owned.take_editor()).or(state.rival.take().filter(|_| prompt));
        let pause = state.corrections.checked_sub(FIGHT).map(|rounds| {
            let longest = self.draft.release.spec.interval.0.max(FIRST_PAUSE);
            FIRST_PAUSE.saturating_mul(1 << rounds.min(20)).min(longest)
        });
        state.paused_until = Some(now + pause.unwrap_or_default());
        if let Some(pause) = pause {
            // Kubernetes records who sets a field, but not who removes a field or an object.
            let rival = (state.rival.as_ref()).map_or_else(
                || {
                    "A client that only removes fields or objects, which the audit log can name,"
                        .to_owned()
                },
                |name| format!("Field manager '{name}'"),
            );
            let message = format!(
                "{rival} keeps undoing drift corrections ({} in a row), so the next waits {}. \
                 Add its fields to spec.driftDetection.ignore, or stop it. {}",
                state.corrections,
                pinnace_api::Duration(pause),
                self.draft.status.conditions.message(DRIFTED),
            );
            self.draft
                .notify(Severity::Error, "DriftContested", message);
        }
    }
}
