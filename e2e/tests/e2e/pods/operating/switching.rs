//! `pinnace takeover` and `handback`.

use pinnace_e2e::{Case, Object, Program, Release, kind, merged};
use serde_json::{Value, json};

use super::{assert_no_trace, case, deployments, install};
use crate::cli::{Run, pinnace};
use crate::fixtures::{assert_contains, message, saying};

const SHARD: &str = "sharding.fluxcd.io/key";

/// Starts a helm-controller for the case's namespace, with `pod` merged into its pod's spec.
fn helm_controller(case: &Case, name: &str, flags: &[&str], command: &Value, pod: &Value) {
    let stock = ["--enable-leader-election", "--watch-all-namespaces=false"];
    let labels = json!({
        "app.kubernetes.io/component": "helm-controller",
        "kustomize.toolkit.fluxcd.io/name": "flux-system",
        "kustomize.toolkit.fluxcd.io/namespace": "flux-system",
    });
    let container = json!({
        "name": "manager", "image": "localhost/busybox:dev",
        "command": command, "args": ([&stock[..], flags].concat()),
        "env": [{"name": "RUNTIME_NAMESPACE", "value": case.namespace()}],
        "volumeMounts": [{"name": "program", "mountPath": "/program"}],
    });
    let spec = json!({
        "serviceAccountName": "deployer", "terminationGracePeriodSeconds": 600,
        "containers": [container], "volumes": [{"name": "program", "emptyDir": {}}],
    });
    let selector = json!({"app": "helm-controller"});
    case.apply(json!({
        "apiVersion": "apps/v1", "kind": "Deployment",
        "metadata": {"name": name, "labels": labels},
        "spec": {
            "replicas": 1, "selector": {"matchLabels": selector},
            "template": {"metadata": {"labels": selector}, "spec": merged(spec, pod)},
        },
    }));
    let is_up = |it: &Object| it.number("/status/readyReplicas") == 1;
    case.api(kind::DEPLOYMENT).wait(name, "a ready pod", is_up);
}

/// One that does nothing, and exits when it is told to.
fn stand_in(case: &Case, name: &str, flags: &[&str]) {
    let command = json!(["sh", "-c", "trap exit TERM; sleep 3600 & wait", "sh"]);
    helm_controller(case, name, flags, &command, &json!({}));
}

/// Starts a takeover from a stand-in that stays until [`let_go`], and waits until it is scaled down.
fn takeover_halfway(case: &Case) -> Run {
    let command = json!(["sh", "-c", "sleep 3600 & wait", "sh"]);
    helm_controller(case, "helm-controller", &[], &command, &json!({}));
    let mut takeover = pinnace(case, &["takeover"]);
    takeover.says("waiting for helm-controller to exit");
    takeover
}

fn let_go(case: &Case) {
    let pods = "--selector=app=helm-controller";
    (case.kubectl()).run(&["delete", "pods", pods, "--force"]);
}

/// A release of the HelmChart `app`, in a shard or in none.
fn declare(case: &Case, name: &str, shard: Option<&str>) -> Release {
    let mut manifest = case.manifest(name, json!({"chartRef": {"name": "app"}}));
    if let Some(shard) = shard {
        manifest["metadata"]["labels"][SHARD] = shard.into();
    }
    case.create(manifest)
}

#[test]
fn shards_are_taken_over_and_handed_back_with_nothing_redeployed() {
    let case = case("shards");
    install(&case);
    let [app, other] = [("app", None), ("other", Some("one"))].map(|it| declare(&case, it.0, it.1));
    app.ready_at(1);
    other.ready_at(1);
    pinnace(&case, &["uninstall"]).succeeds();
    let [rest, one] = [format!("!{SHARD}"), format!("{SHARD}=one")]
        .map(|selector| format!("--watch-label-selector={selector}"));
    stand_in(
        &case,
        "helm-controller",
        &[&rest, "--no-cross-namespace-refs"],
    );
    stand_in(&case, "helm-controller-one", &[&one]);
    let both = "helm-controller=1 helm-controller-one=1";
    assert_contains(&pinnace(&case, &["install"]).fails(), &["pinnace takeover"]);

    other.patch(saying("pending"));
    let before = [app.get(), other.get()].map(|it| it.0);
    let refusal = pinnace(&case, &["takeover", "--dry-run"]).fails();
    assert_contains(&refusal, &["1 fault", "/other would run: upgrade"]);
    assert_eq!([app.get(), other.get()].map(|it| it.0), before);
    assert_eq!(deployments(&case), both);
    other.patch(json!({"values": null}));

    let mut takeover = pinnace(&case, &["takeover"]);
    let said = takeover.succeeds();
    assert_contains(&said, &["trust policy", "release's own namespace"]);
    assert_eq!(said.matches("dry run of 2 releases").count(), 2, "{said}");
    assert_eq!(
        deployments(&case),
        "helm-controller=0 helm-controller-one=0 pinnace=1 pinnace-one=1"
    );
    assert_eq!(patched_replicas(&case, &takeover.stdout()), [0, 0]);
    other.ready_at(1);
    app.reconcile();
    app.ready_at(1);
    app.patch(saying("from Pinnace"));
    app.ready_at(2);
    let checked = pinnace(&case, &["check"]).succeeds();
    assert_eq!(checked.matches("read Helm's storage").count(), 2);

    other.patch(json!({"suspend": true}));
    other.wait("suspension", Object::is_observed);
    let conditions = other.get()["status"]["conditions"].clone();
    let held = pinnace_e2e::Source::condition("Approved", "False", "a change is held");
    other.patch_status(json!({"conditions": [held]}));
    let refusal = pinnace(&case, &["handback"]).fails();
    assert_contains(&refusal, &["held for approval", "/other"]);
    other.patch_status(json!({"conditions": conditions}));
    pinnace(&case, &["handback"]).succeeds();
    assert_eq!(deployments(&case), both);
    assert_no_trace(&case);
    assert_eq!(app.history(), "1 superseded, 2 deployed");
    assert_eq!(other.history(), "1 deployed");
}

