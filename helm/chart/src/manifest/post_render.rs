//! Hands documents to a post-renderer in the streams that Helm would.

use super::{Outputs, documents, sort};
use crate::{BoxError, RenderError};

/// Changes one stream of documents, each a path and a text. It is told the stream's name: empty
/// when hooks and the rest go together, otherwise `hooks` or `manifests`.
pub type PostRenderer<'a> =
    dyn Fn(&str, &[(&str, &str)]) -> Result<Vec<(String, String)>, BoxError> + 'a;

/// A post-renderer and what it is shown.
pub struct PostRender<'a> {
    /// What becomes of hooks.
    pub strategy: PostRenderStrategy,
    /// Called once for each stream.
    pub run: &'a PostRenderer<'a>,
}

/// How hooks are post-rendered.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PostRenderStrategy {
    /// In one stream with the other documents.
    #[default]
    Combined,
    /// In a stream of their own.
    Separate,
    /// Not at all, as in Helm 3.
    NoHooks,
}

impl PostRender<'_> {
    pub(super) fn apply(&self, outputs: &Outputs) -> Result<Outputs, RenderError> {
        let mut changed = Outputs::new();
        if self.strategy == PostRenderStrategy::Combined {
            self.run_stream("", &documents(outputs), &mut changed)?;
            return Ok(changed);
        }
        let sorted = sort(outputs)?;
        let hooks = regroup(
            sorted
                .hooks
                .into_iter()
                .map(|hook| (hook.path, hook.manifest)),
        );
        let others = regroup(
            sorted
                .documents
                .into_iter()
                .map(|document| (document.path, document.text)),
        );
        if self.strategy == PostRenderStrategy::NoHooks {
            changed = hooks;
        } else if !hooks.is_empty() {
            self.run_stream("hooks", &documents(&hooks), &mut changed)?;
        }
        if !others.is_empty() {
            self.run_stream("manifests", &documents(&others), &mut changed)?;
        }
        Ok(changed)
    }

    fn run_stream(
        &self,
        name: &str,
        stream: &[(&str, &str)],
        into: &mut Outputs,
    ) -> Result<(), RenderError> {
        let mut files = Outputs::new();
        for (path, text) in (self.run)(name, stream).map_err(RenderError::PostRender)? {
            let separator = if files.get(&path).is_some_and(|file| file.ends_with('\n')) {
                "---\n"
            } else {
                JOINT
            };
            append(&mut files, path, separator, text);
        }
        for (path, text) in files {
            append(into, path, JOINT, text);
        }
        Ok(())
    }
}

/// What Helm puts between documents that it gathers by path. It adds a line to the first.
const JOINT: &str = "\n---\n";

fn regroup(documents: impl Iterator<Item = (String, String)>) -> Outputs {
    let mut files = Outputs::new();
    for (path, text) in documents {
        append(&mut files, path, JOINT, text);
    }
    files
}

fn append(files: &mut Outputs, path: String, separator: &str, text: String) {
    files
        .entry(path)
        .and_modify(|file| file.extend([separator, &text]))
        .or_insert(text);
}
