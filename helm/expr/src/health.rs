//! A HelmRelease's `healthCheckExprs`.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::{CompileError, EvaluateError, Expression};

/// How to judge the objects of one kind. An empty expression is left out.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct HealthCheck {
    /// Only its group counts.
    pub api_version: String,
    /// Empty for every kind of the group that has no check of its own.
    pub kind: String,
    /// Tried first.
    pub in_progress: String,
    /// Tried second.
    pub failed: String,
    /// Tried last. Required.
    pub current: String,
}

/// What a health check makes of an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// It may yet become ready.
    InProgress,
    /// It will not.
    Failed,
    /// It is ready.
    Current,
}

/// Why a list of health checks is unusable.
#[derive(Clone, Debug, thiserror::Error)]
pub enum HealthCheckError {
    /// Two checks cover the same objects.
    #[error("healthCheckExprs[{index}] is a second check for kind {kind:?} in group {group:?}")]
    Duplicate {
        /// Of the later check.
        index: usize,
        /// The API group.
        group: String,
        /// Empty for the whole group.
        kind: String,
    },
    /// A check could never pass.
    #[error("healthCheckExprs[{index}] has no `current` expression")]
    NoCurrent {
        /// Of the check.
        index: usize,
    },
    /// An expression is malformed.
    #[error("healthCheckExprs[{index}].{field}: {error}")]
    Expression {
        /// Of the check.
        index: usize,
        /// As the spec names it.
        field: &'static str,
        /// What is wrong.
        error: CompileError,
    },
}

/// Expressions in the order that they are tried.
type Rule = Vec<(Verdict, Expression)>;

/// Compiled health checks.
#[derive(Clone, Debug, Default)]
pub struct HealthChecks {
    by_group_and_kind: BTreeMap<String, BTreeMap<String, Rule>>,
}

impl HealthChecks {
    /// Compiles every check, and refuses two for the same group and kind.
    pub fn compile(checks: &[HealthCheck]) -> Result<Self, HealthCheckError> {
        let mut compiled = Self::default();
        for (index, check) in checks.iter().enumerate() {
            let group = group_of(&check.api_version);
            let kinds = compiled
                .by_group_and_kind
                .entry(group.to_owned())
                .or_default();
            if kinds
                .insert(check.kind.clone(), rule(check, index)?)
                .is_some()
            {
                return Err(HealthCheckError::Duplicate {
                    index,
                    group: group.to_owned(),
                    kind: check.kind.clone(),
                });
            }
        }
        Ok(compiled)
    }

    /// Whether a check applies to a kind.
    pub fn covers(&self, group: &str, kind: &str) -> bool {
        self.rule_for(group, kind).is_some()
    }

    /// Judges an object, if a check applies to it.
    ///
    /// An error usually means that a status field has not been written yet.
    pub fn judge(&self, object: &Value) -> Option<Result<Verdict, EvaluateError>> {
        let group = group_of(object["apiVersion"].as_str()?);
        let rule = self.rule_for(group, object["kind"].as_str()?)?;
        let observed = object["status"]["observedGeneration"].as_i64();
        let generation = object["metadata"]["generation"].as_i64();
        if observed
            .zip(generation)
            .is_some_and(|(observed, generation)| observed != generation)
        {
            return Some(Ok(Verdict::InProgress));
        }
        for (verdict, expression) in rule {
            match expression.evaluate_fields(object) {
                Ok(false) => {}
                answer => return Some(answer.map(|_| *verdict)),
            }
        }
        Some(Ok(Verdict::InProgress))
    }

    fn rule_for(&self, group: &str, kind: &str) -> Option<&Rule> {
        let kinds = self.by_group_and_kind.get(group)?;
        kinds.get(kind).or_else(|| kinds.get(""))
    }
}

fn rule(check: &HealthCheck, index: usize) -> Result<Rule, HealthCheckError> {
    if check.current.is_empty() {
        return Err(HealthCheckError::NoCurrent { index });
    }
    let fields = [
        ("inProgress", &check.in_progress, Verdict::InProgress),
        ("failed", &check.failed, Verdict::Failed),
        ("current", &check.current, Verdict::Current),
    ];
    fields
        .into_iter()
        .filter(|(_, source, _)| !source.is_empty())
        .map(
            |(field, source, verdict)| match Expression::compile(source) {
                Ok(expression) => Ok((verdict, expression)),
                Err(error) => Err(HealthCheckError::Expression {
                    index,
                    field,
                    error,
                }),
            },
        )
        .collect()
}

fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}
