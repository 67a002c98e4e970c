//! What a spec says should follow a failed install or upgrade.

use std::time;

use pinnace_api::{
    Duration,
    helm_release::{Attempt, Remedy, Spec, Status, StrategyName},
};

use crate::Defaults;

/// The failure settings of one action, with its count.
pub(crate) struct Policy {
    pub attempt: Attempt,
    pub failures: i64,
    pub spent: bool,
    pub remediate_last: bool,
    pub ignore_tests: bool,
    pub remedy: Remedy,
    /// Set when failures are retried at an interval instead of remediated.
    pub retry_interval: Option<Duration>,
    retries: i64,
}

impl Policy {
    pub fn of(attempt: Attempt, spec: &Spec, status: &Status, defaults: Defaults) -> Self {
        let (rollout, remediation, failures, remedy) = match attempt {
            Attempt::Install => (
                &spec.install.rollout,
                &spec.install.remediation,
                status.install_failures,
                Remedy::Uninstall,
            ),
            Attempt::Upgrade => (
                &spec.upgrade.rollout,
                &spec.upgrade.remediation.common,
                status.upgrade_failures,
                spec.upgrade
                    .remediation
                    .strategy
                    .unwrap_or(Remedy::Rollback),
            ),
        };
        let strategy = rollout.strategy.as_ref();
        let retried = strategy.map_or(defaults.retry_on_failure, |own| {
            own.name == StrategyName::RetryOnFailure
        });
        let interval = strategy.and_then(|own| own.retry_interval);
        Self {
            attempt,
            failures,
            retries: remediation.retries,
            spent: remediation.retries >= 0 && failures > remediation.retries,
            remediate_last: (remediation.remediate_last_failure)
                .unwrap_or(attempt == Attempt::Upgrade && remediation.retries > 0),
            ignore_tests: remediation
                .ignore_test_failures
                .unwrap_or(spec.test.ignore_failures),
            remedy,
            retry_interval: retried
                .then(|| interval.unwrap_or(Duration(time::Duration::from_mins(5)))),
        }
    }

    /// Whether any failure can lead to a rollback or an uninstall.
    pub fn remediates(&self) -> bool {
        self.retry_interval.is_none() && (self.retries != 0 || self.remediate_last)
    }

    /// Whether one more failure would lead to a rollback or an uninstall.
    pub fn remediates_next_failure(&self) -> bool {
        let retried = self.retries < 0 || self.failures < self.retries;
        self.retry_interval.is_none() && (retried || self.remediate_last)
    }
}
