//! What a caller asks for.

use std::sync::Arc;
use std::time::Duration;

use pinnace_chart::{Chart, PostRenderStrategy, SchemaResolver};
use pinnace_expr::HealthChecks;
use pinnace_format::values::Values;
use pinnace_patch::PostRenderer;
use pinnace_record::{ApplyMethod, Labels};

/// A release, and who writes its records.
#[derive(Clone, Debug, Default)]
pub struct Target {
    /// The release's name.
    pub name: String,
    /// Where objects go unless they name a namespace.
    pub namespace: String,
    /// Where the records are.
    pub storage_namespace: String,
    /// Records to keep; 0 keeps all.
    pub max_history: usize,
    /// Put on every revision that is created.
    pub labels: Labels,
    /// Put on a record only while it is being worked on. Keys start with
    /// [`writer::RUNNER`](pinnace_record::writer::RUNNER).
    pub writer_labels: Labels,
    /// Kept by a record for as long as its action is unfinished. Letters and digits, at most 24.
    pub note: String,
}

/// What an install or upgrade renders.
#[derive(Clone)]
pub struct Desired {
    /// The chart.
    pub chart: Chart,
    /// Replaces the version in Chart.yaml.
    pub chart_version: Option<String>,
    /// The user's values.
    pub values: Values,
    /// Some of them come from a Secret, so [`Error::summary`](crate::Error::summary) quotes none.
    pub has_secret_values: bool,
    /// Edits the rendered objects, and whether hooks are among them.
    pub post_render: Option<(Arc<PostRenderer>, PostRenderStrategy)>,
    /// What becomes of the chart's `crds/`.
    pub crds: CrdPolicy,
    /// Put on the CRDs of `crds/`, which are not post-rendered.
    pub crd_labels: Labels,
    /// Adopt existing objects even if they are not marked as this release's.
    pub take_ownership: bool,
    /// Have the server judge changed objects before any is written, and report unknown fields.
    pub validate_objects: bool,
    /// Fetches what the chart's values schemas refer to. `None` skips those schemas.
    pub schemas: Option<Arc<dyn SchemaResolver + Send>>,
    /// Let `getHostByName` resolve names.
    pub allow_dns_lookups: bool,
}

impl Desired {
    /// The chart with these values, adopting and validating objects, with no values schema.
    pub fn new(chart: Chart, values: Values) -> Self {
        Self {
            chart,
            chart_version: None,
            values,
            post_render: None,
            crds: CrdPolicy::default(),
            crd_labels: Labels::new(),
            take_ownership: true,
            validate_objects: true,
            schemas: None,
            allow_dns_lookups: false,
            has_secret_values: false,
        }
    }
}

/// What becomes of a chart's `crds/`. They are never deleted.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub enum CrdPolicy {
    /// Create missing CRDs. As under Flux, server-side apply updates existing ones too.
    #[default]
    Create,
    /// Leave them to someone else.
    Skip,
    /// Create missing CRDs and update the others.
    CreateReplace,
}

/// How an action changes the cluster and waits for it.
#[derive(Clone, Debug)]
pub struct Execution {
    /// For each wait: for a hook, for readiness or for deletion.
    pub timeout: Duration,
    /// Wait for objects to be ready, or gone. Hooks are always awaited.
    pub wait: bool,
    /// Wait for the manifest's Jobs to complete.
    pub wait_for_jobs: bool,
    /// Run hooks.
    pub hooks: bool,
    /// What counts as ready.
    pub readiness: Readiness,
    /// `None` keeps the stored record's method, and is server-side for an install.
    pub apply_method: Option<ApplyMethod>,
    /// Replace objects rather than patch them. Server-side apply ignores it.
    pub force_replace: bool,
    /// Delete the objects that a failed upgrade or rollback created.
    pub cleanup_on_fail: bool,
}

/// Flux's defaults.
impl Default for Execution {
    fn default() -> Self {
        Self {
            timeout: Duration::from_mins(5),
            wait: true,
            wait_for_jobs: true,
            hooks: true,
            readiness: Readiness::Status(HealthChecks::default()),
            apply_method: None,
            force_replace: false,
            cleanup_on_fail: false,
        }
    }
}

/// What counts as ready.
#[derive(Clone, Debug)]
pub enum Readiness {
    /// The kstatus conventions, after these checks for the kinds that they cover.
    Status(HealthChecks),
    /// Helm 3's rules for built-in kinds.
    Legacy,
}

/// What happens to the dependents of a deleted object.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub enum Propagation {
    /// They are deleted after it.
    #[default]
    Background,
    /// They are deleted before it.
    Foreground,
    /// They stay.
    Orphan,
}

/// Options of [`Session::install`](crate::Session::install).
#[derive(Clone, Copy, Debug, Default)]
pub struct Install {
    /// Create the release's namespace if it is missing.
    pub create_namespace: bool,
}

/// Options of [`Session::upgrade`](crate::Session::upgrade).
#[derive(Clone, Copy, Debug, Default)]
pub struct Upgrade {
    /// Lay the new values over those of the deployed revision.
    pub preserve_values: bool,
}

/// Options of [`Session::uninstall`](crate::Session::uninstall).
#[derive(Clone, Copy, Debug, Default)]
pub struct Uninstall {
    /// Keep the records, the newest marked uninstalled.
    pub keep_history: bool,
    /// What happens to the dependents of the release's objects.
    pub propagation: Propagation,
    /// The release is moving to another namespace. As under Flux, objects that name none stay.
    pub moved: bool,
}

/// Which test hooks run, by name.
#[derive(Clone, Debug, Default)]
pub struct TestFilter {
    /// If not empty, only these.
    pub include: Vec<String>,
    /// Never these.
    pub exclude: Vec<String>,
}
