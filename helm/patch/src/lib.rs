//! Kustomize post-rendering and Kubernetes merge patches.
//!
//! [`PostRenderer`] gives the manifests that helm-controller's post-renderers give. The patch
//! functions give what Helm sends when it applies an object client-side.

mod apply;
mod error;
mod identity;
mod kustomize;
mod label_selector;
mod post_render;
mod read;
mod schema;
mod selector;

pub use apply::{MergeError, is_built_in, merge_patch, strategic_patch, three_way_merge_patch};
pub use error::PostRenderError;
pub use kustomize::{Image, Kustomize, Patch};
pub use label_selector::LabelSelector;
pub use pinnace_record::{Labels, origin_labels};
pub use post_render::{Document, PostRenderer};
pub use selector::{Matcher, Selector, SelectorError};
