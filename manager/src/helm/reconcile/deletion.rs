//! Uninstalls a release whose HelmRelease is deleted or now names another. Needs no source or chart.

use k8s_openapi::api::core::v1::{Namespace, ServiceAccount};
use kube::Api;
use pinnace_api::helm_release::Snapshot;
use pinnace_decision::{End, Severity, Step, approval::Change, is_owner, left_behind, unfinished};
use pinnace_fleet::{Authority, ReservationError};

use super::Reconcile;
use crate::{
    control::{Event, Object},
    helm::{
        access::{self, AccessError},
        helm_chart, values,
    },
};

/// What says where, as whom and how to uninstall. No default may stand in for the whole of one.
const NEEDED_TO_UNINSTALL: [&str; 9] = [
    "spec",
    "spec.kubeConfig",
    "spec.serviceAccountName",
    "spec.suspend",
    "spec.releaseName",
    "spec.targetNamespace",
    "spec.storageNamespace",
    "spec.uninstall",
    "status",
];

impl Reconcile<'_> {
    pub(super) async fn finalise(&mut self) -> Result<End, End> {
        let object = self.cluster.object();
        if !object.has_finalizer() {
            return Ok(End::Suspended);
        }
        if !object.is_suspended() {
            let mut flaws = object.flaws().iter();
            if let Some(flaw) = flaws.find(|flaw| NEEDED_TO_UNINSTALL.contains(&&*flaw.path)) {
                return Ok(self.refuse_unreadable(flaw));
            }
            if !self.draft.status.storage_namespace.is_empty() || self.may_have_unfinished_work() {
                self.uninstall_or_abandon().await?;
                self.draft.forget_release();
            }
            let deleted = helm_chart::delete(&self.cluster, &mut self.draft).await;
            deleted.map_err(|obstacle| self.report(obstacle))?;
        }
        self.set_finalizer(false).await?;
        // Unless another finalizer holds the object, there is no status left to write.
        if object.metadata().finalizers.iter().flatten().count() == 1 {
            self.stored = self.draft.status.clone();
        }
        Ok(End::Suspended)
    }

    /// Uninstalls what this reconcile has installed for an object whose deletion overtook the finalizer.
    pub(super) async fn undo_unguarded_install(&mut self) {
        if self.cluster.object().has_finalizer()
            || !self.draft.pass.ran.contains(&Step::Install)
            || !self.cluster.was_deleted_under_finalizer().await
        {
            return;
        }
        tracing::info!("the HelmRelease was deleted as its finalizer was added; uninstalling");
        self.runners.allow_clean_up();
        self.materials.served = None;
        let uninstalled = self.perform(Step::Uninstall).await;
        self.runners.acknowledge();
        if uninstalled.is_err() {
            self.abandon("it was deleted as its finalizer was added", false);
        }
    }

    /// Whether a job that the status has never heard of may have left a release.
    fn may_have_unfinished_work(&self) -> bool {
        let (release, records) = (&self.draft.release, &self.helm.records);
        release.spec.kube_config.is_none()
            && records.is_unfinished_work_of(&self.storage_key(), &release.metadata)
    }

    async fn uninstall_or_abandon(&mut self) -> Result<(), End> {
        match access::resolve(&self.cluster).await {
            Ok(access) => self.materials.access = Some(access),
            Err(AccessError::Missing(cause)) => {
                self.abandon(&cause, false);
                return Ok(());
            }
            // Nothing was ever released, so a broken kubeconfig must not hold the object.
            Err(_) if self.draft.status.history.latest().is_none() => return Ok(()),
            Err(unusable) => return Err(self.report(unusable.into())),
        }
        // A delete hook's log may quote them.
        if let Ok(gathered) = values::gather(&self.cluster).await {
            self.materials.secrets = gathered.secrets;
        }
        // A warm runner's token outlives its account by some seconds, which must not decide this.
        if let Some(cause) = self.missing_account().await {
            let terminating = self.namespace_is_terminating().await;
            self.abandon(&cause, terminating);
            return Ok(());
        }
        let status = &self.draft.status;
        let never_released = status.history.latest().is_none()
            && status.last_release_revision == 0
            && !self.has_unreadable_history()
            && !self.may_have_unfinished_work();
        let outcome = self.uninstall_own().await;
        if outcome.is_ok() && self.draft.status.inventory.is_none() {
            return Ok(());
        }
        let terminating = self.namespace_is_terminating().await;
        let cause = match (self.refusal.take(), outcome) {
            (
                Some(
                    lost @ (ReservationError::NamespaceTerminating { .. }
                    | ReservationError::ServiceAccountMissing { .. }),
                ),
                _,
            ) => lost.to_string(),
            // Nothing was ever released, so a runner that cannot start or look must not hold the object.
            (_, Err(End::Backoff | End::Blocked | End::Costly))
                if never_released && self.observed.is_none() =>
            {
                return Ok(());
            }
            // Deleting a namespace also deletes the records and the account's rights, in no set order.
            (_, Ok(())) if terminating => "its records were deleted with the namespace".to_owned(),
            (_, outcome) => {
                return outcome.map_err(|end| if terminating { End::Blocked } else { end });
            }
        };
        self.abandon(&cause, terminating);
        Ok(())
    }

    /// Uninstalls the release in the status, if it exists and is this HelmRelease's to uninstall.
    pub(super) async fn uninstall_own(&mut self) -> Result<(), End> {
        let status = &self.draft.status;
        let (latest, legacy) = (status.history.latest(), status.last_release_revision > 0);
        let tried =
            status.last_attempted_release_action.is_some() || self.may_have_unfinished_work();
        if latest.is_none() && !legacy && !tried {
            return Ok(());
        }
        let placeholder =
            latest.is_some_and(Snapshot::is_placeholder) || self.has_unreadable_history();
        let recorded = legacy || (latest.is_some() && !placeholder);
        let records = self.observe().await?;
        let Some(newest) = records.first() else {
            return Ok(());
        };
        // Flux uninstalls only what its history knows. Ours would too, but for a lost runner.
        let lost =
            is_owner(&self.draft.release, newest) && (placeholder || unfinished(newest).is_some());
        if !(recorded || lost) || self.rival(Some(newest)).await?.is_some() {
            self.draft.status.inventory = None;
            return Ok(());
        }
        self.await_writer(Some(newest)).await?;
        if !matches!(newest.status.as_str(), "uninstalling" | "uninstalled") {
            self.gate(Change::Uninstall, Some(newest)).await?;
        }
        self.perform(Step::Uninstall).await
    }

    fn has_unreadable_history(&self) -> bool {
        let mut flaws = self.cluster.object().flaws().iter();
        flaws.any(|flaw| flaw.path == "status.history")
    }

    /// Says so if the release's account is known to be gone.
    pub(super) async fn missing_account(&self) -> Option<String> {
        let Authority::ServiceAccount(name) = &self.materials.access.as_ref()?.authority else {
            return None;
        };
        let home = self.draft.release.home();
        let accounts = Api::<ServiceAccount>::namespaced(self.cluster.reader(), home);
        let gone = accounts.get_metadata_opt(name).await.ok()?.is_none();
        gone.then(|| format!("ServiceAccount '{home}/{name}' not found"))
    }

    pub(super) async fn namespace_is_terminating(&self) -> bool {
        let namespace = Api::<Namespace>::all(self.cluster.reader())
            .get_metadata(self.draft.release.home())
            .await;
        namespace.is_ok_and(|namespace| namespace.metadata.deletion_timestamp.is_some())
    }

    /// Gives up on the uninstall, and says what stays where that will still be read.
    fn abandon(&mut self, cause: &str, terminating: bool) {
        self.draft
            .notices
            .retain(|notice| notice.severity != Severity::Error);
        let release = &self.draft.release;
        let going = (terminating && release.spec.kube_config.is_none()).then_some(release.home());
        let objects = left_behind(&self.draft.status, going);
        if objects.is_empty() {
            return tracing::info!(cause, "skipping Helm release uninstallation");
        }
        let message = format!(
            "HelmRelease {}/{} was deleted without an uninstall ({cause}). Left behind: {}",
            release.home(),
            release.name(),
            objects.join(", "),
        );
        let event = Event::new(Severity::Error, "ObjectsLeftBehind", message);
        self.cluster.publish_on_manager(event);
    }
}
