//! From what the templates printed to a release's sorted documents and hooks.

mod document;
mod order;
mod post_render;
mod split;

use std::collections::BTreeMap;

use pinnace_record::Hook;

use crate::{RenderError, parallel};
use document::Role;
pub use order::KindOrder;
pub use post_render::{PostRender, PostRenderStrategy, PostRenderer};
pub use split::split_documents;

/// The text of each template, by path.
pub(crate) type Outputs = BTreeMap<String, String>;

/// What a chart rendered to.
#[derive(Clone, Debug, Default)]
pub struct Rendered {
    /// All but the hooks, in the order of installation.
    pub documents: Vec<Document>,
    /// In the order of installation; their weights are not applied.
    pub hooks: Vec<Hook>,
    /// The root chart's NOTES.txt.
    pub notes: String,
}

/// One YAML document. It may hold only comments, and then has no kind.
#[derive(Clone, Debug)]
pub struct Document {
    /// The template that printed it, such as `parent/charts/child/templates/service.yaml`.
    pub path: String,
    /// Its `apiVersion`.
    pub api_version: String,
    /// Its `kind`.
    pub kind: String,
    /// Without the `---` before it.
    pub text: String,
}

impl Rendered {
    /// The manifest as Helm stores it.
    pub fn manifest(&self) -> String {
        let parts = self
            .documents
            .iter()
            .flat_map(|document| Document::frame(&document.path, &document.text));
        parts.collect::<Vec<_>>().concat()
    }
}

impl Document {
    /// The pieces of one entry in a manifest.
    pub fn frame<'a>(path: &'a str, text: &'a str) -> [&'a str; 5] {
        ["---\n# Source: ", path, "\n", text, "\n"]
    }
}

pub(crate) fn assemble(
    mut outputs: Outputs,
    notes: String,
    post_render: Option<&PostRender<'_>>,
) -> Result<Rendered, RenderError> {
    if let Some(post_render) = post_render {
        outputs = post_render.apply(&outputs)?;
    }
    Ok(Rendered {
        notes,
        ..sort(&outputs)?
    })
}

/// Each document with its path, by path and then by position.
fn documents(outputs: &Outputs) -> Vec<(&str, &str)> {
    let split = outputs
        .iter()
        .map(|(path, text)| (path.as_str(), split_documents(text)));
    split
        .flat_map(|(path, texts)| texts.map(move |text| (path, text)))
        .collect()
}

fn sort(outputs: &Outputs) -> Result<Rendered, RenderError> {
    // Checking YAML takes a fraction of the time that parsing a template does.
    let bytes = outputs.values().map(|text| text.len() / 3).sum();
    let mut rendered = Rendered::default();
    for role in parallel::map(&documents(outputs), bytes, |(path, text)| {
        document::read(path, text)
    }) {
        match role? {
            Role::Plain(document) => rendered.documents.push(document),
            Role::Hook(hook) => rendered.hooks.push(*hook),
            Role::UnknownHook => {}
        }
    }
    rendered
        .documents
        .sort_by(|a, b| KindOrder::Install.compare(&a.kind, &b.kind));
    rendered
        .hooks
        .sort_by(|a, b| KindOrder::Install.compare(&a.kind, &b.kind));
    Ok(rendered)
}
