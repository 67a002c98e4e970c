//! One writer per release: whether the runner that left a record pending can still write.
//!
//! A missing pod is no proof, since the API server honours its token for a little longer. The
//! labels are the tenant's to edit, so nothing here does more than read on their word.

use std::{collections::BTreeMap, time::Duration};

use k8s_openapi::api::core::v1::{Pod, Secret};
use kube::Api;
use pinnace_proto::{Grant, Place, RunnerIdentity, writer};

use crate::{
    Shared,
    launch::{self, PodView},
    roster::{Anchor, Key},
    trust::unix_now,
};

/// The API server caches a token's validity for 10 s.
const TOKEN_AFTERLIFE: Duration = Duration::from_secs(15);
/// It also honours the token of a pod for a minute past the time at which that was to be gone.
const DELETION_LEEWAY_SECONDS: i64 = 60 + 15;
/// The writer's clock may be behind ours.
const CLOCK_SKEW_SECONDS: i64 = 15;
const RECHECK: Duration = Duration::from_secs(2);

/// Whether a pending record may be unlocked.
#[derive(Clone, Debug, Eq, PartialEq)]
pub enum Fence {
    /// Its writer can write no more.
    Stopped,
    /// Its writer may still be at work.
    Running {
        /// When to ask again.
        recheck_after: Duration,
        /// The runner's name.
        who: String,
    },
    /// It was not written by a runner.
    Foreign,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Writer {
    key: Key,
    job: String,
    /// None for a remote cluster, whose credentials outlast anything here.
    anchor: Option<Anchor>,
    deadline: Option<i64>,
}

pub(crate) fn writer_labels(runner: &RunnerIdentity, job: &str) -> BTreeMap<String, String> {
    let (anchor, namespace) = match (&runner.grant, &runner.place) {
        (Grant::Issued { namespace, .. }, _) => ("secret", namespace),
        (Grant::Mounted { .. }, Place::Pod { namespace, .. }) => ("pod", namespace),
        (_, Place::Pod { namespace, .. }) => ("none", namespace),
        (_, Place::Process) => ("none", &runner.tenant),
    };
    let labels = [
        (writer::RUNNER, runner.name.as_str()),
        (writer::JOB, job),
        (writer::ANCHOR, anchor),
        (writer::NAMESPACE, namespace),
    ];
    labels.map(|(key, value)| (key.into(), value.into())).into()
}

impl Writer {
    pub fn from_labels<'a>(
        labels: impl IntoIterator<Item = (&'a String, &'a String)>,
    ) -> Option<Self> {
        let labels = labels.into_iter();
        let labels: BTreeMap<_, _> = labels.map(|(key, value)| (&**key, &**value)).collect();
        let name = *labels.get(writer::RUNNER)?;
        let namespace = *labels.get(writer::NAMESPACE)?;
        if !launch::is_runner_name(name) || !launch::is_object_name(namespace) {
            return None;
        }
        Some(Self {
            key: (namespace.into(), name.into()),
            job: (*labels.get(writer::JOB)?).into(),
            anchor: match *labels.get(writer::ANCHOR)? {
                "pod" => Some(Anchor::Pod),
                "secret" => Some(Anchor::Secret),
                _ => None,
            },
            deadline: labels.get(writer::DEADLINE).and_then(|it| it.parse().ok()),
        })
    }
}

pub(crate) async fn judge(shared: &Shared, writer: Option<Writer>) -> Fence {
    let Some(writer) = writer else {
        return Fence::Foreign;
    };
    let wait = time_to_wait(shared, &writer).await.unwrap_or_else(|error| {
        tracing::warn!(%error, runner = writer.key.1, "cannot tell whether a runner has stopped");
        RECHECK
    });
    if wait.is_zero() {
        return Fence::Stopped;
    }
    Fence::Running {
        recheck_after: wait,
        who: writer.key.1,
    }
}

/// Zero if there is proof that the writer has stopped.
async fn time_to_wait(shared: &Shared, writer: &Writer) -> kube::Result<Duration> {
    let (namespace, name) = &writer.key;
    let now = unix_now();
    if (writer.deadline).is_some_and(|deadline| deadline < now - CLOCK_SKEW_SECONDS) {
        return Ok(Duration::ZERO);
    }
    {
        let mut roster = shared.roster();
        let own = (shared.namespace.clone(), name.clone());
        let may_be_its_pod = writer.anchor != Some(Anchor::Secret);
        if roster.has_exited(&own) || (may_be_its_pod && roster.has_exited(&writer.key)) {
            return Ok(Duration::ZERO);
        }
        match roster.is_running(name, &writer.job) {
            Some(true) => return Ok(RECHECK),
            Some(false) => return Ok(Duration::ZERO),
            None => {}
        }
    }
    let client = shared.client.clone();
    let exists = if writer.anchor == Some(Anchor::Secret) {
        let secrets = Api::<Secret>::namespaced(client, namespace);
        secrets.get_metadata_opt(name).await?.is_some()
    } else {
        let pod = Api::<Pod>::namespaced(client, namespace)
            .get_opt(name)
            .await?;
        let pod = pod.as_ref().map(PodView::of);
        let is_disowned = |pod: &PodView| {
            let overdue = |at: jiff::Timestamp| at.as_second() + DELETION_LEEWAY_SECONDS < now;
            writer.anchor.is_some() && pod.deleted_at.is_some_and(overdue)
        };
        if (pod.as_ref()).is_some_and(|pod| pod.has_exited || is_disowned(pod)) {
            return Ok(Duration::ZERO);
        }
        pod.is_some()
    };
    Ok(match writer.anchor {
        Some(anchor) if !exists => {
            let missing = shared.roster().missing_for(anchor, writer.key.clone());
            TOKEN_AFTERLIFE.saturating_sub(missing).min(RECHECK)
        }
        None if !exists => TOKEN_AFTERLIFE,
        _ => RECHECK,
    })
}
