//! Why an object's inputs cannot be had.

use pinnace_decision::End;

#[derive(Debug, PartialEq)]
pub enum Obstacle {
    /// Only a change to the spec or the manager's settings can mend it.
    Refused(&'static str, String),
    /// It is retried with a growing delay, and when an input changes.
    Failed(&'static str, String),
    /// It is a normal wait.
    Waiting(&'static str, String, End),
    /// The object or its inputs changed while they were gathered.
    Outdated,
}

impl Obstacle {
    pub fn denied(message: String) -> Self {
        Self::Refused("AccessDenied", message)
    }

    pub fn invalid_expression(cause: impl std::fmt::Display) -> Self {
        let message =
            format!("Reconciliation failed terminally due to configuration error: {cause}");
        Self::Refused("InvalidCELExpression", message)
    }

    pub fn dependency_not_ready(message: String) -> Self {
        Self::Waiting("DependencyNotReady", message, End::AwaitDependency)
    }
}
