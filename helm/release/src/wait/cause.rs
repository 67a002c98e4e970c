//! Finds out why an object is not ready: from its pods, its conditions or its events.
//!
//! Helm needs none of these rights, so whatever cannot be read is left out in silence.

use std::time::Duration;

use serde_json::Value;
use tokio::time::timeout;

use super::kstatus::is_crash_looping;
use crate::cluster::{Api, Call};
use crate::fields::{condition, count, explanation, items, text};
use crate::object::{Address, Resource};

const LOG_LINES: &str = "10";
const LOG_BYTES: usize = 1500;
/// A kubelet that does not answer must not cost the rest of the cause.
const LOG_TIMEOUT: Duration = Duration::from_secs(10);
/// The kubelet's reasons whose messages quote what a command in the container printed.
const QUOTING_REASONS: [&str; 6] = [
    "Unhealthy",
    "ProbeWarning",
    "FailedPostStartHook",
    "FailedPreStopHook",
    "PostStartHookError",
    "RunContainerError",
];

pub(super) struct Cause {
    pub message: String,
    /// What a container said last, which may hold anything.
    pub output: Option<String>,
    /// One of the object's pods keeps crashing.
    pub crash_loop: bool,
}

/// What is wrong with a pod, and the container whose log may say more.
#[derive(Debug, PartialEq)]
struct Fault<'a> {
    message: String,
    log: Option<Log<'a>>,
}

#[derive(Debug, PartialEq)]
struct Log<'a> {
    container: &'a str,
    /// What the container, or the runtime that could not start it, left as its termination message.
    last_words: &'a str,
    /// The container is running again, so the failure is in the log of the run before.
    previous: bool,
}

pub(super) async fn find(
    api: &Api,
    address: &Address,
    live: &Value,
    with_logs: bool,
) -> Option<Cause> {
    let mut pods = pods(api, address, live).await;
    pods.retain(|pod| pod["metadata"]["deletionTimestamp"].is_null());
    let crash_loop = pods.iter().any(is_crash_looping);
    let mut output = None;
    let message = if let Some((pod, fault)) = pods.iter().find_map(|pod| Some((pod, fault(pod)?))) {
        if let Some(log) = fault.log.filter(|_| with_logs) {
            let lines = tail(api, address, pod, &log).await;
            let lines = lines.map(|lines| format!("last log lines:\n{lines}"));
            let words = Some(log.last_words.to_owned()).filter(|words| !words.is_empty());
            output = words
                .into_iter()
                .chain(lines)
                .reduce(|a, b| format!("{a}; {b}"));
        }
        about(address, pod, &fault.message)
    } else if let Some(failure) = condition(live, "ReplicaFailure", "True") {
        explanation(failure)
    } else if let Some(pod) = pods.iter().find(|pod| {
        pod["status"]["phase"] != "Succeeded" && condition(pod, "Ready", "True").is_none()
    }) {
        let event = last_event(api, &address.namespace, pod).await;
        output = event.as_ref().and_then(quoted_output);
        let warning = event.as_ref().map(without_output);
        let unscheduled = pod["spec"]["nodeName"]
            .is_null()
            .then(|| "not scheduled to a node".to_owned());
        about(address, pod, &warning.or(unscheduled)?)
    } else {
        without_output(&last_event(api, &address.namespace, live).await?)
    };
    Some(Cause {
        message,
        output,
        crash_loop,
    })
}

/// The end of what a finished Job or Pod printed.
pub(crate) async fn output(api: &Api, address: &Address) -> Option<String> {
    let live: Value = api.fetch(Call::get(address)).await.ok()?;
    let pod = pods(api, address, &live).await.into_iter().next()?;
    let log = Log {
        container: text(&pod["spec"]["containers"][0]["name"]),
        last_words: "",
        previous: false,
    };
    tail(api, address, &pod, &log).await
}

fn about(owner: &Address, pod: &Value, message: &str) -> String {
    if owner.resource.kind == "Pod" {
        message.to_owned()
    } else {
        format!("pod {}: {message}", text(&pod["metadata"]["name"]))
    }
}

