//! A controller's Deployment, whether helm-controller's or the manager's: its flags and its pods.

use anyhow::{Context, Result};
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{Container, EnvVar, Pod, PodSpec};
use kube::api::{DynamicObject, ListParams, Patch};
use kube::core::Selector;
use kube::{Api, ResourceExt};
use serde_json::{Value, json};

use super::{Seen, SystemNamespace, editing};

/// Reasons for which a container waits that will not pass without someone's help.
const HOPELESS: [&str; 5] = [
    "CrashLoopBackOff",
    "CreateContainerConfigError",
    "ErrImageNeverPull",
    "ImagePullBackOff",
    "InvalidImageName",
];

#[derive(Clone)]
pub struct Workload {
    pub deployment: Deployment,
    pub name: String,
    pub pod: PodSpec,
    pub container: Container,
    /// In order, without their dashes. A switch that stands alone has the value `true`.
    pub flags: Vec<(String, String)>,
}

impl Workload {
    pub async fn list(system: &SystemNamespace, labels: &str) -> Result<Vec<Self>> {
        let params = ListParams::default().labels(labels);
        let deployments = system.api::<Deployment>().list(&params).await?;
        Ok(deployments.into_iter().map(Self::of).collect())
    }

    pub fn of(deployment: Deployment) -> Self {
        let spec = deployment.spec.clone().unwrap_or_default();
        let pod = spec.template.spec.unwrap_or_default();
        let named = pod.containers.iter().find(|it| it.name == "manager");
        let container = named.or(pod.containers.first());
        let container = container.cloned().unwrap_or_default();
        Self {
            name: deployment.name_any(),
            flags: read_flags(&container, &deployment.namespace().unwrap_or_default()),
            deployment,
            pod,
            container,
        }
    }

    /// The value that wins.
    pub fn flag(&self, name: &str) -> Option<&str> {
        let flag = self.flags.iter().rfind(|(flag, _)| flag == name);
        flag.map(|(_, value)| value.as_str())
    }

    /// A boolean flag, in any of Go's spellings.
    pub fn switch(&self, name: &str) -> Option<bool> {
        self.flag(name).map(is_true)
    }

    pub fn replicas(&self) -> i32 {
        let spec = self.deployment.spec.as_ref();
        spec.and_then(|spec| spec.replicas).unwrap_or(1)
    }

    /// The label selector of its shard; empty for all.
    pub fn shard(&self) -> &str {
        self.flag("watch-label-selector").unwrap_or_default()
    }

    /// The HelmReleases that it reconciles.
    pub async fn releases(
        &self,
        system: &SystemNamespace,
    ) -> Result<(Api<DynamicObject>, ListParams)> {
        let confined = self.switch("watch-all-namespaces") == Some(false);
        let namespace = confined.then(|| system.namespace());
        let releases = system.connection.helm_releases(namespace).await?;
        Ok((releases, ListParams::default().labels(self.shard())))
    }

    /// Its pods that may still be running.
    pub async fn pods(&self, system: &SystemNamespace) -> Result<Vec<Pod>> {
        let selector = self.deployment.spec.clone().unwrap_or_default().selector;
        let params = ListParams::default().labels_from(&Selector::try_from(selector)?);
        let mut pods = system.api::<Pod>().list(&params).await?.items;
        // Shards are often copies that keep the same selector, so a pod's owner decides.
        let is_ours = |pod: &Pod| {
            let hash = pod.labels().get("pod-template-hash");
            let set = hash.map(|hash| format!("{}-{hash}", self.name));
            let mut owners = pod.owner_references().iter();
            owners.any(|owner| Some(&owner.name) == set.as_ref())
        };
        pods.retain(|pod| is_ours(pod) && !has_ended(pod));
        Ok(pods)
    }

    pub async fn patch(&self, system: &SystemNamespace, patch: &Value) -> Result<()> {
        let (deployments, patch) = (system.api::<Deployment>(), Patch::Merge(patch));
        let write = async || {
            deployments.patch(&self.name, &editing(), &patch).await?;
            Ok(Seen::Done(()))
        };
        let written = system.wait("the API server", write).await;
        written.with_context(|| format!("cannot change Deployment {}", self.name))
    }

    pub async fn scale(&self, system: &SystemNamespace, replicas: i32) -> Result<()> {
        let patch = json!({"spec": {"replicas": replicas}});
        self.patch(system, &patch).await
    }

