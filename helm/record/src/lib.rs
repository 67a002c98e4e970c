//! Helm's stored release and its digests.
//!
//! A [`Release`] is read from and written to the Secrets that Helm 3 and Helm 4 use, and a record
//! that is read and written again loses nothing. Its digests are those of Flux's helm-controller.

mod bulk;
mod chart;
mod decode;
mod digest;
mod encode;
mod fields;
mod gzip;
mod history;
mod hook;
mod names;
mod release;
mod time;
mod unfinished;
mod words;
pub mod writer;

pub use bulk::Bulk;
pub use chart::{Chart, ChartFiles, ChartHead, Dependency, File, Lock, Maintainer, Metadata};
pub use decode::DecodeError;
pub use digest::{Algorithm, Digest, DigestError, Hasher};
pub use encode::{EncodeError, Part};
pub use history::{config_digest, legacy_values_checksum};
pub use hook::{Hook, HookEvent, HookPhase, HookPolicy, HookRun};
pub use names::{
    OWNER_NAME_LABEL, OWNER_NAMESPACE_LABEL, PUBLIC_VALUES_LABEL, SECRET_KEY, SECRET_TYPE,
    STAND_IN_MANAGER, Write, custom_labels, origin_labels, owner_labels, parse_secret_name,
    secret_name, secret_selector, shorten_name,
};
pub use release::{ApplyMethod, Info, Release, Status};
pub use time::{InvalidTime, Time};
pub use unfinished::{UNFINISHED_LABEL, Unfinished, Work};

/// A JSON object.
pub type Map = serde_json::Map<String, serde_json::Value>;

/// Labels or annotations.
pub type Labels = std::collections::BTreeMap<String, String>;

/// The most that a Secret holds.
pub const MAX_PAYLOAD: usize = 1 << 20;

/// The most JSON that a record may unpack to. Real records shrink about tenfold, so this refuses
/// only those made to exhaust memory.
pub const MAX_JSON: usize = 100 << 20;
