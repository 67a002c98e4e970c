//! Readiness by the kstatus conventions, which Flux waits on by default.

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::verdict::{State, Verdict, finished_job, short};
use crate::fields::{condition, count, explanation, items, text};
use crate::object::CRD;

/// How long a pod may be unschedulable before it counts as failed.
const SCHEDULING_GRACE: SignedDuration = SignedDuration::from_secs(15);

pub(super) fn judge(kind: (&str, &str), live: &Value, now: Timestamp) -> Verdict {
    if let Some(verdict) = by_convention(live) {
        return verdict;
    }
    let status = &live["status"];
    match kind {
        ("apps", "Deployment") => deployment(live),
        ("apps", "StatefulSet") => stateful_set(live),
        ("apps", "DaemonSet") => daemon_set(status),
        ("apps", "ReplicaSet") => replica_set(live),
        ("", "Pod") => pod(live, now),
        ("", "PersistentVolumeClaim") => claim(live),
        ("", "Service") => {
            let waiting = live["spec"]["type"] == "LoadBalancer"
                && text(&live["spec"]["clusterIP"]).is_empty();
            Verdict::unless([waiting.then(|| "no cluster IP".to_owned())])
        }
        ("batch", "Job") => match finished_job(live) {
            running if running.state == State::InProgress && !status["startTime"].is_null() => {
                Verdict::current()
            }
            verdict => verdict,
        },
        ("policy", "PodDisruptionBudget") => Verdict::current(),
        CRD => crd(live),
        _ => {
            let unready = ["False", "Unknown"]
                .iter()
                .find_map(|status| condition(live, "Ready", status));
            Verdict::unless([unready.map(|ready| format!("not Ready: {}", explanation(ready)))])
        }
    }
}

/// What any kind can say of itself.
fn by_convention(live: &Value) -> Option<Verdict> {
    if live["metadata"]["deletionTimestamp"].is_string() {
        return Some(Verdict::new(State::Terminating, "it is being deleted"));
    }
    if !live["status"]["observedGeneration"].is_null()
        && let Some(reason) = unobserved(live)
    {
        return Some(Verdict::in_progress(reason));
    }
    let holding = items(&live["status"]["conditions"])
        .iter()
        .filter(|condition| condition["status"] == "True");
    holding
        .into_iter()
        .find_map(|condition| match text(&condition["type"]) {
            "Reconciling" => Some(Verdict::in_progress(explanation(condition))),
            "Stalled" => Some(Verdict::failed(explanation(condition))),
            _ => None,
        })
}

/// A reason to wait while the status describes an older spec.
pub(super) fn unobserved(live: &Value) -> Option<String> {
    let generation = live["metadata"]["generation"].as_i64()?;
    let observed = &live["status"]["observedGeneration"];
    // Some controllers, such as Argo Rollouts', write it as a string, or put a hash there.
    let observed = match observed.as_str() {
        Some(written) => written.parse().ok()?,
        None => count(observed),
    };
    (observed != generation)
        .then(|| format!("its controller has not seen generation {generation} yet"))
}

pub(super) fn replicas(live: &Value) -> i64 {
    live["spec"]["replicas"].as_i64().unwrap_or(1)
}

fn surplus(live: &Value) -> Option<String> {
    let extra = count(&live["status"]["replicas"]) - replicas(live);
    (extra > 0).then(|| format!("{extra} old replicas still running"))
}

fn deployment(live: &Value) -> Verdict {
    let (status, wanted) = (&live["status"], replicas(live));
    let progressing = items(&status["conditions"])
        .iter()
        .find(|condition| condition["type"] == "Progressing");
    let progressing = progressing.unwrap_or(&Value::Null);
    if progressing["reason"] == "ProgressDeadlineExceeded" {
        return Verdict::failed(explanation(progressing));
    }
    // Without a deadline the controller keeps no Progressing condition.
    let untimed = live["spec"]["progressDeadlineSeconds"]
        .as_i64()
        .is_none_or(|seconds| seconds == i64::from(i32::MAX));
    let rolled_out = untimed
        || (progressing["status"] == "True" && progressing["reason"] == "NewReplicaSetAvailable");
    let updated = count(&status["updatedReplicas"]);
    Verdict::unless([
        short(count(&status["replicas"]), wanted, "replicas created"),
        short(updated, wanted, "replicas updated"),
        surplus(live),
        short(
            count(&status["availableReplicas"]),
            updated,
            "replicas available",
        ),
        short(count(&status["readyReplicas"]), wanted, "replicas ready"),
        (!rolled_out).then(|| "the rollout is not complete".to_owned()),
        condition(live, "Available", "True")
            .is_none()
            .then(|| "not available".to_owned()),
    ])
}

