//! Why an action failed. Wording starts as Helm's does, because it reaches Flux's conditions and
//! the alerts that users match on.

use pinnace_chart::RenderError;

use crate::cluster::ApiError;
use crate::observer::Stop;

/// The result of a step of an action.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failed action. Its `Display` is the whole message.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The named step failed.
    #[error("{step}: {source}")]
    Step {
        /// What was being done, and to what.
        step: String,
        /// Why it failed.
        source: Box<Error>,
    },
    /// Several independent steps failed.
    #[error("{}", join(.errors, .separator))]
    Many {
        /// At least two.
        errors: Vec<Error>,
        /// Helm's separator for this kind of list.
        separator: &'static str,
    },
    /// An error whose words may quote a value.
    #[error("{whole}")]
    Quoting {
        /// What can be said of it without.
        summary: String,
        /// The error.
        whole: Box<Error>,
    },
    /// The API server refused a request or did not answer.
    #[error(transparent)]
    Api(#[from] ApiError),
    /// The cluster, its discovery or the release's records could not be read.
    #[error(transparent)]
    Access(Box<Error>),
    /// The chart does not render with these values.
    #[error(transparent)]
    Render(Box<RenderError>),
    /// The record does not fit in a Secret.
    #[error(transparent)]
    Encode(#[from] pinnace_record::EncodeError),
    /// An object or option that cannot be used.
    #[error("{0}")]
    Invalid(String),
    /// A Secret that should hold a record does not.
    #[error("failed to decode data: {0}; restore or delete this Secret")]
    Corrupt(String),
    /// Objects failed, or did not reach the awaited state in time.
    #[error("{0}")]
    Wait(String),
    /// There is no such release or revision.
    #[error("{0}")]
    NotFound(String),
    /// Another writer holds or changed the record.
    #[error("{0}")]
    Conflict(String),
    /// The caller stopped the action.
    #[error("{0}")]
    Stopped(Stop),
    /// The deadline on the record is near, after which another writer may take it.
    #[error("context deadline exceeded: the writer's deadline on the release record has passed")]
    Deadline,
}

/// What a caller should make of an [`Error`].
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum ErrorKind {
    /// The action itself failed.
    Action,
    /// The cluster or its storage could not be read.
    Access,
    /// There is no such release or revision.
    NotFound,
    /// Another writer holds or changed the record.
    Conflict,
    /// The action was cut short, by its caller or an outage, through no fault of the release.
    Stopped(Stop),
}

impl Error {
    /// Classifies the failure.
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Step { source, .. } | Self::Quoting { whole: source, .. } => source.kind(),
            Self::Many { errors, .. } => errors
                .iter()
                .map(Self::kind)
                .find(|kind| *kind != ErrorKind::Action)
                .unwrap_or(ErrorKind::Action),
            Self::Access(_) | Self::Corrupt(_) => ErrorKind::Access,
            Self::NotFound(_) => ErrorKind::NotFound,
            Self::Conflict(_) => ErrorKind::Conflict,
            Self::Stopped(stop) => ErrorKind::Stopped(*stop),
            Self::Deadline => ErrorKind::Stopped(Stop::Interrupted),
            Self::Api(error) if error.outage => ErrorKind::Stopped(Stop::Interrupted),
            Self::Api(_) | Self::Render(_) | Self::Encode(_) | Self::Invalid(_) | Self::Wait(_) => {
                ErrorKind::Action
            }
        }
    }

    /// The message without container logs, quoted input or the server's echo of an object.
    pub fn summary(&self) -> String {
        match self {
            Self::Step { step, source } => format!("{step}: {}", source.summary()),
            Self::Many { errors, separator } => errors
                .iter()
                .map(Self::summary)
                .collect::<Vec<_>>()
                .join(separator),
            Self::Quoting { summary, .. } => summary.clone(),
            Self::Api(error) => error.summary.clone(),
            Self::Access(source) => source.summary(),
            Self::Render(_)
            | Self::Encode(_)
            | Self::Invalid(_)
            | Self::Corrupt(_)
            | Self::Wait(_)
            | Self::NotFound(_)
            | Self::Conflict(_)
            | Self::Stopped(_)
            | Self::Deadline => self.to_string(),
        }
    }

    pub(crate) fn summarised_as(self, summary: impl Into<String>) -> Self {
        Self::Quoting {
            summary: summary.into(),
            whole: Box::new(self),
        }
    }

    /// A template's error can quote its input, which matters only if that holds a secret.
    pub(crate) fn with_secret_input(self, secret: bool) -> Self {
        let (true, Self::Render(error)) = (secret, self.root()) else {
            return self;
        };
        let summary = match &**error {
            RenderError::Schema(_) => {
                "values don't meet the specifications of the schema(s)".to_owned()
            }
            RenderError::Template(_) => "the chart cannot be rendered with these values".to_owned(),
            RenderError::InvalidDocument { path, .. } => format!("YAML parse error on {path}"),
            RenderError::PostRender(_) => "post-rendering failed".to_owned(),
            RenderError::SubchartValues { .. }
            | RenderError::TooManyAliases
            | RenderError::TooManyValues
            | RenderError::ValuesTooDeep
            | RenderError::Read(_)
            | RenderError::Thread(_)
            | RenderError::KubeVersion { .. }
            | RenderError::NotText { .. } => return self,
        };
        self.summarised_as(summary)
    }

    /// Whether the writer must stop touching the cluster, clean-up included.
    pub(crate) fn halts(&self) -> bool {
        matches!(self.kind(), ErrorKind::Stopped(_) | ErrorKind::Conflict)
    }

    pub(crate) fn is_cancellation(&self) -> bool {
        self.kind() == ErrorKind::Stopped(Stop::Cancelled)
    }

    pub(crate) fn during(self, step: impl Into<String>) -> Self {
        Self::Step {
            step: step.into(),
            source: Box::new(self),
        }
    }

    pub(crate) fn access(self) -> Self {
        Self::Access(Box::new(self))
    }

    fn root(&self) -> &Self {
        match self {
            Self::Step { source, .. }
            | Self::Quoting { whole: source, .. }
            | Self::Access(source) => source.root(),
            root => root,
        }
    }

    /// Whether a record was read but cannot be decoded, which no retry will change.
    pub fn is_corrupt(&self) -> bool {
        matches!(self.root(), Self::Corrupt(_))
    }

    /// Whether the server refused for lack of rights.
    pub fn is_forbidden(&self) -> bool {
        self.api().is_some_and(|error| error.code == 403)
    }

    /// The server's answer behind this error, if there is one.
    pub(crate) fn api(&self) -> Option<&ApiError> {
        match self.root() {
            Self::Api(error) => Some(error),
            _ => None,
        }
    }

    /// Succeeds if there are no errors. One that halts the action stands for them all.
    pub(crate) fn gather(mut errors: Vec<Self>, separator: &'static str) -> Result<()> {
        if let Some(halt) = errors.iter().position(Self::halts) {
            return Err(errors.swap_remove(halt));
        }
        if errors.len() > 1 {
            return Err(Self::Many { errors, separator });
        }
        errors.pop().map_or(Ok(()), Err)
    }
}

