//! A runner's supervisor, which creates what the runner needs and removes it afterwards. The
//! placements differ only here.

mod health;
mod pod;
mod process;

use std::sync::Arc;

use k8s_openapi::api::core::v1::{Namespace, Pod, Secret, ServiceAccount};
use kube::{
    Api,
    api::{ObjectMeta, PostParams},
};
use pinnace_api::runner_class::Placement;
use pinnace_proto::{Grant, Place, RunnerIdentity};
use tokio_util::sync::CancellationToken;

use crate::{Authority, ReservationError, Shared, StartCause, pool::Tenant, roster::Class, sweep};

pub(crate) use health::{Health, PodView};
pub(crate) use pod::{AUDIENCE, selector};

const NAME_PREFIX: &str = "pinnace-runner-";
const RANDOM_DIGITS: usize = 12;

/// A runner to look after.
pub(crate) struct Supervision {
    pub identity: RunnerIdentity,
    /// None for a runner that the previous leader launched.
    pub class: Option<Arc<Class>>,
    /// With which a child process enrols.
    pub token: Option<String>,
    /// Cancelled when the runner leaves the roster.
    pub retired: CancellationToken,
}

impl Supervision {
    pub fn new(identity: RunnerIdentity, class: Option<Arc<Class>>) -> Self {
        let token = || format!("{:032x}", rand::random::<u128>());
        Self {
            token: (identity.place == Place::Process).then(token),
            identity,
            class,
            retired: CancellationToken::new(),
        }
    }
}

pub(crate) fn new_name() -> String {
    format!(
        "{NAME_PREFIX}{:0RANDOM_DIGITS$x}",
        rand::random::<u64>() >> 16
    )
}

/// Blanks the random part of runners' names, so that a cause that repeats reads the same each time.
pub fn without_runner_names(text: &str) -> String {
    let mut pieces = text.split(NAME_PREFIX);
    let mut blanked = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let is_random = |(start, _): &(&str, &str)| start.bytes().all(|it| it.is_ascii_hexdigit());
        match piece.split_at_checked(RANDOM_DIGITS).filter(is_random) {
            Some((_, rest)) => blanked.extend([NAME_PREFIX, "*", rest]),
            None => blanked.extend([NAME_PREFIX, piece]),
        }
    }
    blanked
}

pub(crate) fn is_runner_name(name: &str) -> bool {
    name.starts_with(NAME_PREFIX) && is_object_name(name)
}

/// Whether tenants' text is safe as a segment of an API path.
pub(crate) fn is_object_name(name: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    name.len() <= 253
        && name.starts_with(is_plain)
        && name.chars().all(|c| is_plain(c) || c == '-' || c == '.')
}

/// A runner as people would look for it.
pub(crate) fn address(runner: &RunnerIdentity) -> String {
    match &runner.place {
        Place::Pod { namespace, .. } => format!("{namespace}/{}", runner.name),
        Place::Process => runner.name.clone(),
    }
}

/// Where a new runner of `tenant` runs, and how it comes by its rights.
pub(crate) fn identity(
    name: String,
    tenant: &Tenant,
    class: &Class,
    own_namespace: &str,
    fleet: &str,
) -> RunnerIdentity {
    let account = match &tenant.authority {
        Authority::ServiceAccount(account) => Some((&*tenant.namespace, account.clone())),
        Authority::ClusterAdmin => Some((own_namespace, format!("{fleet}-admin"))),
        Authority::Remote { .. } => None,
    };
    let pod_namespace = match (class.spec.placement, &tenant.authority) {
        (Placement::Process, _) => None,
        (Placement::System, _) | (_, Authority::ClusterAdmin) => Some(own_namespace),
        (Placement::Tenant, _) => Some(&*tenant.namespace),
    };
    RunnerIdentity {
        name,
        tenant: tenant.namespace.clone(),
        class: class.name.clone(),
        place: pod_namespace.map_or(Place::Process, |namespace| Place::Pod {
            namespace: namespace.into(),
            uid: String::new(),
        }),
        grant: account.map_or(Grant::None, |(namespace, account)| {
            if pod_namespace == Some(namespace) {
                return Grant::Mounted { account };
            }
            let namespace = namespace.into();
            Grant::Issued { namespace, account }
        }),
    }
}

