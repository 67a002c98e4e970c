//! Clusters that serve older HelmRelease versions, or none.

use pinnace_e2e::{Artifact, Case, Chart, Cluster, ControlPlane, Kind, Object, Program, Release};
use pinnace_e2e::{flux_crds, helm_release_crd, kind, merged, prepare};
use serde_json::{Map, Value, json};

use crate::fixtures::{exists, installed, message, probe, saying};
use crate::sources::templated;

const OLD_HELM_CHART: Kind = Kind {
    api_version: "source.toolkit.fluxcd.io/v1beta2",
    kind: "HelmChart",
};

/// A CRD version that takes any spec, and prunes status as that release of Flux did.
fn old_version(name: &str) -> Value {
    let open = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let mut status = open.clone();
    if name == "v2beta1" {
        let integers =
            "observedGeneration failures installFailures upgradeFailures lastReleaseRevision";
        let strings = "helmChart lastAppliedRevision lastAttemptedRevision \
            lastAttemptedValuesChecksum lastHandledReconcileAt";
        let typed = |names: &'static str, kind| {
            names
                .split(' ')
                .map(move |n| (n.into(), json!({"type": kind})))
        };
        let mut properties: Map<_, _> = typed(integers, "integer")
            .chain(typed(strings, "string"))
            .collect();
        properties.insert("conditions".into(), json!({"type": "array", "items": open}));
        status = json!({"type": "object", "properties": properties});
    }
    json!({
        "name": name, "served": true, "storage": true, "subresources": {"status": {}},
        "schema": {"openAPIV3Schema": {"type": "object", "properties": {"spec": open, "status": status}}},
    })
}

fn with_versions(crd: &Value, versions: &[Value]) -> Value {
    merged(crd.clone(), &json!({"spec": {"versions": versions}}))
}

/// A cluster as Flux left it before 2.3: HelmRelease at `version`, HelmChart at v1beta2.
fn old_cluster(version: &str) -> ControlPlane {
    let plane = ControlPlane::without_controllers();
    let cluster = plane.cluster();
    prepare(cluster);
    let crds = cluster.api(kind::CRD, "");
    for plural in ["helmcharts", "ocirepositories", "externalartifacts"] {
        let name = format!("{plural}.source.toolkit.fluxcd.io");
        crds.delete(&name);
        crds.wait_gone(&name);
    }
    let charts = flux_crds()
        .iter()
        .find(|crd| crd["spec"]["names"]["kind"] == "HelmChart");
    cluster.install_crds(&[
        with_versions(charts.unwrap(), &[old_version("v1beta2")]),
        with_versions(&helm_release_crd(), &[old_version(version)]),
    ]);
    plane
}

fn declare_at(case: &Case, version: &str, name: &str, spec: &Value) -> Release {
    let mut manifest = case.manifest(name, templated(&json!({})));
    manifest["apiVersion"] = format!("helm.toolkit.fluxcd.io/{version}").into();
    manifest["spec"] = merged(manifest["spec"].take(), spec);
    case.create(manifest)
}

fn serve_chart(case: &Case, name: &str) -> Object {
    let source = case.source(OLD_HELM_CHART, &format!("{}-{name}", case.namespace()));
    source.serve(&Artifact::of(&Chart::probe()))
}

/// Leaves the release `app` as the helm-controller of v2beta1 did.
fn left_by_old_flux(case: &Case, version: &str) -> Release {
    let chart = pinnace_e2e::repository("e2e/charts/probe");
    (case.helm3()).run(&[
        "install",
        "app",
        &chart.to_string_lossy(),
        "--set=message=first",
    ]);
    let release = declare_at(case, version, "app", &saying("first"));
    release.patch_status(json!({
        "observedGeneration": 1, "lastReleaseRevision": 1,
        "lastAppliedRevision": "1.0.0", "lastAttemptedRevision": "1.0.0",
        // `sha1sum` of the values as YAML.
        "lastAttemptedValuesChecksum": "441beaed8c0e79e613955ef49ae2087c33362dfe",
    }));
    release
}

