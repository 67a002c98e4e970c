//! The Kubernetes types that Pinnace reads and writes. Data only: nothing here does I/O.

pub mod activity;
pub mod conditions;
pub mod crd;
pub mod details;
pub mod dry_run;
mod duration;
pub mod helm_release;
pub mod names;
pub mod runner_class;
pub mod source;

pub use duration::Duration;

/// For `skip_serializing_if`: Go's `omitempty`.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
