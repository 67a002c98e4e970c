//! Knows which of Helm's records exist, so that an unchanged release needs no runner.

use std::{collections::HashMap, sync::Arc, time::Duration};

use k8s_openapi::api::{
    authorization::v1::{ResourceAttributes, SubjectAccessReview, SubjectAccessReviewSpec},
    core::v1::Secret,
};
use kube::{
    Api,
    api::{ObjectMeta, PostParams},
};
use parking_lot::Mutex;
use pinnace_client::{Key, RawMetadata, watch::Change};
use pinnace_proto::{KnownRevision, Record, summarise};
use pinnace_record::{Release, SECRET_KEY, UNFINISHED_LABEL, parse_secret_name, secret_name};
use tokio::{sync::OnceCell, time::Instant};

use super::Cluster;
use crate::control::version_of;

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

struct Watched {
    stored: Stored,
    /// When it was made, if a runner's action on it has come to no verdict.
    unfinished_since: Option<i64>,
}

fn creation_second(metadata: &ObjectMeta) -> i64 {
    (metadata.creation_timestamp.as_ref()).map_or(0, |time| time.0.as_second())
}

type Review = (Instant, Arc<OnceCell<bool>>);

#[derive(Default)]
pub struct Records {
    /// By storage namespace and release name.
    stored: Mutex<HashMap<Key, Vec<Watched>>>,
    /// By account and storage namespace.
    reviews: Mutex<HashMap<(Key, String), Review>>,
}

fn identify(metadata: &ObjectMeta) -> Option<(Key, u64)> {
    let (release, revision) = parse_secret_name(metadata.name.as_ref()?)?;
    Some((Key::new(metadata.namespace.as_ref()?, release), revision))
}

impl Records {
    pub fn learn(&self, change: &Change<RawMetadata>) {
        let mut stored = self.stored.lock();
        let (metadata, exists) = match change {
            Change::Put(secret) | Change::Listed(secret) => (&secret.metadata, true),
            Change::Removed(secret) => (&secret.metadata, false),
            Change::Unavailable => return,
            Change::Complete(present) => {
                return stored.retain(|key, revisions| {
                    let secret = |one: &Watched| {
                        Key::new(&key.namespace, &secret_name(&key.name, one.stored.revision))
                    };
                    revisions.retain(|one| present.contains(&secret(one)));
                    !revisions.is_empty()
                });
            }
        };
        let Some((key, revision)) = identify(metadata) else {
            return;
        };
        let label = |key| metadata.labels.as_ref()?.get(key);
        let helms = label("owner").is_some_and(|owner| owner == "helm");
        let revisions = stored.entry(key.clone()).or_default();
        revisions.retain(|other| other.stored.revision != revision);
        if exists && helms {
            revisions.push(Watched {
                stored: Stored {
                    revision,
                    resource_version: version_of(metadata),
                },
                unfinished_since: label(UNFINISHED_LABEL).map(|_| creation_second(metadata)),
            });
        } else if revisions.is_empty() {
            stored.remove(&key);
        }
    }

    pub fn newest(&self, release: &Key) -> Option<Stored> {
        self.stored
            .lock()
            .get(release)?
            .iter()
            .map(|it| it.stored)
            .max()
    }

    /// Asks the API server whether `seen` is no longer the release's last write. An error counts as no.
    pub async fn is_outdated(cluster: &Cluster<'_>, release: &Key, seen: Option<Stored>) -> bool {
        let secrets = Api::<Secret>::namespaced(cluster.reader(), &release.namespace);
        let version_now = async |revision| {
            let name = secret_name(&release.name, revision);
            let found = secrets.get_metadata_opt(&name).await;
            found.map(|found| found.map(|secret| version_of(&secret.metadata)))
        };
        let revision = seen.map_or(0, |it| it.revision);
        let now = tokio::try_join!(
            version_now(revision),
            version_now(revision.saturating_add(1))
        );
        now.is_ok_and(|now| now != (seen.map(|it| it.resource_version), None))
    }

    /// Whether the newest record is unfinished, and was made during the life of this object.
    pub fn is_unfinished_work_of(&self, release: &Key, object: &ObjectMeta) -> bool {
        let stored = self.stored.lock();
        let newest = stored
            .get(release)
            .and_then(|all| all.iter().max_by_key(|it| it.stored));
        newest.and_then(|it| it.unfinished_since) >= Some(creation_second(object))
    }

    /// Reads a record on behalf of an account, or of an administrator if there is none.
    /// Gives nothing if the account could not read it itself, or on any error: a runner then looks, and reports.
    pub async fn read(
        &self,
        cluster: &Cluster<'_>,
        account: Option<Key>,
        release: &Key,
        revision: u64,
        known: &[KnownRevision],
    ) -> Option<Record> {
        if let Some(account) = account
            && !self
                .may_read_secrets(cluster, account, &release.namespace)
                .await
        {
            return None;
        }
        let secrets = Api::<Secret>::namespaced(cluster.reader(), &release.namespace);
        let Secret { metadata, data, .. } = secrets
            .get(&secret_name(&release.name, revision))
            .await
            .ok()?;
        let (known, algorithm) = (known.to_vec(), cluster.options().snapshot_digest_algo);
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
        cluster.compute(read).await
    }

    async fn may_read_secrets(&self, cluster: &Cluster<'_>, account: Key, namespace: &str) -> bool {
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
            let mut reviews = self.reviews.lock();
            reviews.retain(|_, (asked, _)| asked.elapsed() < REVIEW_LIFETIME);
            let review = reviews.entry((account, namespace.to_owned()));
            Arc::clone(&review.or_insert_with(|| (Instant::now(), Arc::default())).1)
        };
        let ask = || async {
            let review = SubjectAccessReview {
                spec,
                ..Default::default()
            };
            let answer = Api::all(cluster.reader())
                .create(&PostParams::default(), &review)
                .await;
            answer.is_ok_and(|review| review.status.is_some_and(|status| status.allowed))
        };
        *answer.get_or_init(ask).await
    }
}
