//! Why post-rendering fails.

/// Why post-rendering failed. No message quotes an object's values, which may be secret.
#[derive(Debug, thiserror::Error)]
pub enum PostRenderError {
    /// A rendered document is not a usable object.
    #[error("{path}: {problem}")]
    Document {
        /// The template that it came from.
        path: String,
        /// What is wrong.
        problem: String,
    },
    /// A patch or image is malformed, or does not apply.
    #[error("postRenderers[{renderer}].kustomize{entry}: {problem}")]
    Kustomize {
        /// Its place in the list of post-renderers.
        renderer: usize,
        /// Such as `.patches[2]`.
        entry: String,
        /// What is wrong.
        problem: String,
    },
}

impl PostRenderError {
    pub(crate) fn document(path: &str, problem: impl Into<String>) -> Self {
        Self::Document {
            path: path.to_owned(),
            problem: problem.into(),
        }
    }
}
