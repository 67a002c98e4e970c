//! Readiness by Helm 3's rules, which let a rollout count as ready within its `maxUnavailable`.

use serde_json::Value;

use super::kstatus::{between_revisions, claim, replicas, unobserved};
use super::verdict::{Verdict, short};
use crate::fields::{condition, count, items, text};
use crate::object::{Address, CRD};

pub(super) fn judge(kind: (&str, &str), live: &Value, jobs: bool) -> Verdict {
    let status = &live["status"];
    let unless_met = |met: bool, reason: &str| Verdict::unless([(!met).then(|| reason.to_owned())]);
    match kind {
        ("apps", "Deployment") => Verdict::unless([unobserved(live), deployment(live)]),
        ("apps", "DaemonSet") => Verdict::unless([unobserved(live), daemon_set(live)]),
        ("apps", "StatefulSet") => Verdict::unless([unobserved(live), stateful_set(live)]),
        ("apps", "ReplicaSet") | ("", "ReplicationController") => Verdict::unless([
            unobserved(live),
            short(
                count(&status["readyReplicas"]),
                count(&status["replicas"]),
                "replicas ready",
            ),
        ]),
        ("", "Pod") => unless_met(condition(live, "Ready", "True").is_some(), "not ready"),
        ("", "PersistentVolumeClaim") => claim(live),
        ("", "Service") => Verdict::unless([service(live)]),
        ("batch", "Job") if jobs => job(live),
        CRD => unless_met(
            condition(live, "Established", "True")
                .or_else(|| condition(live, "NamesAccepted", "False"))
                .is_some(),
            "not established",
        ),
        _ => Verdict::current(),
    }
}

/// How Helm words a failed Job or Pod.
pub(super) fn failure(address: &Address, live: &Value, is_hook: bool) -> String {
    let Address {
        namespace,
        name,
        resource,
    } = address;
    match condition(live, "Failed", "True") {
        _ if resource.kind == "Pod" => format!("pod {name} failed"),
        Some(failed) if is_hook => format!("job {name} failed: {}", text(&failed["reason"])),
        _ => format!("job is failed: {namespace}/{name}"),
    }
}

/// A count, or a percentage of `total`.
fn scaled(amount: &Value, total: i64, round_up: bool) -> i64 {
    let percent = text(amount)
        .strip_suffix('%')
        .and_then(|percent| percent.parse::<i32>().ok());
    percent.map_or(count(amount), |percent| {
        (i64::from(percent) * total + if round_up { 99 } else { 0 }) / 100
    })
}

fn deployment(live: &Value) -> Option<String> {
    let (status, strategy, wanted) = (&live["status"], &live["spec"]["strategy"], replicas(live));
    let mut unavailable = 0;
    if strategy["type"] == "RollingUpdate" {
        unavailable = scaled(&strategy["rollingUpdate"]["maxUnavailable"], wanted, false);
        if unavailable == 0 && scaled(&strategy["rollingUpdate"]["maxSurge"], wanted, true) == 0 {
            unavailable = 1;
        }
    }
    // Helm counts the new ReplicaSet's ready pods. Taking every old pod as ready gives the same
    // number once those are gone, and needs no right to list ReplicaSets.
    let old = count(&status["replicas"]) - count(&status["updatedReplicas"]);
    short(
        (count(&status["readyReplicas"]) - old).max(0),
        wanted - unavailable,
        "new replicas ready",
    )
}

fn daemon_set(live: &Value) -> Option<String> {
    let (status, strategy) = (&live["status"], &live["spec"]["updateStrategy"]);
    if strategy["type"] != "RollingUpdate" {
        return None;
    }
    let wanted = count(&status["desiredNumberScheduled"]);
    let unavailable = scaled(&strategy["rollingUpdate"]["maxUnavailable"], wanted, true);
    short(
        count(&status["updatedNumberScheduled"]),
        wanted,
        "pods updated",
    )
    .or_else(|| {
        short(
            count(&status["numberReady"]),
            wanted - unavailable,
            "pods ready",
        )
    })
}

fn stateful_set(live: &Value) -> Option<String> {
    let (status, strategy, wanted) = (
        &live["status"],
        &live["spec"]["updateStrategy"],
        replicas(live),
    );
    if strategy["type"] != "RollingUpdate" {
        return None;
    }
    let (partition, ready) = (
        count(&strategy["rollingUpdate"]["partition"]),
        count(&status["readyReplicas"]),
    );
    short(
        count(&status["updatedReplicas"]),
        wanted - partition,
        "replicas updated",
    )
    .or_else(|| (ready != wanted).then(|| format!("{ready} of {wanted} replicas ready")))
    .or_else(|| between_revisions(status).filter(|_| partition == 0))
}

fn service(live: &Value) -> Option<String> {
    let spec = &live["spec"];
    let addressed = !items(&spec["externalIPs"]).is_empty()
        || !live["status"]["loadBalancer"]["ingress"].is_null();
    match text(&spec["type"]) {
        "ExternalName" => None,
        _ if text(&spec["clusterIP"]).is_empty() => Some("no cluster IP".to_owned()),
        "LoadBalancer" if !addressed => Some("its load balancer has no address".to_owned()),
        _ => None,
    }
}

fn job(live: &Value) -> Verdict {
    let (spec, status) = (&live["spec"], &live["status"]);
    // Helm looks only at the count, and so sits out the timeout for a Job that met its deadline.
    if count(&status["failed"]) > count(&spec["backoffLimit"])
        || condition(live, "Failed", "True").is_some()
    {
        return Verdict::failed(format!("{} pods failed", count(&status["failed"])));
    }
    Verdict::unless([short(
        count(&status["succeeded"]),
        count(&spec["completions"]),
        "completions",
    )])
}
