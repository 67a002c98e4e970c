//! What a manager of format 1 stored works unchanged: records, statuses, a class, the CA and plan IDs.

use std::fs;
use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine};
use pinnace_e2e::{Artifact, Case, Chart, ControlPlane, Object, Program, Release};
use pinnace_e2e::{helm_release_crd, kind, merged, prepare, repository};
use serde_json::{Value, json};

use crate::cli::pinnace;
use crate::fixtures::{assert_contains, saying, secret};
use crate::runner_ca::{CA, certificate};

const NAMESPACE: &str = "format-1";
const CLASS: &str = "of-format-1";

fn recording() -> PathBuf {
    repository("e2e/tests/format-1.json")
}

fn start() -> (ControlPlane, Case) {
    let plane = ControlPlane::start();
    prepare(plane.cluster());
    plane.cluster().install_crds(&[helm_release_crd()]);
    let case = Case::in_namespace(plane.cluster(), NAMESPACE);
    (plane, case)
}

fn plan_id(held: &Object) -> &str {
    held.message().split([' ', ':']).nth(1).unwrap()
}

fn message_of(case: &Case, name: &str) -> Value {
    case.api(kind::CONFIG_MAP).get(name)["data"]["message"].clone()
}

#[test]
fn all_that_was_stored_works_unchanged() {
    let (plane, case) = start();
    let recorded = Object(serde_json::from_slice(&fs::read(recording()).unwrap()).unwrap());
    let objects: Vec<_> = (recorded.items("/objects").iter().cloned().map(Object)).collect();
    for object in &objects {
        plane.restore(object);
    }
    let stored = |kind: &str, name: &str| {
        let is_it = |it: &&Object| it["kind"] == kind && it.name() == name;
        objects.iter().find(is_it).unwrap()
    };
    let archive = BASE64_STANDARD.decode(recorded.text("/chart")).unwrap();
    let artifact = Artifact::new(archive, recorded.text("/chartVersion"));
    case.source(kind::HELM_CHART, "probe").publish(&artifact);
    let [settled, stalled, held, approved, pending] =
        ["settled", "stalled", "held", "approved", "pending"].map(|name| {
            let before = stored("HelmRelease", name);
            (Release::new(case.cluster(), before), before)
        });
    // The command line finds the ID before any new manager has written the status.
    let id = plan_id(approved.1);
    pinnace(&case, &["approve", "approved", "--id", id]).succeeds();
    let _manager = case.start(Program::Pinnace, &[]);

    for (release, before) in [&settled, &stalled, &held] {
        let now = release.reconcile();
        for field in ["history", "inventory", "failures", "upgradeFailures"] {
            assert_eq!(now["status"][field], before["status"][field], "{now:?}");
        }
        assert_eq!(now.condition("Ready"), before.condition("Ready"));
        assert_eq!(now.condition("Stalled"), before.condition("Stalled"));
        for (revision, _) in release.records() {
            let now = release.secret(revision);
            assert_eq!(now["data"], stored("Secret", now.name())["data"]);
        }
    }
    approved.0.ready_at(2);
    assert_eq!(message_of(&case, "approved"), "changed");
    let id = plan_id(held.1);
    let plan = pinnace(&case, &["plan", "held"]).succeeds();
    assert_contains(&plan, &[id, "+  message: changed"]);
    held.0.annotate(&json!({"pinnace.dev/approve": id}));
    held.0.ready_at(2);

    // Its runner was killed, and spends no retry.
    case.open_gate("pending", 1);
    assert_eq!(pending.0.ready_at(3).number("/status/upgradeFailures"), 0);
    assert_eq!(pending.0.history(), "1 superseded, 2 failed, 3 deployed");

    settled.0.patch(saying("later"));
    settled.0.ready_at(3);
    assert_eq!(message_of(&case, "settled"), "later");
    stalled.0.patch(json!({"values": {"reject": false}}));
    stalled.0.ready_at(4);
    settled.0.remove();
    assert!(case.api(kind::CONFIG_MAP).find("settled").is_none());

    let authority = case.api(kind::SECRET).get("pinnace-ca");
    assert_eq!(authority["data"], stored("Secret", "pinnace-ca")["data"]);
    let class = case.cluster().api(kind::RUNNER_CLASS, "").get(CLASS);
    assert_eq!(class["spec"], stored("RunnerClass", CLASS)["spec"]);
}

#[test]
#[ignore = "rewrites the recording, with the manager at PINNACE_E2E_FORMAT_1"]
fn record() {
    let (_plane, case) = start();
    let class = case.cluster().apply(&json!({
        "apiVersion": kind::RUNNER_CLASS.api_version, "kind": kind::RUNNER_CLASS.kind,
        "metadata": {"name": CLASS},
        "spec": {
            "placement": "Process", "allowedNamespaces": [NAMESPACE],
            "pool": {"maxRunners": 3, "maxRunnersPerNamespace": 2, "idleTimeout": "10m"},
        },
    }));
    // The manager copies it. One of its own making would expire, and be replaced, within months.
    case.apply(secret("supplied", &certificate(CA, 9000)));
    let manager = case.start(Program::Format1, &["--runner-ca-secret=supplied"]);
    let chart = Chart::probe();
    case.publish("probe", &chart);
    let install = |name, spec: Value| {
        let manifest = case.manifest(name, merged(json!({"chartRef": {"name": "probe"}}), &spec));
        let in_class = json!({"metadata": {"annotations": {"pinnace.dev/runner-class": CLASS}}});
        let release = case.create(merged(manifest, &in_class));
        release.ready_at(1);
        release
    };

    let settled = install(
        "settled",
        json!({"test": {"enable": true}, "values": {"test": "pass"}}),
    );
    settled.patch(saying("changed"));
    settled.ready_at(2);
    let stalled = install(
        "stalled",
        json!({"upgrade": {"remediation": {"remediateLastFailure": true}}}),
    );
    stalled.patch(json!({"values": {"reject": true}}));
    stalled.stalled("RetriesExceeded");
    for name in ["held", "approved"] {
        let release = install(name, json!({}));
        release.annotate(&json!({"pinnace.dev/approval": "manual"}));
        release.patch(saying("changed"));
        release.failed("AwaitingApproval");
    }
    install("pending", json!({})).patch(json!({"values": {"gate": 1}}));
    case.wait_gate("pending", 1);
    drop(manager);

    let kinds = [
        kind::SECRET,
        kind::CONFIG_MAP,
        kind::GATE,
        kind::HELM_RELEASE,
    ];
    let listed = kinds.into_iter().flat_map(|kind| {
        let identity = json!({"apiVersion": kind.api_version, "kind": kind.kind});
        let all = case.api(kind).list("").into_iter();
        all.map(move |object| Object(merged(object.0, &identity)))
    });
    let objects: Vec<_> = ([class].into_iter().chain(listed))
        .filter(|object| !matches!(object.name(), "supplied" | "kube-root-ca.crt"))
        .map(|object| merged(object.0, &json!({"metadata": {"resourceVersion": null}})))
        .collect();
    assert!(
        objects
            .iter()
            .any(|it| it["metadata"]["labels"]["status"] == "pending-upgrade")
    );
    let recorded = json!({
        "chart": BASE64_STANDARD.encode(chart.archive()), "chartVersion": chart.field("version"),
        "objects": objects,
    });
    fs::write(recording(), format!("{recorded:#}\n")).unwrap();
}