    /// Waits until it is scaled to zero and its last process has ended.
    pub async fn await_exit(&self, system: &SystemNamespace) -> Result<()> {
        let look = async || {
            let now = Self::of(system.api::<Deployment>().get(&self.name).await?);
            let status = now.deployment.status.clone().unwrap_or_default();
            if now.replicas() > 0 {
                return Ok(Seen::Waiting("something has scaled it up again".into()));
            }
            let unseen = status.observed_generation < now.deployment.metadata.generation;
            let pods = self.pods(system).await?;
            let running = (pods.first()).map(|pod| format!("pod {} is running", pod.name_any()));
            Ok(Seen::unless(running.or(unseen.then(String::new))))
        };
        system.wait(&format!("{} to exit", self.name), look).await
    }

    /// A pod that is ready, or why there is none. A fault that will not pass is an error.
    pub async fn ready_pod(&self, system: &SystemNamespace) -> Result<Seen<Pod>> {
        let mut pods = self.pods(system).await?;
        pods.retain(|pod| pod.metadata.deletion_timestamp.is_none());
        if let Some(ready) = pods.iter().find(|pod| is_ready(pod)) {
            return Ok(Seen::Done(ready.clone()));
        }
        if let Some(pod) = pods.first() {
            return trouble(pod).map(Seen::Waiting);
        }
        let deployment = system.api::<Deployment>().get(&self.name).await?;
        let conditions = deployment.status.and_then(|status| status.conditions);
        let mut conditions = conditions.into_iter().flatten();
        let refusal = conditions.find(|condition| condition.type_ == "ReplicaFailure");
        Ok(Seen::Waiting(
            refusal.and_then(|it| it.message).unwrap_or_default(),
        ))
    }
}

pub fn is_true(text: &str) -> bool {
    matches!(text.to_ascii_lowercase().as_str(), "true" | "t" | "1")
}

pub fn has_ended(pod: &Pod) -> bool {
    let phase = pod.status.as_ref().and_then(|it| it.phase.as_deref());
    matches!(phase, Some("Succeeded" | "Failed"))
}

pub fn is_ready(pod: &Pod) -> bool {
    let conditions = pod.status.iter().flat_map(|status| &status.conditions);
    let mut conditions = conditions.flatten();
    conditions.any(|condition| condition.type_ == "Ready" && condition.status == "True")
}

/// Why a pod is not ready, if it says.
pub fn trouble(pod: &Pod) -> Result<String> {
    let status = pod.status.clone().unwrap_or_default();
    for container in status.container_statuses.into_iter().flatten() {
        let Some(waiting) = container.state.and_then(|state| state.waiting) else {
            continue;
        };
        let reason = waiting.reason.unwrap_or_default();
        let last_words = (container.last_state).and_then(|state| state.terminated?.message);
        let cause = last_words.or(waiting.message).unwrap_or_default();
        let advice = if reason.contains("Image") {
            "check the image's registry, tag and pull Secrets".to_owned()
        } else {
            let namespace = pod.namespace().unwrap_or_default();
            format!(
                "see `kubectl -n {namespace} describe pod {}`",
                pod.name_any()
            )
        };
        anyhow::ensure!(
            !HOPELESS.contains(&reason.as_str()),
            "pod {} cannot start: {reason}: {}; {advice}",
            pod.name_any(),
            cause.trim()
        );
    }
    let mut conditions = status.conditions.into_iter().flatten();
    let unplaced = conditions.find(|it| it.type_ == "PodScheduled" && it.status == "False");
    Ok(unplaced.and_then(|it| it.message).unwrap_or_default())
}

/// Reads a command line as Go's pflag does, after the kubelet has expanded `$(NAME)`.
fn read_flags(container: &Container, namespace: &str) -> Vec<(String, String)> {
    let expand = |word: &String| {
        let pieces = word.split("$$").map(|piece| {
            let variables = container.env.iter().flatten().rev();
            variables.fold(piece.to_owned(), |text, variable| {
                match value_of(variable, namespace) {
                    Some(value) => text.replace(&format!("$({})", variable.name), value),
                    None => text,
                }
            })
        });
        pieces.collect::<Vec<_>>().join("$")
    };
    let words = container.command.iter().chain(&container.args).flatten();
    let mut words = words.map(expand).peekable();
    let mut flags = Vec::new();
    while let Some(word) = words.next() {
        let Some(flag) = word.strip_prefix("--").filter(|flag| !flag.is_empty()) else {
            continue;
        };
        flags.push(if let Some((name, value)) = flag.split_once('=') {
            (name.to_owned(), value.to_owned())
        } else {
            let value = words.next_if(|next| !next.starts_with("--"));
            (flag.to_owned(), value.unwrap_or_else(|| "true".to_owned()))
        });
    }
    flags
}

fn value_of<'a>(variable: &'a EnvVar, namespace: &'a str) -> Option<&'a str> {
    let Some(source) = &variable.value_from else {
        return Some(variable.value.as_deref().unwrap_or_default());
    };
    (source.field_ref.as_ref()?.field_path == "metadata.namespace").then_some(namespace)
}
