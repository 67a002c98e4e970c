//! Beside the real helm-controller and source-controller.

use std::collections::BTreeMap;

use pinnace_e2e::{Case, Chart, Cluster, ControlPlane, Controller, Object, Program, Release};
use pinnace_e2e::{Server, Tool, documents, prepare};
use serde_json::{Value, json};

use crate::fixtures::{awkward, message};
use crate::sources::templated;
use pinnace_e2e::install_charts::INSTALL_CHARTS;

/// Has no controllers, so that nothing but the two under test writes to an object.
fn flux_cluster() -> ControlPlane {
    let plane = ControlPlane::without_controllers();
    prepare(plane.cluster());
    plane.cluster().install_flux_crds();
    plane
}

/// The resource version of every Helm record, and of every object that a release has applied.
fn versions(cluster: &Cluster) -> BTreeMap<String, String> {
    let kubectl = cluster.kubectl("default");
    let kinds = kubectl.run(&["api-resources", "--verbs=list", "--output=name"]);
    let kinds = kinds.lines().collect::<Vec<_>>().join(",");
    let columns = "--output=custom-columns=:kind,:metadata.namespace,:metadata.name,:metadata.resourceVersion";
    let mut versions = BTreeMap::new();
    for (kinds, labels) in [
        (&*kinds, "helm.toolkit.fluxcd.io/name"),
        ("secrets", "owner=helm"),
    ] {
        let rows = kubectl.run(&["get", kinds, "-A", "--no-headers", "-l", labels, columns]);
        for row in rows.lines() {
            let mut cells: Vec<_> = row.split_whitespace().collect();
            let version = cells.pop().unwrap();
            versions.insert(cells.join("/"), version.into());
        }
    }
    versions
}

/// Starts `program`, has it look at every release, and checks that it changed nothing.
#[track_caller]
fn switch_to(program: Program, case: &Case, releases: &[Release]) -> Controller {
    let facts = |release: &Release| {
        let mut status = release.get()["status"].clone();
        let fields = status.as_object_mut().unwrap();
        fields.retain(|key, _| !["lastHandledReconcileAt", "conditions"].contains(&key.as_str()));
        Object(status)
    };
    let (objects, statuses) = (
        versions(case.cluster()),
        releases.iter().map(facts).collect::<Vec<_>>(),
    );
    let controller = case.start(program, &[]);
    for (release, before) in releases.iter().zip(statuses) {
        release.reconcile();
        let status = release.ready();
        assert!(
            status.has("Drifted", "False", "NoDriftDetected"),
            "{status:?}"
        );
        assert_eq!(facts(release), before, "under {program:?}");
    }
    let after = versions(case.cluster());
    let changed = |name: &&String| objects.get(*name) != after.get(*name);
    let changed: Vec<_> = objects.keys().chain(after.keys()).filter(changed).collect();
    assert!(changed.is_empty(), "{program:?} changed {changed:#?}");
    println!(
        "{program:?} left all {} objects and records alone",
        after.len()
    );
    controller
}

#[test]
#[ignore = "needs helm-controller at PINNACE_E2E_PEER and the public charts at PINNACE_E2E_CORPUS"]
fn taking_over_and_handing_back_changes_nothing() {
    let plane = flux_cluster();
    let case = Case::on(plane.cluster(), "switch");
    let peer = case.start(Program::Peer, &[]);
    let no_wait = json!({"disableWait": true});
    let watchful =
        json!({"driftDetection": {"mode": "enabled"}, "install": no_wait, "upgrade": no_wait});
    let mut releases: Vec<_> = INSTALL_CHARTS
        .iter()
        .map(|c| c.release(&case, &watchful))
        .collect();
    let (chart, spec) = awkward();
    releases.push(case.release("app", &chart, pinnace_e2e::merged(spec, &watchful)));
    for release in &releases {
        release.ready_at(1);
        release.reconcile();
    }
    assert!(peer.stop().success());

    assert!(
        switch_to(Program::Pinnace, &case, &releases)
            .stop()
            .success()
    );
    assert!(switch_to(Program::Peer, &case, &releases).stop().success());

    // Now the other way round: the peer must accept the records and digests that Pinnace writes.
    let pinnace = case.start(Program::Pinnace, &[]);
    for (chart, release) in INSTALL_CHARTS.iter().zip(&releases) {
        release.patch(chart.change());
    }
    let awkward = releases.last().unwrap();
    awkward.force();
    for release in &releases {
        release.ready_at(2);
        release.reconcile();
    }
    let objects = |revision| documents(awkward.record(revision).text("/manifest"));
    assert_eq!(objects(2), objects(1));
    assert!(pinnace.stop().success());
    switch_to(Program::Peer, &case, &releases);
}

/// Serves a Helm repository that holds these versions of the probe chart.
fn serve_repository(server: &Server, versions: &[&str]) {
    let dir = tempfile::tempdir().unwrap();
    for version in versions {
        let chart = Chart::probe()
            .version(version)
            .file("more.yaml", "message: from a file");
        chart.save(dir.path());
    }
    Tool::new("helm").run(&["repo", "index", &dir.path().to_string_lossy()]);
    for entry in std::fs::read_dir(dir.path()).unwrap().map(Result::unwrap) {
        let path = format!("/{}", entry.file_name().display());
        server.put(&path, std::fs::read(entry.path()).unwrap());
    }
}

#[test]
#[ignore = "needs source-controller at PINNACE_E2E_SOURCE_CONTROLLER"]
fn charts_come_from_the_real_source_controller() {
    let plane = flux_cluster();
    let case = Case::on(plane.cluster(), "real-source");
    let storage = Controller::free_address();
    let [listen, advertise] =
        ["addr", "adv-addr"].map(|flag| format!("--storage-{flag}={storage}"));
    let _sources = Controller::start(
        Program::Source,
        case.cluster(),
        case.namespace(),
        &[&listen, &advertise],
    );
    let _controller = case.start(Program::under_test(), &[]);
    let repository = Server::loopback();
    serve_repository(&repository, &["1.0.0"]);
    case.apply(json!({
        "apiVersion": "source.toolkit.fluxcd.io/v1", "kind": "HelmRepository",
        "metadata": {"name": "charts"}, "spec": {"url": repository.url("/"), "interval": "1h"},
    }));
    let spec: Value =
        templated(&json!({"version": "1.x", "valuesFiles": ["values.yaml", "more.yaml"]}));
    let release = case.declare("app", spec);
    release.ready_at(1);
    assert_eq!(message(&case), "from a file");

    serve_repository(&repository, &["1.0.0", "1.1.0", "2.0.0"]);
    case.flux()
        .run(&["reconcile", "helmrelease", "app", "--with-source"]);
    assert_eq!(
        release.ready_at(2).text("/status/history/0/chartVersion"),
        "1.1.0+1"
    );
    release.remove();
}
