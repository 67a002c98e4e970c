//! Follows a kind of object.

use std::{collections::HashSet, fmt::Debug, pin::pin, time::Duration};

use futures::StreamExt;
use kube::{
    Api, Resource,
    runtime::{
        WatchStreamExt,
        watcher::{self, Event, watcher},
    },
};
use serde::de::DeserializeOwned;

use super::{Key, causes};

/// Small pages keep the start-up's memory low.
const PAGE: u32 = 100;
/// How often to look again for a kind that is missing, not allowed, or may have a newer version.
pub const RECHECK: Duration = Duration::from_secs(3);

pub enum Change<K> {
    /// An object was added or changed.
    Put(K),
    /// An object is part of a list, and may or may not have changed.
    Listed(K),
    Removed(K),
    /// A list has ended. Objects that it lacks are gone.
    Complete(HashSet<Key>),
}

/// Reports changes, riding out errors, until the server no longer serves or allows the kind.
pub async fn follow<K>(api: Api<K>, labels: &str, mut report: impl FnMut(Change<K>))
where
    K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
{
    let url = api.resource_url().to_owned();
    let mut config = watcher::Config::default().page_size(PAGE);
    config.label_selector = Some(labels.to_owned()).filter(|labels| !labels.is_empty());
    let mut events = pin!(watcher(api, config).default_backoff());
    let mut listed = HashSet::new();
    while let Some(event) = events.next().await {
        match event {
            Ok(Event::Init) => listed.clear(),
            Ok(Event::InitApply(object)) => {
                listed.insert(Key::of(object.meta()));
                report(Change::Listed(object));
            }
            Ok(Event::InitDone) => report(Change::Complete(std::mem::take(&mut listed))),
            Ok(Event::Apply(object)) => report(Change::Put(object)),
            Ok(Event::Delete(object)) => report(Change::Removed(object)),
            Err(error) => {
                let (code, error) = describe(error);
                match code {
                    404 => return,
                    403 => return tracing::error!(url, error, "the watch is not allowed"),
                    // The watch has outlived the server's memory of events; the watcher lists again.
                    410 => {}
                    _ => tracing::error!(url, error, "cannot watch; retrying"),
                }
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
