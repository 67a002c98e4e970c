//! The real `helm` and `flux` commands, on our releases and we on theirs.

use pinnace_e2e::{Artifact, Case, Chart, Object, Tool, documents, kind};
use serde_json::json;

use crate::applying::release_with_crd;
use crate::fixtures::{
    LateNamespace, assert_contains, awkward, config_map, exists, installed, message, probe, saying,
};
use crate::sources::templated;

fn adopts_a_release_of(helm: fn(&Case) -> Tool, method: &str) {
    let case = Case::new("adopt");
    let dir = tempfile::tempdir().unwrap();
    let dropped = config_map("dropped", &json!({})).to_string();
    let theirs = Chart::probe()
        .version("0.9.0")
        .template("dropped.yaml", &dropped);
    let archive = theirs.save(dir.path());
    helm(&case).run(&[
        "install",
        "app",
        &archive.to_string_lossy(),
        "--labels=team=a",
    ]);
    let uid = || case.api(kind::CONFIG_MAP).get("app")["metadata"]["uid"].clone();
    let before = uid();

    let release = probe(&case, saying("adopted"));
    release.ready_at(2);
    assert_eq!((uid(), message(&case).as_str()), (before, "adopted"));
    assert!(!exists(&case, "dropped"));
    assert_eq!(release.history(), "1 superseded, 2 deployed");
    assert_eq!(release.record(2)["apply_method"], method);
    assert_eq!(release.secret(2).text("/metadata/labels/team"), "a");
    assert_eq!(
        helm(&case).json(&["history", "app"])[1]["chart"],
        "probe-1.0.0"
    );
}

#[test]
fn a_helm_3_release_is_adopted() {
    adopts_a_release_of(Case::helm3, "csa");
}

#[test]
fn a_helm_4_release_is_adopted() {
    adopts_a_release_of(Case::helm, "ssa");
}

#[test]
fn both_helms_read_our_records() {
    let case = Case::new("helm-reads");
    let (chart, spec) = awkward();
    let release = case.release("app", &chart, spec);
    release.ready_at(1);
    let (secret, record) = (release.secret(1), release.record(1));
    assert_eq!(secret["type"], "helm.sh/release.v1");
    for label in ["createdAt", "modifiedAt"] {
        let stamp = secret["metadata"]["labels"][label].as_str();
        assert!(stamp.is_none_or(|seconds| seconds.parse::<u64>().is_ok()));
    }
    for helm in [case.helm(), case.helm3()] {
        let listed = &helm.json(&["list"])[0];
        assert_eq!(listed["status"], "deployed");
        assert_eq!(
            [&listed["chart"], &listed["app_version"]],
            ["awkward-0.3.0-rc.1+build.5", "1.10"]
        );
        assert_eq!(
            helm.run(&["get", "manifest", "app"]).trim(),
            record.text("/manifest").trim()
        );
        assert_eq!(documents(&helm.run(&["get", "hooks", "app"])).len(), 4);
        assert_contains(&helm.run(&["get", "notes", "app"]), &["& done: 完了"]);
        let values = helm.json(&["get", "values", "app", "--all"]);
        assert_eq!(values["given"]["text"][1], "日本語");
        assert_eq!(values["tags"], json!({"sides": true}));
    }
}

#[test]
fn both_helms_roll_back_and_uninstall_our_releases() {
    // Helm 4 applies on the server under its own name, so it must take the controller's fields.
    let helm_4 = (Case::helm as fn(&Case) -> Tool, &["--force-conflicts"][..]);
    for (helm, flags) in [helm_4, (Case::helm3, &[])] {
        let case = Case::new("helm-writes");
        let release = installed(&case, saying("first"));
        release.patch(saying("second"));
        release.ready_at(2);
        let by_hand = |args: &[&str]| {
            release.patch(json!({"suspend": true}));
            release.reconcile();
            helm(&case).run(args);
        };
        by_hand(&[&["rollback", "app", "1"], flags].concat());
        assert_eq!(message(&case), "first");
        release.patch(json!({"suspend": false}));
        release.ready_at(4);
        assert_eq!(message(&case), "second");

        by_hand(&["uninstall", "app"]);
        assert!(!exists(&case, "app"));
        release.patch(json!({"suspend": false}));
        release.ready_at(1);
    }
}

