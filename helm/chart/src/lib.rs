//! Loads Helm charts and renders them as Helm 4 does.
//!
//! A [`Chart`] is loaded once and may be shared. [`Chart::resolve`] picks the subcharts that one
//! set of values enables, and [`Resolved::render`] gives the manifest, hooks and notes.
//! Everything blocks, and nothing here talks to a network: the caller supplies `lookup`, DNS and
//! remote schemas.

mod capabilities;
mod chart;
mod dependencies;
mod entry;
mod error;
mod glob;
mod head_start;
mod limits;
mod load;
mod manifest;
mod parallel;
mod release;
mod render;
mod resolved;
mod schema;
mod scope;
mod values;

pub use capabilities::{Capabilities, InvalidKubeVersion, KubeVersion};
pub use chart::{Chart, Links};
pub use error::{BoxError, LoadError, NotInstallable, RenderError, describe_yaml};
pub use glob::Pattern;
pub use manifest::{
    Document, KindOrder, PostRender, PostRenderStrategy, PostRenderer, Rendered, split_documents,
};
pub use pinnace_format::values::Values;
pub use pinnace_template::{Host, Offline};
pub use release::{InvalidReleaseName, ReleaseInfo, validate_release_name};
pub use render::RenderOptions;
pub use resolved::{CrdFile, Resolved};
pub use schema::SchemaResolver;
