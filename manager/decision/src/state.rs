//! Judges the newest stored record against the spec and status. Never renders.

use pinnace_api::{
    conditions::{APPROVED, RELEASED, Truth},
    helm_release::{Attempt, ChartNameChange, HelmRelease, SNAPSHOT_VERSION, Snapshot},
};
use pinnace_proto::Record;
use pinnace_record::{
    OWNER_NAME_LABEL, OWNER_NAMESPACE_LABEL, Status as Stored, Unfinished, Work, owner_labels,
    shorten_name,
};

use crate::{Inputs, PostRenderDigests, StatusDraft, Step, intent::Intent};

/// Where a release stands.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum State {
    /// Nothing is installed.
    Absent,
    /// The newest record is pending.
    Locked,
    /// An uninstall stopped halfway.
    Uninstalling,
    /// The newest record is ours, its action came to no verdict, and this step carries it on.
    Interrupted(Step),
    /// Someone else wrote or changed the newest record.
    Unmanaged,
    /// The last action or test failed.
    Failed,
    /// The chart, values or post-rendering have changed.
    OutOfSync,
    /// Tests are due.
    Untested,
    /// The record is as specified.
    InSync,
}

/// Judges the newest record. The first rule that matches wins.
pub fn classify(draft: &StatusDraft, inputs: &Inputs, newest: Option<&Record>) -> State {
    let Some(record) = newest else {
        return State::Absent;
    };
    let stored = Stored::parse(&record.status).unwrap_or_default();
    let latest = draft.status.history.latest();
    match stored {
        Stored::PendingInstall | Stored::PendingUpgrade | Stored::PendingRollback => {
            return State::Locked;
        }
        Stored::Uninstalling => return State::Uninstalling,
        Stored::Uninstalled => return State::Absent,
        Stored::Superseded | Stored::Unknown => return State::Unmanaged,
        Stored::Deployed | Stored::Failed => {}
    }
    if stored == Stored::Failed
        && let Some(step) = resumption(draft, inputs, record)
    {
        return State::Interrupted(step);
    }
    let Some(latest) = latest.filter(|latest| describes(latest, record)) else {
        return State::Unmanaged;
    };
    if stored == Stored::Failed {
        return State::Failed;
    }
    let chart = &inputs.wanted.chart;
    if (&record.chart_name, &record.chart_version) != (&chart.name, &chart.version)
        || !inputs.values_match(&latest.config_digest)
        || post_rendering_changed(draft)
    {
        return State::OutOfSync;
    }
    if draft.release.spec.test.enable {
        if !latest.tested() {
            return State::Untested;
        }
        if latest.failed_a_test() && draft.policy().is_some_and(|policy| !policy.ignore_tests) {
            return State::Failed;
        }
    }
    State::InSync
}

/// How far the record's action got, if that came to no verdict.
pub fn unfinished(record: &Record) -> Option<Unfinished> {
    Unfinished::of(&record.labels, record.version)
}

/// The step that finishes what helm-controller, which has no runner to lose, would have finished.
fn resumption(draft: &StatusDraft, inputs: &Inputs, record: &Record) -> Option<Step> {
    let unfinished = unfinished(record).filter(|_| is_owner(&draft.release, record))?;
    let attempt = match unfinished.work {
        Work::Install => Attempt::Install,
        Work::Upgrade => Attempt::Upgrade,
        Work::Rollback(target) => return Some(Step::ResumeRollback(target)),
        Work::Test | Work::Uninstall => return None,
    };
    let (resume, intent) = (Step::Resume(attempt), Intent::read(&unfinished.note));
    Some(
        if intent.inputs == Intent::of(draft, resume, &inputs.wanted).inputs {
            resume
        } else {
            Step::FinishOutdated {
                attempt,
                remediated: intent.remediated,
            }
        },
    )
}

/// Whether the record is as the snapshot saw it. Older snapshots' digests cannot be checked.
pub(crate) fn describes(snapshot: &Snapshot, record: &Record) -> bool {
    snapshot.api_version != SNAPSHOT_VERSION || snapshot.digest == record.digest
}

fn post_rendering_changed(draft: &StatusDraft) -> bool {
    let status = &draft.status;
    // Older controllers stored no such digests, so a generation that was released is left alone.
    if status.observed_generation == draft.release.generation()
        && !status.conditions.is(RELEASED, Truth::False)
        && status.conditions.get(APPROVED).is_none()
    {
        return false;
    }
    let digests = PostRenderDigests::of(&draft.release, draft.defaults);
    digests.post_renderers != status.observed_post_renderers_digest
        || digests.common_metadata != status.observed_common_metadata_digest
}

/// Whether the record names this HelmRelease as its owner.
pub fn is_owner(release: &HelmRelease, record: &Record) -> bool {
    let ours = owner_labels(release.home(), release.name());
    ours.iter()
        .all(|(key, value)| record.labels.get(key) == Some(value))
}

/// The namespace and name label of the record's owner, if that is another HelmRelease.
pub fn other_owner<'a>(release: &HelmRelease, record: &'a Record) -> Option<(&'a str, &'a str)> {
    let namespace = record.labels.get(OWNER_NAMESPACE_LABEL)?;
    let name = record.labels.get(OWNER_NAME_LABEL)?;
    (!is_owner(release, record)).then_some((namespace, name))
}

/// What has changed so that the release in the status must be uninstalled first, if anything.
pub fn target_change(draft: &StatusDraft, chart_name: &str) -> Option<&'static str> {
    let (release, status) = (&draft.release, &draft.status);
    let latest = status
        .history
        .latest()
        .filter(|_| !status.storage_namespace.is_empty())?;
    let in_place =
        release.spec.upgrade.chart_name_change_strategy == Some(ChartNameChange::InPlaceUpdate);
    [
        (
            "storage namespace",
            release.storage_namespace() != status.storage_namespace,
        ),
        (
            "release namespace",
            release.release_namespace() != latest.namespace,
        ),
        (
            "release name",
            shorten_name(&release.release_name()) != latest.name,
        ),
        ("chart name", chart_name != latest.chart_name && !in_place),
    ]
    .into_iter()
    .find_map(|(what, changed)| changed.then_some(what))
}
