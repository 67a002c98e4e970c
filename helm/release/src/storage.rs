//! A release's records, in Helm's Secrets.
//!
//! The Secrets' metadata is listed once, and a body is read only when it is needed. Every update
//! carries the `resourceVersion` last seen, so a writer that has lost its record cannot write.

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use futures::future::try_join_all;
use parking_lot::Mutex;
use pinnace_record::{
    Labels, Release, SECRET_KEY, SECRET_TYPE, Status, Time, Unfinished, Write, parse_secret_name,
    secret_name, secret_selector,
};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::cluster::{Call, Cluster};
use crate::error::{During, Error, Result, blocking};
use crate::object::{Address, Resource};
use crate::traces::Traces;

/// A record as it is stored.
pub struct Stored {
    /// The revision.
    pub release: Release,
    /// All labels of its Secret.
    pub labels: Labels,
    /// Of its Secret.
    pub resource_version: String,
    pub(crate) traces: Traces,
    uid: String,
    /// Tells our own writes from another writer's.
    payload: Arc<String>,
}

/// A record in the form in which the API takes it.
pub(crate) struct Encoded {
    release: Release,
    payload: Arc<String>,
}

impl Encoded {
    /// Fails if the record is too large for a Secret.
    pub fn new(release: Release) -> Result<Self> {
        let payload = Arc::new(BASE64_STANDARD.encode(release.encode()?));
        Ok(Self { release, payload })
    }