/// The replicas of both helm-controllers, once Kustomize has applied the printed patch.
fn patched_replicas(case: &Case, patch: &str) -> Vec<i64> {
    let folder = tempfile::tempdir().unwrap();
    let names = ["helm-controller", "helm-controller-one"];
    let stock = names.map(|name| {
        let deployment = case.api(kind::DEPLOYMENT).get(name).0;
        merged(deployment, &json!({"spec": {"replicas": 1}})).to_string()
    });
    std::fs::write(folder.path().join("flux.yaml"), stock.join("\n---\n")).unwrap();
    let kustomization = format!("resources: [flux.yaml]\n{patch}");
    std::fs::write(folder.path().join("kustomization.yaml"), kustomization).unwrap();
    let built =
        pinnace_e2e::Tool::new("kustomize").run(&["build", folder.path().to_str().unwrap()]);
    let built = pinnace_e2e::documents(&built).into_iter();
    built
        .map(|it| it["spec"]["replicas"].as_i64().unwrap())
        .collect()
}

#[test]
fn a_missing_image_stops_a_takeover_before_the_switch() {
    let case = case("no-image");
    stand_in(&case, "helm-controller", &[]);
    let runner = format!("--set=image.digests.runner=sha256:{}", "0".repeat(64));
    for (flag, cause) in [
        ("--tag=absent", "cannot start"),
        (&runner, "no runner can start"),
    ] {
        let said = pinnace(&case, &["takeover", "--set=image.pullPolicy=Never", flag]).fails();
        assert_contains(&said, &["nothing was switched", cause]);
        assert_eq!(deployments(&case), "helm-controller=1");
    }
}

#[test]
fn a_failed_second_proof_restores_helm_controller() {
    let case = case("second-proof");
    let mut takeover = takeover_halfway(&case);
    let release = declare(&case, "app", None);
    let_go(&case);
    let said = takeover.fails();
    assert_contains(&said, &["back at work", "/app would run: install"]);
    assert_eq!(deployments(&case), "helm-controller=1");
    assert_eq!(release.history(), "");
    assert_no_trace(&case);
}

#[test]
fn an_interrupted_takeover_restores_helm_controller() {
    let case = case("interrupted");
    let mut takeover = takeover_halfway(&case);
    takeover.signal("INT");
    assert_contains(&takeover.fails(), &["back at work", "interrupted"]);
    assert_eq!(deployments(&case), "helm-controller=1");
}

#[test]
fn a_killed_takeover_leaves_a_working_controller() {
    let case = case("killed");
    takeover_halfway(&case).signal("KILL");
    let_go(&case);
    declare(&case, "app", None).ready_at(1);
    let finished = pinnace(&case, &["takeover"]).succeeds();
    assert_contains(&finished, &["already replaced"]);
    assert_eq!(deployments(&case), "helm-controller=0 pinnace=1");
}

#[test]
#[ignore = "needs a static helm-controller at PINNACE_E2E_PEER"]
fn the_real_helm_controller_is_taken_over_and_handed_back() {
    let case = case("peer");
    let program = json!({"name": "program", "hostPath": {"path": Program::Peer.path()}});
    let (command, pod) = (json!(["/program"]), json!({"volumes": [program]}));
    helm_controller(&case, "helm-controller", &[], &command, &pod);
    let release = declare(&case, "app", None);
    release.ready_at(1);
    let broken = case.declare("broken", json!({}));
    broken.failed("ArtifactFailed");

    let rehearsed = pinnace(&case, &["takeover", "--dry-run"]).succeeds();
    assert_contains(&rehearsed, &["/broken would stay not Ready"]);
    assert_eq!(deployments(&case), "helm-controller=1");
    pinnace(&case, &["takeover"]).succeeds();
    release.reconcile();
    release.ready_at(1);
    release.patch(saying("from Pinnace"));
    release.ready_at(2);

    pinnace(&case, &["handback"]).succeeds();
    assert_no_trace(&case);
    release.reconcile();
    release.ready_at(2);
    release.patch(saying("from Flux"));
    release.ready_at(3);
    assert_eq!(message(&case), "from Flux");
}
