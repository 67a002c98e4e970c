//! Feeds RunnerClasses and runner pods to the roster.

use std::{collections::HashSet, sync::Arc, time::Duration};

use k8s_openapi::api::core::v1::Pod;
use kube::{Api, Resource, api::ApiResource};
use pinnace_api::runner_class::RunnerClass;
use pinnace_client::{
    RawObject,
    watch::{self, Change},
};
use tokio_util::sync::CancellationToken;

use crate::{
    Shared,
    launch::{self, PodView},
    roster::{Class, Key, Roster},
    sweep::key,
};

/// How often to look again for a kind that is missing or not allowed.
const RECHECK: Duration = Duration::from_secs(3);

pub(crate) fn follow_classes(shared: &Arc<Shared>) -> CancellationToken {
    let update = |roster: &mut Roster, (_, name): Key, class: Option<&RawObject>| {
        let class = class.and_then(|class| {
            let warn = |error: &_| tracing::warn!(%error, name, "ignoring a RunnerClass");
            Some(Class {
                name: name.clone(),
                uid: class.metadata.uid.clone().unwrap_or_default(),
                spec: serde_json::from_str(class.spec()).inspect_err(warn).ok()?,
            })
        });
        roster.set_class(&name, class);
    };
    follow::<RunnerClass>(shared, String::new(), update)
}

pub(crate) fn follow_pods(shared: &Arc<Shared>) -> CancellationToken {
    let update = |roster: &mut Roster, key: Key, pod: Option<&RawObject>| match pod {
        // Whoever can label a pod must not get the manager to delete it for them.
        _ if !launch::is_runner_name(&key.1) => {}
        Some(pod) => {
            let (spec, status) = pod.readable_parts();
            let pod = Pod {
                metadata: pod.metadata.clone(),
                spec: Some(spec),
                status: Some(status),
            };
            roster.pod_changed(key, PodView::of(&pod));
        }
        None => roster.pod_gone(&key),
    };
    follow::<Pod>(shared, launch::selector(shared), update)
}

/// Calls `update` with each object as it changes, and with `None` once it is gone. The token is
/// cancelled when the first list is in.
fn follow<K: Resource<DynamicType = ()>>(
    shared: &Arc<Shared>,
    labels: String,
    update: fn(&mut Roster, Key, Option<&RawObject>),
) -> CancellationToken {
    let listed = CancellationToken::new();
    let api = Api::<RawObject>::all_with(shared.client.clone(), &ApiResource::erase::<K>(&()));
    let (task_shared, task_listed) = (shared.clone(), listed.clone());
    shared.spawn_essential(async move {
        let mut known = HashSet::new();
        let mut report = |change: Change<RawObject>| {
            let mut roster = task_shared.roster();
            match change {
                Change::Put(object) | Change::Listed(object) => {
                    known.insert(key(&object));
                    update(&mut roster, key(&object), Some(&object));
                }
                Change::Removed(object) => {
                    known.remove(&key(&object));
                    // Its last state may be the only one that says how it ended.
                    update(&mut roster, key(&object), Some(&object));
                    update(&mut roster, key(&object), None);
                }
                Change::Complete(present) => {
                    let is_gone = |(namespace, name): &Key| {
                        !present.contains(&pinnace_client::Key::new(namespace, name))
                    };
                    for key in known.extract_if(is_gone) {
                        update(&mut roster, key, None);
                    }
                    task_listed.cancel();
                }
                Change::Unavailable => {}
            }
        };
        loop {
            watch::follow(api.clone(), &labels, &mut report).await;
            tokio::time::sleep(RECHECK).await;
        }
    });
    listed
}
