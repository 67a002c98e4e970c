//! Gathers what a release needs before anything can be decided.

pub mod access;
pub mod artifacts;
pub mod chart;
pub mod dependencies;
pub mod helm_chart;
mod kubeconfig;
mod origin;
mod peek;
pub mod values;

use pinnace_decision::{End, Ledger, Severity};

/// Something that keeps a release from being worked on.
#[derive(Debug, PartialEq)]
pub enum Obstacle {
    /// Only a change to the spec or the manager's settings can mend it.
    Refused(&'static str, String),
    /// It is retried with a growing delay, and when an input changes.
    Failed(&'static str, String),
    /// It is a normal wait.
    Waiting(&'static str, String, End),
    /// The inputs changed while they were gathered.
    Outdated,
}

impl Obstacle {
    pub fn denied(message: String) -> Self {
        Self::Refused("AccessDenied", message)
    }

    pub fn report(self, ledger: &mut Ledger) -> End {
        match self {
            Self::Outdated => End::Again,
            Self::Refused(reason, message) => ledger.refuse(reason, &message),
            Self::Failed(reason, message) => {
                ledger.obstruct(Severity::Error, reason, message);
                End::Backoff
            }
            Self::Waiting(reason, message, end) => {
                // Flux alerts on a dependency, but not on a source that is still being built.
                let severity = if end == End::AwaitRelease {
                    Severity::Info
                } else {
                    Severity::Trace
                };
                ledger.obstruct(severity, reason, message);
                end
            }
        }
    }
}

/// An invalid CEL expression.
pub fn invalid_expression(cause: impl std::fmt::Display) -> Obstacle {
    let message = format!("Reconciliation failed terminally due to configuration error: {cause}");
    Obstacle::Refused("InvalidCELExpression", message)
}