/// The object's pods, newest first.
async fn pods(api: &Api, address: &Address, live: &Value) -> Vec<Value> {
    let selector = match address.resource.group_kind() {
        ("", "Pod") => return vec![live.clone()],
        ("apps", _) | ("batch", "Job") => selector(&live["spec"]["selector"]),
        _ => String::new(),
    };
    if selector.is_empty() {
        return Vec::new();
    }
    let mut pods = list(api, &pod_address(address, ""), "labelSelector", &selector).await;
    // Selectors of one chart often overlap, as a server's does with that of its migration Job.
    pods.retain(|pod| {
        items(&pod["metadata"]["ownerReferences"])
            .iter()
            .any(|owner| {
                let set_of = text(&owner["name"])
                    .rsplit_once('-')
                    .map(|(deployment, _)| deployment);
                owner["uid"] == live["metadata"]["uid"]
                    || (owner["kind"] == "ReplicaSet" && set_of == Some(&address.name))
            })
    });
    pods.sort_by(|a, b| {
        text(&b["metadata"]["creationTimestamp"]).cmp(text(&a["metadata"]["creationTimestamp"]))
    });
    pods
}

fn pod_address(owner: &Address, name: &str) -> Address {
    Address::new(Resource::core("Pod", "pods"), &owner.namespace, name)
}

fn selector(selector: &Value) -> String {
    let labels = selector["matchLabels"].as_object().into_iter().flatten();
    let mut terms: Vec<String> = labels
        .map(|(key, value)| format!("{key}={}", text(value)))
        .collect();
    for expression in items(&selector["matchExpressions"]) {
        let key = text(&expression["key"]);
        let values: Vec<&str> = items(&expression["values"]).iter().map(text).collect();
        terms.push(match text(&expression["operator"]) {
            "Exists" => key.to_owned(),
            "DoesNotExist" => format!("!{key}"),
            operator => format!("{key} {} ({})", operator.to_lowercase(), values.join(",")),
        });
    }
    terms.join(",")
}

async fn list(api: &Api, collection: &Address, by: &str, selector: &str) -> Vec<Value> {
    let list = api
        .fetch::<Value>(Call::get(collection).query(by, selector))
        .await;
    match list.unwrap_or_default().get_mut("items").map(Value::take) {
        Some(Value::Array(members)) => members,
        _ => Vec::new(),
    }
}

fn fault(pod: &Value) -> Option<Fault<'_>> {
    let status = &pod["status"];
    if let Some(scheduled) = condition(pod, "PodScheduled", "False") {
        return Some(Fault {
            message: explanation(scheduled),
            log: None,
        });
    }
    let mut containers = items(&status["initContainerStatuses"])
        .iter()
        .chain(items(&status["containerStatuses"]));
    containers.find_map(container_fault).or_else(|| {
        let message = Some(explanation(status)).filter(|message| !message.is_empty())?;
        Some(Fault { message, log: None })
    })
}

fn container_fault(status: &Value) -> Option<Fault<'_>> {
    let (container, state) = (text(&status["name"]), &status["state"]);
    let waiting = text(&state["waiting"]["reason"]);
    if status["ready"] == true || matches!(waiting, "ContainerCreating" | "PodInitializing") {
        return None;
    }
    if !waiting.is_empty() && waiting != "CrashLoopBackOff" {
        let message = format!(
            "container {container}: {}",
            without_output(&state["waiting"])
        );
        return Some(Fault { message, log: None });
    }
    let exit = state
        .get("terminated")
        .unwrap_or(&status["lastState"]["terminated"]);
    let code = count(&exit["exitCode"]);
    if code == 0 && waiting.is_empty() {
        return None;
    }
    let looping = if waiting.is_empty() {
        ""
    } else {
        " is in CrashLoopBackOff and last"
    };
    let reason = match text(&exit["reason"]) {
        "" | "Error" | "Completed" => String::new(),
        reason => format!(" ({reason})"),
    };
    Some(Fault {
        message: format!("container {container}{looping} exited with code {code}{reason}"),
        log: Some(Log {
            container,
            last_words: text(&exit["message"]).trim(),
            previous: state["running"].is_object(),
        }),
    })
}

