//! The floor: a release's objects and two writes of its record, sent straight to the API server.

use std::{
    collections::HashSet,
    path::PathBuf,
    time::{Duration, Instant},
};

use futures::{StreamExt, stream};
use pinnace_e2e::{kind, merged};
use pinnace_format::yaml::{self, Numbers};
use serde_json::{Value, json};

use crate::{
    releases::Wanted,
    stage::{Stage, apply, request},
};

/// Objects of one release that are written at once.
const AT_ONCE: usize = 16;

/// What the real `helm` wrote for a model release, before and after its change.
pub struct Writes {
    pub archive: PathBuf,
    /// The model's namespace and name, for which each release's own are put.
    model: (String, String),
    /// As JSON, by revision.
    objects: [String; 2],
    /// The chart's `crds/`, as JSON. Controllers apply them on install.
    crds: String,
    record: Value,
    cluster_scoped: HashSet<String>,
}

/// Reads YAML as Kubernetes does, where `0755` is octal.
fn as_json(manifest: &str) -> String {
    let documents = yaml::split(manifest.as_bytes()).expect("YAML");
    let read = |text: &[u8]| yaml::to_value(text, Numbers::Exact).expect("YAML");
    let objects = documents.iter().map(|text| read(text.as_bytes()));
    objects
        .filter(Value::is_object)
        .collect::<Value>()
        .to_string()
}

impl Writes {
    /// Installs, upgrades and uninstalls the model. Its CRDs stay, so no contender creates them.
    pub fn capture(stage: &Stage, model: &Wanted, changed: &Value) -> Self {
        let archive = model.chart.save(&stage.dir);
        let helm = stage.cluster.helm(&model.namespace);
        let objects = [("install", &model.values), ("upgrade", changed)].map(|(verb, values)| {
            helm.run(&[
                verb,
                &model.name,
                &archive.to_string_lossy(),
                &format!("--set-json={values}"),
            ]);
            as_json(&helm.run(&["get", "manifest", &model.name]))
        });
        let secret = stage
            .cluster
            .api(kind::SECRET, &model.namespace)
            .get(&format!("sh.helm.release.v1.{}.v2", model.name));
        helm.run(&["uninstall", &model.name]);
        let kinds = stage.cluster.kubectl("default").run(&[
            "api-resources",
            "--namespaced=false",
            "--no-headers",
        ]);
        Self {
            crds: as_json(&helm.run(&["show", "crds", &archive.to_string_lossy()])),
            archive,
            model: (model.namespace.clone(), model.name.clone()),
            objects,
            record: secret["data"].clone(),
            cluster_scoped: kinds
                .lines()
                .filter_map(|line| line.rsplit(' ').next())
                .map(str::to_owned)
                .collect(),
        }
    }

    fn applies(&self, release: &Wanted, revision: u32) -> Vec<http::Request<Vec<u8>>> {
        let text =
            self.objects[usize::from(revision > 1)].replace(&self.model.0, &release.namespace);
        let objects: Vec<Value> =
            serde_json::from_str(&text.replace(&self.model.1, &release.name)).expect("JSON");
        let write = |object: Value| {
            if self
                .cluster_scoped
                .contains(object["kind"].as_str().unwrap_or_default())
            {
                apply(
                    &merged(object, &json!({"metadata": {"namespace": null}})),
                    "",
                )
            } else {
                apply(&object, &release.namespace)
            }
        };
        objects.into_iter().map(write).collect()
    }

    fn record_writes(&self, release: &Wanted, revision: u32) -> [http::Request<Vec<u8>>; 2] {
        let name = format!("floor.{}.v{revision}", release.name);
        let secrets = kind::collection_path("v1", "Secret", &release.namespace);
        [("POST", secrets.clone(), "pending"), ("PUT", format!("{secrets}/{name}"), "deployed")].map(|(method, path, status)| {
            let secret = json!({"metadata": {"name": name, "labels": {"status": status}}, "data": self.record});
            request(method, &path, "application/json", &secret)
        })
    }

    pub fn send(
        &self,
        stage: &Stage,
        releases: &[Wanted],
        revision: u32,
        at_once: usize,
    ) -> Duration {
        let prepare = |release| {
            (
                self.record_writes(release, revision),
                self.applies(release, revision),
            )
        };
        let prepared: Vec<_> = releases.iter().map(prepare).collect();
        let crds: Vec<Value> = serde_json::from_str(&self.crds).expect("JSON");
        let crds = crds.iter().filter(|_| revision == 1);
        let crds: Vec<_> = crds.map(|crd| apply(crd, "")).collect();
        let start = Instant::now();
        stage.runtime.block_on(stage.send_all(crds, AT_ONCE));
        stage
            .runtime
            .block_on(stream::iter(prepared).for_each_concurrent(
                at_once,
                async |([pending, deployed], objects)| {
                    stage.send(pending).await;
                    stage.send_all(objects, AT_ONCE).await;
                    stage.send(deployed).await;
                },
            ));
        start.elapsed()
    }

    pub fn delete(&self, stage: &Stage, releases: &[Wanted]) -> Duration {
        let written = releases.iter().flat_map(|release| {
            let records = [1, 2]
                .map(|revision| self.record_writes(release, revision))
                .map(|[_, update]| update);
            self.applies(release, 2).into_iter().chain(records)
        });
        let deletes: Vec<_> = written
            .map(|write| request("DELETE", write.uri().path(), "application/json", &json!({})))
            .collect();
        let start = Instant::now();
        stage.runtime.block_on(stage.send_all(deletes, AT_ONCE));
        start.elapsed()
    }
}
