//! Turns a job into the Helm engine's terms. The runner and the command line both call it, so what
//! is previewed is what is deployed.

mod compare;
pub mod plan;
pub mod request;

use std::fmt::Display;

use pinnace_proto::{Failure, FailureKind};
use pinnace_release::{Error, ErrorKind, ObjectId, Stop};

/// Flux's name for itself, under which it already owns the fields of the releases that we adopt.
pub const FIELD_MANAGER: &str = "helm-controller";

/// A failure with this message.
pub fn failure(kind: FailureKind, message: impl Display) -> Failure {
    Failure {
        kind: kind.into(),
        message: message.to_string(),
        ..Failure::default()
    }
}

/// The engine's error, as a job reports it.
#[expect(clippy::needless_pass_by_value, reason = "it is given to `map_err`")]
pub fn of_error(error: Error) -> Failure {
    let kind = match error.kind() {
        ErrorKind::Action => FailureKind::Action,
        ErrorKind::Access => FailureKind::Access,
        ErrorKind::NotFound => FailureKind::NotFound,
        ErrorKind::Conflict => FailureKind::Conflict,
        ErrorKind::Stopped(Stop::Cancelled) => FailureKind::Cancelled,
        ErrorKind::Stopped(Stop::Interrupted) => FailureKind::Interrupted,
    };
    let (mut failure, whole) = (failure(kind, error.summary()), error.to_string());
    failure.forbidden = error.is_forbidden();
    if whole != failure.message {
        failure.details = whole;
    }
    failure
}

/// The engine's name for an object, as a job reports it.
pub fn object_id(id: ObjectId) -> pinnace_proto::ObjectId {
    pinnace_proto::ObjectId {
        group: id.group,
        version: id.version,
        kind: id.kind,
        namespace: id.namespace,
        name: id.name,
    }
}
