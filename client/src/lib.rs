//! The one way to an API server: a client that rides out its faults, and watches that no single
//! object can break.

mod connection;
mod faults;
mod raw;
mod retry;
pub mod watch;

pub use connection::{builder, connect};
pub use faults::{causes, explain, is_not_found, is_outage, is_too_large};
pub use raw::{Flaw, Key, RawMetadata, RawObject, salvage};
pub use retry::{Retrying, only_asks};
