//! While a release waits and when it fails, its status names the object and the cause.

use pinnace_e2e::{Case, Object, kind};
use serde_json::{Value, json};

use super::workloads::{job, script, test_pod};
use crate::cli::pinnace;
use crate::fixtures::{annotated, assert_contains, deployment, probe, saying, with_objects};

/// Releases a Deployment that cannot become ready, and expects `reason` during the wait and after.
#[track_caller]
fn assert_named(case: &Case, container: &Value, reason: &str) {
    let stuck = [deployment("stuck", 1, container)];
    let release = probe(case, with_objects(&stuck, &json!({"timeout": "1h"})));
    let waiting = release.wait_message(reason);
    assert!(
        waiting.has("Ready", "Unknown", "Progressing"),
        "{waiting:?}"
    );
    assert_contains(waiting.message(), &["Deployment", "stuck"]);

    // A Deployment past its deadline has failed, which ends the wait at once.
    let deadline = json!({"spec": {"progressDeadlineSeconds": 1}});
    case.api(kind::DEPLOYMENT).patch("stuck", &deadline);
    assert_contains(
        release.failed("InstallFailed").message(),
        &["stuck", reason],
    );
    release.patch(pinnace_e2e::merged(
        saying("again"),
        &json!({"timeout": "2s"}),
    ));
    assert_contains(
        release.failed("UpgradeFailed").message(),
        &["stuck", reason],
    );
    release.remove();
}

#[test]
fn a_missing_image() {
    let container = json!({"image": "localhost/absent:1", "imagePullPolicy": "Never"});
    assert_named(&Case::installed("image"), &container, "localhost/absent:1");
}

#[test]
fn a_pod_that_no_node_can_hold() {
    let container = json!({"resources": {"requests": {"cpu": "1000"}}});
    assert_named(
        &Case::installed("scheduling"),
        &container,
        "Insufficient cpu",
    );
}

#[test]
fn a_quota() {
    let case = Case::installed("quota");
    let quota = case.apply(json!({
        "apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "small"},
        "spec": {"hard": {"requests.cpu": "500m"}},
    }));
    let quotas = case.cluster().collection_of(&quota);
    quotas.wait("small", "a count", |quota| {
        !quota["status"]["used"].is_null()
    });
    let container = json!({"resources": {"requests": {"cpu": "1"}}});
    assert_named(&case, &container, "exceeded quota: small");
}

#[test]
fn a_crash_loop() {
    let mut container = script("exit 7");
    container["readinessProbe"] = json!({"exec": {"command": ["false"]}});
    assert_named(&Case::installed("crash-loop"), &container, "code 7");
}

#[test]
fn a_hook_that_exits_with_an_error() {
    let case = Case::installed("hook-exit");
    let failing = job("migrate", "echo table $((6 * 7)) is locked; exit 3");
    let hook = annotated(failing, &json!({"helm.sh/hook": "pre-install"}));
    let failed = probe(&case, with_objects(&[hook], &json!({}))).failed("InstallFailed");
    assert_contains(failed.message(), &["migrate", "code 3"]);
    assert_only_in_details(&case, &failed, "table 42 is locked");
}

#[test]
fn a_test_that_exits_with_an_error() {
    let case = Case::installed("test-exit");
    let test = test_pod("smoke", "echo got $((500 + 3)); exit 4");
    let release = probe(
        &case,
        with_objects(&[test], &json!({"test": {"enable": true}})),
    );
    let failed = release.failed("TestFailed");
    assert_contains(failed.message(), &["smoke", "code 4"]);
    assert_only_in_details(&case, &failed, "got 503");
}

/// A container's output is shown only to whoever may read Secrets.
#[track_caller]
fn assert_only_in_details(case: &Case, failed: &Object, output: &str) {
    assert!(!failed["status"].to_string().contains(output));
    let reason = failed.condition("Ready").unwrap().reason;
    let event = (case.api(kind::EVENT)).wait_any("", reason, |event| event["reason"] == reason);
    assert!(!event.to_string().contains(output));
    for verb in ["status", "logs"] {
        assert_contains(&pinnace(case, &[verb, "app"]).succeeds(), &[output]);
    }
}
