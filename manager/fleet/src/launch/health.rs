//! Reads a runner's fate from its pod's status.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{ContainerStateTerminated, ContainerStatus, Pod, PodStatus};
use kube::ResourceExt;

use super::pod::{CLASS_LABEL, CONTAINER, TENANT_LABEL};
use crate::{LossCause, StartCause};

/// The little that is kept of a pod.
pub(crate) struct PodView {
    pub uid: String,
    pub tenant: String,
    pub class: String,
    pub health: Health,
    /// The kubelet has seen the runner's container end. A pod on a lost node fails without that.
    pub has_exited: bool,
    pub failed_at: Option<Timestamp>,
    pub deleted_at: Option<Timestamp>,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Health {
    Pending,
    /// It may yet start, as when a node is added.
    Delayed(StartCause, String),
    /// It will not start until someone acts.
    Stuck(StartCause, String),
    Running,
    /// The text follows the runner's name in a sentence.
    Ended(LossCause, String),
}

impl PodView {
    pub fn of(pod: &Pod) -> Self {
        let none = PodStatus::default();
        let status = pod.status.as_ref().unwrap_or(&none);
        let label = |key| pod.labels().get(key).cloned().unwrap_or_default();
        let crashed = containers(status)
            .filter_map(end)
            .find(|it| it.exit_code != 0);
        Self {
            uid: pod.uid().unwrap_or_default(),
            tenant: label(TENANT_LABEL),
            class: label(CLASS_LABEL),
            health: ending(pod, status).unwrap_or_else(|| progress(status)),
            has_exited: runner(status).and_then(end).is_some(),
            failed_at: crashed.and_then(|end| Some(end.finished_at.as_ref()?.0)),
            deleted_at: pod.metadata.deletion_timestamp.as_ref().map(|time| time.0),
        }
    }
}

fn containers(status: &PodStatus) -> impl Iterator<Item = &ContainerStatus> {
    let lists = [&status.init_container_statuses, &status.container_statuses];
    lists.into_iter().flatten().flatten()
}

fn runner(status: &PodStatus) -> Option<&ContainerStatus> {
    containers(status).find(|container| container.name == CONTAINER)
}

fn end(container: &ContainerStatus) -> Option<&ContainerStateTerminated> {
    container.state.as_ref()?.terminated.as_ref()
}

fn ending(pod: &Pod, status: &PodStatus) -> Option<Health> {
    let exit = runner(status).and_then(end);
    if exit.is_none() && status.phase.as_deref() != Some("Failed") {
        return None;
    }
    if exit.is_some_and(|exit| exit.reason.as_deref() == Some("OOMKilled")) {
        let limit = memory_limit(pod).map(|limit| format!(" (its limit is {limit})"));
        let how = format!(
            "ran out of memory{}; an administrator can raise the limit in the RunnerClass's \
             template, or offer a larger class",
            limit.unwrap_or_default()
        );
        return Some(Health::Ended(LossCause::OutOfMemory, how));
    }
    let mut conditions = status.conditions.iter().flatten();
    let disruption = conditions.find(|it| it.type_ == "DisruptionTarget" && it.status == "True");
    // The kubelet gives a reason to a pod that it evicts or turns away.
    let eviction =
        (disruption.map(|it| &it.message)).or(status.reason.as_ref().map(|_| &status.message));
    Some(if let Some(message) = eviction {
        let how = format!("was evicted{}", detail(message.as_deref()));
        Health::Ended(LossCause::Evicted, how)
    } else if pod.metadata.deletion_timestamp.is_some() {
        Health::Ended(LossCause::Evicted, "was deleted".into())
    } else if let Some(exit) = exit {
        Health::Ended(LossCause::Exited, describe(exit))
    } else {
        let failed = containers(status).find_map(|container| {
            let exit = end(container).filter(|exit| exit.exit_code != 0)?;
            Some(format!("container '{}' {}", container.name, describe(exit)))
        });
        let how = format!("failed{}", detail(failed.as_deref()));
        Health::Ended(LossCause::Exited, how)
    })
}

fn memory_limit(pod: &Pod) -> Option<&str> {
    let mut containers = pod.spec.as_ref()?.containers.iter();
    let resources = containers
        .find(|it| it.name == CONTAINER)?
        .resources
        .as_ref()?;
    Some(&resources.limits.as_ref()?.get("memory")?.0)
}

fn describe(exit: &ContainerStateTerminated) -> String {
    const KILLED: i32 = 128 + 9;
    let last_line = exit.message.as_ref().and_then(|log| log.lines().last());
    match exit.exit_code {
        KILLED => "was killed".into(),
        code => format!("exited with code {code}{}", detail(last_line)),
    }
}

fn detail(text: Option<&str>) -> String {
    text.map_or_default(|text| format!(": {text}"))
}

fn progress(status: &PodStatus) -> Health {
    let state = runner(status).and_then(|runner| runner.state.as_ref());
    if state.is_some_and(|state| state.running.is_some()) {
        return Health::Running;
    }
    for waiting in containers(status).filter_map(|it| it.state.as_ref()?.waiting.as_ref()) {
        let reason = waiting.reason.as_deref().unwrap_or_default();
        let why = format!("{reason}{}", detail(waiting.message.as_deref()));
        if reason.contains("Image") {
            return Health::Stuck(StartCause::Image, why);
        } else if reason.ends_with("Error") {
            return Health::Stuck(StartCause::Admission, why);
        }
    }
    let mut conditions = status.conditions.iter().flatten();
    match conditions.find(|it| it.type_ == "PodScheduled" && it.status == "False") {
        Some(condition) => Health::Delayed(
            StartCause::Scheduling,
            format!("not scheduled{}", detail(condition.message.as_deref())),
        ),
        None => Health::Pending,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn view(status: &Value) -> PodView {
        let runner = json!({"name": "runner", "resources": {"limits": {"memory": "64Mi"}}});
        let pod = json!({"spec": {"containers": [runner]}, "status": status});
        PodView::of(&serde_json::from_value(pod).unwrap())
    }

    fn runner_is(state: &Value) -> Value {
        json!({"containerStatuses": [{"name": "runner", "state": state}]})
    }

    #[test]
    fn each_status_is_named() {
        let unschedulable =
            json!({"type": "PodScheduled", "status": "False", "message": "no node"});
        let setup = json!({"name": "setup", "state": {"terminated": {"exitCode": 3}}});
        for (status, expected) in [
            (json!({}), "Pending"),
            (runner_is(&json!({"running": {}})), "Running"),
            (
                json!({"conditions": [unschedulable]}),
                "Delayed(Scheduling, \"not scheduled: no node",
            ),
            (
                runner_is(&json!({"waiting": {"reason": "ErrImagePull", "message": "404"}})),
                "Stuck(Image, \"ErrImagePull: 404",
            ),
            (
                runner_is(&json!({"waiting": {"reason": "CreateContainerConfigError"}})),
                "Stuck(Admission",
            ),
            (
                runner_is(&json!({"terminated": {"exitCode": 137, "reason": "OOMKilled"}})),
                "Ended(OutOfMemory, \"ran out of memory (its limit is 64Mi)",
            ),
            (
                runner_is(&json!({"terminated": {"exitCode": 1, "message": "first\nlast\n"}})),
                "Ended(Exited, \"exited with code 1: last\"",
            ),
            (
                json!({"phase": "Failed", "reason": "Evicted", "message": "disk full"}),
                "Ended(Evicted, \"was evicted: disk full",
            ),
            (
                json!({"phase": "Failed", "initContainerStatuses": [setup]}),
                "Ended(Exited, \"failed: container 'setup' exited with code 3",
            ),
        ] {
            let health = format!("{:?}", view(&status).health);
            assert!(health.starts_with(expected), "{health}");
        }
    }

    #[test]
    fn a_pod_on_a_lost_node_is_not_known_to_have_exited() {
        let mut status = runner_is(&json!({"running": {}}));
        status["phase"] = "Failed".into();
        let pod = view(&status);
        assert!(matches!(pod.health, Health::Ended(..)) && !pod.has_exited);
    }
}
