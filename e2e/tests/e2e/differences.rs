//! Where Pinnace means to differ from helm-controller.

use pinnace_e2e::{Artifact, Case, Chart, ControlPlane, Object, Program};
use pinnace_e2e::{helm_release_crd, kind, prepare};
use rand::{Rng, SeedableRng, rngs::StdRng};
use serde_json::json;

use crate::fixtures::{assert_contains, config_map, exists, installed, message, probe, saying};
use crate::remote::{is_failing, through_provider};
use crate::removal::{held, let_go};

/// With these, only a watch can move a waiting release.
const NO_POLLING: [&str; 3] = [
    "--requeue-dependency=1h",
    "--min-retry-delay=1h",
    "--max-retry-delay=1h",
];

#[test]
fn waiting_releases_wake_on_the_event() {
    let case = Case::hosted("wake", &NO_POLLING);
    let spec = json!({"dependsOn": [{"name": "base"}], "valuesFrom": [{"kind": "ConfigMap", "name": "late"}]});
    let release = case.declare("app", spec);
    release.failed("DependencyNotReady");
    case.release("base", &Chart::probe(), json!({}));
    release.failed("ArtifactFailed");
    case.publish("app", &Chart::probe());
    release.failed("ValuesError");
    case.apply(config_map(
        "late",
        &json!({"values.yaml": "message: arrived"}),
    ));
    release.ready_at(1);
    assert_eq!(message(&case), "arrived");
}

#[test]
fn a_dependency_cycle_is_named() {
    let case = Case::new("cycle");
    let after = |name| json!({"dependsOn": [{"name": name}]});
    let releases = [("one", "two"), ("two", "three"), ("three", "one")]
        .map(|(name, dependency)| case.release(name, &Chart::probe(), after(dependency)));
    let named = releases[2].wait_message("cycle");
    assert_contains(named.message(), &["/one", "/two", "/three"]);
    releases[2].patch(json!({"dependsOn": null}));
    releases[0].ready_at(1);
}

#[test]
fn progress_and_timeouts_name_the_object() {
    let case = Case::new("progress");
    let release = probe(&case, json!({"values": {"gate": 1}, "timeout": "1h"}));
    let waiting = release.wait_message("Gate");
    assert!(
        waiting.has("Ready", "Unknown", "Progressing"),
        "{waiting:?}"
    );
    case.open_gate("app", 1);
    release.patch(json!({"timeout": "1s", "values": {"gate": 2}}));
    let failed = release.failed_with("UpgradeFailed", "timeout waiting");
    assert_contains(failed.message(), &["Gate", "app", "generation"]);
}

#[test]
fn every_stored_status_has_a_way_out() {
    let case = Case::new("way-out");
    let statuses = "unknown superseded uninstalled uninstalling pending-install pending-rollback";
    for status in statuses.split(' ') {
        let release = case.release(status, &Chart::probe(), json!({}));
        release.ready_at(1);
        let info = json!({"status": status, "last_deployed": "2020-01-01T00:00:00Z"});
        release.rewrite_record(1, &json!({"info": info}));
        release.reconcile();
        release.ready();
        assert!(release.history().ends_with(" deployed"), "{status}");
    }
}

#[test]
fn an_uninstall_that_timed_out_is_finished_later() {
    let case = Case::new("slow-uninstall");
    let release = held(&case, &json!({"timeout": "1s"}));
    release.delete();
    release.event_with("UninstallFailed", "held");
    let_go(&case);
    release.wait_gone();
    assert_eq!(release.history(), "");
}

#[test]
fn a_second_claim_on_a_release_stalls_and_names_the_owner() {
    let case = Case::new("second-claim");
    let owner = installed(&case, saying("the owner's"));
    let mut spec = saying("the rival's");
    spec["releaseName"] = "app".into();
    let rival = case.release("rival", &Chart::probe(), spec);
    let stalled = rival.wait("a stall", |release| release.condition("Stalled").is_some());
    assert_contains(stalled.message(), &[&format!("{}/app", case.namespace())]);

    // Not even a status that claims the owner's history makes it the owner.
    let status = &owner.get()["status"];
    rival.patch_status(
        json!({"history": status["history"], "storageNamespace": status["storageNamespace"]}),
    );
    rival.remove();
    assert_eq!(message(&case), "the owner's");
    assert_eq!(owner.history(), "1 deployed");
}

#[test]
fn a_release_whose_owner_is_gone_can_be_claimed() {
    let case = Case::new("orphan");
    let owner = installed(&case, json!({}));
    owner.patch(json!({"suspend": true}));
    owner.remove();
    case.release("heir", &Chart::probe(), json!({"releaseName": "app"}))
        .ready_at(2);
}

#[test]
fn a_removed_api_in_the_stored_manifest_does_not_block() {
    let case = Case::new("removed-api");
    let release = installed(&case, json!({}));
    release.patch(json!({"suspend": true}));
    release.reconcile();
    let removed = "apiVersion: policy/v1beta1\nkind: PodSecurityPolicy\nmetadata:\n  name: old\n";
    let manifest = format!("{}---\n{removed}", release.record(1).text("/manifest"));
    release.rewrite_record(1, &json!({"manifest": manifest}));
    release.patch(json!({"suspend": false, "values": {"message": "second"}}));
    release.ready_at(2);
    assert_eq!(message(&case), "second");
}

