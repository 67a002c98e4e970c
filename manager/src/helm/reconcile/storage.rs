//! Learns what Helm's storage holds, by the cheapest means that is sound, and who may write it.

use pinnace_api::{
    Duration,
    conditions::{RECONCILING, Truth},
};
use pinnace_client::{Key, explain};
use pinnace_decision::{End, Next, Severity, State, Step, job, other_owner};
use pinnace_fleet::{Authority, Fence};
use pinnace_proto::{Expectation, Record};
use pinnace_record::{OWNER_NAME_LABEL, owner_labels, shorten_name};

use super::Reconcile;
use crate::{
    control::Object,
    helm::{
        ReleaseObject,
        records::{Records, Stored},
    },
};

/// What is remembered of a release's newest record.
#[derive(Default)]
pub(super) enum LastSeen {
    /// Nothing has been written through this manager, so its watch is as good as a list.
    #[default]
    Untouched,
    /// A runner, or a read on the account's behalf, saw this.
    Known(Key, Option<Box<Record>>),
    /// A job may have written something that the watch has yet to show.
    Unknown,
}

impl Reconcile<'_> {
    /// The storage namespace and name of the release in hand.
    pub(super) fn storage_key(&self) -> Key {
        let target = job::target(&self.draft.release, &self.draft.status);
        Key {
            namespace: target.storage_namespace,
            name: target.name,
        }
    }

    /// The newest record and, if a runner looked, those in the history.
    pub(super) async fn observe(&mut self) -> Result<Vec<Record>, End> {
        if self.observed.is_none() {
            if let Ok(newest) = self.observe_quietly().await {
                return Ok(newest.into_iter().collect());
            }
            self.perform(Step::Inspect).await?;
        }
        self.observed.clone().ok_or(End::Backoff)
    }

    /// The newest record, if it can be known without a runner.
    async fn observe_quietly(&mut self) -> Result<Option<Record>, ()> {
        let (records, key) = (&self.helm.records, self.storage_key());
        let account = match self
            .materials
            .access
            .as_ref()
            .map(|access| &access.authority)
        {
            Some(Authority::ServiceAccount(name)) => {
                Some(Key::new(self.draft.release.home(), name))
            }
            Some(Authority::ClusterAdmin) => None,
            Some(Authority::Remote { .. }) | None => return Err(()),
        };
        if self
            .cluster
            .options()
            .scope()
            .is_some_and(|watched| watched != key.namespace)
        {
            return Err(());
        }
        let watched = records.newest(&key);
        let newest = match (&self.memory.storage, watched) {
            (LastSeen::Known(seen, record), _) if *seen == key => {
                let agrees = record.as_deref().map(Stored::from) == watched;
                return if agrees {
                    Ok(record.as_deref().cloned())
                } else {
                    Err(())
                };
            }
            (LastSeen::Unknown, _) => return Err(()),
            (_, None) => None,
            (_, Some(Stored { revision, .. })) => {
                let known = job::known(&self.draft.status);
                Some(
                    records
                        .read(&self.cluster, account, &key, revision, &known)
                        .await
                        .ok_or(())?,
                )
            }
        };
        self.memory.storage = LastSeen::Known(key, newest.clone().map(Box::new));
        Ok(newest)
    }

    /// The newest record that the next step was decided on.
    pub(super) fn expectation(&self) -> Option<Expectation> {
        match (&self.observed, &self.memory.storage) {
            (Some(records), _) => Some(Expectation::of(records.first())),
            (None, LastSeen::Known(_, newest)) => Some(Expectation::of(newest.as_deref())),
            (None, LastSeen::Untouched | LastSeen::Unknown) => None,
        }
    }

    /// Notes what a job saw of storage.
    pub(super) fn remember(&mut self, records: Option<Vec<Record>>) {
        self.memory.storage = match (&records, &self.draft.release.spec.kube_config) {
            (Some(records), None) => {
                LastSeen::Known(self.storage_key(), records.first().cloned().map(Box::new))
            }
            _ => LastSeen::Unknown,
        };
        self.observed = records;
    }

    /// Whether a decision rests on more than a quiet look can show, such as the rollback target.
    pub(super) async fn needs_closer_look(
        &self,
        state: State,
        next: Next,
        newest: Option<&Record>,
    ) -> bool {
        if self.observed.is_some() {
            return false;
        }
        match next {
            Next::Run(_) => matches!(
                state,
                State::Failed | State::Interrupted(_) | State::Uninstalling
            ),
            Next::Pause => false,
            // Whoever asks may have changed the record just before, and the watch may lag.
            Next::Done | Next::Stall(_) => {
                let draft = &self.draft;
                let is_edited = draft.status.observed_generation != draft.release.generation();
                let (key, seen) = (self.storage_key(), newest.map(Stored::from));
                (is_edited || draft.is_requested())
                    && Records::is_outdated(&self.cluster, &key, seen).await
            }
        }
    }

    /// Ends the reconcile unless whoever wrote this unfinished record has provably stopped.
    pub(super) async fn await_writer(&mut self, record: Option<&Record>) -> Result<(), End> {
        let Some(record) = record else { return Ok(()) };
        let Fence::Running { recheck_after, who } = self.runners.fence(&record.labels).await else {
            return Ok(());
        };
        let message = format!(
            "Revision {} is {}: waiting until its writer {who} has stopped",
            record.version, record.status
        );
        self.draft
            .set(RECONCILING, Truth::True, "Progressing", &message);
        Err(End::AwaitWriter(Duration(recheck_after)))
    }

    /// The other HelmRelease that the record names as its owner, if that one still wants the release.
    pub(super) async fn rival(&mut self, record: Option<&Record>) -> Result<Option<Key>, End> {
        let release = &self.draft.release;
        let live = record.filter(|record| record.status != "uninstalled");
        let Some((namespace, label)) = live.and_then(|record| other_owner(release, record)) else {
            return Ok(None);
        };
        let storage = self.storage_key();
        let claims = |other: &&ReleaseObject| {
            let other = &other.release;
            let (status, name) = (
                other.status.clone().unwrap_or_default(),
                shorten_name(&other.release_name()),
            );
            let held = job::target(other, &status);
            owner_labels(namespace, other.name())
                .get(OWNER_NAME_LABEL)
                .is_some_and(|own| own == label)
                && other.spec.kube_config.is_some() == release.spec.kube_config.is_some()
                && [
                    Key::new(other.storage_namespace(), &name),
                    Key::new(&held.storage_namespace, &held.name),
                ]
                .contains(&storage)
        };
        if let Some(owner) = self.cluster.sibling(&Key::new(namespace, label)) {
            return Ok(claims(&&*owner).then(|| owner.key()));
        }
        // The owner may be gone, in another shard, or have a name too long for a label.
        match self.cluster.list_siblings(namespace).await {
            Ok(others) => Ok(others.iter().find(claims).map(Object::key)),
            Err(error) => {
                let message = format!(
                    "Could not determine the release's owner: {}",
                    explain(&error)
                );
                self.draft
                    .report_obstacle(Severity::Error, "StateError", message);
                Err(End::Backoff)
            }
        }
    }
}
