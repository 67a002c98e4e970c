//! Feeds RunnerClasses and runner pods to the roster.

use std::{collections::HashSet, fmt::Debug, sync::Arc};

use futures::StreamExt;
use k8s_openapi::api::core::v1::Pod;
use kube::{
    Api, Resource, ResourceExt,
    core::DeserializeGuard,
    runtime::{
        WatchStreamExt,
        watcher::{self, Event, watcher},
    },
};
use pinnace_api::runner_class::RunnerClass;
use serde::de::DeserializeOwned;
use tokio_util::sync::CancellationToken;

use crate::{
    Shared,
    launch::{self, PodView},
    roster::{Class, Key, Roster},
    sweep::key,
};

pub(crate) fn follow_classes(shared: &Arc<Shared>) -> CancellationToken {
    let update =
        |roster: &mut Roster, (_, name): Key, class: Option<DeserializeGuard<RunnerClass>>| {
            let class = class.and_then(|DeserializeGuard(class)| {
                let warn = |error: &_| tracing::warn!(%error, name, "ignoring a RunnerClass");
                class.inspect_err(warn).ok()
            });
            let class = class.map(|class| Class {
                name: name.clone(),
                uid: class.uid().unwrap_or_default(),
                spec: class.spec,
            });
            roster.set_class(&name, class);
        };
    follow(shared, watcher::Config::default(), update)
}

pub(crate) fn follow_pods(shared: &Arc<Shared>) -> CancellationToken {
    let update = |roster: &mut Roster, key: Key, pod: Option<Pod>| match pod {
        // Whoever can label a pod must not get the manager to delete it for them.
        _ if !launch::is_runner_name(&key.1) => {}
        Some(pod) => roster.pod_changed(key, PodView::of(&pod)),
        None => roster.pod_gone(&key),
    };
    let config = watcher::Config::default().labels(&launch::selector(shared));
    follow(shared, config, update)
}

/// Calls `update` with each object as it changes, and with `None` once it is gone. The token is
/// cancelled when the first list is in.
fn follow<K>(
    shared: &Arc<Shared>,
    config: watcher::Config,
    update: fn(&mut Roster, Key, Option<K>),
) -> CancellationToken
where
    K: Resource<DynamicType = ()> + Clone + DeserializeOwned + Debug + Send + 'static,
{
    let listed = CancellationToken::new();
    let events = watcher(Api::<K>::all(shared.client.clone()), config).default_backoff();
    let (mut events, task_shared, task_listed) = (events.boxed(), shared.clone(), listed.clone());
    shared.spawn(async move {
        let (mut known, mut unconfirmed) = (HashSet::new(), HashSet::new());
        while let Some(event) = events.next().await {
            let mut roster = task_shared.roster();
            match event {
                Ok(Event::Init) => unconfirmed.clone_from(&known),
                Ok(Event::InitApply(object) | Event::Apply(object)) => {
                    let key = key(&object);
                    unconfirmed.remove(&key);
                    known.insert(key.clone());
                    update(&mut roster, key, Some(object));
                }
                Ok(Event::Delete(object)) => {
                    let key = key(&object);
                    known.remove(&key);
                    // Its last state may be the only one that says how it ended.
                    update(&mut roster, key.clone(), Some(object));
                    update(&mut roster, key, None);
                }
                Ok(Event::InitDone) => {
                    for key in unconfirmed.drain() {
                        known.remove(&key);
                        update(&mut roster, key, None);
                    }
                    task_listed.cancel();
                }
                Err(error) => tracing::warn!(%error, kind = &*K::kind(&()), "cannot watch"),
            }
        }
    });
    listed
}
