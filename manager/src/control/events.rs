//! Publishes events to the API server and notification-controller, without holding up a reconcile.

mod allowance;
mod notifications;

use std::{
    collections::{BTreeMap, HashMap},
    hash::{BuildHasher, RandomState},
    sync::Arc,
    time::Duration,
};

use jiff::Timestamp;
use k8s_openapi::{
    api::core::v1::{self as core, EventSource, ObjectReference},
    apimachinery::pkg::apis::meta::v1::Time,
};
use kube::{
    Api, Client,
    api::{ObjectMeta, Patch, PatchParams, PostParams},
};
use parking_lot::Mutex;
use pinnace_api::{conditions::shorten, names};
use pinnace_client::{explain, is_not_found};
use pinnace_decision::Severity;
use pinnace_fleet::without_runner_names;
use serde_json::json;
use tokio::{sync::Semaphore, time::Instant};
use tokio_util::task::TaskTracker;

use self::{allowance::Allowances, notifications::Notifier};

/// Deliveries that may be waiting. Beyond that, events are only logged.
const BACKLOG: usize = 4096;
/// Writes to the API server at once.
const WRITERS: usize = 4;
/// An identical event within this time raises the count of the first.
const REPEAT_WINDOW: Duration = Duration::from_mins(30);
const MAX_MESSAGE: usize = 32_768;

/// Something that happened to an object.
pub struct Event {
    pub severity: Severity,
    pub reason: &'static str,
    pub message: String,
    /// For notification-controller, under keys in the kind's group.
    pub facts: Vec<(&'static str, String)>,
    /// The log of the job whose result this reports.
    pub log: Option<String>,
}

impl Event {
    pub fn new(severity: Severity, reason: &'static str, message: String) -> Self {
        Self {
            severity,
            reason,
            message,
            facts: Vec::new(),
            log: None,
        }
    }
}

pub(super) struct Events {
    shared: Arc<Shared>,
    notifier: Option<Notifier>,
    allowances: Mutex<Allowances>,
    tasks: TaskTracker,
}

struct Shared {
    client: Client,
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
    pub fn start(client: Client, receiver: Option<&str>) -> anyhow::Result<Self> {
        Ok(Self {
            shared: Arc::new(Shared {
                client,
                writers: Semaphore::new(WRITERS),
                hasher: RandomState::new(),
                recent: Mutex::default(),
            }),
            notifier: receiver.map(Notifier::start).transpose()?,
            allowances: Mutex::default(),
            tasks: TaskTracker::new(),
        })
    }

    pub async fn flush(&self) {
        self.tasks.close();
        self.tasks.wait().await;
    }

    /// Logs an event, stores it and, if it is for `alerting`, posts it to notification-controller.
    pub fn send(
        &self,
        object: ObjectReference,
        annotations: BTreeMap<String, String>,
        event: Event,
        alerting: bool,
    ) {
        let Event {
            severity,
            reason,
            message,
            log,
            ..
        } = event;
        if severity == Severity::Error {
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
        let event = core::Event {
            metadata: ObjectMeta {
                namespace: object.namespace.clone(),
                annotations: Some(annotations).filter(|all| !all.is_empty()),
                ..Default::default()
            },
            involved_object: object,
            type_: Some(
                if severity == Severity::Error {
                    "Warning"
                } else {
                    "Normal"
                }
                .to_owned(),
            ),
            reason: Some(reason.to_owned()),
            message: Some(shorten(&without_runner_names(&message), MAX_MESSAGE)),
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
        if let Some(notifier) = &self.notifier
            && alerting
            && severity != Severity::Trace
        {
            notifier.queue(&event, self.tasks.token());
        }
        let subject = &event.involved_object;
        let account = (&subject.uid, &subject.field_path, &event.type_);
        // Jobs limit themselves, and `pinnace logs` would take an earlier log for the last.
        if log.is_none()
            && !self
                .allowances
                .lock()
                .spend(shared.hasher.hash_one(account))
        {
            return;
        }
        self.tasks.spawn(async move {
            let stored = shared.store(&event, sent, log).await;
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
    fn tally(&self, event: &core::Event, now: Timestamp) -> Sent {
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
    async fn store(
        &self,
        event: &core::Event,
        sent: Sent,
        log: Option<String>,
    ) -> kube::Result<()> {
        let _turn = self.writers.acquire().await;
        let events = Api::<core::Event>::namespaced(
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
                Err(error) if is_not_found(&error) => {}
                other => return other.map(drop),
            }
        }
        let mut event = core::Event {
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
