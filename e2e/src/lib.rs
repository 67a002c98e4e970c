//! What the end-to-end tests stand on: real control planes, Flux's real CRDs and command line,
//! and an HTTP server in place of source-controller.
//!
//! The API blocks, and panics with the last state it saw instead of returning errors. It links no
//! product crate, so the tests see Pinnace only as its users do.
#![expect(
    clippy::panic,
    clippy::missing_panics_doc,
    reason = "a test harness reports by panicking"
)]

mod case;
mod chart;
mod cluster;
mod controller;
pub mod install_charts;
pub mod kind;
mod object;
mod objects;
mod plane;
mod proxy;
mod release;
mod runtime;
mod server;
mod shared_clusters;
mod source;
mod tls;
mod tool;

pub use case::Case;
pub use chart::Chart;
pub use cluster::{Cluster, flux_crds};
pub use controller::{Controller, Program};
pub use kind::Kind;
pub use object::{Condition, Object};
pub use objects::Objects;
pub use plane::ControlPlane;
pub use proxy::{Fault, Proxy};
pub use release::Release;
pub use runtime::eventually;
pub use server::Server;
pub use shared_clusters::{helm_release_crd, prepare};
pub use source::{Artifact, Source};
pub use tls::TlsListener;
pub use tool::Tool;

use std::path::{Path, PathBuf};

use serde_json::Value;

/// A path given relative to the repository's root.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

/// The path in an environment variable that the calling test cannot do without.
pub fn required_path(variable: &str) -> PathBuf {
    std::env::var_os(variable)
        .unwrap_or_else(|| panic!("this test needs {variable}; see docs/compatibility.md"))
        .into()
}

/// The non-empty documents of a YAML stream.
pub fn documents(yaml: &str) -> Vec<Value> {
    let mut documents: Vec<Value> = serde_saphyr::from_multiple(yaml).expect("valid YAML");
    documents.retain(|document| !document.is_null());
    documents
}

/// `base` under a JSON merge patch: maps merge, null removes, all else replaces.
pub fn merged(mut base: Value, patch: &Value) -> Value {
    json_patch::merge(&mut base, patch);
    base
}