fn stateful_set(live: &Value) -> Verdict {
    let (status, strategy, wanted) = (
        &live["status"],
        &live["spec"]["updateStrategy"],
        replicas(live),
    );
    if strategy["type"] == "OnDelete" {
        return Verdict::current();
    }
    let rollout = match strategy["rollingUpdate"]["partition"].as_i64() {
        Some(partition) => short(
            count(&status["updatedReplicas"]),
            wanted.saturating_sub(partition),
            "replicas updated",
        ),
        None => short(
            count(&status["currentReplicas"]),
            wanted,
            "replicas current",
        )
        .or_else(|| between_revisions(status)),
    };
    Verdict::unless([
        short(count(&status["replicas"]), wanted, "replicas created"),
        short(count(&status["readyReplicas"]), wanted, "replicas ready"),
        surplus(live),
        rollout,
    ])
}

pub(super) fn between_revisions(status: &Value) -> Option<String> {
    (status["currentRevision"] != status["updateRevision"])
        .then(|| "the rollout is not complete".to_owned())
}

fn daemon_set(status: &Value) -> Verdict {
    let (Some(wanted), false) = (
        status["desiredNumberScheduled"].as_i64(),
        status["observedGeneration"].is_null(),
    ) else {
        return Verdict::in_progress("its controller has not seen it yet");
    };
    Verdict::unless([
        short(
            count(&status["currentNumberScheduled"]),
            wanted,
            "pods scheduled",
        ),
        short(
            count(&status["updatedNumberScheduled"]),
            wanted,
            "pods updated",
        ),
        short(count(&status["numberAvailable"]), wanted, "pods available"),
        short(count(&status["numberReady"]), wanted, "pods ready"),
    ])
}

fn replica_set(live: &Value) -> Verdict {
    let (status, wanted) = (&live["status"], replicas(live));
    Verdict::unless([
        condition(live, "ReplicaFailure", "True").map(|_| "it cannot create pods".to_owned()),
        short(
            count(&status["fullyLabeledReplicas"]),
            wanted,
            "replicas created",
        ),
        short(
            count(&status["availableReplicas"]),
            wanted,
            "replicas available",
        ),
        short(count(&status["readyReplicas"]), wanted, "replicas ready"),
        surplus(live),
    ])
}

fn pod(live: &Value, now: Timestamp) -> Verdict {
    match text(&live["status"]["phase"]) {
        "Succeeded" | "Failed" => Verdict::current(),
        "Running" if condition(live, "Ready", "True").is_some() => Verdict::current(),
        "Running" if is_crash_looping(live) => Verdict::failed("in a crash loop"),
        "Running" => Verdict::in_progress("running but not ready"),
        _ => {
            let unschedulable = condition(live, "PodScheduled", "False")
                .is_some_and(|scheduled| scheduled["reason"] == "Unschedulable");
            let created = text(&live["metadata"]["creationTimestamp"]).parse::<Timestamp>();
            if unschedulable
                && created.is_ok_and(|created| now.duration_since(created) >= SCHEDULING_GRACE)
            {
                Verdict::failed("could not be scheduled")
            } else {
                Verdict::in_progress("pending")
            }
        }
    }
}

pub(super) fn is_crash_looping(pod: &Value) -> bool {
    let status = &pod["status"];
    status["phase"] == "Running"
        && items(&status["containerStatuses"])
            .iter()
            .any(|container| container["state"]["waiting"]["reason"] == "CrashLoopBackOff")
}

pub(super) fn claim(live: &Value) -> Verdict {
    Verdict::unless([
        (live["status"]["phase"] != "Bound").then(|| "not bound to a volume".to_owned())
    ])
}

fn crd(live: &Value) -> Verdict {
    let refused = condition(live, "NamesAccepted", "False").or_else(|| {
        condition(live, "Established", "False")
            .filter(|established| established["reason"] != "Installing")
    });
    match refused {
        Some(refused) => Verdict::failed(explanation(refused)),
        None => Verdict::unless([condition(live, "Established", "True")
            .is_none()
            .then(|| "not established".to_owned())]),
    }
}
