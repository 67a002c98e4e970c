//! Requests and watch-based waits on one collection.

use std::collections::BTreeMap;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use futures::TryStreamExt;
use kube::api::{DeleteParams, GetParams, ListParams, Patch, PatchParams, WatchParams};
use kube::core::{Request, WatchEvent};
use serde_json::{Value, json};
use tokio_util::task::AbortOnDropHandle;

use crate::runtime::{RUNTIME, block, deadline};
use crate::{Object, merged};

const FIELD_MANAGER: &str = "e2e";

/// The objects of one kind in one namespace, or in all.
#[derive(Clone)]
pub struct Objects {
    client: kube::Client,
    request: Request,
}

enum Change {
    Listed(Vec<Object>),
    Stored(Object),
    Deleted(Object),
    Failed(kube::Error),
}

type Built = Result<http::Request<Vec<u8>>, kube::core::request::Error>;

impl Objects {
    pub(crate) fn new(client: kube::Client, path: String) -> Self {
        let request = Request::new(path);
        Self { client, request }
    }

    /// An object that must exist.
    #[track_caller]
    pub fn get(&self, name: &str) -> Object {
        self.must(self.send(self.request.get(name, &GetParams::default())))
    }

    /// An object that may exist.
    #[track_caller]
    pub fn find(&self, name: &str) -> Option<Object> {
        match self.send(self.request.get(name, &GetParams::default())) {
            Err(kube::Error::Api(status)) if status.code == 404 => None,
            reply => Some(self.must(reply)),
        }
    }

    /// The objects that match a label selector, which may be empty.
    #[track_caller]
    pub fn list(&self, labels: &str) -> Vec<Object> {
        items(&self.must(self.send(self.request.list(&ListParams::default().labels(labels)))))
    }

    /// Applies a JSON merge patch.
    #[track_caller]
    pub fn patch(&self, name: &str, patch: &Value) -> Object {
        self.must(self.send(self.request.patch(name, &merging(), &Patch::Merge(patch))))
    }

    /// Applies a JSON merge patch of the whole object to its status subresource.
    #[track_caller]
    pub fn patch_status(&self, name: &str, patch: &Value) -> Object {
        let patch = Patch::Merge(patch);
        self.must(self.send((self.request).patch_subresource("status", name, &merging(), &patch)))
    }

    /// Applies a JSON merge patch to an object as it was seen, or to its status subresource if the
    /// patch has a status. Does nothing if that object is gone, even if another has its name.
    #[track_caller]
    pub fn patch_seen(&self, seen: &Object, patch: &Value) -> Option<Object> {
        let uid = &seen["metadata"]["uid"];
        let is_status = patch.get("status").is_some();
        let patch = Patch::Merge(merged(patch.clone(), &json!({"metadata": {"uid": uid}})));
        let reply = self.send(if is_status {
            (self.request).patch_subresource("status", seen.name(), &merging(), &patch)
        } else {
            self.request.patch(seen.name(), &merging(), &patch)
        });
        let is_replaced =
            || (self.find(seen.name())).is_none_or(|now| now["metadata"]["uid"] != *uid);
        (reply.is_ok() || !is_replaced()).then(|| self.must(reply))
    }

    /// Asks for deletion, without waiting for finalizers.
    #[track_caller]
    pub fn delete(&self, name: &str) {
        self.must(self.send(self.request.delete(name, &DeleteParams::default())));
    }

    pub(crate) fn apply(&self, object: &Value) -> Result<Object, kube::Error> {
        let name = object["metadata"]["name"].as_str().expect("a name");
        let params = PatchParams::apply(FIELD_MANAGER).force();
        self.send(self.request.patch(name, &params, &Patch::Apply(object)))
    }

    /// Waits until the named object exists and passes `accept`.
    #[track_caller]
    pub fn wait(&self, name: &str, what: &str, mut accept: impl FnMut(&Object) -> bool) -> Object {
        let what = format!("{name}: {what}");
        let mut found = self.watch(&named(name), &what, |all| all.iter().any(&mut accept));
        found.remove(0)
    }

    /// Waits until the named object does not exist.
    #[track_caller]
    pub fn wait_gone(&self, name: &str) {
        self.watch(&named(name), &format!("{name}: gone"), <[_]>::is_empty);
    }

    /// Waits until an object with these labels passes `accept`.
    #[track_caller]
    pub fn wait_any(
        &self,
        labels: &str,
        what: &str,
        mut accept: impl FnMut(&Object) -> bool,
    ) -> Object {
        let mut index = None;
        let mut all = self.wait_all(labels, what, |all| {
            index = all.iter().position(&mut accept);
            index.is_some()
        });
        all.swap_remove(index.expect("the accepted object"))
    }

    /// Waits until the set of objects with these labels passes `accept`.
    #[track_caller]
    pub fn wait_all(
        &self,
        labels: &str,
        what: &str,
        accept: impl FnMut(&[Object]) -> bool,
    ) -> Vec<Object> {
        self.watch(&ListParams::default().labels(labels), what, accept)
    }

