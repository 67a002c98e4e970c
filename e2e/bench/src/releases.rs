//! HelmReleases in bulk, and the time until all are Ready or gone.

use std::{
    collections::HashSet,
    pin::pin,
    time::{Duration, Instant},
};

use futures::TryStreamExt;
use kube::{
    Api,
    api::{ApiResource, DynamicObject, GroupVersionKind},
    runtime::watcher::{self, Event, watcher},
};
use pinnace_e2e::{Chart, Object, kind, merged};
use serde_json::{Value, json};

use crate::stage::{ACCOUNT, Stage, apply, request};

const PATIENCE: Duration = Duration::from_hours(1);
/// As many writers as kustomize-controller has by default.
const WRITERS: usize = 4;

/// One release to make.
#[derive(Clone)]
pub struct Wanted<'a> {
    pub namespace: String,
    pub name: String,
    pub chart: &'a Chart,
    pub values: Value,
    pub wait: bool,
    /// More of the HelmRelease's spec.
    pub spec: Value,
}

impl Wanted<'_> {
    fn object(&self) -> Value {
        let waiting = json!({"disableWait": !self.wait});
        let spec = json!({
            "interval": "1h",
            "chartRef": {"kind": "HelmChart", "name": self.chart.field("name")},
            "serviceAccountName": ACCOUNT,
            "values": self.values,
            "install": waiting, "upgrade": waiting, "uninstall": waiting,
        });
        json!({
            "apiVersion": kind::HELM_RELEASE.api_version, "kind": "HelmRelease",
            "metadata": {"namespace": self.namespace, "name": self.name},
            "spec": merged(spec, &self.spec),
        })
    }
}

impl Stage {
    /// Applies the HelmReleases, and times them until each is Ready at a new generation.
    pub fn declare(&self, releases: &[Wanted]) -> Duration {
        self.time(
            releases,
            releases
                .iter()
                .map(|release| apply(&release.object(), ""))
                .collect(),
            false,
        )
    }

    /// Deletes the HelmReleases, and times them until each is gone.
    pub fn withdraw(&self, releases: &[Wanted]) -> Duration {
        let delete = |release: &Wanted| {
            let collection = kind::collection_path(
                kind::HELM_RELEASE.api_version,
                "HelmRelease",
                &release.namespace,
            );
            request(
                "DELETE",
                &format!("{collection}/{}", release.name),
                "application/json",
                &json!({}),
            )
        };
        self.time(releases, releases.iter().map(delete).collect(), true)
    }

    fn time(
        &self,
        releases: &[Wanted],
        requests: Vec<http::Request<Vec<u8>>>,
        deleting: bool,
    ) -> Duration {
        let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(
            "helm.toolkit.fluxcd.io",
            "v2",
            "HelmRelease",
        ));
        let api = Api::<DynamicObject>::all_with(self.client.clone(), &resource);
        let mut pending: HashSet<_> = releases
            .iter()
            .map(|one| (Some(one.namespace.clone()), Some(one.name.clone())))
            .collect();
        self.runtime.block_on(async {
            let mut events = pin!(watcher(api, watcher::Config::default()));
            let mut next = async || {
                events
                    .try_next()
                    .await
                    .expect("a watch")
                    .expect("an endless watch")
            };
            while !matches!(next().await, Event::InitDone) {}
            let start = Instant::now();
            let settle = async {
                while !pending.is_empty() {
                    let object = match next().await {
                        Event::Delete(object) if deleting => object,
                        Event::Apply(object) | Event::InitApply(object)
                            if !deleting && is_ready(&object) =>
                        {
                            object
                        }
                        _ => continue,
                    };
                    pending.remove(&(object.metadata.namespace, object.metadata.name));
                }
            };
            let both = futures::future::join(self.send_all(requests, WRITERS), settle);
            tokio::time::timeout(PATIENCE, both)
                .await
                .expect("every release to settle");
            start.elapsed()
        })
    }
}

fn is_ready(object: &DynamicObject) -> bool {
    let status = Object(json!({"status": {"conditions": object.data["status"]["conditions"]}}));
    let ready = status.condition("Ready");
    let failed = ready
        .as_ref()
        .filter(|ready| ready.status == "False" && ready.reason.ends_with("Failed"));
    assert!(
        failed.is_none(),
        "{:?} failed: {}",
        object.metadata.name,
        status.message()
    );
    object.data["status"]["observedGeneration"].as_i64() == object.metadata.generation
        && ready.is_some_and(|ready| ready.status == "True")
}
