//! Follows a kind of object.

use std::collections::HashSet;
use std::pin::pin;
use std::time::Duration;

use futures::StreamExt;
use kube::Api;
use kube::runtime::watcher::{self, Event, watcher};
use tokio::time::{Instant, sleep};

use crate::{Key, RawObject, causes};

/// Small pages keep the start-up's memory low.
const PAGE: u32 = 100;
/// The server ends each watch after this long, so one that stays open 5 s longer is dead.
const WATCH_SECONDS: u32 = 30;
const FIRST_WAIT: Duration = Duration::from_millis(200);
const LONGEST_WAIT: Duration = Duration::from_secs(10);
/// Errors further apart than this have nothing to do with each other.
const CALM: Duration = Duration::from_mins(1);

/// What a watch reports.
pub enum Change<K> {
    /// An object was added or changed.
    Put(K),
    /// An object is part of a list, and may or may not have changed.
    Listed(K),
    /// An object is gone or no longer selected. This was its last state.
    Removed(K),
    /// A list has ended. Objects that it lacks are gone.
    Complete(HashSet<Key>),
    /// The kind could not be listed or watched, so changes are being missed.
    Unavailable,
}

/// Reports changes, riding out errors, until the server no longer serves or allows the kind.
pub async fn follow<const METADATA_ONLY: bool>(
    api: Api<RawObject<METADATA_ONLY>>,
    labels: &str,
    mut report: impl FnMut(Change<RawObject<METADATA_ONLY>>),
) {
    let url = api.resource_url().to_owned();
    let mut config = (watcher::Config::default().page_size(PAGE)).timeout(WATCH_SECONDS);
    config.label_selector = Some(labels.to_owned()).filter(|labels| !labels.is_empty());
    let mut events = pin!(watcher(api, config));
    let mut listed = HashSet::new();
    // kube's own back-off starts anew with each list, even one that fails.
    let (mut wait, mut last_error) = (FIRST_WAIT, Instant::now());
    while let Some(event) = events.next().await {
        match event {
            Ok(Event::Init) => listed.clear(),
            Ok(Event::InitApply(object)) => {
                listed.insert(Key::of(&object.metadata));
                report(Change::Listed(object));
            }
            Ok(Event::InitDone) => report(Change::Complete(std::mem::take(&mut listed))),
            Ok(Event::Apply(object)) => report(Change::Put(object)),
            Ok(Event::Delete(object)) => report(Change::Removed(object)),
            Err(error) => {
                let broke_off = matches!(error, watcher::Error::WatchFailed(_));
                let (code, error) = describe(error);
                if !broke_off && !matches!(code, 404 | 410) {
                    report(Change::Unavailable);
                }
                match code {
                    404 => return,
                    403 => return tracing::error!(url, error, "the watch is not allowed"),
                    // The watch has outlived the server's memory of events; the watcher lists again.
                    410 => {}
                    _ => tracing::error!(url, error, "cannot watch; retrying"),
                }
                if last_error.elapsed() > CALM {
                    wait = FIRST_WAIT;
                }
                sleep(wait).await;
                (wait, last_error) = ((wait * 2).min(LONGEST_WAIT), Instant::now());
            }
        }
    }
}

fn describe(error: watcher::Error) -> (u16, String) {
    match error {
        watcher::Error::WatchError(status)
        | watcher::Error::InitialListFailed(kube::Error::Api(status))
        | watcher::Error::WatchStartFailed(kube::Error::Api(status)) => {
            (status.code, status.message)
        }
        other => (0, causes(&other)),
    }
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;

    use kube::api::{ApiResource, GroupVersionKind};
    use kube::client::Body;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_list_that_keeps_failing_is_tried_less_and_less_often() {
        let server = tower::service_fn(async |_: http::Request<Body>| {
            let answer = http::Response::builder().status(500).body(Body::empty());
            Ok::<_, Infallible>(answer.unwrap())
        });
        let resource = ApiResource::from_gvk(&GroupVersionKind::gvk("", "v1", "Secret"));
        let api = Api::<RawObject>::all_with(kube::Client::new(server, ""), &resource);
        let mut failures = 0;
        let count = |change| failures += u32::from(matches!(change, Change::Unavailable));
        let ended = tokio::time::timeout(CALM, follow(api, "", count)).await;
        assert!(ended.is_err());
        assert_eq!(failures, 11);
    }
}
