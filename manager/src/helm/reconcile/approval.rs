//! The approval gate: plans a change, stores the plan, and holds the change until its ID is given.

use k8s_openapi::{api::core::v1::ConfigMap, apimachinery::pkg::apis::meta::v1::OwnerReference};
use kube::{
    Api,
    api::{ObjectMeta, PostParams},
};
use pinnace_api::names;
use pinnace_client::explain;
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
                let stored = self.store_plan(report).await;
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

    async fn store_plan(&self, report: Report) -> Result<(), String> {
        let release = &self.draft.release;
        let name = names::plan_config_map(release.name());
        let resource = self.cluster.resource();
        let owner = OwnerReference {
            api_version: resource.api_version,
            kind: resource.kind,
            name: release.name().to_owned(),
            uid: release.metadata.uid.clone().unwrap_or_default(),
            ..OwnerReference::default()
        };
        let failed = |error| format!("cannot write ConfigMap {name}: {}", explain(&error));
        let writer = self.cluster.writer().map_err(|error| error.to_string())?;
        let maps = Api::<ConfigMap>::namespaced(writer, release.home());
        let existing = maps.get_metadata_opt(&name).await.map_err(failed)?;
        let existing = existing.map(|map| map.metadata);
        // By name, since the plan of a HelmRelease that was made anew may still await collection.
        let is_ours = |metadata: &ObjectMeta| {
            let mut owners = metadata.owner_references.iter().flatten();
            owners.any(|other| other.kind == owner.kind && other.name == owner.name)
        };
        if !existing.as_ref().is_none_or(is_ours) {
            return Err(format!(
                "ConfigMap {name} does not belong to this HelmRelease; rename or delete it"
            ));
        }
        let map = ConfigMap {
            metadata: ObjectMeta {
                name: Some(name.clone()),
                owner_references: Some(vec![owner]),
                resource_version: existing.and_then(|metadata| metadata.resource_version),
                ..ObjectMeta::default()
            },
            data: Some(report.into_data()),
            ..ConfigMap::default()
        };
        let params = PostParams::default();
        let written = match map.metadata.resource_version {
            Some(_) => maps.replace(&name, &params, &map).await,
            None => maps.create(&params, &map).await,
        };
        written.map(drop).map_err(failed)
    }
}
