//! Reads a HelmRelease of any API version as `v2`.

use std::{sync::Arc, time::Duration};

use kube::api::ObjectMeta;
use pinnace_api::{
    conditions::Conditions,
    helm_release::{ConfigKind, HelmRelease, Spec, Status, fold_beta_fields},
    names,
};
use pinnace_client::{Flaw, Key, RawObject, salvage};
use serde_json::{Map, Value};

use super::{beta, chart::source_of};
use crate::control::{Dependency, KindName, Object, Subject};

pub struct ReleaseObject {
    pub release: Arc<HelmRelease>,
    flaws: Vec<Flaw>,
}

impl From<HelmRelease> for ReleaseObject {
    fn from(release: HelmRelease) -> Self {
        Self {
            release: Arc::new(release),
            flaws: Vec::new(),
        }
    }
}

fn read_spec(json: &str) -> serde_json::Result<Spec> {
    let mut fields: Map<_, _> = serde_json::from_str(json)?;
    // The one required field, so that each of the others can be tried alone.
    fields.entry("interval").or_insert("0s".into());
    let mut spec = Value::Object(fields);
    fold_beta_fields(&mut spec);
    serde_json::from_value(spec)
}

impl Object for ReleaseObject {
    const KIND: &'static KindName = &KindName {
        group: "helm.toolkit.fluxcd.io",
        kind: "HelmRelease",
        plural: "helmreleases",
        versions: &["v2", "v2beta2", "v2beta1"],
    };
    const FINALIZER: &'static str = names::FINALIZER;

    /// Drops the metadata that the manager has no use for.
    fn read(object: RawObject) -> Self {
        let (spec, mut flaws) = salvage("spec", object.spec(), read_spec);
        let whole_status = beta::with_overflow(&object);
        let (mut status, status_flaws) = salvage("status", &whole_status, |json| {
            serde_json::from_str::<Status>(json)
        });
        flaws.extend(status_flaws);
        if status.history.latest().is_some() {
            status.last_release_revision = 0;
        }
        let mut metadata = ObjectMeta {
            managed_fields: None,
            owner_references: None,
            labels: None,
            ..object.metadata
        };
        if let Some(annotations) = &mut metadata.annotations {
            annotations.remove("kubectl.kubernetes.io/last-applied-configuration");
        }
        let status = Some(status);
        Self {
            release: Arc::new(HelmRelease {
                metadata,
                spec,
                status,
            }),
            flaws,
        }
    }

    fn flaws(&self) -> &[Flaw] {
        &self.flaws
    }

    fn metadata(&self) -> &ObjectMeta {
        &self.release.metadata
    }

    fn interval(&self) -> Duration {
        self.release.spec.interval.0
    }

    fn is_suspended(&self) -> bool {
        self.release.spec.suspend
    }

    fn observed_generation(&self) -> i64 {
        (self.release.status.as_ref()).map_or(0, |status| status.observed_generation)
    }

    fn conditions(&self) -> Conditions {
        let status = self.release.status.as_ref();
        status.map_or_default(|it| it.conditions.clone())
    }

    fn has_progressed_since(&self, earlier: &Self) -> bool {
        let [now, then] =
            [self, earlier].map(|it| it.release.status.as_ref().map(|it| &it.history));
        now != then
    }

    fn dependencies(&self) -> Vec<Dependency> {
        let release = &self.release;
        let dependencies = release.spec.depends_on.iter();
        dependencies
            .map(|it| Dependency {
                key: Key::new(release.or_home(it.namespace.as_ref()), &it.name),
                ready_expr: it.ready_expr.clone(),
            })
            .collect()
    }

    fn inputs(&self) -> Vec<Subject> {
        let (release, spec) = (&self.release, &self.release.spec);
        let config = |kind, name: &str| Subject::Config(kind, Key::new(release.home(), name));
        let values = spec.values_from.iter();
        let mut inputs: Vec<_> = values.map(|it| config(it.kind, &it.name)).collect();
        inputs.extend(source_of(release).map(|(kind, key)| Subject::Source(kind, key)));
        if let Some(cluster) = &spec.kube_config {
            let (secret, map) = (cluster.secret_ref.iter(), cluster.config_map_ref.iter());
            inputs.extend(secret.map(|it| config(ConfigKind::Secret, &it.name)));
            inputs.extend(map.map(|it| config(ConfigKind::ConfigMap, &it.name)));
        }
        if spec.detects_drift() {
            inputs.push(Subject::MadeBy(Self::KIND.kind, self.key()));
        }
        inputs
    }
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
        let object = ReleaseObject::read(serde_json::from_str(&object.to_string()).unwrap());
        let spec = object.release.spec.clone();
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
