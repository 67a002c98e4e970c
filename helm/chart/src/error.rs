//! Why a chart cannot be loaded or rendered. Each message is whole: it includes its cause.

use std::io;

use pinnace_format::yaml;

use crate::limits::{self, MIB};

/// An error from code that the caller supplied.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// A chart that cannot be loaded. Paths are relative to the root chart.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each variant's message describes it")]
pub enum LoadError {
    #[error("cannot read {path}: {cause}")]
    Read { path: String, cause: io::Error },
    #[error("{path} is not a gzipped chart archive")]
    NotAnArchive { path: String },
    #[error("cannot unpack {path}: {cause}")]
    Unpack { path: String, cause: io::Error },
    #[error("{archive} holds {entry:?}, which is outside the chart's folder")]
    OutsideArchive { archive: String, entry: String },
    #[error("{path} is a link to {target}, which is outside the chart")]
    OutsideLink { path: String, target: String },
    #[error("{path} is not a regular file")]
    Irregular { path: String },
    #[error("{path} is larger than the limit of {} MiB for one file", limits::FILE_BYTES / MIB)]
    FileTooLarge { path: String },
    #[error("{path} unpacks to more than the limit of {} MiB", limits::ARCHIVE_BYTES / MIB)]
    ArchiveTooLarge { path: String },
    #[error("the chart and its subcharts exceed the limit of {} MiB", limits::CHART_BYTES / MIB)]
    ChartTooLarge,
    #[error("{path} is nested more than the limit of {limit} levels deep")]
    TooDeep { path: String, limit: usize },
    #[error(".helmignore:{line}: {problem} in {rule:?}")]
    Ignore {
        line: usize,
        rule: String,
        problem: &'static str,
    },
    #[error("{folder}Chart.yaml is missing")]
    NoChartFile { folder: String },
    #[error("Chart.yaml is excluded by .helmignore, where `!` excludes all that does not match")]
    ChartFileIgnored,
    #[error("{}", describe_yaml(path, cause))]
    Yaml { path: String, cause: yaml::Error },
    #[error("{path}: {problem}")]
    Metadata { path: String, problem: String },
}

/// A chart that Helm's command line refuses to install or template.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each variant's message describes it")]
pub enum NotInstallable {
    #[error("library charts are not installable")]
    Library,
    #[error(
        "found in Chart.yaml, but missing in charts/ directory: {}; run `helm dependency build`",
        .0.join(", ")
    )]
    MissingDependencies(Vec<String>),
}

/// A chart that cannot be rendered with the given values.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each variant's message describes it")]
pub enum RenderError {
    #[error(
        "type mismatch on {chart}: the values of a subchart must be a map, not of type {found}"
    )]
    SubchartValues { chart: String, found: &'static str },
    #[error(
        "with each alias counted, the chart exceeds the limit of {} MiB",
        limits::CHART_BYTES / MIB
    )]
    TooManyAliases,
    #[error(
        "the values of the chart and its subcharts exceed the limit of {} items",
        limits::VALUES_COUNT
    )]
    TooManyValues,
    #[error(
        "values are nested more than the limit of {} levels deep; do import-values form a cycle?",
        limits::VALUES_DEPTH
    )]
    ValuesTooDeep,
    #[error(
        "values don't meet the specifications of the schema(s) in the following chart(s):\n{0}"
    )]
    Schema(String),
    #[error(transparent)]
    Read(#[from] LoadError),
    #[error("cannot start a thread: {0}")]
    Thread(io::Error),
    #[error("chart requires kubeVersion: {required} which is incompatible with Kubernetes {found}")]
    KubeVersion { required: String, found: String },
    #[error("{0}")]
    Template(pinnace_template::Error),
    #[error("YAML parse error on {path}: line {line} of its output is not valid UTF-8")]
    NotText { path: String, line: usize },
    /// The message leaves `document` out, since it may hold secrets.
    #[error(
        "YAML parse error on {path}: {}",
        describe_yaml("the rendered document", cause)
    )]
    InvalidDocument {
        path: String,
        document: String,
        cause: yaml::Error,
    },
    #[error("post-rendering failed: {0}")]
    PostRender(BoxError),
}

/// Words a YAML error with its true place in `place`, a file or a document.
pub fn describe_yaml(place: &str, error: &yaml::Error) -> String {
    let position = error
        .position()
        .map(|at| format!(", line {}, column {}", at.line, at.column));
    let advice = error.advice().map(|advice| format!("; {advice}"));
    format!(
        "{place}{}: {}{}",
        position.unwrap_or_default(),
        error.problem(),
        advice.unwrap_or_default()
    )
}
