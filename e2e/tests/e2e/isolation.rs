//! No tenant, object or fault of the API server hurts another release.

mod alerts;
mod api_faults;
mod costs;
mod objects;
mod stale_work;

use pinnace_e2e::{Artifact, Case, Chart, Release, kind, merged};
use serde_json::{Value, json};

/// A release of the probe chart in a namespace of its own, under the case's controller.
fn neighbour(case: &Case) -> Release {
    let namespace = case.cluster().namespace("neighbour");
    case.cluster().admin_account(&namespace, "deployer");
    let source = case.source_in(&namespace, kind::HELM_CHART, "app");
    source.publish(&Artifact::of(&Chart::probe()));
    let manifest = case.manifest("app", json!({}));
    case.create(merged(
        manifest,
        &json!({"metadata": {"namespace": namespace}}),
    ))
}

/// Makes a class of one runner, named after the case.
fn create_class(case: &Case) {
    case.cluster().apply(&json!({
        "apiVersion": kind::RUNNER_CLASS.api_version, "kind": kind::RUNNER_CLASS.kind,
        "metadata": {"name": case.namespace()},
        "spec": {"placement": "Process", "pool": {"maxRunners": 1}},
    }));
}

/// A release of the HelmChart `app`, in the class of [`create_class`].
fn in_class(case: &Case, name: &str, spec: &Value) -> Release {
    let manifest = case.manifest(name, merged(json!({"chartRef": {"name": "app"}}), spec));
    let class = json!({"annotations": {"pinnace.dev/runner-class": case.namespace()}});
    case.create(merged(manifest, &json!({"metadata": class})))
}

/// Keeps that class's runner busy until the Gate `blocker` opens.
fn block_class(case: &Case) -> Release {
    let blocker = in_class(case, "blocker", &json!({"values": {"gate": 1}}));
    case.wait_gate("blocker", 1);
    blocker
}