    /// From now until the result is dropped, gives `report` every version of every object, with
    /// whether it was deleted. An error is its last report: changes have been missed.
    #[track_caller]
    pub fn report_changes(
        &self,
        report: impl Fn(kube::Result<(Object, bool)>) + Send + Sync + 'static,
    ) -> Box<dyn Send + Sync> {
        let list = self.must(self.send(self.request.list(&ListParams::default().limit(1))));
        let mut version = list.text("/metadata/resourceVersion").to_owned();
        let objects = self.clone();
        Box::new(AbortOnDropHandle::new(RUNTIME.spawn(async move {
            let error = loop {
                if let Err(error) = objects.resume(&mut version, &report).await {
                    break error;
                }
            };
            report(Err(error));
        })))
    }

    /// Watches from `version`, which it advances, until the server ends the watch.
    async fn resume(
        &self,
        version: &mut String,
        report: &impl Fn(kube::Result<(Object, bool)>),
    ) -> kube::Result<()> {
        let watch = self.request.watch(&WatchParams::default(), version);
        let events = self.client.request_events(watch.expect("a valid request"));
        let mut events = std::pin::pin!(events.await?);
        while let Some(event) = events.try_next().await? {
            let (object, deleted) = match event {
                WatchEvent::Added(new) | WatchEvent::Modified(new) => (Object(new), false),
                WatchEvent::Deleted(old) => (Object(old), true),
                WatchEvent::Bookmark(mark) => {
                    *version = mark.metadata.resource_version;
                    continue;
                }
                WatchEvent::Error(status) => return Err(kube::Error::Api(status)),
            };
            object.text("/metadata/resourceVersion").clone_into(version);
            report(Ok((object, deleted)));
        }
        Ok(())
    }

    /// Shows `accept` each state that the selection passes through, until it takes one.
    #[track_caller]
    fn watch(
        &self,
        selection: &ListParams,
        what: &str,
        mut accept: impl FnMut(&[Object]) -> bool,
    ) -> Vec<Object> {
        let (sender, changes) = mpsc::channel();
        let (objects, selection) = (self.clone(), selection.clone());
        let task = RUNTIME.spawn(async move {
            loop {
                if let Err(error) = objects.follow(&selection, &sender).await {
                    let _ = sender.send(Change::Failed(error));
                    tokio::time::sleep(Duration::from_millis(100)).await;
                }
            }
        });
        let _stop = AbortOnDropHandle::new(task);
        let key = |object: &Object| object.text("/metadata/uid").to_owned();
        let (mut known, mut last_error) = (BTreeMap::new(), None);
        let deadline = deadline();
        loop {
            match changes.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
                Ok(Change::Listed(all)) => known = all.into_iter().map(|o| (key(&o), o)).collect(),
                Ok(Change::Stored(object)) => drop(known.insert(key(&object), object)),
                Ok(Change::Deleted(object)) => drop(known.remove(&key(&object))),
                Ok(Change::Failed(error)) => {
                    last_error = Some(error);
                    continue;
                }
                Err(RecvTimeoutError::Timeout | RecvTimeoutError::Disconnected) => panic!(
                    "gave up waiting on {} for {what}\nlast seen: {:#?}\nlast error: {last_error:?}",
                    self.request.url_path,
                    known.values().take(20).collect::<Vec<_>>()
                ),
            }
            let state: Vec<_> = known.values().cloned().collect();
            if accept(&state) {
                return state;
            }
        }
    }

    /// Lists, then watches until the server ends the watch.
    async fn follow(&self, selection: &ListParams, to: &mpsc::Sender<Change>) -> kube::Result<()> {
        let list = self.request.list(selection).expect("a valid request");
        let list = Object(self.client.request(list).await?);
        let _ = to.send(Change::Listed(items(&list)));
        let params = WatchParams {
            label_selector: selection.label_selector.clone(),
            field_selector: selection.field_selector.clone(),
            ..WatchParams::default()
        };
        let watch = (self.request).watch(&params, list.text("/metadata/resourceVersion"));
        let events = self.client.request_events(watch.expect("a valid request"));
        let mut events = std::pin::pin!(events.await?);
        while let Some(event) = events.try_next().await? {
            let _ = to.send(match event {
                WatchEvent::Added(new) | WatchEvent::Modified(new) => Change::Stored(Object(new)),
                WatchEvent::Deleted(old) => Change::Deleted(Object(old)),
                WatchEvent::Bookmark(_) => continue,
                WatchEvent::Error(status) => return Err(kube::Error::Api(status)),
            });
        }
        Ok(())
    }

    fn send(&self, request: Built) -> Result<Object, kube::Error> {
        let (client, request) = (self.client.clone(), request.expect("a valid request"));
        block(async move { client.request(request).await.map(Object) })
    }

    #[track_caller]
    fn must(&self, reply: Result<Object, kube::Error>) -> Object {
        match reply {
            Ok(object) => object,
            Err(error) => panic!("{}: {error}", self.request.url_path),
        }
    }
}

fn named(name: &str) -> ListParams {
    ListParams::default().fields(&format!("metadata.name={name}"))
}

fn merging() -> PatchParams {
    PatchParams {
        field_manager: Some(FIELD_MANAGER.into()),
        ..PatchParams::default()
    }
}

fn items(list: &Object) -> Vec<Object> {
    list.items("/items").iter().cloned().map(Object).collect()
}