#[test]
fn flux_gets_suspends_and_resumes() {
    let case = Case::new("flux-get");
    let (release, flux) = (installed(&case, json!({})), case.flux());
    let row = || {
        let table = flux.run(&["get", "helmreleases", "--no-header"]);
        table
            .split_whitespace()
            .take(4)
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert_eq!(row(), "app 1.0.0 False True");
    flux.run(&["suspend", "helmrelease", "app"]);
    // The manager learns of the chart from another watch, which may be the quicker.
    release.wait("suspension", Object::is_observed);
    case.publish("app", &Chart::probe().version("1.1.0"));
    assert_eq!(row(), "app 1.0.0 True True");
    flux.run(&["resume", "helmrelease", "app"]);
    release.ready_at(2);
    assert_eq!(row(), "app 1.1.0 False True");
}

#[test]
fn flux_reconciles_forces_and_resets() {
    let case = Case::new("flux-reconcile");
    let (release, flux) = (installed(&case, json!({})), case.flux());
    let reconcile =
        |flags: &[&str]| flux.try_run(&[&["reconcile", "helmrelease", "app"], flags].concat());
    reconcile(&[]).unwrap();
    assert_eq!(release.history(), "1 deployed");
    reconcile(&["--force"]).unwrap();
    assert_eq!(release.history(), "1 superseded, 2 deployed");

    let late = LateNamespace::new(&case);
    let stray = late.holding(config_map("stray", &json!({})));
    release.patch(json!({"values": {"objects": [stray]}}));
    release.stalled("RetriesExceeded");
    late.create(&case);
    assert!(!release.reconcile().is_ready());
    reconcile(&["--reset"]).unwrap();
    release.ready_at(4);
}

#[test]
fn flux_debugs() {
    let case = Case::new("flux-debug");
    case.apply(config_map("settings", &json!({"values.yaml": "extra: 1"})));
    let mut spec = saying("inline");
    spec["valuesFrom"] = json!([{"kind": "ConfigMap", "name": "settings"}]);
    let (release, flux) = (installed(&case, spec), case.flux());
    let debug = |flag| documents(&flux.run(&["debug", "helmrelease", "app", flag])).remove(0);
    assert_eq!(debug("--show-values"), release.record(1)["config"]);
    assert_eq!(debug("--show-status")["lastAttemptedRevision"], "1.0.0");
    assert_eq!(debug("--show-history")[0]["status"], "deployed");
}

#[test]
fn flux_traces_an_object_and_lists_events() {
    let case = Case::new("flux-trace");
    case.apply(json!({
        "apiVersion": "source.toolkit.fluxcd.io/v1", "kind": "HelmRepository",
        "metadata": {"name": "charts"}, "spec": {"url": "https://charts.example"},
    }));
    let release = case.declare("app", templated(&json!({})));
    let chart = case.source(kind::HELM_CHART, &format!("{}-app", case.namespace()));
    chart.serve(&Artifact::of(&Chart::probe()));
    release.ready_at(1);
    release.event("InstallSucceeded");
    let events = case.flux().run(&["events", "--for=HelmRelease/app"]);
    assert_contains(&events, &["InstallSucceeded", "Helm install succeeded"]);

    let trace = case.flux().run(&["trace", "configmap", "app"]);
    let trace = trace.split_whitespace().collect::<Vec<_>>().join(" ");
    assert_contains(
        &trace,
        &[
            "Managed by Flux",
            "HelmRelease: app",
            "Revision: 1.0.0",
            "HelmChart: flux-trace",
        ],
    );
}

#[test]
fn flux_draws_the_tree() {
    let case = Case::new("flux-tree");
    release_with_crd(&case, json!({"install": {"crds": "Create"}})).ready_at(1);
    // `flux tree` starts from a Kustomization, whose inventory names the HelmRelease.
    let export = ["install", "--export", "--components=kustomize-controller"];
    let mut crds = documents(&Tool::new("flux").run(&export));
    crds.retain(|object| object["kind"] == kind::CRD.kind);
    case.cluster().install_crds(&crds);
    let parent = case.apply(json!({
        "apiVersion": "kustomize.toolkit.fluxcd.io/v1", "kind": "Kustomization",
        "metadata": {"name": "parent"},
        "spec": {"interval": "1h", "prune": false, "sourceRef": {"kind": "GitRepository", "name": "none"}},
    }));
    let namespace = case.namespace();
    let entry =
        json!({"id": format!("{namespace}_app_helm.toolkit.fluxcd.io_HelmRelease"), "v": "v2"});
    let status = json!({"status": {"inventory": {"entries": [entry]}}});
    case.cluster()
        .collection_of(&parent)
        .patch_status("parent", &status);
    assert_contains(
        &case.flux().run(&["tree", "kustomization", "parent"]),
        &[
            &format!("ConfigMap/{namespace}/app"),
            &format!("Thing/{namespace}/one"),
            &format!("CustomResourceDefinition/things.{namespace}.example"),
        ],
    );
}
