//! CEL expressions over Kubernetes objects, in the dialect that Flux accepts.
//!
//! Tenants write these expressions and the manager runs them, so their size, depth, time and
//! memory are all limited.

mod budget;
mod check;
mod expression;
mod health;

pub use expression::{CompileError, EvaluateError, Expression};
pub use health::{HealthCheck, HealthCheckError, HealthChecks, Verdict};