impl From<RenderError> for Error {
    fn from(error: RenderError) -> Self {
        Self::Render(Box::new(error))
    }
}

fn join(errors: &[Error], separator: &str) -> String {
    let messages: Vec<String> = errors.iter().map(Error::to_string).collect();
    messages.join(separator)
}

/// Names the step that a result belongs to.
pub(crate) trait During<T> {
    fn during<S: Into<String>>(self, step: impl FnOnce() -> S) -> Result<T>;
}

impl<T, E: Into<Error>> During<T> for Result<T, E> {
    fn during<S: Into<String>>(self, step: impl FnOnce() -> S) -> Result<T> {
        self.map_err(|error| error.into().during(step()))
    }
}

/// Runs CPU-bound work off the async threads.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let span = tracing::Span::current();
    tokio::task::spawn_blocking(move || span.in_scope(work))
        .await
        .map_err(|error| Error::Invalid(format!("internal error: {error}")))?
}

#[cfg(test)]
mod tests {
    use super::*;

    fn answer(code: u16, message: &str) -> Error {
        Error::from(ApiError::new(code, message.to_owned())).during("apply")
    }

    #[test]
    fn an_outage_is_no_fault_of_the_release() {
        let interrupted = ErrorKind::Stopped(Stop::Interrupted);
        for (code, message, kind) in [
            (0, "connection refused", interrupted),
            (429, "too many requests", interrupted),
            (500, "etcdserver: leader changed", interrupted),
            (503, "apiserver is shutting down", interrupted),
            (500, "failed calling webhook", ErrorKind::Action),
            (422, "invalid", ErrorKind::Action),
        ] {
            let errors = vec![answer(403, "forbidden"), answer(code, message)];
            assert_eq!(
                Error::gather(errors, ", ").unwrap_err().kind(),
                kind,
                "{message}"
            );
        }
        assert_eq!(answer(0, "").access().kind(), ErrorKind::Access);
    }
}