fn reconciles_and_adopts(version: &str) {
    let plane = old_cluster(version);
    let case = Case::on(plane.cluster(), version);
    let adopted = left_by_old_flux(&case, version);
    let _controller = case.start(Program::Pinnace, &[]);
    serve_chart(&case, "app");
    adopted.ready();
    adopted.reconcile();
    assert_eq!(adopted.history(), "1 deployed");
    adopted.patch(saying("second"));
    assert_eq!(adopted.ready().text("/status/lastAppliedRevision"), "1.0.0");
    adopted.reconcile();
    assert_eq!(adopted.history(), "1 superseded, 2 deployed");
    assert_eq!(message(&case), "second");
    adopted.remove();
    assert!(!exists(&case, "app"));

    let merge = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "new"}, "data": {"merged": "1"}});
    let operations = json!([{"op": "add", "path": "/data/added", "value": "2"}]);
    let beta_only = json!({
        "chart": {"spec": {"valuesFile": "first.yaml", "valuesFiles": ["second.yaml"]}},
        "postRenderers": [{"kustomize": {
            "patchesStrategicMerge": [merge],
            "patchesJson6902": [{"target": {"kind": "ConfigMap"}, "patch": operations}],
        }}],
    });
    let new = declare_at(&case, version, "new", &beta_only);
    let chart = serve_chart(&case, "new");
    let files = chart.items("/spec/valuesFiles");
    assert!(files == ["first.yaml", "second.yaml"] || chart["spec"]["valuesFile"] == "first.yaml");
    new.ready();
    new.reconcile();
    assert_eq!(new.history(), "1 deployed");
    let live = case.api(kind::CONFIG_MAP).get("new");
    assert_eq!(
        [live.text("/data/merged"), live.text("/data/added")],
        ["1", "2"]
    );

    new.patch(json!({"values": {"reject": true}, "upgrade": {"remediation": {"remediateLastFailure": true}}}));
    new.stalled("RetriesExceeded");
    new.reconcile();
    assert_eq!(new.history(), "1 superseded, 2 failed, 3 deployed");
}

#[test]
fn a_cluster_with_only_v2beta1_works() {
    reconciles_and_adopts("v2beta1");
}

#[test]
fn a_cluster_with_only_v2beta2_works() {
    reconciles_and_adopts("v2beta2");
}

/// Serves only v2 from now on, as upgrading Flux's CRD does.
fn upgrade_crd(cluster: &Cluster, old: &str) {
    let current = helm_release_crd();
    let retired = merged(
        old_version(old),
        &json!({"served": false, "storage": false}),
    );
    cluster.install_crds(&[with_versions(
        &current,
        &[current["spec"]["versions"][0].clone(), retired],
    )]);
}

#[test]
fn the_manager_waits_for_the_crd_and_follows_its_upgrade() {
    let plane = ControlPlane::without_controllers();
    let cluster = plane.cluster();
    prepare(cluster);
    let case = Case::on(cluster, "no-crd");
    let controller = case.start(Program::Pinnace, &[]);
    controller.wait_log("what is missing", |line| {
        line.to_string()
            .contains("helmreleases.helm.toolkit.fluxcd.io")
    });
    controller.wait_probe("/healthz");

    cluster.install_crds(&[with_versions(
        &helm_release_crd(),
        &[old_version("v2beta2")],
    )]);
    let old = declare_at(&case, "v2beta2", "old", &json!({}));
    let chart = case.source(kind::HELM_CHART, &format!("{}-old", case.namespace()));
    chart.serve(&Artifact::of(&Chart::probe()));
    old.ready_at(1);

    upgrade_crd(cluster, "v2beta2");
    let current = case.api(kind::HELM_RELEASE).wait("old", "v2", |_| true);
    let current = Release::new(cluster, &current);
    current.reconcile();
    assert_eq!(current.history(), "1 deployed");
    current.patch(saying("second"));
    current.ready_at(2);
    probe(&case, json!({})).ready_at(1);
}

#[test]
fn a_snapshot_from_before_flux_2_8_is_trusted_without_its_digest() {
    let case = Case::new("old-snapshot");
    let release = installed(&case, json!({}));
    let old =
        json!({"apiVersion": null, "action": null, "digest": format!("sha256:{}", "0".repeat(64))});
    let snapshot = merged(release.get()["status"]["history"][0].clone(), &old);
    release.patch_status(json!({"history": [snapshot]}));
    release.reconcile();
    release.ready_at(1);
}