async fn tail(api: &Api, owner: &Address, pod: &Value, log: &Log<'_>) -> Option<String> {
    let call = Call::logs(&pod_address(owner, text(&pod["metadata"]["name"])))
        .query("container", log.container)
        .query("previous", &log.previous.to_string())
        .query("tailLines", LOG_LINES)
        .query("limitBytes", "65536");
    let reply = timeout(LOG_TIMEOUT, api.send(call)).await.ok()?.ok()?;
    let output = String::from_utf8_lossy(&reply.body);
    // Only whole lines: half of a secret would escape whoever masks them.
    let mut room = LOG_BYTES;
    let mut lines: Vec<&str> = output
        .trim_end()
        .lines()
        .rev()
        .take_while(|line| {
            room.checked_sub(line.len() + 1)
                .inspect(|left| room = *left)
                .is_some()
        })
        .collect();
    lines.reverse();
    (!lines.is_empty()).then(|| lines.join("\n"))
}

/// The object's newest warning. A claim that waits says why in ordinary events.
async fn last_event(api: &Api, namespace: &str, object: &Value) -> Option<Value> {
    let namespace = if namespace.is_empty() {
        "default"
    } else {
        namespace
    };
    let collection = Address::new(Resource::core("Event", "events"), namespace, "");
    let selector = format!("involvedObject.uid={}", text(&object["metadata"]["uid"]));
    let events = list(api, &collection, "fieldSelector", &selector).await;
    let telling = events
        .iter()
        .filter(|event| event["type"] == "Warning" || object["kind"] == "PersistentVolumeClaim");
    telling
        .max_by_key(|event| text(&event["lastTimestamp"]).max(text(&event["eventTime"])))
        .cloned()
}

fn quoted_output(report: &Value) -> Option<String> {
    QUOTING_REASONS
        .contains(&text(&report["reason"]))
        .then(|| text(&report["message"]).trim().to_owned())
}

fn without_output(report: &Value) -> String {
    match quoted_output(report) {
        Some(_) => text(&report["reason"]).to_owned(),
        None => explanation(report),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_pods_fault_names_the_container_and_the_cause() {
        let waiting = |reason: &str, message: &str| json!({"waiting": {"reason": reason, "message": message}});
        let exited =
            |code: i32, reason: &str| json!({"terminated": {"exitCode": code, "reason": reason}});
        let cases = [
            (waiting("ContainerCreating", ""), json!({}), None, None),
            (exited(0, "Completed"), json!({}), None, None),
            (json!({"running": {}}), json!({}), None, None),
            (
                waiting("ErrImagePull", "no such image"),
                json!({}),
                Some("container app: ErrImagePull: no such image"),
                None,
            ),
            (
                exited(3, "Error"),
                json!({}),
                Some("container app exited with code 3"),
                Some(false),
            ),
            (
                json!({"running": {}}),
                exited(1, "Error"),
                Some("container app exited with code 1"),
                Some(true),
            ),
            (
                waiting("CrashLoopBackOff", "back-off 10s"),
                exited(137, "OOMKilled"),
                Some(
                    "container app is in CrashLoopBackOff and last exited with code 137 (OOMKilled)",
                ),
                Some(false),
            ),
        ];
        for (state, last, message, previous) in cases {
            let pod = json!({"status": {"containerStatuses": [{"name": "app", "state": state, "lastState": last}]}});
            let found = fault(&pod);
            assert_eq!(found.as_ref().map(|fault| fault.message.as_str()), message);
            assert_eq!(
                found.and_then(|fault| fault.log).map(|log| log.previous),
                previous,
                "{message:?}"
            );
        }
    }

    #[test]
    fn what_a_probe_printed_is_kept_apart() {
        let probe = json!({"reason": "Unhealthy", "message": "Readiness probe failed: hunter2"});
        assert_eq!(without_output(&probe), "Unhealthy");
        assert_eq!(quoted_output(&probe).unwrap(), probe["message"]);
        let mount = json!({"reason": "FailedMount", "message": "no such volume"});
        assert_eq!(without_output(&mount), "FailedMount: no such volume");
    }

    #[test]
    fn selectors_keep_their_expressions() {
        let given = json!({"matchLabels": {"app": "web"}, "matchExpressions": [
            {"key": "tier", "operator": "NotIn", "values": ["a", "b"]},
            {"key": "old", "operator": "DoesNotExist"},
        ]});
        assert_eq!(selector(&given), "app=web,tier notin (a,b),!old");
    }
}
