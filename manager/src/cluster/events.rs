//! Publishes events to the API server and notification-controller, without holding up a reconcile.

use std::{
    collections::{BTreeMap, HashMap},
    hash::{BuildHasher, RandomState},
    sync::Arc,
    time::Duration,
};

use jiff::Timestamp;
use k8s_openapi::{
    api::core::v1::{Event, EventSource, ObjectReference},
    apimachinery::pkg::apis::meta::v1::Time,
};
use kube::{
    Api, Client,
    api::{ApiResource, ObjectMeta, Patch, PatchParams, PostParams},
};
use parking_lot::Mutex;
use pinnace_api::{conditions::shorten, helm_release::HelmRelease, names};
use pinnace_decision::{Notice, Severity};
use serde_json::json;
use tokio::{sync::Semaphore, time::Instant};
use tokio_util::task::TaskTracker;

use super::{explain, notifications::Notifier};
use crate::process::HOSTNAME;

/// Deliveries that may be waiting. Beyond that, events are only logged.
const BACKLOG: usize = 4096;
/// Writes to the API server at once.
const WRITERS: usize = 4;
/// An identical event within this time raises the count of the first.
const REPEAT_WINDOW: Duration = Duration::from_mins(30);
const MAX_MESSAGE: usize = 32_768;

pub struct Events {
    shared: Arc<Shared>,
    tasks: TaskTracker,
}

struct Shared {
    client: Client,
    notifier: Option<Notifier>,
    writers: Semaphore,
    hasher: RandomState,
    recent: Mutex<HashMap<u64, Sent>>,
}

#[derive(Clone)]
struct Sent {
    first: Instant,
    nanoseconds: i128,
    count: i32,
}

impl Events {
    pub fn start(client: Client, receiver: &str) -> anyhow::Result<Self> {
        let notifier = Some(receiver)
            .filter(|url| !url.is_empty())
            .map(Notifier::new)
            .transpose()?;
        let (writers, hasher, recent) = (
            Semaphore::new(WRITERS),
            RandomState::new(),
            Mutex::default(),
        );
        Ok(Self {
            shared: Arc::new(Shared {
                client,
                notifier,
                writers,
                hasher,
                recent,
            }),
            tasks: TaskTracker::new(),
        })
    }

    /// Publishes an event about a release.
    pub fn publish(&self, resource: &ApiResource, release: &HelmRelease, notice: &Notice) {
        let own = release.metadata.annotations.iter().flatten();
        let mut annotations: BTreeMap<_, _> = own
            .filter(|(key, _)| key.starts_with("event.toolkit.fluxcd.io/"))
            .map(|(key, value)| (key.clone(), value.clone()))
            .collect();
        if let Some(about) = &notice.about {
            let facts = [
                ("revision", &about.chart.version),
                ("token", &about.config_digest),
                ("app-version", &about.chart.app_version),
                ("oci-digest", &about.chart.oci_digest),
            ];
            let known = facts.into_iter().filter(|(_, value)| !value.is_empty());
            annotations.extend(
                known.map(|(key, value)| (format!("{}/{key}", resource.group), value.clone())),
            );
        }
        let metadata = &release.metadata;
        let object = ObjectReference {
            api_version: Some(resource.api_version.clone()),
            kind: Some(resource.kind.clone()),
            namespace: metadata.namespace.clone(),
            name: metadata.name.clone(),
            uid: metadata.uid.clone(),
            resource_version: metadata.resource_version.clone(),
            field_path: None,
        };
        self.send(
            object,
            annotations,
            notice,
            notice.severity != Severity::Trace,
        );
    }

    /// Publishes an event about the manager's own pod, for news that must outlive a release's namespace.
    pub fn publish_own(&self, namespace: &str, notice: &Notice) {
        let object = ObjectReference {
            api_version: Some("v1".to_owned()),
            kind: Some("Pod".to_owned()),
            namespace: Some(namespace.to_owned()),
            name: Some(HOSTNAME.clone()),
            ..Default::default()
        };
        self.send(object, BTreeMap::new(), notice, false);
    }

    pub async fn flush(&self) {
        self.tasks.close();
        self.tasks.wait().await;
    }

