//! Uninstalls a release whose HelmRelease is deleted or now names another. Needs no source or chart.

use k8s_openapi::api::core::v1::{Namespace, ServiceAccount};
use kube::Api;
use pinnace_api::helm_release::Snapshot;
use pinnace_decision::{
    End, Notice, Severity, Step, approval::Change, is_owner, left_behind, unfinished,
};
use pinnace_fleet::{Authority, LeaseError};

use super::{Reconcile, has_finalizer};
use crate::inputs::{
    Obstacle,
    access::{self, AccessError},
    helm_chart, values,
};

impl Reconcile<'_> {
    pub(super) async fn finalise(&mut self) -> Result<End, End> {
        if !has_finalizer(&self.ledger.release) {
            return Ok(End::Suspended);
        }
        if !self.ledger.release.spec.suspend {
            if !self.ledger.status.storage_namespace.is_empty() {
                self.uninstall_or_abandon().await?;
                self.ledger.forget_release();
            }
            let deleted = helm_chart::delete(self.controller, &mut self.ledger).await;
            deleted.map_err(|obstacle| obstacle.report(&mut self.ledger))?;
        }
        self.set_finalizer(false).await?;
        // Unless another finalizer holds the object, there is no status left to write.
        if self
            .ledger
            .release
            .metadata
            .finalizers
            .iter()
            .flatten()
            .count()
            == 1
        {
            self.stored = Some(self.ledger.status.clone());
        }
        Ok(End::Suspended)
    }

    async fn uninstall_or_abandon(&mut self) -> Result<(), End> {
        match access::resolve(self.controller, &self.ledger.release).await {
            Ok(access) => self.access = Some(access),
            Err(AccessError::Missing(cause)) => {
                self.abandon(&cause, false);
                return Ok(());
            }
            // Nothing was ever released, so a broken kubeconfig must not hold the object.
            Err(_) if self.ledger.status.history.latest().is_none() => return Ok(()),
            Err(unusable) => return Err(Obstacle::from(unusable).report(&mut self.ledger)),
        }
        // A delete hook's log may quote them.
        if let Ok(composed) = values::gather(self.controller, &self.ledger.release).await {
            self.secrets = composed.secrets;
        }
        // A warm runner's token outlives its account by some seconds, which must not decide this.
        if let Some(cause) = self.missing_account().await {
            let terminating = self.namespace_is_terminating().await;
            self.abandon(&cause, terminating);
            return Ok(());
        }
        let outcome = self.uninstall_own().await;
        if outcome.is_ok() && self.ledger.status.inventory.is_none() {
            return Ok(());
        }
        let terminating = self.namespace_is_terminating().await;
        let cause = match (self.refusal.take(), outcome) {
            (
                Some(
                    lost @ (LeaseError::NamespaceTerminating { .. }
                    | LeaseError::ServiceAccountMissing { .. }),
                ),
                _,
            ) => lost.to_string(),
            (Some(_), _) if self.ledger.status.history.latest().is_none() => return Ok(()),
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
        let status = &self.ledger.status;
        let (latest, legacy) = (status.history.latest(), status.last_release_revision > 0);
        if latest.is_none() && !legacy && status.last_attempted_release_action.is_none() {
            return Ok(());
        }
        let placeholder = latest.is_some_and(Snapshot::is_placeholder);
        let recorded = legacy || (latest.is_some() && !placeholder);
        let records = self.observe().await?;
        let Some(newest) = records.first() else {
            return Ok(());
        };
        // Flux uninstalls only what its history knows. Ours would too, but for a lost runner.
        let lost =
            is_owner(&self.ledger.release, newest) && (placeholder || unfinished(newest).is_some());
        if !(recorded || lost) || self.rival(Some(newest)).await?.is_some() {
            self.ledger.status.inventory = None;
            return Ok(());
        }
        self.await_writer(Some(newest)).await?;
        if !matches!(newest.status.as_str(), "uninstalling" | "uninstalled") {
            self.gate(Change::Uninstall, Some(newest)).await?;
        }
        self.perform(Step::Uninstall).await
    }

    /// Says so if the release's account is known to be gone.
    pub(super) async fn missing_account(&self) -> Option<String> {
        let Authority::ServiceAccount(name) = &self.access.as_ref()?.authority else {
            return None;
        };
        let home = self.ledger.release.home();
        let accounts = Api::<ServiceAccount>::namespaced(self.controller.client.clone(), home);
        let gone = accounts.get_metadata_opt(name).await.ok()?.is_none();
        gone.then(|| format!("ServiceAccount '{home}/{name}' not found"))
    }

    pub(super) async fn namespace_is_terminating(&self) -> bool {
        let namespace = Api::<Namespace>::all(self.controller.client.clone())
            .get_metadata(self.ledger.release.home())
            .await;
        namespace.is_ok_and(|namespace| namespace.metadata.deletion_timestamp.is_some())
    }

    /// Gives up on the uninstall, and says what stays where that will still be read.
    fn abandon(&mut self, cause: &str, terminating: bool) {
        self.ledger
            .notices
            .retain(|notice| notice.severity != Severity::Error);
        let (release, options) = (&self.ledger.release, &self.controller.options);
        let going =
            Some(release.home()).filter(|_| terminating && release.spec.kube_config.is_none());
        let objects = left_behind(&self.ledger.status, going);
        if objects.is_empty() {
            return tracing::info!(cause, "skipping Helm release uninstallation");
        }
        let message = format!(
            "HelmRelease {}/{} was deleted without an uninstall ({cause}). Left behind: {}",
            release.home(),
            release.name(),
            objects.join(", "),
        );
        let notice = Notice {
            severity: Severity::Error,
            reason: "ObjectsLeftBehind",
            message,
            about: None,
            log: None,
        };
        self.controller
            .events
            .publish_own(options.own_namespace(), &notice);
    }
}
