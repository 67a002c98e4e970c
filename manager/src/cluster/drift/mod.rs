//! Watches the metadata of the objects that drift-checked releases own.
//!
//! The watch only gives hints: it says when a runner should compare, never what has drifted.

mod mark;

use std::{
    collections::{HashMap, HashSet},
    hash::{BuildHasher, RandomState},
    sync::Arc,
    time::Duration,
};

use kube::{
    Api,
    api::{ApiResource, DynamicObject, GroupVersionKind, ObjectMeta},
    core::PartialObjectMeta,
};
use mark::Mark;
use parking_lot::Mutex;
use pinnace_api::{helm_release::Inventory, names};
use tokio::{
    sync::watch,
    time::{Instant, sleep, timeout},
};

use super::{
    Key,
    watch::{Change, follow},
};
use crate::controller::Controller;

/// How long a release waits for a new watch's first list.
const LIST_TIMEOUT: Duration = Duration::from_secs(30);
/// How long a kind that cannot be watched is left alone.
const RETRY: Duration = Duration::from_mins(5);
/// How long an object that is not there is remembered.
const ABSENCE: Duration = Duration::from_hours(2);
/// Tenants may edit an inventory, so the watches that one can start are bounded.
const MAX_KINDS: usize = 500;

#[derive(Clone, Copy, PartialEq)]
enum Health {
    Listing,
    Live,
    Unavailable,
}

enum Sight {
    Present(Mark),
    Absent(Instant),
}

struct Watched {
    sight: Sight,
    /// It may have drifted since a runner last compared it.
    suspect: bool,
}

/// What the watches say of a release's objects.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Hint {
    /// Nothing has touched them.
    Quiet,
    /// Some have not been seen: they are gone, or too new.
    Unseen,
    /// One has been changed or deleted.
    Suspect,
    /// Not all of their kinds can be watched.
    Blind,
}

struct Kind {
    health: watch::Sender<Health>,
    /// By the hash of namespace and name.
    objects: Mutex<HashMap<u64, Watched>>,
}

#[derive(Default)]
pub struct DriftWatch {
    kinds: Mutex<HashMap<GroupVersionKind, Arc<Kind>>>,
    hasher: RandomState,
}

/// A release's objects, as the watches know them.
pub struct Owned(Option<Vec<(Arc<Kind>, u64)>>);

impl Owned {
    pub fn hint(&self) -> Hint {
        let Some(objects) = &self.0 else {
            return Hint::Blind;
        };
        let mut hint = Hint::Quiet;
        for (kind, id) in objects {
            match kind.objects.lock().get(id) {
                Some(Watched { suspect: true, .. }) => return Hint::Suspect,
                Some(_) => {}
                None => hint = Hint::Unseen,
            }
        }
        hint
    }

    /// Takes the objects as they now are for the state that later changes are measured from.
    pub fn accept(&self) {
        for (kind, id) in self.0.iter().flatten() {
            let absent = || Watched {
                sight: Sight::Absent(Instant::now()),
                suspect: false,
            };
            kind.objects
                .lock()
                .entry(*id)
                .or_insert_with(absent)
                .suspect = false;
        }
    }
}

impl Controller {
    /// Makes sure that an inventory's kinds are watched, if they can be.
    pub async fn watch_owned(self: &Arc<Self>, inventory: Option<&Inventory>) -> Owned {
        let watched = async {
            let mut objects = Vec::new();
            for entry in &inventory?.entries {
                let object = entry.object()?;
                let kind =
                    self.watched_kind(GroupVersionKind::gvk(object.group, &entry.v, object.kind))?;
                let health = *kind
                    .health
                    .subscribe()
                    .wait_for(|health| *health != Health::Listing)
                    .await
                    .ok()?;
                (health == Health::Live).then_some(())?;
                objects.push((
                    kind,
                    self.drift
                        .hasher
                        .hash_one(Key::new(object.namespace, &object.name)),
                ));
            }
            Some(objects)
        };
        Owned(timeout(LIST_TIMEOUT, watched).await.ok().flatten())
    }

