//! Follows whichever API versions the cluster serves, and translates older HelmReleases.
//!
//! The rest of the manager sees only `v2`.

use std::sync::RwLock;

use kube::{
    Api, Client,
    api::{ApiResource, DynamicObject, GroupVersionKind},
};
use pinnace_api::{
    helm_release::{HelmRelease, Status},
    source::{self, SourceKind},
};
use serde_json::{Map, Value};
use tokio::time::sleep;

use super::{explain, is_not_found, watch::RECHECK};

/// Annotation: the status fields that an older CRD has no place for.
pub const OVERFLOW: &str = "pinnace.dev/status";

/// A custom kind, and the version of it that the cluster serves.
pub struct Served {
    group: &'static str,
    kind: &'static str,
    plural: &'static str,
    /// Best first.
    versions: &'static [&'static str],
    current: RwLock<Option<&'static str>>,
}

impl Served {
    pub fn helm_releases() -> Self {
        let versions = &["v2", "v2beta2", "v2beta1"];
        Self {
            group: "helm.toolkit.fluxcd.io",
            kind: "HelmRelease",
            plural: "helmreleases",
            versions,
            current: RwLock::default(),
        }
    }

    pub fn sources(kind: SourceKind) -> Self {
        let plural = match kind {
            SourceKind::OciRepository => "ocirepositories",
            SourceKind::HelmChart => "helmcharts",
            SourceKind::ExternalArtifact => "externalartifacts",
        };
        let versions = &["v1", "v1beta2", "v1beta1"];
        Self {
            group: source::GROUP,
            kind: kind.name(),
            plural,
            versions,
            current: RwLock::default(),
        }
    }

    /// The served version or, while none is known, the best.
    pub fn resource(&self) -> ApiResource {
        let version = self
            .current
            .read()
            .ok()
            .and_then(|current| *current)
            .unwrap_or(self.versions[0]);
        ApiResource::from_gvk_with_plural(
            &GroupVersionKind::gvk(self.group, version, self.kind),
            self.plural,
        )
    }

    pub fn api(&self, client: &Client, namespace: Option<&str>) -> Api<DynamicObject> {
        match namespace {
            Some(namespace) => Api::namespaced_with(client.clone(), namespace, &self.resource()),
            None => Api::all_with(client.clone(), &self.resource()),
        }
    }

    pub fn crd_name(&self) -> String {
        format!("{}.{}", self.plural, self.group)
    }

    /// Runs `watch` for the best version that is served, again whenever that changes, for ever.
    /// Calls `missing` while the cluster serves none.
    pub async fn track<F: Future>(
        &self,
        client: &Client,
        watch: impl Fn() -> F,
        missing: impl Fn(),
    ) {
        let mut announced = false;
        loop {
            match self.discover(client).await {
                Ok(Some(version)) => {
                    tracing::info!(crd = self.crd_name(), version, "watching");
                    announced = false;
                    if let Ok(mut current) = self.current.write() {
                        *current = Some(version);
                    }
                    tokio::select! {
                        _ = watch() => {}
                        () = self.superseded(client, version) => continue,
                    }
                }
                Ok(None) => {
                    missing();
                    if !std::mem::replace(&mut announced, true) {
                        let (crd, versions) = (self.crd_name(), self.versions.join(", "));
                        tracing::info!(
                            "waiting for the CRD {crd}, which is missing or serves none of {versions}"
                        );
                    }
                }
                Err(error) => tracing::error!(
                    crd = self.crd_name(),
                    error = explain(&error),
                    "cannot look up"
                ),
            }
            sleep(RECHECK).await;
        }
    }

    /// Looks the served version up once, for a caller that does not [`track`](Self::track) it.
    pub async fn settle(&self, client: &Client) -> kube::Result<()> {
        let version = self.discover(client).await?;
        if let Ok(mut current) = self.current.write() {
            *current = version;
        }
        Ok(())
    }

    async fn superseded(&self, client: &Client, version: &str) {
        if version == self.versions[0] {
            return std::future::pending().await;
        }
        loop {
            sleep(RECHECK).await;
            if self
                .discover(client)
                .await
                .is_ok_and(|best| best != Some(version))
            {
                return;
            }
        }
    }

