//! Verdicts as tables, under kstatus and under Helm 3's rules.

use serde_json::{Value, json};

use super::verdict::State::{self, Current, Failed, InProgress, Terminating};
use super::{Goal, kstatus};
use crate::fields::group_version;
use crate::object::Resource;
use crate::options::{Execution, Readiness};

fn resource(kind: &str) -> Resource {
    let (group, kind) = group_version(kind);
    Resource::new(group, "v1", kind)
}

/// Each case is a merge patch on `base`, with its state under kstatus and under the legacy rules.
#[track_caller]
fn check(kind: &str, base: &Value, cases: &[(Value, State, State)]) {
    for (patch, by_status, by_legacy) in cases {
        let mut live = json!({"metadata": {"generation": 2}, "status": {"observedGeneration": 2}});
        json_patch::merge(&mut live, base);
        json_patch::merge(&mut live, patch);
        let states = [Execution::default().readiness, Readiness::Legacy].map(|readiness| {
            Goal::Ready {
                readiness: &readiness,
                jobs: true,
            }
            .judge(&resource(kind), &live)
            .state
        });
        assert_eq!(states, [*by_status, *by_legacy], "{kind} {patch}");
    }
}

fn status(status: &Value) -> Value {
    json!({"status": status})
}

fn conditions(conditions: &[[&str; 3]]) -> Value {
    let each = conditions
        .iter()
        .map(|[name, status, reason]| json!({"type": name, "status": status, "reason": reason}));
    status(&json!({"conditions": each.collect::<Value>()}))
}

#[test]
fn deployments() {
    let mut base = json!({
        "spec": {"replicas": 4, "progressDeadlineSeconds": 600,
            "strategy": {"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": "25%", "maxSurge": "25%"}}},
        "status": {"replicas": 4, "updatedReplicas": 4, "readyReplicas": 4, "availableReplicas": 4}});
    json_patch::merge(
        &mut base,
        &conditions(&[
            ["Available", "True", ""],
            ["Progressing", "True", "NewReplicaSetAvailable"],
        ]),
    );
    check(
        "apps/Deployment",
        &base,
        &[
            (json!({}), Current, Current),
            (
                status(&json!({"observedGeneration": 1})),
                InProgress,
                InProgress,
            ),
            (
                status(&json!({"readyReplicas": 3, "availableReplicas": 3})),
                InProgress,
                Current,
            ),
            (
                status(&json!({"readyReplicas": 2, "availableReplicas": 2})),
                InProgress,
                InProgress,
            ),
            (
                status(&json!({"replicas": 5, "updatedReplicas": 2})),
                InProgress,
                InProgress,
            ),
            (status(&json!({"replicas": 5})), InProgress, Current),
            (
                json!({"spec": {"strategy": {"type": "Recreate"}}, "status": {"readyReplicas": 3}}),
                InProgress,
                InProgress,
            ),
            (
                conditions(&[
                    ["Available", "True", ""],
                    ["Progressing", "True", "ReplicaSetUpdated"],
                ]),
                InProgress,
                Current,
            ),
            (
                conditions(&[["Progressing", "False", "ProgressDeadlineExceeded"]]),
                Failed,
                Current,
            ),
            (
                json!({"spec": {"paused": true}, "status": null}),
                Current,
                Current,
            ),
            (
                json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}}),
                Terminating,
                Current,
            ),
        ],
    );
}

#[test]
fn stateful_sets() {
    let base = json!({"spec": {"replicas": 3, "updateStrategy": {"type": "RollingUpdate"}},
        "status": {"replicas": 3, "readyReplicas": 3, "currentReplicas": 3, "updatedReplicas": 3, "currentRevision": "a", "updateRevision": "a"}});
    let partitioned = |updated: i32| {
        json!({"spec": {"updateStrategy": {"rollingUpdate": {"partition": 2}}},
        "status": {"updatedReplicas": updated, "updateRevision": "b"}})
    };
    check(
        "apps/StatefulSet",
        &base,
        &[
            (json!({}), Current, Current),
            (status(&json!({"readyReplicas": 2})), InProgress, InProgress),
            (
                status(&json!({"updateRevision": "b"})),
                InProgress,
                InProgress,
            ),
            (partitioned(1), Current, Current),
            (partitioned(0), InProgress, InProgress),
            (
                json!({"spec": {"updateStrategy": {"type": "OnDelete"}}, "status": {"readyReplicas": 0}}),
                Current,
                Current,
            ),
        ],
    );
}

#[test]
fn daemon_and_replica_sets() {
    let base = json!({"spec": {"updateStrategy": {"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": 1}}},
        "status": {"desiredNumberScheduled": 3, "currentNumberScheduled": 3, "updatedNumberScheduled": 3, "numberAvailable": 3, "numberReady": 3}});
    check(
        "apps/DaemonSet",
        &base,
        &[
            (json!({}), Current, Current),
            (
                status(&json!({"observedGeneration": null})),
                InProgress,
                InProgress,
            ),
            (status(&json!({"numberReady": 2})), InProgress, Current),
            (
                status(&json!({"updatedNumberScheduled": 2})),
                InProgress,
                InProgress,
            ),
        ],
    );
    let base = status(
        &json!({"replicas": 1, "fullyLabeledReplicas": 1, "availableReplicas": 1, "readyReplicas": 1}),
    );
    check(
        "apps/ReplicaSet",
        &base,
        &[
            (json!({}), Current, Current),
            (status(&json!({"readyReplicas": 0})), InProgress, InProgress),
            (
                conditions(&[["ReplicaFailure", "True", ""]]),
                InProgress,
                Current,
            ),
        ],
    );
}

