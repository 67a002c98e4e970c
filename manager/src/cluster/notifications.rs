//! Posts events to Flux's notification-controller.

use std::time::Duration;

use anyhow::Context;
use k8s_openapi::api::core::v1::Event;
use parking_lot::Mutex;
use reqwest::{StatusCode, Url};
use serde_json::json;
use tokio::{
    sync::{Semaphore, oneshot},
    time::sleep,
};

use super::causes;
use crate::process::HOSTNAME;

const TIMEOUT: Duration = Duration::from_secs(5);
/// The wait before each try, in seconds.
const WAITS: [u64; 5] = [0, 1, 2, 4, 8];

pub struct Notifier {
    http: reqwest::Client,
    url: Url,
    /// One post at a time, so that an outcome does not overtake the one before it.
    turn: Semaphore,
    /// Closes once the newest place in the queue has been reached.
    last: Mutex<Option<oneshot::Receiver<()>>>,
}

/// A place in the queue of posts. It is taken before a task is spawned, since tasks start in any order.
pub struct Place {
    ahead: Option<oneshot::Receiver<()>>,
    own: Option<oneshot::Sender<()>>,
}

impl Notifier {
    pub fn new(url: &str) -> anyhow::Result<Self> {
        let url = url.parse().context("--events-addr is not a URL")?;
        Ok(Self {
            http: reqwest::Client::builder().timeout(TIMEOUT).build()?,
            url,
            turn: Semaphore::new(1),
            last: Mutex::new(None),
        })
    }

    pub fn queue(&self) -> Place {
        let (own, reached) = oneshot::channel();
        Place {
            ahead: self.last.lock().replace(reached),
            own: Some(own),
        }
    }

    pub async fn post(&self, event: &Event, mut place: Place) {
        if let Some(ahead) = place.ahead.take() {
            let _ = ahead.await;
        }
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
        let mut error = String::new();
        for wait in WAITS {
            if wait > 0 {
                sleep(Duration::from_secs(wait)).await;
            }
            let _turn = self.turn.acquire().await;
            drop(place.own.take());
            match self
                .http
                .post(self.url.clone())
                .json(&body)
                .send()
                .await
                .map(|response| response.status())
            {
                // The receiver answers 429 to an event that it has already passed on.
                Ok(status) if status.is_success() || status == StatusCode::TOO_MANY_REQUESTS => {
                    return;
                }
                Ok(status) => {
                    error = status.to_string();
                    if !status.is_server_error() {
                        break;
                    }
                }
                Err(cause) => error = causes(&cause),
            }
        }
        tracing::error!(error, "cannot post an event to notification-controller");
    }
}