    async fn discover(&self, client: &Client) -> kube::Result<Option<&'static str>> {
        for version in self.versions {
            match client
                .list_api_group_resources(&format!("{}/{version}", self.group))
                .await
            {
                Ok(list)
                    if list
                        .resources
                        .iter()
                        .any(|resource| resource.name == self.plural) =>
                {
                    return Ok(Some(version));
                }
                Err(error) if !is_not_found(&error) => return Err(error),
                _ => {}
            }
        }
        Ok(None)
    }
}

/// Reads a HelmRelease of any version, and drops the metadata that the manager has no use for.
pub fn decode(object: DynamicObject) -> serde_json::Result<HelmRelease> {
    let DynamicObject {
        mut metadata,
        mut data,
        ..
    } = object;
    let annotations = metadata.annotations.get_or_insert_default();
    annotations.remove("kubectl.kubernetes.io/last-applied-configuration");
    let overflow = annotations
        .get(OVERFLOW)
        .and_then(|text| serde_json::from_str::<Map<_, _>>(text).ok());
    for (field, value) in overflow.into_iter().flatten() {
        if let Some(status) = data["status"].as_object_mut() {
            status.entry(field).or_insert(value);
        }
    }
    pinnace_api::helm_release::fold_beta_fields(&mut data["spec"]);
    let mut status: Option<Status> = serde_json::from_value(data["status"].take())?;
    if let Some(status) = status
        .as_mut()
        .filter(|status| status.history.latest().is_some())
    {
        status.last_release_revision = 0;
    }
    (
        metadata.managed_fields,
        metadata.owner_references,
        metadata.labels,
    ) = (None, None, None);
    Ok(HelmRelease {
        metadata,
        spec: serde_json::from_value(data["spec"].take())?,
        status,
    })
}

pub fn is_beta(resource: &ApiResource) -> bool {
    resource.version != "v2"
}

/// The status fields that the tools and controllers of a beta version read.
pub fn beta_fields(resource: &ApiResource, status: &Status) -> Map<String, Value> {
    let mut fields = Map::new();
    let latest = status.history.latest().filter(|_| is_beta(resource));
    if let Some(deployed) = latest.filter(|latest| latest.status == "deployed") {
        fields.insert(
            "lastAppliedRevision".to_owned(),
            deployed.chart_version.clone().into(),
        );
    }
    if let Some(latest) = latest.filter(|_| resource.version == "v2beta1") {
        fields.insert("lastReleaseRevision".to_owned(), latest.version.into());
    }
    fields
}

/// The value for [`OVERFLOW`]: what a beta CRD dropped from the status that was sent.
pub fn overflow(
    resource: &ApiResource,
    sent: &Map<String, Value>,
    stored: &Value,
) -> Option<String> {
    let dropped = |(field, value): &(&String, &Value)| {
        // The inventory is only informative, and may be larger than an annotation can be.
        !value.is_null() && *field != "inventory" && stored.get(field).is_none()
    };
    let fields: Map<_, _> = sent
        .iter()
        .filter(dropped)
        .map(|(field, value)| (field.clone(), value.clone()))
        .collect();
    (is_beta(resource) && !fields.is_empty()).then(|| Value::Object(fields).to_string())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn beta_fields_join_their_successors_in_order() {
        let object = json!({"metadata": {}, "spec": {
            "interval": "1m",
            "chart": {"spec": {"chart": "c", "sourceRef": {"kind": "Bucket", "name": "b"},
                "valuesFile": "first.yaml", "valuesFiles": ["second.yaml"]}},
            "postRenderers": [{"kustomize": {
                "patchesJson6902": [{"target": {"kind": "Pod"}, "patch": [{"op": "remove", "path": "/a"}]}],
                "patchesStrategicMerge": [{"kind": "Service"}],
                "patches": [{"patch": "own"}],
            }}],
        }});
        let spec = decode(serde_json::from_value(object).unwrap())
            .unwrap()
            .spec;
        assert_eq!(
            spec.chart.unwrap().spec.values_files,
            ["first.yaml", "second.yaml"]
        );
        assert_eq!(
            json!(spec.post_renderers)[0]["kustomize"]["patches"],
            json!([
                {"patch": "own"},
                {"patch": r#"{"kind":"Service"}"#},
                {"patch": r#"[{"op":"remove","path":"/a"}]"#, "target": {"kind": "Pod"}},
            ])
        );
    }
}
