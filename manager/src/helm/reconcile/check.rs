//! Tries a runner on behalf of a release, for `pinnace check` and the dry run. Changes nothing.

use pinnace_api::conditions::{CHECKED, FORBIDDEN, READY, Truth};
use pinnace_decision::{End, Step};

use super::Reconcile;
use crate::helm::access;

impl Reconcile<'_> {
    /// Leaves the outcome, once, as the only condition. It makes no event, so nobody is alerted.
    pub(super) async fn answer_check(&mut self) -> End {
        if self.draft.status.conditions.get(CHECKED).is_some() {
            return End::Suspended;
        }
        let outcome = self.try_runner().await;
        let found = std::mem::take(&mut self.draft.status.conditions);
        self.draft.notices.clear();
        let (truth, reason, message) = match &outcome {
            Ok(runner) => (Truth::True, "RunnerAnswered", runner.as_str()),
            Err(end @ (End::Again | End::Gone)) => return *end,
            Err(_) if self.draft.pass.forbidden => (Truth::False, FORBIDDEN, found.message(READY)),
            Err(_) => (Truth::False, found.reason(READY), found.message(READY)),
        };
        self.draft.set(CHECKED, truth, reason, message);
        End::Suspended
    }

    /// Has a runner read Helm's storage with the release's rights, and returns its name.
    pub(super) async fn try_runner(&mut self) -> Result<String, End> {
        let access = access::resolve(&self.cluster).await;
        self.materials.access = Some(access.map_err(|error| self.report(error.into()))?);
        self.perform(Step::Inspect).await?;
        Ok(self.runners.runner().ok_or(End::Backoff)?.to_owned())
    }
}
