//! Releases of real workloads, through real runner pods.

use pinnace_e2e::{Case, eventually, kind, merged};
use serde_json::{Value, json};

use crate::fixtures::{
    annotated, assert_contains, deployment, installed, pod_spec, probe, saying, with_objects,
};

/// A container that runs a shell script.
pub fn script(text: &str) -> Value {
    json!({"command": ["sh", "-c", text]})
}

fn run_once(text: &str) -> Value {
    merged(pod_spec(&script(text)), &json!({"restartPolicy": "Never"}))
}

pub fn job(name: &str, text: &str) -> Value {
    json!({
        "apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name},
        "spec": {"backoffLimit": 0, "template": {"spec": run_once(text)}},
    })
}

pub fn test_pod(name: &str, text: &str) -> Value {
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": run_once(text)});
    annotated(pod, &json!({"helm.sh/hook": "test"}))
}

#[test]
fn a_runner_pod_installs_tests_upgrades_and_removes_a_workload() {
    let case = Case::installed("workload");
    let objects = |replicas| {
        let hook = annotated(
            job("prepare", "true"),
            &json!({"helm.sh/hook": "pre-install"}),
        );
        [
            deployment("web", replicas, &json!({})),
            hook,
            test_pod("check", "true"),
        ]
    };
    let spec = json!({"test": {"enable": true}, "values": {"gate": 1}});
    let release = probe(&case, with_objects(&objects(1), &spec));
    let pods = case.api(kind::POD);
    let runner = pods.wait_any("app.kubernetes.io/component=runner", "a runner", |pod| {
        pod.text("/status/phase") == "Running"
    });
    assert_eq!(runner.text("/spec/serviceAccountName"), "deployer");
    case.open_gate("app", 1);
    let status = release.ready_at(1);
    assert!(status.has("Ready", "True", "TestSucceeded"));
    assert_eq!(
        status.text("/status/history/0/testHooks/check/phase"),
        "Succeeded"
    );
    assert_eq!(pods.get("check").text("/status/phase"), "Succeeded");
    assert_eq!(
        case.api(kind::JOB)
            .get("prepare")
            .number("/status/succeeded"),
        1
    );
    let available = || {
        case.api(kind::DEPLOYMENT)
            .get("web")
            .number("/status/availableReplicas")
    };
    assert_eq!(available(), 1);

    release.patch(with_objects(&objects(2), &json!({})));
    release.ready_at(2);
    assert_eq!(available(), 2);
    release.remove();
    pods.wait_all("app=web", "their end", <[_]>::is_empty);
}

#[test]
fn jobs_are_awaited_unless_that_is_disabled() {
    let case = Case::installed("jobs");
    let endless = [job("endless", "sleep 3600")];
    let impatient = json!({"install": {"disableWaitForJobs": true}});
    let release = installed(&case, with_objects(&endless, &impatient));
    release.patch(merged(
        saying("second"),
        &json!({"upgrade": {"timeout": "2s"}}),
    ));
    release.failed_with("UpgradeFailed", "endless");
    release.patch(json!({"upgrade": {"disableWaitForJobs": true, "timeout": null}}));
    release.ready_at(3);

    let fleeting = merged(
        job("fleeting", "true"),
        &json!({"spec": {"ttlSecondsAfterFinished": 0}}),
    );
    release.patch(with_objects(&[fleeting], &json!({"upgrade": null})));
    release.ready_at(4);
}

#[test]
fn hooks_are_awaited_even_when_objects_are_not() {
    let case = Case::installed("hook-wait");
    let policy =
        json!({"helm.sh/hook": "post-install", "helm.sh/hook-delete-policy": "hook-failed"});
    let hook = annotated(job("doomed", "exit 1"), &policy);
    let release = probe(
        &case,
        with_objects(&[hook], &json!({"install": {"disableWait": true}})),
    );
    release.failed_with("InstallFailed", "doomed");
    case.api(kind::JOB).wait_gone("doomed");
}

#[test]
fn a_test_has_a_timeout_of_its_own() {
    let case = Case::installed("test-timeout");
    let spec = json!({"timeout": "1h", "test": {"enable": true, "timeout": "2s"}});
    let release = probe(
        &case,
        with_objects(&[test_pod("slow", "sleep 3600")], &spec),
    );
    release.wait("the wait for tests", |r| {
        r.has("TestSuccess", "Unknown", "AwaitingTests")
    });
    release.failed_with("TestFailed", "slow");
    case.api(kind::POD).delete("slow");
}

#[test]
fn flux_checks_the_installation_and_reads_its_logs() {
    let case = Case::installed("flux-logs");
    installed(&case, json!({}));
    // The command prints its verdicts on standard error, and fails if one is bad.
    case.cluster().flux("flux-system").run(&["check"]);
    // The outcome is logged after the status is written.
    let log = eventually("the outcome in the log", || {
        let log = (case.flux()).run(&["logs", "--kind=HelmRelease", "--name=app"]);
        log.contains("Helm install succeeded").then_some(log)
    });
    let subject = format!("HelmRelease/app.{}", case.namespace());
    assert_contains(&log, &[&subject]);
}
