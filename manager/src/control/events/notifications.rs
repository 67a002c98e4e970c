//! Posts events to Flux's notification-controller, one at a time, so that an outcome does not
//! overtake the one before it.

use std::time::Duration;

use anyhow::Context;
use k8s_openapi::api::core::v1::Event;
use pinnace_client::causes;
use reqwest::{StatusCode, Url};
use serde_json::{Value, json};
use tokio::{sync::mpsc, time::sleep};
use tokio_util::task::{AbortOnDropHandle, task_tracker::TaskTrackerToken};

use super::BACKLOG;
use crate::process::HOSTNAME;

const TIMEOUT: Duration = Duration::from_secs(5);
/// The wait before each try, in seconds.
const WAITS: [u64; 5] = [0, 1, 2, 4, 8];

pub struct Notifier {
    queue: mpsc::Sender<(Value, TaskTrackerToken)>,
    _poster: AbortOnDropHandle<()>,
}

impl Notifier {
    pub fn start(url: &str) -> anyhow::Result<Self> {
        let url: Url = url.parse().context("--events-addr is not a URL")?;
        let http = reqwest::Client::builder().timeout(TIMEOUT).build()?;
        // Half, so that a receiver that is down leaves room for the Events themselves.
        let (queue, mut queued) = mpsc::channel(BACKLOG / 2);
        let poster = tokio::spawn(async move {
            while let Some((body, _pending)) = queued.recv().await {
                if let Err(error) = post(&http, &url, &body).await {
                    tracing::error!(error, "cannot post an event to notification-controller");
                }
            }
        });
        Ok(Self {
            queue,
            _poster: AbortOnDropHandle::new(poster),
        })
    }

    /// `pending` is dropped once the event has been posted or given up.
    pub fn queue(&self, event: &Event, pending: TaskTrackerToken) {
        let mut body = json!({
            "involvedObject": event.involved_object,
            "severity": if event.type_.as_deref() == Some("Warning") { "error" } else { "info" },
            "timestamp": event.last_timestamp,
            "message": event.message,
            "reason": event.reason,
            "reportingController": event.reporting_component,
            "reportingInstance": *HOSTNAME,
        });
        if let Some(annotations) = &event.metadata.annotations {
            body["metadata"] = json!(annotations);
        }
        if self.queue.try_send((body, pending)).is_err() {
            tracing::error!("too many posts are waiting for notification-controller");
        }
    }
}

async fn post(http: &reqwest::Client, url: &Url, body: &Value) -> Result<(), String> {
    let mut error = String::new();
    for wait in WAITS {
        if wait > 0 {
            sleep(Duration::from_secs(wait)).await;
        }
        let answer = http.post(url.clone()).json(body).send().await;
        match answer.map(|response| response.status()) {
            // The receiver answers 429 to an event that it has already passed on.
            Ok(status) if status.is_success() || status == StatusCode::TOO_MANY_REQUESTS => {
                return Ok(());
            }
            Ok(status) if !status.is_server_error() => return Err(status.to_string()),
            Ok(status) => error = status.to_string(),
            Err(cause) => error = causes(&cause),
        }
    }
    Err(error)
}
