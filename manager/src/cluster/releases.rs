//! Watches and writes HelmReleases.

use std::sync::Arc;

use kube::{
    Api, Resource,
    api::{DynamicObject, Patch, PatchParams},
    core::PartialObjectMeta,
};
use pinnace_api::{
    helm_release::{HelmRelease, Status},
    names,
};
use serde_json::{Map, Value, json};
use tokio::task::JoinSet;

use super::{
    Key,
    versions::{self, Served},
    watch::{Change, follow},
};
use crate::{
    controller::Controller,
    workers::{Signal, Subject},
};

pub struct Releases(pub Served);

impl Default for Releases {
    fn default() -> Self {
        Self(Served::helm_releases())
    }
}

fn patch_params() -> PatchParams {
    PatchParams {
        field_manager: Some(names::CONTROLLER.to_owned()),
        ..Default::default()
    }
}

fn fields_of(status: Option<&Status>) -> Map<String, Value> {
    match json!(status) {
        Value::Object(fields) => fields,
        _ => Map::new(),
    }
}

impl Releases {
    pub fn start(controller: &Arc<Controller>, tasks: &mut JoinSet<()>) {
        let controller = Arc::clone(controller);
        tasks.spawn(async move {
            let watch =
                || futures::future::join(watch_own(&controller), watch_other_shards(&controller));
            controller
                .releases
                .0
                .track(&controller.client, watch, || {})
                .await;
        });
    }
}

async fn watch_own(controller: &Controller) {
    let Controller {
        releases,
        client,
        options,
        workers,
        ..
    } = controller;
    let put = |object: DynamicObject, listed| {
        let key = Key::of(&object.metadata);
        match versions::decode(object) {
            Ok(release) => workers.put(release, listed),
            Err(error) => {
                let Key { namespace, name } = &key;
                tracing::error!(controllerKind = "HelmRelease", namespace, name, %error, "cannot read the object");
            }
        }
        workers.signal(&Subject::Release(key), Signal::Dependency);
    };
    let report = |change| match change {
        Change::Put(object) => put(object, false),
        Change::Listed(object) => put(object, true),
        Change::Removed(object) => workers.remove(&Key::of(object.meta())),
        Change::Complete(present) => workers.retain(&present),
    };
    follow(
        releases.0.api(client, options.scope()),
        &options.watch_label_selector,
        report,
    )
    .await;
}

/// A dependency may belong to another shard. Its metadata is enough to know that it changed.
async fn watch_other_shards(controller: &Controller) {
    let Controller {
        releases,
        client,
        options,
        workers,
        ..
    } = controller;
    if options.watch_label_selector.is_empty() || options.scope().is_some() {
        return;
    }
    let api =
        Api::<PartialObjectMeta<DynamicObject>>::all_with(client.clone(), &releases.0.resource());
    let report = |change| {
        if let Change::Put(object) | Change::<PartialObjectMeta<_>>::Listed(object) = change {
            workers.signal(
                &Subject::Release(Key::of(&object.metadata)),
                Signal::Dependency,
            );
        }
    };
    follow(api, "", report).await;
}

impl Controller {
    fn releases_in(&self, namespace: &str) -> Api<DynamicObject> {
        self.releases.0.api(&self.client, Some(namespace))
    }

    /// Reads a HelmRelease of any shard from the API server.
    pub async fn fetch_release(&self, key: &Key) -> kube::Result<DynamicObject> {
        self.releases_in(&key.namespace).get(&key.name).await
    }

    pub async fn list_releases(&self, namespace: &str) -> kube::Result<Vec<HelmRelease>> {
        let list = self
            .releases_in(namespace)
            .list(&kube::api::ListParams::default())
            .await?;
        Ok(list
            .into_iter()
            .filter_map(|object| versions::decode(object).ok())
            .collect())
    }

    /// Replaces the status `stored` of this very object.
    pub async fn write_status(
        &self,
        release: &HelmRelease,
        stored: Option<&Status>,
        status: &Status,
    ) -> kube::Result<()> {
        let resource = self.releases.0.resource();
        let overflowing =
            versions::is_beta(&resource) || release.annotation(versions::OVERFLOW).is_some();
        let (old, mut fields) = (fields_of(stored), fields_of(Some(status)));
        for field in old.keys() {
            fields.entry(field).or_insert(Value::Null);
        }
        if !overflowing {
            fields.retain(|field, value| old.get(field) != Some(value));
        }
        fields.extend(versions::beta_fields(&resource, status));

        let (api, uid) = (self.releases_in(release.home()), &release.metadata.uid);
        let patch = Patch::Merge(json!({"metadata": {"uid": uid}, "status": fields}));
        let mut object = api
            .patch_status(release.name(), &patch_params(), &patch)
            .await?;
        let overflow = versions::overflow(&resource, &fields, &object.data["status"]);
        let kept = object
            .metadata
            .annotations
            .as_ref()
            .and_then(|all| all.get(versions::OVERFLOW));
        if overflow.as_ref() != kept {
            let patch = Patch::Merge(
                json!({"metadata": {"uid": uid, "annotations": {versions::OVERFLOW: overflow}}}),
            );
            object = api.patch(release.name(), &patch_params(), &patch).await?;
        }
        self.absorb(object);
        Ok(())
    }

    /// Adds or removes the finalizer, leaving others' alone.
    pub async fn set_finalizer(&self, release: &HelmRelease, present: bool) -> kube::Result<()> {
        let current = self
            .workers
            .get(&Key::of(&release.metadata))
            .filter(|now| now.metadata.uid == release.metadata.uid);
        let metadata = current
            .as_ref()
            .map_or(&release.metadata, |current| &current.metadata);
        let others = metadata
            .finalizers
            .iter()
            .flatten()
            .filter(|name| *name != names::FINALIZER);
        let finalizers: Vec<_> = others
            .map(String::as_str)
            .chain(present.then_some(names::FINALIZER))
            .collect();
        let patch = json!({"metadata": {"resourceVersion": metadata.resource_version, "finalizers": finalizers}});
        self.absorb(
            self.releases_in(release.home())
                .patch(release.name(), &patch_params(), &Patch::Merge(patch))
                .await?,
        );
        Ok(())
    }

    /// Lets the next reconcile see our write, however far the watch lags.
    fn absorb(&self, object: DynamicObject) {
        if let Ok(release) = versions::decode(object) {
            self.workers.refresh(release);
        }
    }
}
