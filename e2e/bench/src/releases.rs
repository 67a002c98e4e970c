//! HelmReleases in bulk, and the time until all are Ready or gone.

use std::{
    collections::HashSet,
    pin::pin,
    slice::from_ref,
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

/// For the next release to be done.
const PATIENCE: Duration = Duration::from_secs(90);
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

impl<'a> Wanted<'a> {
    /// One that waits for nothing.
    pub fn new(namespace: &str, name: &str, chart: &'a Chart, values: Value) -> Self {
        Self {
            namespace: namespace.to_owned(),
            name: name.to_owned(),
            chart,
            values,
            wait: false,
            spec: json!({}),
        }
    }

    fn path(&self) -> String {
        let version = kind::HELM_RELEASE.api_version;
        let collection = kind::collection_path(version, "HelmRelease", &self.namespace);
        format!("{collection}/{}", self.name)
    }

    fn object(&self) -> Value {
        let waiting = json!({"disableWait": !self.wait});
        let spec = json!({
            "interval": "1h",
            "chartRef": {"kind": "HelmChart", "name": self.chart.field("name")},
            "serviceAccountName": ACCOUNT,
            "values": self.values,
            "install": waiting, "upgrade": waiting, "rollback": waiting, "uninstall": waiting,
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
        let requests = releases.iter().map(|release| apply(&release.object(), ""));
        self.time(releases, requests.collect(), is_ready)
    }

    /// Applies a HelmRelease whose upgrade fails, and times it until it has been rolled back.
    pub fn remediate(&self, release: &Wanted) -> Duration {
        let is_remediated = |it: &Object| {
            assert!(!it.has("Remediated", "False", "RollbackFailed"), "{it:?}");
            it.is_observed() && it.has("Remediated", "True", "RollbackSucceeded")
        };
        let request = apply(&release.object(), "");
        self.time(from_ref(release), vec![request], is_remediated)
    }

    /// Asks for a reconcile, as `flux reconcile` does, and times it.
    pub fn reconcile(&self, release: &Wanted) -> Duration {
        let patch =
            json!({"metadata": {"annotations": {"reconcile.fluxcd.io/requestedAt": "now"}}});
        let request = request(
            "PATCH",
            &release.path(),
            "application/merge-patch+json",
            &patch,
        );
        let is_done =
            |it: &Object| it.text("/status/lastHandledReconcileAt") == "now" && is_ready(it);
        self.time(from_ref(release), vec![request], is_done)
    }

    /// Deletes the HelmReleases, and times them until each is gone.
    pub fn withdraw(&self, releases: &[Wanted]) -> Duration {
        let delete = |it: &Wanted| request("DELETE", &it.path(), "application/json", &json!({}));
        self.time(releases, releases.iter().map(delete).collect(), |_| false)
    }

    /// Sends the requests, and waits until each release is done or gone.
    fn time(
        &self,
        releases: &[Wanted],
        requests: Vec<http::Request<Vec<u8>>>,
        is_done: impl Fn(&Object) -> bool,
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
            let mut next_done = async || loop {
                match next().await {
                    Event::Delete(object) => return object,
                    Event::Apply(object) | Event::InitApply(object)
                        if is_done(&summary(&object)) =>
                    {
                        return object;
                    }
                    _ => {}
                }
            };
            let settle = async {
                while !pending.is_empty() {
                    let done = tokio::time::timeout(PATIENCE, next_done()).await;
                    let metadata = done.expect("a release to settle").metadata;
                    pending.remove(&(metadata.namespace, metadata.name));
                }
            };
            futures::future::join(self.send_all(requests, WRITERS), settle).await;
            start.elapsed()
        })
    }
}

/// As much of a HelmRelease as shows how it fares.
fn summary(DynamicObject { metadata, data, .. }: &DynamicObject) -> Object {
    let metadata = json!({"name": metadata.name, "generation": metadata.generation});
    Object(json!({"metadata": metadata, "status": data["status"]}))
}

fn is_ready(release: &Object) -> bool {
    let ready = release.condition("Ready");
    let failed = ready.is_some_and(|it| it.status == "False" && it.reason.ends_with("Failed"));
    assert!(!failed, "{} failed: {}", release.name(), release.message());
    release.is_ready()
}
