//! Sends a runner to compare the cluster with the manifest only when that may find something.

use std::time::Duration;

use pinnace_api::{
    conditions::{DRIFTED, Truth},
    helm_release::Attempt,
};
use pinnace_decision::{End, Severity, Step};
use tokio::time::Instant;

use super::Reconcile;
use crate::cluster::drift::Hint;

/// Corrections in quick succession from which they count as a fight.
const FIGHT: u32 = 3;
/// A correction follows the last in quick succession if it is due within this time of being allowed.
const TRUCE: Duration = Duration::from_mins(1);
const FIRST_PAUSE: Duration = Duration::from_secs(5);

/// What is remembered of a release's comparisons.
#[derive(Default)]
pub struct Vigil {
    full_check_due: Option<Instant>,
    corrections: u32,
    /// No hint is acted on before this.
    pub paused_until: Option<Instant>,
}

impl Reconcile<'_> {
    /// Runs a drift step, unless the watch shows that it would find nothing.
    pub(super) async fn check_drift(&mut self, step: Step) -> Result<(), End> {
        let options = &self.controller.options;
        let period = options.drift_full_check_interval.0;
        if period.is_zero()
            || options.scope().is_some()
            || self.ledger.release.spec.kube_config.is_some()
        {
            return self.perform(step).await;
        }
        self.turn = None;
        let owned = self
            .controller
            .watch_owned(self.ledger.status.inventory.as_ref())
            .await;
        let quiet = self.is_quiet(owned.hint(), period);
        // Before the comparison, so that a change during it is not lost.
        owned.accept();
        if quiet {
            self.ledger.rule_out_drift();
            return Ok(());
        }
        // Until a comparison has ended, the next reconcile must not take the watch's word.
        self.memory.vigil.full_check_due = Some(Instant::now());
        self.perform(step).await?;
        self.memory.vigil.full_check_due =
            Some(Instant::now() + period.mul_f64(rand::random_range(0.9..1.0)));
        if step == Step::CorrectDrift && !self.ledger.pass.drift_checked {
            self.count_correction();
        }
        Ok(())
    }

    fn is_quiet(&mut self, hint: Hint, period: Duration) -> bool {
        let ledger = &self.ledger;
        // After a restart the full checks are spread out, not all due at once.
        let spread = || Instant::now() + period.mul_f64(rand::random_range(0.5..1.0));
        let due = *self.memory.vigil.full_check_due.get_or_insert_with(spread) <= Instant::now();
        let verdict = ledger
            .status
            .conditions
            .get(DRIFTED)
            .filter(|drifted| drifted.status == Truth::False);
        let undrifted = verdict.filter(|_| !due && !ledger.is_requested());
        match (ledger.pass.ran.iter().find_map(|step| step.attempt()), hint) {
            (_, Hint::Blind | Hint::Suspect) | (None, Hint::Unseen) => false,
            // What has just been applied is as the manifest says, though the watch may not have seen it yet.
            (Some(Attempt::Install), _) => !ledger.pass.ran.contains(&Step::CorrectDrift),
            (Some(Attempt::Upgrade), _) => undrifted.is_some(),
            (None, Hint::Quiet) => undrifted
                .is_some_and(|verdict| verdict.observed_generation == ledger.release.generation()),
        }
    }

    /// Pauses for longer each time that a correction is promptly undone.
    fn count_correction(&mut self) {
        let (vigil, now) = (&mut self.memory.vigil, Instant::now());
        let prompt = vigil.paused_until.is_some_and(|until| now < until + TRUCE);
        vigil.corrections = if prompt {
            vigil.corrections.saturating_add(1)
        } else {
            1
        };
        let pause = vigil.corrections.checked_sub(FIGHT).map(|rounds| {
            let longest = self.ledger.release.spec.interval.0.max(FIRST_PAUSE);
            FIRST_PAUSE.saturating_mul(1 << rounds.min(20)).min(longest)
        });
        vigil.paused_until = Some(now + pause.unwrap_or_default());
        if let Some(pause) = pause {
            let rival = self.slot.borrow().last_editor.clone();
            let message = format!(
                "{} keeps undoing drift corrections ({} in a row), so the next waits {}. \
                 Add its fields to spec.driftDetection.ignore, or stop it. {}",
                rival.map_or("Something".to_owned(), |name| format!(
                    "Field manager '{name}'"
                )),
                vigil.corrections,
                pinnace_api::Duration(pause),
                self.ledger.status.conditions.message(DRIFTED),
            );
            self.ledger
                .notify(Severity::Error, "DriftContested", message);
        }
    }
}
