//! Labels, annotations and identities that other tools rely on.

/// The field manager and event source. Flux's name, so that a switch changes no object.
pub const CONTROLLER: &str = "helm-controller";
/// Holds a HelmRelease until its release is uninstalled.
pub const FINALIZER: &str = "finalizers.fluxcd.io";

/// Label: the name of the HelmRelease that made an object.
pub const ORIGIN_NAME: &str = "helm.toolkit.fluxcd.io/name";
/// Label: the namespace of the HelmRelease that made an object.
pub const ORIGIN_NAMESPACE: &str = "helm.toolkit.fluxcd.io/namespace";

/// Annotation: a new value asks for a reconcile.
pub const REQUESTED_AT: &str = "reconcile.fluxcd.io/requestedAt";
/// Annotation: forces an upgrade when it equals [`REQUESTED_AT`].
pub const FORCE_AT: &str = "reconcile.fluxcd.io/forceAt";
/// Annotation: resets the failure counts when it equals [`REQUESTED_AT`].
pub const RESET_AT: &str = "reconcile.fluxcd.io/resetAt";
/// Annotation: the RunnerClass that a HelmRelease runs under.
pub const RUNNER_CLASS: &str = "pinnace.dev/runner-class";
/// Annotation: a suspended HelmRelease that only asks whether a runner would work for it.
pub const CHECK: &str = "pinnace.dev/check";
/// Annotation: which changes of a HelmRelease are held: `manual`, `destructive` or `never`.
pub const APPROVAL: &str = "pinnace.dev/approval";
/// Annotation: the ID of the plan that may go ahead.
pub const APPROVE: &str = "pinnace.dev/approve";
/// Annotation of an Event: the log of the job whose result it reports.
pub const LOG: &str = "pinnace.dev/log";

/// The Lease by which helm-controller and the manager exclude each other. A shard adds a suffix.
pub const LEADER_LEASE: &str = "helm-controller-leader-election";
/// Annotation of the [`pause_lease`]: the holder for whom the leader has finished its jobs.
pub const DRAINED_FOR: &str = "pinnace.dev/drained-for";

/// While someone renews this Lease, no manager of the fleet starts to lead or starts a job.
pub fn pause_lease(fleet: &str) -> String {
    format!("{fleet}-hold")
}

/// The Secret that holds the plan of a HelmRelease's held change.
pub fn plan_secret(release: &str) -> String {
    object_name(format!("pinnace-plan-{release}"))
}

/// The Secret that holds the [details](crate::details) of a HelmRelease's last jobs.
pub fn details_secret(release: &str) -> String {
    object_name(format!("pinnace-details-{release}"))
}

fn object_name(mut name: String) -> String {
    name.truncate(name.floor_char_boundary(253));
    name.trim_end_matches(['-', '.']).to_owned()
}
