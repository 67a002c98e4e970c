//! Follows some objects of one collection: by a watch where that is allowed, else by reading each.

use std::collections::BTreeMap;
use std::time::Duration;

use futures::StreamExt;
use futures::future::join_all;
use serde_json::Value;
use tokio::sync::mpsc::Sender;
use tokio::time::{Instant, sleep, sleep_until, timeout_at};

use crate::cluster::{Api, ApiError, Call};
use crate::fields::text;
use crate::object::Address;

/// Each new watch reads the objects again, which mends whatever the last one missed.
const WATCH_SECONDS: u64 = 30;
const FIRST_POLL: Duration = Duration::from_millis(100);
const SLOWEST_POLL: Duration = Duration::from_secs(2);

pub(super) enum Sighting {
    Present(Value),
    Absent {
        /// The last sighting was of its final state.
        witnessed: bool,
    },
    Unreadable(ApiError),
}

pub(super) struct Member {
    index: usize,
    address: Address,
    labels: BTreeMap<String, String>,
    /// The newest `resourceVersion` seen. A watch may replay older ones.
    seen: Option<u128>,
}

impl Member {
    pub fn new(index: usize, address: &Address, live: &Value) -> Self {
        let labels = live["metadata"]["labels"].as_object().into_iter().flatten();
        Self {
            index,
            address: address.clone(),
            labels: labels
                .map(|(key, value)| (key.clone(), text(value).to_owned()))
                .collect(),
            seen: resource_version(live),
        }
    }

    fn is_news(&mut self, live: &Value) -> bool {
        let version = resource_version(live);
        let stale = version
            .zip(self.seen)
            .is_some_and(|(version, seen)| version < seen);
        self.seen = self.seen.max(version);
        !stale
    }
}

fn resource_version(live: &Value) -> Option<u128> {
    text(&live["metadata"]["resourceVersion"]).parse().ok()
}

/// Sends what it sees of the members until it is dropped.
pub(super) async fn follow(
    api: &Api,
    collection: Address,
    mut members: Vec<Member>,
    read_first: bool,
    sightings: Sender<(usize, Sighting)>,
) {
    let list = narrowed(Call::get(&collection), &members)
        .query("timeoutSeconds", &WATCH_SECONDS.to_string());
    // From the oldest write on, a watch misses nothing and no object has to be read.
    let mut since = members
        .iter()
        .map(|member| member.seen)
        .min()
        .flatten()
        .filter(|_| !read_first);
    let mut may_watch = true;
    let mut pause = FIRST_POLL;
    loop {
        let started = Instant::now();
        let give_up = started + Duration::from_secs(WATCH_SECONDS + 5);
        let mut events = None;
        if may_watch {
            let call = list
                .clone()
                .query("resourceVersion", &since.unwrap_or(0).to_string());
            match timeout_at(give_up, api.watch(call)).await {
                Ok(Ok(stream)) => events = Some(Box::pin(stream.take_until(sleep_until(give_up)))),
                Ok(Err(error)) => may_watch = !error.is_forbidden() && error.code != 405,
                Err(_) => {}
            }
        }
        if since.take().is_none() || events.is_none() {
            join_all(
                members
                    .iter_mut()
                    .map(|member| read(api, member, false, &sightings)),
            )
            .await;
        }
        if let Some(mut events) = events {
            while let Some(event) = events.next().await {
                handle(api, event, &mut members, &sightings).await;
            }
        }
        sleep(pause.saturating_sub(started.elapsed())).await;
        pause = (pause * 2).min(SLOWEST_POLL);
    }
}

/// Keeps other releases' objects out of the watch.
fn narrowed(list: Call, members: &[Member]) -> Call {
    match members {
        [] => list,
        [only] => {
            let name = only
                .address
                .name
                .replace('\\', "\\\\")
                .replace(',', "\\,")
                .replace('=', "\\=");
            list.query("fieldSelector", &format!("metadata.name={name}"))
        }
        [first, rest @ ..] => {
            let shared = first.labels.iter().filter(|(key, value)| {
                rest.iter()
                    .all(|other| other.labels.get(*key) == Some(value))
            });
            let terms: Vec<String> = shared
                .map(|(key, value)| format!("{key}={value}"))
                .collect();
            list.query("labelSelector", &terms.join(","))
        }
    }
}

async fn handle(
    api: &Api,
    mut event: Value,
    members: &mut [Member],
    sightings: &Sender<(usize, Sighting)>,
) {
    let live = event.get_mut("object").map_or_default(Value::take);
    let name = text(&live["metadata"]["name"]);
    for member in members
        .iter_mut()
        .filter(|member| member.address.name == name)
    {
        if !member.is_news(&live) {
            continue;
        }
        let _ = (sightings.send((member.index, Sighting::Present(live.clone())))).await;
        if event["type"] == "DELETED" {
            // An object that only loses a label leaves the watch in the same way.
            read(api, member, true, sightings).await;
        }
    }
}

async fn read(
    api: &Api,
    member: &mut Member,
    witnessed: bool,
    sightings: &Sender<(usize, Sighting)>,
) {
    let sighting = match api.find(Call::get(&member.address)).await {
        Ok(Some(live)) => {
            member.is_news(&live);
            Sighting::Present(live)
        }
        Ok(None) => Sighting::Absent { witnessed },
        Err(error) => Sighting::Unreadable(error),
    };
    let _ = sightings.send((member.index, sighting)).await;
}
