//! The approval gate: plans a change, stores the plan, and holds the change until its ID is given.

use pinnace_api::names;
use pinnace_decision::{
    End, Step,
    approval::{Change, Proposal, Verdict},
    report::Report,
};
use pinnace_proto::Record;

use super::Reconcile;

impl Reconcile<'_> {
    /// Ends the reconcile unless the change may go ahead.
    pub(super) async fn gate(
        &mut self,
        change: Change,
        newest: Option<&Record>,
    ) -> Result<(), End> {
        let Some(proposal) = Proposal::new(
            &self.draft.release,
            change,
            &self.materials.inputs.wanted,
            self.materials.artifact_digest(),
            newest.map_or(0, |record| record.version),
        ) else {
            self.draft.lift_hold();
            return Ok(());
        };
        // Boxed, so that releases without the annotation do not carry its state.
        Box::pin(self.judge(&proposal, newest)).await
    }

    async fn judge(&mut self, proposal: &Proposal, newest: Option<&Record>) -> Result<(), End> {
        let deleted = self.draft.release.metadata.deletion_timestamp.is_some();
        if deleted && self.namespace_is_terminating().await {
            return Ok(());
        }
        match proposal.verdict(&self.draft) {
            Verdict::Proceed => return Ok(()),
            Verdict::Hold => self.draft.keep_holding(),
            Verdict::Plan => {
                let mut report = self.plan(proposal.change, newest).await?;
                let (id, summary) = (proposal.id(&report), report.summary.clone());
                if let Some(reason) = proposal.release(&self.draft, &report) {
                    self.draft.let_through(&id, &summary, reason);
                    return self.save().await;
                }
                report.id = id.to_string();
                let name = names::plan_secret(self.draft.release.name());
                let stored = self
                    .cluster
                    .store_in_secret(&name, report.into_data())
                    .await;
                stored.map_err(|cause| self.draft.cannot_plan(&cause))?;
                self.draft.hold(&id, &summary);
            }
        }
        while let Some(step) = self.draft.drift_while_held(newest) {
            self.check_drift(step).await?;
        }
        Err(End::Held { deleted })
    }

    async fn plan(&mut self, change: Change, newest: Option<&Record>) -> Result<Report, End> {
        let step = Step::Plan(change);
        self.fetch_presumed_chart().await?;
        self.perform(step).await?;
        // Someone else has written a revision since the change was decided on.
        let planned_on = self.observed.iter().flatten().next();
        if planned_on.map(|it| (it.version, &it.status))
            != newest.map(|it| (it.version, &it.status))
        {
            return Err(End::Again);
        }
        let outline = self.draft.pass.outline.take().ok_or(End::Backoff)?;
        Ok(Report::new(
            change,
            &self.materials.inputs.wanted.chart,
            outline,
        ))
    }
}
