//! Waiting for readiness and deletion.

use std::time::Duration;

use pinnace_e2e::kind;
use pinnace_expr::{HealthCheck, HealthChecks};
use pinnace_release::Readiness;
use serde_json::json;

use crate::rig::{Rig, annotated, config_map, deployment, fails};

/// Writes the status of a finished rollout.
pub fn roll_out(rig: &Rig, name: &str) {
    let generation = rig.deployments().get(name).number("/metadata/generation");
    let conditions = json!([{"type": "Available", "status": "True"}, {"type": "Progressing", "status": "True", "reason": "NewReplicaSetAvailable"}]);
    let status = json!({"observedGeneration": generation, "replicas": 1, "updatedReplicas": 1, "readyReplicas": 1, "availableReplicas": 1, "conditions": conditions});
    rig.deployments()
        .patch_status(name, &json!({"status": status}));
}

#[test]
fn a_wait_ends_when_all_are_ready_with_or_without_the_right_to_watch() {
    for verbs in [json!(["*"]), json!(["get", "create", "patch"])] {
        let mut rig = Rig::new();
        rig.restrict(&[
            json!({"apiGroups": ["apps"], "resources": ["deployments"], "verbs": verbs}),
        ]);
        let result = rig.during(
            || rig.install(&(deployment("a", "") + &deployment("b", ""))),
            || {
                rig.hear("/a and 1 more: 0 of 1 replicas created\n- Deployment/");
                roll_out(&rig, "a");
                rig.hear(&format!("waiting for Deployment/{}/b: ", rig.namespace));
                roll_out(&rig, "b");
            },
        );
        result.unwrap();

        // The old status says ready, but of the old generation.
        let changed = deployment("a", "args: [new]") + &deployment("b", "");
        let result = rig.during(
            || rig.upgrade(&changed),
            || {
                rig.hear("/a: its controller has not seen generation 2 yet");
                roll_out(&rig, "a");
            },
        );
        result.unwrap();
    }
}

#[test]
fn a_stalled_object_fails_the_wait_early_with_its_cause() {
    let rig = Rig::new();
    let result = rig.during(|| rig.install(&(deployment("a", "") + &deployment("b", ""))), || {
        rig.hear("waiting for Deployment/");
        let conditions = json!([
            {"type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded"},
            {"type": "ReplicaFailure", "status": "True", "reason": "FailedCreate", "message": "exceeded quota: pods"},
        ]);
        rig.deployments().patch_status("b", &json!({"status": {"conditions": conditions}}));
    });
    fails(
        result,
        &[
            "failed early due to stalled resources: [Deployment/",
            "/b status: 'Failed']",
            "exceeded quota: pods",
        ],
    );
}

#[test]
fn a_timeout_names_the_object_under_either_rules() {
    let mut rig = Rig::new();
    rig.execution.timeout = Duration::from_millis(50);
    fails(
        rig.install(&deployment("web", "")),
        &[
            "timeout waiting for: [Deployment/",
            "/web status: 'InProgress']",
            "0 of 1 replicas",
        ],
    );
    rig.execution.readiness = Readiness::Legacy;
    fails(
        rig.upgrade(&deployment("web", "")),
        &[
            "context deadline exceeded",
            "/web",
            "has not seen generation 1",
        ],
    );
}

#[test]
fn health_checks_judge_their_kinds() {
    let mut rig = Rig::new();
    rig.install_widget_crd(&rig.widget_crd(&["v1"]));
    let check = HealthCheck {
        api_version: format!("{}/v1", rig.group()),
        kind: "Widget".to_owned(),
        failed: "status.mood == 'bad'".to_owned(),
        current: "status.mood == 'good'".to_owned(),
        ..HealthCheck::default()
    };
    rig.execution.readiness = Readiness::Status(HealthChecks::compile(&[check]).unwrap());
    let set = |name: &str, mood: &str| {
        rig.hear("waiting for Widget/");
        rig.widgets("v1")
            .patch(name, &json!({"status": {"mood": mood}}));
    };
    rig.during(
        || rig.install(&rig.widget("v1", "a", "{}")),
        || set("a", "good"),
    )
    .unwrap();
    fails(
        rig.during(
            || rig.upgrade(&rig.widget("v1", "b", "{}")),
            || set("b", "bad"),
        ),
        &["/b status: 'Failed'"],
    );
}

#[test]
fn an_uninstall_waits_for_finalizers_and_names_them() {
    for released in [true, false] {
        let mut rig = Rig::new();
        rig.install(&config_map("a", "")).unwrap();
        let finalizers = |list| json!({"metadata": {"finalizers": list}});
        rig.api(kind::CONFIG_MAP)
            .patch("a", &finalizers(json!(["example.com/hold"])));
        if released {
            let result = rig.during(
                || rig.uninstall(),
                || {
                    rig.hear("held by finalizer example.com/hold");
                    rig.api(kind::CONFIG_MAP)
                        .patch("a", &finalizers(json!(null)));
                },
            );
            result.unwrap();
        } else {
            rig.execution.timeout = Duration::from_millis(50);
            fails(
                rig.uninstall(),
                &[
                    "uninstallation completed with 1 error(s)",
                    "termination timeout",
                    "example.com/hold",
                ],
            );
        }
        assert_eq!(rig.statuses(), [] as [pinnace_record::Status; 0]);
    }
}

#[test]
fn a_health_check_sees_inside_kinds_that_have_no_status() {
    for annotations in ["", "helm.sh/hook: pre-install"] {
        let mut rig = Rig::new();
        let check = HealthCheck {
            api_version: "v1".to_owned(),
            failed: "data.v == 'bad'".to_owned(),
            current: "true".to_owned(),
            ..HealthCheck::default()
        };
        rig.execution.readiness = Readiness::Status(HealthChecks::compile(&[check]).unwrap());
        fails(
            rig.install(&annotated("a", annotations, "v: bad")),
            &["/a status: 'Failed'"],
        );
    }
}