    pub async fn of(release: &Release) -> Result<Self> {
        let release = release.clone();
        blocking(move || Self::new(release)).await
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Secret {
    metadata: Metadata,
    data: BTreeMap<String, String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    name: String,
    uid: String,
    resource_version: String,
    labels: Labels,
    annotations: Labels,
}

#[derive(Deserialize)]
struct SecretList {
    items: Option<Vec<Secret>>,
}

#[derive(Default)]
struct State {
    statuses: BTreeMap<u64, Status>,
    loaded: BTreeMap<u64, Arc<Stored>>,
    written: BTreeMap<u64, Arc<Stored>>,
}

pub(crate) struct Storage {
    cluster: Cluster,
    secrets: Address,
    name: String,
    state: Mutex<State>,
}

impl Storage {
    pub async fn open(cluster: Cluster, namespace: &str, name: &str) -> Result<Self> {
        let storage = Self {
            cluster,
            secrets: Address::new(Resource::core("Secret", "secrets"), namespace, ""),
            name: name.to_owned(),
            state: Mutex::default(),
        };
        let newest = storage
            .list_from(Call::get(&storage.secrets).query("resourceVersion", "0"))
            .await?;
        if !storage.is_newest(newest).await? {
            storage.list().await?;
        }
        Ok(storage)
    }

    /// Whether a listed revision, with its `resourceVersion`, is still the release's last write.
    ///
    /// A consistent list makes the server read every Secret of the namespace from etcd, or wait for
    /// its cache. So the list comes from that cache, and two consistent reads show whether it lags.
    async fn is_newest(&self, listed: Option<(u64, String)>) -> Result<bool> {
        let (version, listed) =
            listed.map_or((0, None), |(version, listed)| (version, Some(listed)));
        let is_loaded = self.state.lock().loaded.contains_key(&version);
        let current = async {
            if is_loaded {
                return self.resource_version(version).await;
            }
            match self.get(version).await {
                Err(error) if error.is_corrupt() => Ok(None),
                stored => Ok(stored?.map(|stored| stored.resource_version.clone())),
            }
        };
        let (current, next) =
            tokio::try_join!(current, self.resource_version(version.saturating_add(1)))?;
        Ok(current == listed && next.is_none())
    }

    async fn resource_version(&self, version: u64) -> Result<Option<String>> {
        let address = self.address(version);
        let secret = self
            .cluster
            .api()
            .find::<Secret>(Call::get(&address).metadata_only())
            .await;
        let secret = secret
            .during(|| format!("get: failed to get {:?}", address.name))
            .map_err(Error::access)?;
        Ok(secret.map(|secret| secret.metadata.resource_version))
    }

    /// Whether another writer has added a revision after the newest that is known.
    pub async fn is_overtaken(&self) -> Result<bool> {
        let Some((newest, _)) = self.history().pop() else {
            return Ok(false);
        };
        let next = self.resource_version(newest.saturating_add(1)).await?;
        Ok(next.is_some())
    }

    /// Whether the API server answers from its storage.
    pub async fn is_reachable(&self) -> bool {
        let read = self.resource_version(0).await;
        !read.is_err_and(|error| error.api().is_some_and(|answer| answer.outage))
    }

    /// Learns which revisions exist, and keeps the decoded ones that have not changed.
    pub async fn list(&self) -> Result<()> {
        self.list_from(Call::get(&self.secrets)).await.map(drop)
    }

    /// Returns the newest revision and its `resourceVersion`.
    async fn list_from(&self, call: Call) -> Result<Option<(u64, String)>> {
        let call = call.query("labelSelector", &secret_selector(&self.name));
        let list: SecretList = (self.cluster.api().fetch(call.metadata_list()).await)
            .during(|| "query: failed to query with labels")
            .map_err(Error::access)?;
        let mut known = std::mem::take(&mut *self.cluster.recent_records());
        let mut state = self.state.lock();
        known.extend(std::mem::take(&mut state.loaded).into_values());
        state.statuses.clear();
        let mut newest = None;
        for Secret { metadata, .. } in list.items.unwrap_or_default() {
            let parsed = parse_secret_name(&metadata.name).filter(|(name, _)| *name == self.name);
            let Some((_, version)) = parsed else { continue };
            state
                .statuses
                .insert(version, status_label(&metadata.labels));
            let same = known.iter().find(|stored| {
                stored.uid == metadata.uid && stored.resource_version == metadata.resource_version
            });
            state
                .loaded
                .extend(same.map(|stored| (version, stored.clone())));
            newest = newest.max(Some((version, metadata.resource_version)));
        }
        Ok(newest)
    }

    /// Every revision, oldest first.
    pub fn history(&self) -> Vec<(u64, Status)> {
        self.state.lock().statuses.clone().into_iter().collect()
    }

    pub fn written(&self) -> Vec<Arc<Stored>> {
        self.state.lock().written.values().rev().cloned().collect()
    }

    pub async fn newest(&self) -> Result<Option<Arc<Stored>>> {
        match self.history().last() {
            Some((version, _)) => self.get(*version).await,
            None => Ok(None),
        }
    }

    pub async fn get(&self, version: u64) -> Result<Option<Arc<Stored>>> {
        {
            let state = self.state.lock();
            if state.loaded.contains_key(&version) || !state.statuses.contains_key(&version) {
                return Ok(state.loaded.get(&version).cloned());
            }
        }
        let address = self.address(version);
        let read = async {
            match self.cluster.api().find(Call::get(&address)).await? {
                Some(secret) => blocking(move || decode(secret)).await.map(Some),
                None => Ok(None),
            }
        };
        let stored = (read.await)
            .during(|| format!("get: failed to get {:?}", address.name))
            .map_err(Error::access)?;
        Ok(stored.map(|stored| self.remember(version, stored)))
    }

    /// Stores a new revision, or the next state of `previous`.
    ///
    /// After a transient error the write may have happened all the same. Calling again with the
    /// same arguments finds that out.
    pub async fn put(
        &self,
        record: &Encoded,
        carried: &Labels,
        traces: &Traces,
        previous: Option<&Stored>,
    ) -> Result<Arc<Stored>> {
        let version = record.release.version;
        let address = self.address(version);
        let api = self.cluster.api();
        let (write, step) = match previous {
            Some(_) => (Write::Update, "update: failed to update"),
            None => (Write::Create, "create: failed to create"),
        };
        let mut secret = json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "type": SECRET_TYPE,
            "metadata": {
                "name": address.name,
                "labels": record.release.secret_labels(carried, write, Time::now()),
                "annotations": traces.annotations(),
            },
            "data": {SECRET_KEY: *record.payload},
        });
        let mut expected = previous.map(|stored| stored.resource_version.clone());
        let written = loop {
            let call = if let Some(resource_version) = expected.take() {
                secret["metadata"]["resourceVersion"] = Value::String(resource_version);
                Call::replace(&address, &secret)
            } else {
                Call::create(&address, &secret)
            };
            match api.fetch::<Secret>(call.metadata_only()).await {
                Ok(written) => break written.metadata,
                Err(error)
                    if error.is_conflict() || (error.is_not_found() && previous.is_some()) => {}
                Err(error) => return Err(Error::from(error).during(step)),
            }
            let found = api
                .find::<Secret>(Call::get(&address))
                .await
                .during(|| step)?;
            let found = found.unwrap_or_default();
            let payload = found.data.get(SECRET_KEY);
            let labelled = |(key, value)| found.metadata.labels.get(key) == Some(value);
            if payload == Some(&*record.payload) && carried.iter().all(labelled) {
                break found.metadata;
            }
            // Only a change to the Secret's metadata, as by a backup tool, may be written over.
            let ours = payload == Some(&*record.payload)
                || previous.is_some_and(|stored| payload == Some(&*stored.payload));
            if !ours {
                return Err(Error::Conflict(format!(
                    "another operation (install/upgrade/rollback) is in progress: \
                     revision {version} was changed by another writer"
                )));
            }
            expected = Some(found.metadata.resource_version);
        };
        let stored = Stored::new(record.release.clone(), written, record.payload.clone());
        let stored = self.remember(version, stored);
        self.note_written(stored.clone());
        Ok(stored)
    }

