//! Watches the metadata of the objects that drift-checked releases own.
//!
//! The watch only gives hints: it says when a runner should compare, never what has drifted.

mod mark;

use std::{
    collections::{HashMap, HashSet},
    hash::{BuildHasher, RandomState},
    sync::{Arc, Weak},
    time::Duration,
};

use kube::{
    Api,
    api::{ApiResource, GroupVersionKind, ObjectMeta},
};
use mark::Mark;
use parking_lot::Mutex;
use pinnace_api::{helm_release::Inventory, names};
use pinnace_client::{
    Key, RawMetadata,
    watch::{Change, follow},
};
use tokio::{
    sync::watch,
    time::{Instant, sleep, timeout},
};
use tokio_util::task::AbortOnDropHandle;

use super::ReleaseObject;
use crate::control::{Control, Object, Signal, Subject};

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
    /// The field manager that was last seen to change a field of the release's.
    editor: Option<Arc<str>>,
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

/// The objects of one kind.
struct Kind {
    control: Arc<Control>,
    health: watch::Sender<Health>,
    hasher: RandomState,
    /// By the hash of namespace and name.
    objects: Mutex<HashMap<u64, Watched>>,
}

/// The watch of a kind. It closes when the last release lets go of it.
struct KindWatch {
    kind: Arc<Kind>,
    _task: AbortOnDropHandle<()>,
}

pub struct DriftWatch {
    control: Arc<Control>,
    kinds: Mutex<HashMap<GroupVersionKind, Weak<KindWatch>>>,
}

/// A release's objects, as the watches know them. It keeps those watches open.
#[derive(Default)]
pub struct Owned {
    objects: Vec<(Arc<KindWatch>, u64)>,
    all_watched: bool,
}

impl Owned {
    pub fn hint(&self) -> Hint {
        if !self.all_watched {
            return Hint::Blind;
        }
        let mut hint = Hint::Quiet;
        for (watch, id) in &self.objects {
            match watch.kind.objects.lock().get(id) {
                Some(Watched { suspect: true, .. }) => return Hint::Suspect,
                Some(_) => {}
                None => hint = Hint::Unseen,
            }
        }
        hint
    }

    /// Takes the objects as they now are for the state that later changes are measured from.
    pub fn accept(&self) {
        for (watch, id) in self.objects.iter().filter(|_| self.all_watched) {
            let absent = || Watched {
                sight: Sight::Absent(Instant::now()),
                suspect: false,
                editor: None,
            };
            let mut objects = watch.kind.objects.lock();
            objects.entry(*id).or_insert_with(absent).suspect = false;
        }
    }

    /// A field manager that has changed one of them since it was last asked.
    pub fn take_editor(&self) -> Option<Arc<str>> {
        let take = |(watch, id): &(Arc<KindWatch>, u64)| {
            watch.kind.objects.lock().get_mut(id)?.editor.take()
        };
        self.objects.iter().filter_map(take).max()
    }
}

impl DriftWatch {
    pub fn new(control: &Arc<Control>) -> Self {
        Self {
            control: Arc::clone(control),
            kinds: Mutex::default(),
        }
    }

    /// Makes sure that an inventory's kinds are watched, if they can be.
    pub async fn watch(&self, inventory: Option<&Inventory>) -> Owned {
        let mut objects = Vec::new();
        let watched = async {
            for entry in &inventory?.entries {
                let object = entry.object()?;
                let watch =
                    self.watch_of(GroupVersionKind::gvk(object.group, &entry.v, object.kind))?;
                let mut health = watch.kind.health.subscribe();
                let id = (watch.kind.hasher).hash_one(Key::new(object.namespace, &object.name));
                objects.push((watch, id));
                let health = *health.wait_for(|it| *it != Health::Listing).await.ok()?;
                (health == Health::Live).then_some(())?;
            }
            Some(())
        };
        let all_watched = timeout(LIST_TIMEOUT, watched).await == Ok(Some(()));
        Owned {
            objects,
            all_watched,
        }
    }

    fn watch_of(&self, name: GroupVersionKind) -> Option<Arc<KindWatch>> {
        let mut kinds = self.kinds.lock();
        if let Some(watch) = kinds.get(&name).and_then(Weak::upgrade) {
            return Some(watch);
        }
        kinds.retain(|_, watch| watch.strong_count() > 0);
        let plain = |text: &str| {
            text.bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || b".-".contains(&byte))
        };
        if kinds.len() >= MAX_KINDS || !plain(&name.group) || !plain(&name.version) {
            return None;
        }
        let kind = Arc::new(Kind {
            control: Arc::clone(&self.control),
            health: watch::Sender::new(Health::Listing),
            hasher: RandomState::new(),
            objects: Mutex::default(),
        });
        let task = tokio::spawn(Arc::clone(&kind).keep_watching(name.clone()));
        let watch = Arc::new(KindWatch {
            kind,
            _task: AbortOnDropHandle::new(task),
        });
        kinds.insert(name, Arc::downgrade(&watch));
        Some(watch)
    }
}

