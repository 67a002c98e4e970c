//! Causes that only a real kubelet, scheduler and controllers give.

use pinnace_e2e::{Cluster, required_path};
use pinnace_release::Stop;
use serde_json::json;

use crate::rig::{Rig, deployment, fails};

fn rig() -> Rig {
    Rig::on(Cluster::connect(&required_path("PINNACE_E2E_KUBECONFIG")))
}

fn job_hook(script: &str) -> String {
    let container =
        json!({"name": "main", "image": "localhost/busybox:dev", "command": ["sh", "-c", script]});
    let job = json!({"apiVersion": "batch/v1", "kind": "Job",
        "metadata": {"name": "migrate", "annotations": {"helm.sh/hook": "pre-install", "helm.sh/hook-output-log-policy": "hook-succeeded"}},
        "spec": {"backoffLimit": 0, "template": {"spec": {"restartPolicy": "Never", "containers": [container]}}}});
    format!("---\n{job}\n")
}

#[test]
fn a_hook_and_a_workload_run() {
    let rig = rig();
    let workload = deployment(
        "web",
        "command: [sh, -c, 'trap exit TERM; sleep 600 & wait']",
    );
    rig.install(&(job_hook("echo migrated") + &workload))
        .unwrap();
    assert_eq!(
        rig.deployments()
            .get("web")
            .number("/status/availableReplicas"),
        1
    );
    rig.hear("/migrate: migrated");
    rig.uninstall().unwrap();
}

#[test]
fn a_failed_hook_gives_its_exit_code_and_log() {
    let result = rig().install(&job_hook("echo first; echo no such table; exit 3"));
    fails(
        result,
        &[
            "failed pre-install",
            "BackoffLimitExceeded",
            "container main exited with code 3",
            "first\nno such table",
        ],
    );
}

#[test]
fn progress_names_what_holds_a_workload_back() {
    let unpullable =
        deployment("web", "imagePullPolicy: Never").replace("busybox:dev", "absent:dev");
    let quota = "---\n{apiVersion: v1, kind: ResourceQuota, metadata: {name: none}, spec: {hard: {pods: 0}}}\n";
    // With no probe it would be available for the moment that it runs.
    let crashing = "command: [sh, -c, 'exit 7'], readinessProbe: {exec: {command: ['false']}}";
    for (template, cause) in [
        (unpullable, "container app: ErrImageNeverPull"),
        (
            deployment("web", "resources: {requests: {cpu: 1000}}"),
            "Insufficient cpu",
        ),
        (deployment("web", crashing), "exited with code 7"),
        (deployment("web", "") + quota, "quota: none"),
    ] {
        let rig = rig();
        let result = rig.during(
            || rig.install(&template),
            || {
                rig.hear(cause);
                rig.stop.send_replace(Some(Stop::Cancelled));
            },
        );
        fails(result, &["context canceled"]);
        rig.stop.send_replace(None);
        rig.uninstall().unwrap();
    }
}
