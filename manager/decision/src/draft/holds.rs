//! What a held change means for conditions and events.

use pinnace_api::{
    conditions::{APPROVED, PLAN, READY, RECONCILING, Truth},
    helm_release::DriftMode,
    names,
};
use pinnace_proto::{JobResult, Record};

use super::{End, Severity, StatusDraft};
use crate::{
    Step,
    approval::{AWAITING, FORCE_AWAITING, GRANTED, Mode, NOT_REQUIRED, PlanId},
    state::describes,
};

impl StatusDraft {
    pub(super) fn planned(&mut self, result: &JobResult, error: Option<&str>) -> Result<(), End> {
        self.pass.outline.clone_from(&result.outline);
        match (error, &result.outline) {
            (None, Some(_)) => Ok(()),
            _ => Err(self.cannot_plan(error.unwrap_or("the runner sent no plan"))),
        }
    }

    /// Holds a change that has no plan, and so no ID that could release it.
    pub fn cannot_plan(&mut self, cause: &str) -> End {
        let message = format!("Could not plan the change: {cause}");
        self.withhold(&message);
        self.note_plan(None);
        self.report_obstacle(Severity::Error, "PlanFailed", message);
        End::Backoff
    }

    /// Holds a change that has just been planned.
    pub fn hold(&mut self, id: &PlanId, summary: &str) {
        let message = format!("Plan {id}: {summary}. {}", self.advice());
        if self.status.conditions.message(APPROVED) != message {
            self.notify(Severity::Info, AWAITING, message.clone());
        }
        self.withhold(&message);
        self.note_plan(Some(id));
        self.keep_holding();
    }

    /// Shows that the change is still held.
    pub fn keep_holding(&mut self) {
        let message = self.status.conditions.message(APPROVED).to_owned();
        self.withhold(&message);
        self.set(READY, Truth::False, AWAITING, &message);
        self.status.conditions.remove(RECONCILING);
    }

    /// Lets a planned change go ahead, and its retries with it.
    pub fn let_through(&mut self, id: &PlanId, summary: &str, reason: &'static str) {
        let message = format!("Plan {id}: {summary}");
        self.set(APPROVED, Truth::True, reason, &message);
        self.note_plan(Some(id));
        if reason == GRANTED {
            self.notify(Severity::Info, reason, message);
        }
    }

    /// Lets go of a hold whose annotation is gone. The condition stays until the release settles,
    /// as the only sign that the observed generation has not been released.
    pub fn lift_hold(&mut self) {
        if self.status.conditions.get(APPROVED).is_some() {
            let message = format!("The annotation {} was removed", names::APPROVAL);
            self.set(APPROVED, Truth::True, NOT_REQUIRED, &message);
            self.note_plan(None);
        }
    }

    /// The drift step that is due for the revision that stays deployed while a change is held.
    pub fn drift_while_held(&self, newest: Option<&Record>) -> Option<Step> {
        let (spec, pass) = (&self.release.spec, &self.pass);
        let (record, latest) = (newest?, self.status.history.latest()?);
        let ours = record.status == "deployed" && describes(latest, record);
        let corrects = spec.drift_detection.mode == Some(DriftMode::Enabled);
        let step = if corrects && !pass.ran.contains(&Step::CorrectDrift) {
            Step::CorrectDrift
        } else {
            Step::DetectDrift
        };
        (ours && spec.detects_drift() && !pass.drift_checked).then_some(step)
    }

    pub(crate) fn is_held_by_same_mode(&self) -> bool {
        Mode::of(&self.release).map(Mode::reason) == Some(self.status.conditions.reason(PLAN))
    }

    pub(super) fn forget_approval(&mut self) {
        self.status.conditions.remove(APPROVED);
        self.note_plan(None);
    }

    fn note_plan(&mut self, id: Option<&PlanId>) {
        match id.zip(Mode::of(&self.release)) {
            Some((id, mode)) => self.set(PLAN, Truth::True, mode.reason(), &id.to_string()),
            None => self.status.conditions.remove(PLAN),
        }
    }

    fn withhold(&mut self, message: &str) {
        let forced = self.pass.forced;
        let reason = if forced { FORCE_AWAITING } else { AWAITING };
        self.set(APPROVED, Truth::False, reason, message);
    }

    fn advice(&self) -> String {
        let release = &self.release;
        let value = release.annotation(names::APPROVAL).unwrap_or_default();
        let which = format!("{} -n {}", release.name(), release.home());
        let next = match Mode::of(release) {
            Some(Mode::Manual | Mode::Destructive) => {
                format!("see `pinnace plan {which}`, then run `pinnace approve {which}`")
            }
            Some(Mode::Never) => format!("see `pinnace plan {which}`; no approval releases it"),
            Some(Mode::Unknown) | None => "set it to manual, destructive or never".to_owned(),
        };
        format!("Held by {}={value:?}: {next}", names::APPROVAL)
    }
}
