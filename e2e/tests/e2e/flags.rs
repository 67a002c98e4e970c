//! Flags and feature gates that no other module covers.

use pinnace_e2e::{Case, Chart, Program, kind};
use serde_json::json;

use crate::fixtures::{assert_contains, exists, installed, probe};

#[test]
fn every_flux_flag_and_gate_is_accepted() {
    let flags = "--concurrent=2 --requeue-dependency=5s --graceful-shutdown-timeout=1m30s \
        --http-retry=2 --http-timeout=10s --min-retry-delay=750ms --max-retry-delay=15m \
        --interval-jitter-percentage=10 --kube-api-qps=100.5 --kube-api-burst=200 \
        --log-level=debug --log-encoding=json --snapshot-digest-algo=blake3 \
        --watch-all-namespaces --no-cross-namespace-refs=false --token-cache-max-size=10 \
        --token-cache-max-duration=10m --enable-leader-election=false \
        --leader-election-release-on-cancel=true --leader-election-lease-duration=35s \
        --leader-election-renew-deadline=30s --leader-election-retry-period=5s \
        --oom-watch-interval=1s --oom-watch-memory-threshold=90 \
        --feature-gates=AdoptLegacyReleases=true,DetectDrift=true,CorrectDrift=true,OOMWatch=false";
    let case = Case::hosted("all-flags", &flags.split(' ').collect::<Vec<_>>());
    let release = installed(&case, json!({}));
    assert!(
        release
            .get()
            .text("/status/history/0/digest")
            .starts_with("blake3:")
    );
    assert_eq!(release.reconcile().condition("Drifted"), None);
    assert_eq!(release.history(), "1 deployed");
}

#[test]
fn bad_flags_are_fatal_and_named() {
    let case = Case::unattended("bad-flags");
    for (flag, named) in [
        ("--feature-gates=NoSuchGate=true", "NoSuchGate"),
        (
            "--default-kubeconfig-service-account=x",
            "ObjectLevelWorkloadIdentity",
        ),
        ("--snapshot-digest-algo=md5", "md5"),
        ("--watch-label-selector=a in b", "selector"),
        ("--requeue-dependency=soon", "soon"),
        ("--no-such-flag", "no-such-flag"),
    ] {
        let controller = case.start(Program::under_test(), &[flag]);
        assert!(!controller.wait_exit().success(), "{flag}");
        assert_contains(&controller.log(), &[named]);
    }
}

#[test]
fn without_an_account_a_trusted_release_is_cluster_admin() {
    let case = Case::hosted("admin", &[]);
    let role = json!({
        "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole",
        "metadata": {"name": case.namespace()},
    });
    installed(
        &case,
        json!({"serviceAccountName": null, "values": {"objects": [role]}}),
    );
    case.cluster()
        .api(kind::CLUSTER_ROLE, "")
        .get(case.namespace());
}

#[test]
fn the_default_service_account_applies_where_none_is_named() {
    let case = Case::hosted("default-account", &["--default-service-account=fallback"]);
    case.cluster().account(case.namespace(), "fallback");
    let release = probe(&case, json!({"serviceAccountName": null}));
    release.wait_message(&format!(
        "system:serviceaccount:{}:fallback",
        case.namespace()
    ));
}

#[test]
fn a_controller_can_keep_to_its_own_namespace() {
    let stranger = Case::unattended("stranger");
    let ignored = probe(&stranger, json!({}));
    let flags = ["--watch-all-namespaces=false", "--watch-label-selector="];
    let case = Case::hosted("own-namespace", &flags);
    installed(&case, json!({}));
    assert_eq!(ignored.get()["metadata"].get("finalizers"), None);
}

#[test]
fn a_shard_takes_only_the_releases_that_match_its_selector() {
    let case = Case::unattended("shard");
    let release = probe(&case, json!({}));
    let selector = format!("--watch-label-selector={},!moved", case.selector());
    let relabel = |moved| {
        let patch = json!({"metadata": {"labels": {"moved": moved}}});
        case.api(kind::HELM_RELEASE).patch("app", &patch);
    };
    relabel(Some("away"));
    let _controller = case.start(Program::under_test(), &[&selector]);
    case.release("matching", &Chart::probe(), json!({})).ready();
    assert!(!exists(&case, "app"));
    relabel(None);
    release.ready_at(1);

    // Leaving the shard looks like a deletion to a watch, but uninstalls nothing.
    relabel(Some("again"));
    case.release("later", &Chart::probe(), json!({})).ready();
    assert_eq!(release.history(), "1 deployed");
}

#[test]
fn dns_lookups_need_their_gate() {
    let values = r#"{{ fail (printf "found [%t]" (ne "" (getHostByName "localhost"))) }}"#;
    let chart = Chart::probe().template("lookup.yaml", values);
    for allowed in [false, true] {
        let case = Case::hosted(
            "dns",
            &[&format!("--feature-gates=AllowDNSLookups={allowed}")],
        );
        let release = case.release("app", &chart, json!({}));
        release.failed_with("InstallFailed", &format!("found [{allowed}]"));
    }
}

#[test]
fn a_stopping_manager_lets_running_work_finish() {
    for (patience, finishes) in [("1h", true), ("1s", false)] {
        let case = Case::unattended("shutdown");
        let controller = case.start(
            Program::Pinnace,
            &[&format!("--graceful-shutdown-timeout={patience}")],
        );
        let release = probe(&case, json!({"values": {"gate": 1}, "timeout": "1h"}));
        case.wait_gate("app", 1);
        controller.signal("TERM");
        if finishes {
            case.open_gate("app", 1);
        }
        controller.wait_exit();
        assert_eq!(release.history() == "1 deployed", finishes);
    }
}