    fn watched_kind(self: &Arc<Self>, name: GroupVersionKind) -> Option<Arc<Kind>> {
        let mut kinds = self.drift.kinds.lock();
        if let Some(kind) = kinds.get(&name) {
            return Some(Arc::clone(kind));
        }
        let plain = |text: &str| {
            text.bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || b".-".contains(&byte))
        };
        if kinds.len() >= MAX_KINDS || !plain(&name.group) || !plain(&name.version) {
            return None;
        }
        let kind = Arc::new(Kind {
            health: watch::Sender::new(Health::Listing),
            objects: Mutex::default(),
        });
        kinds.insert(name.clone(), Arc::clone(&kind));
        let (controller, watched) = (Arc::clone(self), Arc::clone(&kind));
        tokio::spawn(async move {
            controller.watch_kind(&name, &watched).await;
            watched.health.send_replace(Health::Unavailable);
            let (group, kind) = (&name.group, &name.kind);
            tracing::info!(
                group,
                kind,
                "this kind cannot be watched; its releases are compared at each interval"
            );
            sleep(RETRY).await;
            controller.drift.kinds.lock().remove(&name);
        });
        Some(kind)
    }

    async fn watch_kind(&self, name: &GroupVersionKind, kind: &Kind) {
        let resources = match name.group.as_str() {
            "" => self.client.list_core_api_resources(&name.version).await,
            _ => {
                self.client
                    .list_api_group_resources(&name.api_version())
                    .await
            }
        };
        let mut resources = resources.into_iter().flat_map(|list| list.resources);
        let Some(resource) = resources.find(|one| one.kind == name.kind && !one.name.contains('/'))
        else {
            return;
        };
        if !resource.verbs.iter().any(|verb| verb == "watch") {
            return;
        }
        let resource = ApiResource::from_gvk_with_plural(name, &resource.name);
        let api = Api::<PartialObjectMeta<DynamicObject>>::all_with(self.client.clone(), &resource);
        let report = |change| match change {
            Change::Put(object) => self.see(kind, &object, false),
            Change::Listed(object) => self.see(kind, &object, true),
            Change::Removed(object) => {
                let gone = Watched {
                    sight: Sight::Absent(Instant::now()),
                    suspect: true,
                };
                kind.objects
                    .lock()
                    .insert(self.drift.hasher.hash_one(Key::of(&object.metadata)), gone);
                self.alert(&object.metadata, None);
            }
            Change::Complete(present) => {
                let present: HashSet<_> = present
                    .iter()
                    .map(|key| self.drift.hasher.hash_one(key))
                    .collect();
                kind.objects.lock().retain(|id, _| present.contains(id));
                kind.health.send_replace(Health::Live);
            }
        };
        let forget_the_long_gone = async {
            loop {
                sleep(ABSENCE).await;
                let recent = |watched: &Watched| !matches!(watched.sight, Sight::Absent(since) if since.elapsed() > ABSENCE);
                kind.objects.lock().retain(|_, watched| recent(watched));
            }
        };
        tokio::select! {
            () = follow(api, names::ORIGIN_NAME, report) => {}
            () = forget_the_long_gone => {}
        }
    }

    fn see(&self, kind: &Kind, object: &PartialObjectMeta<DynamicObject>, listed: bool) {
        let metadata = &object.metadata;
        let mark = Mark::of(metadata, &self.options.override_manager);
        let writer = mark.later_writer(metadata);
        let id = self.drift.hasher.hash_one(Key::of(metadata));
        let mut objects = kind.objects.lock();
        let earlier = objects.get(&id);
        let edited = match earlier.map(|watched| &watched.sight) {
            // A list may fold several changes into one.
            Some(Sight::Present(earlier)) if listed => mark != *earlier,
            Some(Sight::Present(earlier)) => mark.shows_edit_since(*earlier),
            Some(Sight::Absent(_)) | None => writer.is_some(),
        };
        let suspect = edited || earlier.is_some_and(|watched| watched.suspect);
        objects.insert(
            id,
            Watched {
                sight: Sight::Present(mark),
                suspect,
            },
        );
        drop(objects);
        if edited {
            self.alert(metadata, writer);
        }
    }

    /// Wakes the release that the object's labels name. Anyone can set those, so its inventory has the last word.
    fn alert(&self, metadata: &ObjectMeta, writer: Option<&str>) {
        let label = |key| metadata.labels.as_ref()?.get(key);
        if let (Some(namespace), Some(name)) =
            (label(names::ORIGIN_NAMESPACE), label(names::ORIGIN_NAME))
        {
            self.workers
                .suspect_drift(&Key::new(namespace, name), writer);
        }
    }
}
