//! Helm values, and Go's YAML, JSON and number formats.
//!
//! Nothing here does I/O. Output is byte for byte what Helm 4.2 would give.

pub mod duration;
pub mod float;
pub mod json;
mod scan;
pub mod semver;
pub mod set;
pub mod unicode;
pub mod values;
mod view;
pub mod yaml;

pub use view::{Shape, View, WriteError};

/// The deepest nesting of lists and maps that is read or written. Walking or
/// dropping a value this deep fits a thread's default stack.
pub const MAX_DEPTH: usize = 1000;

/// The most bytes that writing one value may produce.
pub const MAX_OUTPUT: usize = 128 << 20;
