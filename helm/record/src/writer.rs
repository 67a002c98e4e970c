//! The labels on a pending record that say who is writing it.

/// The runner's name. The other labels' keys start with this one.
pub const RUNNER: &str = "pinnace.dev/writer";
/// The job's ID.
pub const JOB: &str = "pinnace.dev/writer-job";
/// The kind of object, named as the runner is, without which its credentials stop working:
/// `pod`, `secret` or, for a remote cluster, `none`.
pub const ANCHOR: &str = "pinnace.dev/writer-anchor";
/// Where that object is; for `none`, where the pod is, if there is one.
pub const NAMESPACE: &str = "pinnace.dev/writer-namespace";
/// Unix seconds after which the job writes nothing.
pub const DEADLINE: &str = "pinnace.dev/writer-deadline";