    fn send(
        &self,
        object: ObjectReference,
        annotations: BTreeMap<String, String>,
        notice: &Notice,
        post: bool,
    ) {
        let Notice {
            severity,
            reason,
            message,
            ..
        } = notice;
        if *severity == Severity::Error {
            tracing::error!(error = message, "{reason}");
        } else {
            tracing::info!(reason, "{message}");
        }
        if self.tasks.len() >= BACKLOG {
            return tracing::error!(
                reason,
                "too many events are waiting; this one is only logged"
            );
        }
        let now = Timestamp::now();
        let event = Event {
            metadata: ObjectMeta {
                namespace: object.namespace.clone(),
                annotations: Some(annotations).filter(|all| !all.is_empty()),
                ..Default::default()
            },
            involved_object: object,
            type_: Some(
                if *severity == Severity::Error {
                    "Warning"
                } else {
                    "Normal"
                }
                .to_owned(),
            ),
            reason: Some((*reason).to_owned()),
            message: Some(shorten(message, MAX_MESSAGE)),
            source: Some(EventSource {
                component: Some(names::CONTROLLER.to_owned()),
                host: None,
            }),
            reporting_component: Some(names::CONTROLLER.to_owned()),
            first_timestamp: Some(Time(now)),
            last_timestamp: Some(Time(now)),
            ..Default::default()
        };
        let (shared, sent) = (Arc::clone(&self.shared), self.shared.tally(&event, now));
        let log = notice.log.clone();
        let notifier = shared.notifier.as_ref().filter(|_| post);
        let place = notifier.map(Notifier::queue);
        self.tasks.spawn(async move {
            let posting = async {
                if let Some((notifier, place)) = shared.notifier.as_ref().zip(place) {
                    notifier.post(&event, place).await;
                }
            };
            let (stored, ()) = tokio::join!(shared.store(&event, sent, log), posting);
            // A terminating namespace takes no events, which is no fault.
            if let Err(error) = stored.map_err(|error| explain(&error))
                && !error.contains("is being terminated")
            {
                tracing::error!(error, "cannot store an event");
            }
        });
    }
}

impl Shared {
    fn tally(&self, event: &Event, now: Timestamp) -> Sent {
        let identity = (
            &event.involved_object.uid,
            &event.reason,
            &event.message,
            &event.metadata.annotations,
        );
        let mut recent = self.recent.lock();
        if recent.len() >= BACKLOG {
            recent.clear();
        }
        let fresh = Sent {
            first: Instant::now(),
            nanoseconds: now.as_nanosecond(),
            count: 0,
        };
        let sent = recent
            .entry(self.hasher.hash_one(identity))
            .or_insert_with(|| fresh.clone());
        if sent.first.elapsed() > REPEAT_WINDOW {
            *sent = fresh;
        }
        sent.count += 1;
        sent.clone()
    }

    /// The log is no part of `event`, so that it is neither posted nor keeps a repeat from counting as one.
    async fn store(&self, event: &Event, sent: Sent, log: Option<String>) -> kube::Result<()> {
        let _turn = self.writers.acquire().await;
        let events = Api::<Event>::namespaced(
            self.client.clone(),
            event.metadata.namespace.as_deref().unwrap_or_default(),
        );
        let subject = event.involved_object.name.as_deref().unwrap_or_default();
        let subject = subject[..subject.floor_char_boundary(230)].trim_end_matches(['-', '.']);
        let name = format!("{subject}.{:x}", sent.nanoseconds);
        if sent.count > 1 {
            let patch = Patch::Merge(json!({
                "metadata": {"annotations": {names::LOG: log}},
                "count": sent.count,
                "lastTimestamp": event.last_timestamp,
            }));
            match events
                .patch_metadata(&name, &PatchParams::default(), &patch)
                .await
            {
                Err(error) if super::is_not_found(&error) => {}
                other => return other.map(drop),
            }
        }
        let mut event = Event {
            count: Some(sent.count),
            ..event.clone()
        };
        event.metadata.name = Some(name);
        if let Some(log) = log {
            let annotations = event.metadata.annotations.get_or_insert_default();
            annotations.insert(names::LOG.to_owned(), log);
        }
        events
            .create(&PostParams::default(), &event)
            .await
            .map(drop)
    }
}
