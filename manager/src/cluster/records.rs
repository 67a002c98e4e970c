//! Knows which of Helm's records exist, so that an unchanged release needs no runner.

use std::{collections::HashMap, sync::Arc, time::Duration};

use k8s_openapi::api::{
    authorization::v1::{ResourceAttributes, SubjectAccessReview, SubjectAccessReviewSpec},
    core::v1::Secret,
};
use kube::{
    Api,
    api::{ObjectMeta, PostParams},
    core::PartialObjectMeta,
};
use parking_lot::Mutex;
use pinnace_proto::{KnownRevision, Record, summarise};
use pinnace_record::{Release, SECRET_KEY, parse_secret_name, secret_name};
use tokio::{sync::OnceCell, time::Instant};

use super::{Key, version_of, watch::Change};
use crate::controller::Controller;

/// How long an answer about an account's rights is reused.
const REVIEW_LIFETIME: Duration = Duration::from_secs(10);

/// One stored revision.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub struct Stored {
    pub revision: u64,
    pub resource_version: u64,
}

impl From<&Record> for Stored {
    fn from(record: &Record) -> Self {
        Self {
            revision: record.version,
            resource_version: record.resource_version.parse().unwrap_or_default(),
        }
    }
}

type Review = (Instant, Arc<OnceCell<bool>>);

#[derive(Default)]
pub struct Records {
    /// By storage namespace and release name.
    stored: Mutex<HashMap<Key, Vec<Stored>>>,
    /// By account and storage namespace.
    reviews: Mutex<HashMap<(Key, String), Review>>,
}

fn identify(metadata: &ObjectMeta) -> Option<(Key, u64)> {
    let (release, revision) = parse_secret_name(metadata.name.as_ref()?)?;
    Some((Key::new(metadata.namespace.as_ref()?, release), revision))
}

impl Records {
    pub(super) fn learn<K>(&self, change: &Change<PartialObjectMeta<K>>) {
        let mut stored = self.stored.lock();
        let (metadata, exists) = match change {
            Change::Put(secret) | Change::Listed(secret) => (&secret.metadata, true),
            Change::Removed(secret) => (&secret.metadata, false),
            Change::Complete(present) => {
                return stored.retain(|key, revisions| {
                    let secret = |one: &Stored| {
                        Key::new(&key.namespace, &secret_name(&key.name, one.revision))
                    };
                    revisions.retain(|one| present.contains(&secret(one)));
                    !revisions.is_empty()
                });
            }
        };
        let Some((key, revision)) = identify(metadata) else {
            return;
        };
        let helms = metadata
            .labels
            .as_ref()
            .and_then(|labels| labels.get("owner"))
            .is_some_and(|owner| owner == "helm");
        let revisions = stored.entry(key.clone()).or_default();
        revisions.retain(|other| other.revision != revision);
        if exists && helms {
            revisions.push(Stored {
                revision,
                resource_version: version_of(metadata),
            });
        } else if revisions.is_empty() {
            stored.remove(&key);
        }
    }

    pub fn newest(&self, release: &Key) -> Option<Stored> {
        self.stored.lock().get(release)?.iter().max().copied()
    }
}

impl Controller {
    /// Reads a record on behalf of an account, or of an administrator if there is none.
    /// Gives nothing if the account could not read it itself, or on any error: a runner then looks, and reports.
    pub async fn read_record(
        &self,
        account: Option<Key>,
        release: &Key,
        revision: u64,
        known: &[KnownRevision],
    ) -> Option<Record> {
        if let Some(account) = account
            && !self.may_read_secrets(account, &release.namespace).await
        {
            return None;
        }
        let secrets = Api::<Secret>::namespaced(self.client.clone(), &release.namespace);
        let Secret { metadata, data, .. } = secrets
            .get(&secret_name(&release.name, revision))
            .await
            .ok()?;
        let (known, algorithm) = (known.to_vec(), self.options.snapshot_digest_algo);
        let read = move || {
            let release = Release::decode_light(&data?.get(SECRET_KEY)?.0).ok()?;
            Some(summarise(
                &release,
                &metadata.labels?,
                &metadata.resource_version?,
                &known,
                algorithm,
                "",
            ))
        };
        tokio::task::spawn_blocking(read).await.ok()?
    }

    async fn may_read_secrets(&self, account: Key, namespace: &str) -> bool {
        let spec = SubjectAccessReviewSpec {
            user: Some(format!(
                "system:serviceaccount:{}:{}",
                account.namespace, account.name
            )),
            groups: Some(vec![
                "system:authenticated".to_owned(),
                "system:serviceaccounts".to_owned(),
                format!("system:serviceaccounts:{}", account.namespace),
            ]),
            resource_attributes: Some(ResourceAttributes {
                namespace: Some(namespace.to_owned()),
                verb: Some("get".to_owned()),
                resource: Some("secrets".to_owned()),
                ..Default::default()
            }),
            ..Default::default()
        };
        let answer = {
            let mut reviews = self.records.reviews.lock();
            reviews.retain(|_, (asked, _)| asked.elapsed() < REVIEW_LIFETIME);
            let review = reviews.entry((account, namespace.to_owned()));
            Arc::clone(&review.or_insert_with(|| (Instant::now(), Arc::default())).1)
        };
        let ask = || async {
            let review = SubjectAccessReview {
                spec,
                ..Default::default()
            };
            let answer = Api::all(self.client.clone())
                .create(&PostParams::default(), &review)
                .await;
            answer.is_ok_and(|review| review.status.is_some_and(|status| status.allowed))
        };
        *answer.get_or_init(ask).await
    }
}