impl Kind {
    async fn keep_watching(self: Arc<Self>, name: GroupVersionKind) {
        loop {
            if let Some(resource) = self.look_up(&name).await {
                self.watch(&resource).await;
            }
            self.health.send_replace(Health::Unavailable);
            let (group, kind) = (&name.group, &name.kind);
            tracing::info!(
                group,
                kind,
                "this kind cannot be watched; its releases are compared at each interval"
            );
            sleep(RETRY).await;
        }
    }

    async fn look_up(&self, name: &GroupVersionKind) -> Option<ApiResource> {
        let client = self.control.client();
        let resources = match name.group.as_str() {
            "" => client.list_core_api_resources(&name.version).await,
            _ => client.list_api_group_resources(&name.api_version()).await,
        };
        let mut resources = resources.into_iter().flat_map(|list| list.resources);
        let resource = resources.find(|one| one.kind == name.kind && !one.name.contains('/'))?;
        (resource.verbs.iter().any(|verb| verb == "watch"))
            .then(|| ApiResource::from_gvk_with_plural(name, &resource.name))
    }

    async fn watch(&self, resource: &ApiResource) {
        let api = Api::<RawMetadata>::all_with(self.control.client().clone(), resource);
        let report = |change: Change<RawMetadata>| match change {
            Change::Put(object) => self.see(&object.metadata, false),
            Change::Listed(object) => self.see(&object.metadata, true),
            Change::Removed(object) => {
                let gone = Watched {
                    sight: Sight::Absent(Instant::now()),
                    suspect: true,
                    editor: None,
                };
                let id = self.hasher.hash_one(Key::of(&object.metadata));
                self.objects.lock().insert(id, gone);
                self.alert(&object.metadata);
            }
            Change::Complete(present) => {
                let present: HashSet<_> =
                    present.iter().map(|it| self.hasher.hash_one(it)).collect();
                self.objects.lock().retain(|id, _| present.contains(id));
                self.health.send_replace(Health::Live);
            }
            Change::Unavailable => {}
        };
        let forget_the_long_gone = async {
            loop {
                sleep(ABSENCE).await;
                let recent = |watched: &Watched| !matches!(watched.sight, Sight::Absent(since) if since.elapsed() > ABSENCE);
                self.objects.lock().retain(|_, watched| recent(watched));
            }
        };
        tokio::select! {
            () = follow(api, names::ORIGIN_NAME, report) => {}
            () = forget_the_long_gone => {}
        }
    }

    fn see(&self, metadata: &ObjectMeta, listed: bool) {
        let mark = Mark::of(metadata, &self.control.options().override_manager);
        let writer = mark.later_writer(metadata);
        let id = self.hasher.hash_one(Key::of(metadata));
        let mut objects = self.objects.lock();
        let earlier = objects.remove(&id);
        let edited = match earlier.as_ref().map(|watched| &watched.sight) {
            // A list may fold several changes into one.
            Some(Sight::Present(earlier)) if listed => mark != *earlier,
            Some(Sight::Present(earlier)) => mark.shows_edit_since(*earlier),
            Some(Sight::Absent(_)) | None => writer.is_some(),
        };
        let watched = Watched {
            sight: Sight::Present(mark),
            suspect: edited || earlier.as_ref().is_some_and(|watched| watched.suspect),
            // Our own correction can look like an edit by nobody, which says nothing of who fights it.
            editor: (writer.filter(|_| edited).map(Arc::from)).or(earlier.and_then(|it| it.editor)),
        };
        objects.insert(id, watched);
        drop(objects);
        if edited {
            self.alert(metadata);
        }
    }

    /// Wakes the release that the object's labels name. Anyone can set those, so its inventory has the last word.
    fn alert(&self, metadata: &ObjectMeta) {
        let label = |key| metadata.labels.as_ref()?.get(key);
        if let (Some(namespace), Some(name)) =
            (label(names::ORIGIN_NAMESPACE), label(names::ORIGIN_NAME))
        {
            let made = Subject::MadeBy(ReleaseObject::KIND.kind, Key::new(namespace, name));
            self.control.signal(&made, Signal::Hint);
        }
    }
}
