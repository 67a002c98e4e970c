//! Installs, upgrades, tests, rolls back and removes Helm releases.
//!
//! A [`Cluster`] is a client with its caches. A [`Session`] on it is one action on one release, and
//! afterwards tells what storage holds. Records are Helm's own Secrets, so `helm` and this crate
//! can take turns on a release.
//!
//! Four rules hold for every action:
//!
//! - Whatever can be checked without writing is checked before the first write.
//! - An action that fails or is stopped leaves no pending record, unless it cannot reach storage.
//! - A pending record carries its writer's deadline, before which that writer stops.
//! - An action that is interrupted, or whose writer is lost, can be carried on from where it was.

mod actions;
mod apply;
mod cluster;
mod crds;
mod deletion;
mod drift;
mod error;
mod fields;
mod footprint;
mod history;
mod hooks;
mod lookup;
mod manifest;
mod marked_version;
mod object;
mod observer;
mod options;
mod prepare;
mod revision;
mod secrecy;
mod session;
mod storage;
mod traces;
mod wait;

pub use actions::{Change, Preview};
pub use cluster::{ApiError, Cluster};
pub use drift::{Difference, Drift, Drifted, IgnoreRule};
pub use error::{Error, ErrorKind, Result};
pub use object::ObjectId;
pub use observer::{Observer, Phase, Progress, Stop};
pub use options::{
    CrdPolicy, Desired, Execution, Install, Propagation, Readiness, Target, TestFilter, Uninstall,
    Upgrade,
};
pub use secrecy::{Derived, PublicValues, is_filled_in};
pub use session::Session;
pub use storage::Stored;