    /// Deletes records and forgets them.
    pub async fn delete(&self, versions: &[u64]) -> Result<()> {
        try_join_all(versions.iter().map(|version| self.delete_one(*version))).await?;
        Ok(())
    }

    async fn delete_one(&self, version: u64) -> Result<()> {
        let call = Call::delete(&self.address(version), &json!({}));
        self.cluster.api().find::<Value>(call).await?;
        let mut state = self.state.lock();
        state.statuses.remove(&version);
        state.loaded.remove(&version);
        Ok(())
    }

    /// Counts a record as written although it is only about to be deleted.
    pub fn note_written(&self, stored: Arc<Stored>) {
        self.state
            .lock()
            .written
            .insert(stored.release.version, stored);
    }

    fn remember(&self, version: u64, stored: Stored) -> Arc<Stored> {
        let stored = Arc::new(stored);
        let mut state = self.state.lock();
        state.statuses.insert(version, stored.release.info.status);
        state.loaded.insert(version, stored.clone());
        stored
    }

    fn address(&self, version: u64) -> Address {
        self.secrets.sibling(&secret_name(&self.name, version))
    }
}

/// The next action is most often on the same release.
impl Drop for Storage {
    fn drop(&mut self) {
        let loaded = std::mem::take(&mut self.state.lock().loaded);
        *self.cluster.recent_records() = loaded.into_values().rev().take(3).collect();
    }
}

impl Stored {
    fn new(release: Release, metadata: Metadata, payload: Arc<String>) -> Self {
        Self {
            release,
            traces: Traces::read(&metadata.annotations),
            labels: metadata.labels,
            resource_version: metadata.resource_version,
            uid: metadata.uid,
            payload,
        }
    }

    /// How far its action got, if that has come to no verdict.
    pub fn unfinished(&self) -> Option<Unfinished> {
        Unfinished::of(&self.labels, self.release.version)
    }

    /// Whether it is known that none of its values came from a Secret.
    pub(crate) fn has_public_values(&self) -> bool {
        let label = self.labels.get(pinnace_record::PUBLIC_VALUES_LABEL);
        label.is_some_and(|revision| revision.parse() == Ok(self.release.version))
    }
}

fn decode(mut secret: Secret) -> Result<Stored> {
    let unreadable = |error: &dyn std::error::Error| Error::Corrupt(error.to_string());
    let payload = secret.data.remove(SECRET_KEY).unwrap_or_default();
    let bytes = BASE64_STANDARD
        .decode(&payload)
        .map_err(|error| unreadable(&error))?;
    let release = Release::decode(&bytes).map_err(|error| unreadable(&error))?;
    if secret_name(&release.name, release.version) != secret.metadata.name {
        let (name, version) = (&release.name, release.version);
        return Err(Error::Corrupt(format!(
            "it holds revision {version} of release {name:?}"
        )));
    }
    Ok(Stored::new(release, secret.metadata, Arc::new(payload)))
}

fn status_label(labels: &Labels) -> Status {
    labels
        .get("status")
        .and_then(|word| Status::parse(word))
        .unwrap_or_default()
}