#[test]
fn pods_and_jobs() {
    let crashing =
        json!({"containerStatuses": [{"state": {"waiting": {"reason": "CrashLoopBackOff"}}}]});
    check(
        "Pod",
        &status(&json!({"phase": "Running"})),
        &[
            (conditions(&[["Ready", "True", ""]]), Current, Current),
            (json!({}), InProgress, InProgress),
            (status(&crashing), Failed, InProgress),
            (status(&json!({"phase": "Failed"})), Current, InProgress),
        ],
    );
    let running = json!({"spec": {"completions": 1, "backoffLimit": 1}, "status": {"startTime": "2026-01-01T00:00:00Z"}});
    check(
        "batch/Job",
        &running,
        &[
            (json!({}), InProgress, InProgress),
            (
                status(
                    &json!({"succeeded": 1, "conditions": [{"type": "Complete", "status": "True"}]}),
                ),
                Current,
                Current,
            ),
            (status(&json!({"failed": 2})), InProgress, Failed),
            (
                conditions(&[["Failed", "True", "DeadlineExceeded"]]),
                Failed,
                Failed,
            ),
        ],
    );
    let readiness = Execution::default().readiness;
    let unawaited = Goal::Ready {
        readiness: &readiness,
        jobs: false,
    };
    assert_eq!(
        unawaited.judge(&resource("batch/Job"), &running).state,
        Current
    );
    assert_eq!(
        unawaited.judge(&resource("batch/Job"), &json!({})).state,
        InProgress
    );
}

#[test]
fn an_unschedulable_pod_fails_after_its_grace() {
    let mut pod = conditions(&[["PodScheduled", "False", "Unschedulable"]]);
    pod["metadata"] = json!({"creationTimestamp": "2026-01-01T00:00:00Z"});
    let state = |now: &str| kstatus::judge(("", "Pod"), &pod, now.parse().unwrap()).state;
    assert_eq!(
        ["2026-01-01T00:00:14Z", "2026-01-01T00:00:16Z"].map(state),
        [InProgress, Failed]
    );
}

#[test]
fn other_kinds() {
    check(
        "Service",
        &json!({"spec": {"clusterIP": "10.0.0.1", "type": "LoadBalancer"}}),
        &[
            (json!({}), Current, InProgress),
            (
                status(&json!({"loadBalancer": {"ingress": [{}]}})),
                Current,
                Current,
            ),
        ],
    );
    check(
        "PersistentVolumeClaim",
        &json!({}),
        &[
            (status(&json!({"phase": "Pending"})), InProgress, InProgress),
            (status(&json!({"phase": "Bound"})), Current, Current),
        ],
    );
    check(
        "apiextensions.k8s.io/CustomResourceDefinition",
        &json!({}),
        &[
            (
                conditions(&[["Established", "False", "Installing"]]),
                InProgress,
                InProgress,
            ),
            (conditions(&[["Established", "True", ""]]), Current, Current),
            (
                conditions(&[["NamesAccepted", "False", "KindConflict"]]),
                Failed,
                Current,
            ),
        ],
    );
    check(
        "example.com/Widget",
        &json!({}),
        &[
            (json!({"status": null}), Current, Current),
            (
                status(&json!({"observedGeneration": "2"})),
                Current,
                Current,
            ),
            (
                status(&json!({"observedGeneration": -1})),
                InProgress,
                Current,
            ),
            (conditions(&[["Ready", "False", ""]]), InProgress, Current),
            (
                conditions(&[["Ready", "True", ""], ["Reconciling", "True", ""]]),
                InProgress,
                Current,
            ),
            (conditions(&[["Stalled", "True", ""]]), Failed, Current),
        ],
    );
}

#[test]
fn a_job_may_vanish_only_if_it_can_have_expired() {
    let readiness = &Execution::default().readiness;
    let (hook, manifest) = (
        Goal::Finished(readiness),
        Goal::Ready {
            readiness,
            jobs: true,
        },
    );
    for (goal, ttl, last, unseen_for, state) in [
        (hook, Some(0), "Complete", None, Current),
        (hook, Some(0), "Failed", None, Failed),
        (hook, Some(0), "Running", None, Failed),
        (hook, Some(0), "Running", Some(2), Current),
        (hook, Some(600), "Running", Some(2), Failed),
        (hook, None, "Running", Some(2), Failed),
        (manifest, Some(600), "Complete", None, Current),
        (manifest, None, "Complete", None, State::NotFound),
    ] {
        let mut job = conditions(&[[last, "True", ""]]);
        job["spec"] = json!({"ttlSecondsAfterFinished": ttl});
        let unseen_for = unseen_for.map(std::time::Duration::from_secs);
        let verdict = goal.judge_absent(&resource("batch/Job"), &job, unseen_for);
        assert_eq!(verdict.state, state, "{job} {unseen_for:?}");
    }
}