#[test]
fn a_discovery_outage_is_not_taken_for_a_removal() {
    let plane = ControlPlane::without_controllers();
    let cluster = plane.cluster();
    prepare(cluster);
    cluster.install_crds(&[helm_release_crd()]);
    let case = Case::on(cluster, "outage");
    let _controller = case.start(Program::Pinnace, &[]);
    let release = installed(
        &case,
        json!({"values": {"gate": 1}, "install": {"disableWait": true}}),
    );

    // Hands the Gates' API to a Service that does not exist.
    let services = cluster.collection("apiregistration.k8s.io/v1", "APIService", "");
    let name = "v1.e2e.pinnace.dev";
    services.patch(name, &json!({
        "metadata": {"labels": {"kube-aggregator.kubernetes.io/automanaged": null}},
        "spec": {"service": {"namespace": "default", "name": "absent"}, "insecureSkipTLSVerify": true},
    }));
    let available =
        |status| move |s: &Object| s.condition("Available").is_some_and(|c| c.status == status);
    services.wait(name, "the outage", available("False"));
    release.patch(json!({"values": {"gate": 0}}));
    release.wait("a failure", is_failing);
    assert!(!release.history().contains("2 deployed"));

    // The API server registers the CRD's own again.
    services.delete(name);
    services.wait(name, "the end of the outage", available("True"));
    release.reset();
    release.ready();
    assert_eq!(case.api(kind::GATE).find("app"), None);
}

fn chart_with_noise(bytes: usize) -> Chart {
    let mut noise = vec![0; bytes];
    StdRng::seed_from_u64(1).fill_bytes(&mut noise);
    Chart::probe().file("files/noise.bin", noise)
}

#[test]
fn a_record_too_large_is_refused_first_and_its_largest_part_named() {
    let case = Case::new("too-large");
    let release = case.release("app", &chart_with_noise(900_000), json!({}));
    release.failed_with("InstallFailed", "files/noise.bin");
    assert!(!exists(&case, "app"));
    assert_eq!(release.history(), "");
}

#[test]
fn a_record_that_just_fits_under_helm_fits_here() {
    let case = Case::new("just-fits");
    let (chart, dir) = (chart_with_noise(776_000), tempfile::tempdir().unwrap());
    (case.helm()).run(&[
        "install",
        "theirs",
        &chart.save(dir.path()).to_string_lossy(),
    ]);
    let theirs = case.api(kind::SECRET).get("sh.helm.release.v1.theirs.v1");
    let stored = theirs.text("/data/release").len() / 4 * 3;
    assert!(
        stored > (1 << 20) * 99 / 100,
        "Helm stored only {stored} bytes"
    );
    case.release("app", &chart, json!({})).ready_at(1);
}

#[test]
fn an_unchanged_release_is_confirmed_without_a_download() {
    let case = Case::unattended("quiet");
    let first = case.start(Program::Pinnace, &[]);
    let release = installed(&case, json!({}));
    assert!(first.stop().success());
    let source = case.source(kind::HELM_CHART, "app");
    let artifact = Artifact::of(&Chart::probe());
    source.announce(&artifact, &json!({"observedChartName": "probe"}));
    let _second = case.start(Program::Pinnace, &[]);
    assert!(release.reconcile().is_ready());
    assert_eq!(case.artifacts().requests(&source.path(&artifact)), 1);
}

#[test]
fn outside_trusted_namespaces_the_lockdown_applies() {
    let case = Case::hosted("untrusted", &["--trusted-namespaces=elsewhere"]);
    let release = probe(&case, json!({"serviceAccountName": null}));
    release.wait_message(&format!(
        "system:serviceaccount:{}:default",
        case.namespace()
    ));
    release.patch(json!({"chartRef": {"namespace": "default"}}));
    release.stalled("AccessDenied");
}

#[test]
fn cloud_providers_are_refused_clearly() {
    let case = Case::unattended("cloud");
    let _controller = case.start(Program::Pinnace, &[]);
    for provider in ["aws", "azure", "gcp"] {
        let spec = through_provider(&case, &json!({"provider": provider}));
        let release = case.release(provider, &Chart::probe(), spec);
        let refused = release.wait("a refusal", is_failing);
        assert_contains(refused.message(), &[provider, "not supported"]);
    }
}

#[test]
fn a_failed_post_renderer_is_not_forgotten() {
    let case = Case::new("false-ready");
    let release = installed(&case, json!({}));
    let patch =
        json!({"target": {"kind": "ConfigMap"}, "patch": "- {op: remove, path: /data/gone}"});
    release.patch(json!({"postRenderers": [{"kustomize": {"patches": [patch]}}]}));
    release.wait("a second failure", |release| {
        release.number("/status/failures") >= 2
    });
    assert!(!release.reconcile().is_ready());
}