/// Launches the runner, and removes it once it is retired. When the manager stops, a pod is left
/// to finish its job.
pub(crate) async fn supervise(shared: Arc<Shared>, runner: Supervision) {
    let RunnerIdentity { name, place, .. } = &runner.identity;
    if let Some(class) = &runner.class
        && let Err(error) = launch(&shared, &runner, class).await
    {
        shared.roster().start_failed(name, &error);
    }
    if let Place::Pod { namespace, .. } = place {
        let retired = runner.retired.cancelled();
        if shared.shutdown.run_until_cancelled(retired).await.is_none() {
            return;
        }
        let key = (namespace.clone(), name.clone());
        if !shared.roster().is_kept(&key, jiff::Timestamp::now()) {
            sweep::delete::<Pod>(&shared, &key).await;
        }
    }
    if let Grant::Issued { namespace, .. } = &runner.identity.grant {
        sweep::delete_secret(&shared, (namespace.clone(), name.clone())).await;
    }
    shared.roster().supervision_ended();
}

/// Returns once the pod exists, or the process has exited.
async fn launch(
    shared: &Shared,
    runner: &Supervision,
    class: &Class,
) -> Result<(), ReservationError> {
    let identity = &runner.identity;
    match (&identity.grant, &identity.place) {
        (Grant::Issued { namespace, account }, _) => {
            require_account(shared, namespace, account).await?;
            create_anchor(shared, identity, class, namespace).await?;
        }
        (Grant::Mounted { account }, Place::Pod { namespace, .. }) => {
            require_account(shared, namespace, account).await?;
        }
        _ => {}
    }
    match &identity.place {
        Place::Pod { namespace, .. } => pod::create(shared, identity, class, namespace).await,
        Place::Process => process::run(shared, runner).await,
    }
}

async fn require_account(
    shared: &Shared,
    namespace: &str,
    name: &str,
) -> Result<(), ReservationError> {
    let failed = |error| refusal(error, namespace);
    let accounts = Api::<ServiceAccount>::namespaced(shared.client.clone(), namespace);
    if is_object_name(name) && (accounts.get_metadata_opt(name).await.map_err(failed)?).is_some() {
        return Ok(());
    }
    let namespaces = Api::<Namespace>::all(shared.client.clone());
    let found = namespaces.get_metadata_opt(namespace).await;
    let is_going =
        (found.map_err(failed)?).is_none_or(|it| it.metadata.deletion_timestamp.is_some());
    let (namespace, name) = (namespace.into(), name.into());
    Err(if is_going {
        ReservationError::NamespaceTerminating { namespace }
    } else {
        ReservationError::ServiceAccountMissing { namespace, name }
    })
}

/// A token cannot be bound to a pod in another namespace, so it is bound to this empty Secret.
async fn create_anchor(
    shared: &Shared,
    runner: &RunnerIdentity,
    class: &Class,
    namespace: &str,
) -> Result<(), ReservationError> {
    let secret = Secret {
        metadata: ObjectMeta {
            name: Some(runner.name.clone()),
            labels: Some(pod::labels(shared, runner)),
            owner_references: Some(vec![pod::owner(class)]),
            ..ObjectMeta::default()
        },
        type_: Some("pinnace.dev/runner".into()),
        ..Secret::default()
    };
    let secrets = Api::namespaced(shared.client.clone(), namespace);
    let created = secrets.create(&PostParams::default(), &secret).await;
    created.map(drop).map_err(|error| refusal(error, namespace))
}

/// Names the rule behind an API error. Admission plug-ins share a status code, and differ only in
/// their words.
pub(crate) fn refusal(error: kube::Error, namespace: &str) -> ReservationError {
    let kube::Error::Api(status) = error else {
        return StartCause::Other.because(error.to_string());
    };
    let mut causes = status.details.iter().flat_map(|details| &details.causes);
    if causes.any(|cause| cause.reason == "NamespaceTerminating") {
        let namespace = namespace.into();
        return ReservationError::NamespaceTerminating { namespace };
    }
    let says = |words| status.message.contains(words);
    let cause = if says("quota:") || says(" usage per ") {
        StartCause::Quota
    } else if says("violates PodSecurity") {
        StartCause::PodSecurity
    } else if matches!(status.code, 400 | 403 | 422) {
        StartCause::Admission
    } else {
        StartCause::Other
    };
    cause.because(without_runner_names(&status.message))
}
