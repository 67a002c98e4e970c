//! Work that is due but has not run. The Deferred condition carries it from one pass to the next,
//! across refused runners and restarts.

use pinnace_api::conditions::{DEFERRED, RECONCILING, Truth};

use super::StatusDraft;
use crate::Step;

const FORCED_UPGRADE: &str = "ForcedUpgrade";
const REMEDIATION: &str = "Remediation";

impl StatusDraft {
    /// Makes this pass do what an earlier one left, and a later one do what this was asked to.
    pub(super) fn take_up_deferred_work(&mut self) {
        let deferred = self.status.conditions.reason(DEFERRED);
        self.pass.forced |= deferred == FORCED_UPGRADE;
        // The spec may have stopped asking for it meanwhile.
        self.pass.remedy_due |=
            deferred == REMEDIATION && self.policy().is_some_and(|it| it.remediates());
        if self.pass.forced {
            let message = "A forced release was requested and has yet to finish";
            self.set(DEFERRED, Truth::True, FORCED_UPGRADE, message);
        }
    }

    /// Notes that a step was not started. Flux would have remediated this pass's failure at once,
    /// and the next attempt must start from the same place.
    pub fn withdraw(&mut self, step: Step) {
        let may_have_failed = |ran: &Step| ran.rollout().is_some() || *ran == Step::Test;
        if is_remedy(step) && self.pass.ran.iter().any(may_have_failed) {
            let message = format!(
                "The {} that remediates the failure has yet to run",
                step.name()
            );
            self.set(DEFERRED, Truth::True, REMEDIATION, &message);
            self.status.conditions.remove(RECONCILING);
        }
    }

    /// Notes that a step has come to a verdict.
    pub(super) fn clear_deferred_work(&mut self, step: Step) {
        let remedied = is_remedy(step) && self.status.conditions.reason(DEFERRED) == REMEDIATION;
        if remedied || step.attempt().is_some() {
            self.status.conditions.remove(DEFERRED);
        }
    }
}

fn is_remedy(step: Step) -> bool {
    matches!(
        step,
        Step::Rollback(_) | Step::ResumeRollback(_) | Step::Remove
    )
}
