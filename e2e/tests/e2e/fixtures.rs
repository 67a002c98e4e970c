//! Objects, charts and checks that many tests share.

use pinnace_e2e::{Case, Chart, Kind, Object, Objects, Release, kind, merged, repository};
use serde_json::{Value, json};

/// A HelmRelease `app` of the probe chart.
pub fn probe(case: &Case, spec: Value) -> Release {
    case.release("app", &Chart::probe(), spec)
}

/// As [`probe`], once it is installed.
#[track_caller]
pub fn installed(case: &Case, spec: Value) -> Release {
    let release = probe(case, spec);
    release.ready_at(1);
    release
}

/// A spec that has the probe chart render these objects too.
pub fn with_objects(objects: &[Value], spec: &Value) -> Value {
    merged(json!({"values": {"objects": objects}}), spec)
}

/// A patch that has the probe chart render these objects in place of any others.
pub fn rendering(objects: &[Value]) -> Value {
    with_objects(objects, &json!({}))
}

/// A spec that sets the probe chart's message.
pub fn saying(message: &str) -> Value {
    json!({"values": {"message": message}})
}

/// The message that the probe release `app` has put in the cluster.
#[track_caller]
pub fn message(case: &Case) -> String {
    let live = case.api(kind::CONFIG_MAP).get("app");
    live.text("/data/message").into()
}

/// Whether the case's namespace holds this ConfigMap.
pub fn exists(case: &Case, name: &str) -> bool {
    case.api(kind::CONFIG_MAP).find(name).is_some()
}

pub fn config_map(name: &str, data: &Value) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data})
}

pub fn secret(name: &str, data: &Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": data})
}

pub fn annotated(object: Value, annotations: &Value) -> Value {
    merged(object, &json!({"metadata": {"annotations": annotations}}))
}

/// A ConfigMap that is a hook for these events.
pub fn hook(name: &str, events: &str) -> Value {
    let object = config_map(name, &json!({"key": ""}));
    annotated(object, &json!({"helm.sh/hook": events}))
}

/// A hook that the API server rejects.
pub fn failing_hook(name: &str, events: &str) -> Value {
    merged(hook(name, events), &json!({"data": {"not a key": ""}}))
}

/// A Deployment of one container, with `container` merged over its defaults.
pub fn deployment(name: &str, replicas: u32, container: &Value) -> Value {
    json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name},
        "spec": {
            "replicas": replicas,
            "selector": {"matchLabels": {"app": name}},
            "template": {"metadata": {"labels": {"app": name}}, "spec": pod_spec(container)},
        },
    })
}

pub fn pod_spec(container: &Value) -> Value {
    let defaults = json!({"name": "main", "image": "localhost/busybox:dev"});
    json!({"terminationGracePeriodSeconds": 0, "containers": [merged(defaults, container)]})
}

/// A Job that no controller runs. It lasts until [`finish_job`].
pub fn held_job(name: &str) -> Value {
    let pod = merged(pod_spec(&json!({})), &json!({"restartPolicy": "Never"}));
    json!({
        "apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name},
        "spec": {"managedBy": "e2e.pinnace.dev/test", "template": {"spec": pod}},
    })
}

/// A [`held_job`] that is a hook for these events.
pub fn held_hook(name: &str, events: &str) -> Value {
    annotated(held_job(name), &json!({"helm.sh/hook": events}))
}

/// Waits for a [`held_job`] that has not finished.
#[track_caller]
pub fn running_job(case: &Case, name: &str) -> Object {
    (case.api(kind::JOB)).wait(name, "a run", |job| job.condition("Complete").is_none())
}

/// Completes a [`held_job`], once it runs.
#[track_caller]
pub fn finish_job(case: &Case, name: &str) -> Object {
    let now = &running_job(case, name)["metadata"]["creationTimestamp"];
    let conditions = ["SuccessCriteriaMet", "Complete"]
        .map(|it| json!({"type": it, "status": "True", "lastTransitionTime": now}));
    let status =
        json!({"startTime": now, "completionTime": now, "succeeded": 1, "conditions": conditions});
    (case.api(kind::JOB)).patch_status(name, &json!({"status": status}))
}

/// The object's UID, or nothing if it is gone or going.
pub fn uid(case: &Case, kind: Kind, name: &str) -> Option<String> {
    let live = case.api(kind).find(name)?;
    let staying = live.text("/metadata/deletionTimestamp").is_empty();
    staying.then(|| live.text("/metadata/uid").to_owned())
}

/// A custom kind in a group of one test's own.
pub struct Widgets<'a>(pub &'a Case);

impl Widgets<'_> {
    fn api_version(&self) -> String {
        format!("{}.example.com/v1", self.0.namespace())
    }

    /// Its CRD, with these properties in the spec.
    pub fn crd(&self, properties: &Value) -> Value {
        let group = format!("{}.example.com", self.0.namespace());
        let schema = json!({"type": "object", "properties": {
            "spec": {"type": "object", "properties": properties},
            "status": {"type": "object", "x-kubernetes-preserve-unknown-fields": true},
        }});
        json!({
            "apiVersion": kind::CRD.api_version, "kind": kind::CRD.kind,
            "metadata": {"name": format!("widgets.{group}")},
            "spec": {
                "group": group, "scope": "Namespaced", "names": {"kind": "Widget", "plural": "widgets"},
                "versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}}],
            },
        })
    }

    /// The Widget `w`.
    pub fn widget(&self, spec: &Value) -> Value {
        json!({"apiVersion": self.api_version(), "kind": "Widget", "metadata": {"name": "w"}, "spec": spec})
    }

    pub fn api(&self) -> Objects {
        (self.0.cluster()).collection(&self.api_version(), "Widget", self.0.namespace())
    }
}

/// The chart that exercises every input of a release's digests, and a spec for it.
pub fn awkward() -> (Chart, Value) {
    let spec = std::fs::read(repository("e2e/charts/awkward-spec.json")).unwrap();
    let chart = Chart::from_dir(&repository("e2e/charts/awkward"));
    (chart, serde_json::from_slice(&spec).unwrap())
}

/// The managers of an object's fields, as `name/Operation`, subresources aside.
pub fn managers(object: &Object) -> Vec<String> {
    let entries = object.items("/metadata/managedFields").iter().cloned();
    let entries = entries
        .map(Object)
        .filter(|e| e.text("/subresource").is_empty());
    let name = |entry: Object| format!("{}/{}", entry.text("/manager"), entry.text("/operation"));
    entries.map(name).collect()
}

#[track_caller]
pub fn assert_contains(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}

/// A namespace that does not exist until the test says so: a fault that can be mended outside.
pub struct LateNamespace(pub String);

impl LateNamespace {
    pub fn new(case: &Case) -> Self {
        Self(format!("{}-late", case.namespace()))
    }

    pub fn holding(&self, object: Value) -> Value {
        merged(object, &json!({"metadata": {"namespace": self.0}}))
    }

    pub fn create(&self, case: &Case) {
        let namespace =
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self.0}});
        case.cluster().apply(&namespace);
    }
}

/// Opens the Gate once an edit has had time to end the wait.
pub fn open_slowly(case: &Case, release: &Release) {
    for reason in ["One", "Two", "Three"] {
        let busy = json!([{"type": "Reconciling", "status": "True", "reason": reason}]);
        let status = json!({"status": {"observedGeneration": 1, "conditions": busy}});
        case.api(kind::GATE).patch_status("app", &status);
        release.wait_message(reason);
    }
    (case.api(kind::GATE)).patch_status("app", &json!({"status": {"conditions": []}}));
}
