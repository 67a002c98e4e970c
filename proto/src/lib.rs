//! The protocol between the manager and its runners, and what both ends of it need:
//! identities, TLS and redaction.

mod bounds;
mod debug;
pub mod environment;
pub mod fleet;
mod identity;
mod redact;
mod summary;
pub mod tls;

#[expect(
    missing_docs,
    clippy::pedantic,
    clippy::large_enum_variant,
    reason = "generated from the .proto files"
)]
mod generated {
    tonic::include_proto!("pinnace.runner.v1");
}

pub use bounds::{MAX_REPORT_BYTES, MAX_TEXT_BYTES, ResultError, bound_text};
pub use generated::*;
pub use identity::{Grant, IdentityError, Place, RunnerIdentity};
pub use pinnace_record::writer;
pub use redact::Redactor;
pub use summary::summarise;

/// Raised when a job gains something that an older runner would wrongly ignore.
///
/// A runner enrols only with a manager that speaks the same version. One that outlives its
/// manager reports its last job to the next, whatever the version, and gets no other.
pub const PROTOCOL: u32 = 2;

/// The largest message that the manager may send.
pub const MAX_ORDER_BYTES: usize = 64 << 20;

impl job::Action {
    /// The action's name in logs and metrics.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Inspect(_) => "inspect",
            Self::Install(_) => "install",
            Self::Upgrade(_) => "upgrade",
            Self::Rollback(_) => "rollback",
            Self::Test(_) => "test",
            Self::Uninstall(_) => "uninstall",
            Self::Unlock(_) => "unlock",
            Self::Drift(_) => "drift",
            Self::Plan(_) => "plan",
            Self::Resume(_) => "resume",
        }
    }

    /// What the action's revision is made from, if it makes or plans one.
    pub fn desired(&self) -> Option<&Desired> {
        match self {
            Self::Install(Install { desired, .. })
            | Self::Upgrade(Upgrade { desired, .. })
            | Self::Resume(Resume { desired, .. }) => desired.as_ref(),
            Self::Plan(plan) => plan.desired(),
            Self::Inspect(_)
            | Self::Rollback(_)
            | Self::Test(_)
            | Self::Uninstall(_)
            | Self::Unlock(_)
            | Self::Drift(_) => None,
        }
    }

    /// The digest of the one chart archive that the action may ask for.
    pub fn chart_digest(&self) -> Option<&str> {
        let digest = match self {
            Self::Uninstall(uninstall) => &uninstall.next_chart_digest,
            other => &other.desired()?.chart_digest,
        };
        (!digest.is_empty()).then_some(digest)
    }
}

impl Plan {
    /// What the change would render, unless it is an uninstall.
    pub fn desired(&self) -> Option<&Desired> {
        match self.change.as_ref()? {
            plan::Change::Install(install) => install.desired.as_ref(),
            plan::Change::Upgrade(upgrade) => upgrade.desired.as_ref(),
            plan::Change::Uninstall(_) => None,
        }
    }
}

impl Outline {
    /// Every field that could quote a secret.
    pub fn texts_mut(&mut self) -> impl Iterator<Item = &mut String> {
        let effects = self.effects.iter_mut();
        effects.flat_map(|effect| [&mut effect.diff, &mut effect.refusal])
    }
}

impl Failure {
    /// All that is known of it, for those who may see values.
    pub fn whole(&self) -> &str {
        if self.details.is_empty() {
            &self.message
        } else {
            &self.details
        }
    }
}

impl Expectation {
    /// That this is still the newest record.
    pub fn of(newest: Option<&Record>) -> Self {
        newest.map_or_else(Self::default, |record| Self {
            version: record.version,
            status: record.status.clone(),
        })
    }
}

impl JobResult {
    /// A result that says only why the job failed.
    pub fn failed(kind: FailureKind, message: impl Into<String>) -> Self {
        Self {
            failure: Some(Failure {
                kind: kind.into(),
                message: message.into(),
                ..Failure::default()
            }),
            ..Self::default()
        }
    }

    /// Every field that holds free text, and so could quote a secret or be of any length.
    pub fn texts_mut(&mut self) -> impl Iterator<Item = &mut String> {
        let stored = self.storage.iter_mut().flat_map(|all| &mut all.records);
        let records = stored.chain(&mut self.written);
        let drifted = self.drifted.iter_mut();
        (self
            .failure
            .iter_mut()
            .flat_map(|it| [&mut it.message, &mut it.details]))
        .chain(&mut self.log)
        .chain(self.outline.iter_mut().flat_map(Outline::texts_mut))
        .chain([&mut self.transcript, &mut self.quoted_log])
        .chain(records.map(|record| &mut record.description))
        .chain(drifted.flat_map(|object| [&mut object.patch, &mut object.error]))
    }
}
