//! What the result of each step means for conditions, counters and events.

use std::time;

use pinnace_api::{
    Duration,
    conditions::{READY, RELEASED, REMEDIATED, TEST_SUCCESS, Truth},
    helm_release::{Attempt, Remedy, Snapshot},
};
use pinnace_proto::{FailureKind, JobResult};

use super::{End, Notice, Severity, StatusDraft, snapshots};
use crate::{Stall, Step, Wanted, policy::Policy};

/// Lines of a job's log that a failure's event carries.
const LOG_LINES: usize = 10;

/// One action's outcome, as a condition and an event.
struct Outcome<'a> {
    condition: &'static str,
    truth: Truth,
    reason: &'static str,
    message: String,
    about: Wanted,
    /// Set on failure.
    log: Option<&'a [String]>,
}

pub(super) fn success_of(attempt: Attempt, snapshot: &Snapshot) -> (&'static str, String) {
    let reason = match attempt {
        Attempt::Install => "InstallSucceeded",
        Attempt::Upgrade => "UpgradeSucceeded",
    };
    (
        reason,
        format!(
            "Helm {} succeeded for release {}",
            attempt.name(),
            snapshot.describe()
        ),
    )
}

impl StatusDraft {
    /// Enters a step's result. An error ends the pass.
    pub fn record_result(
        &mut self,
        step: Step,
        wanted: &Wanted,
        result: &JobResult,
    ) -> Result<(), End> {
        self.pass.ran.push(step);
        if let Some(failure) = &result.failure {
            self.without_verdict(step, wanted, result, failure)?;
        }
        self.clear_deferred_work(step);
        let error = result
            .failure
            .as_ref()
            .map(|failure| failure.message.trim());
        match step {
            Step::Install => self.attempted(Attempt::Install, wanted, result, error),
            Step::Resume(attempt) => self.attempted(attempt, wanted, result, error),
            Step::FinishOutdated {
                attempt,
                remediated,
            } => self.finished_outdated(attempt, remediated, result, error),
            Step::Upgrade => self.attempted(Attempt::Upgrade, wanted, result, error),
            Step::Test => self.tested(result, error),
            Step::Rollback(version) | Step::ResumeRollback(version) => {
                Err(self.rolled_back(version, wanted, result, error))
            }
            Step::Remove => Err(self.removed(result, error)),
            Step::Uninstall => self.uninstalled(result, error),
            Step::Unlock(_) => self.unlocked(result, error),
            Step::Plan(_) => self.planned(result, error),
            Step::Inspect | Step::DetectDrift | Step::CorrectDrift if error.is_some() => {
                Err(self.unreadable(error.unwrap_or_default()))
            }
            Step::DetectDrift | Step::CorrectDrift => self.compared(step, &result.drifted),
            Step::Inspect => Ok(()),
        }
    }

    pub(super) fn unreadable(&mut self, cause: &str) -> End {
        let message = format!("Could not determine release state: {cause}");
        self.report_obstacle(Severity::Error, "StateError", message);
        End::Backoff
    }

    /// Adds the revision that an attempt at today's inputs made, if it made one.
    pub(super) fn add_attempt(
        &mut self,
        attempt: Attempt,
        wanted: &Wanted,
        result: &JobResult,
    ) -> Option<Snapshot> {
        let made = self.add_revision(result, attempt.name(), "", &wanted.chart.oci_digest)?;
        self.observe_post_rendering();
        Some(made)
    }

    fn attempted(
        &mut self,
        attempt: Attempt,
        wanted: &Wanted,
        result: &JobResult,
        error: Option<&str>,
    ) -> Result<(), End> {
        let took = Duration(time::Duration::from_millis(result.duration_millis));
        self.status.last_attempted_release_action_duration = took.to_string();
        let made = self.add_attempt(attempt, wanted, result);
        if let (None, Some(made)) = (error, &made) {
            let (reason, message) = success_of(attempt, made);
            if self.release.spec.test.enable {
                let awaiting = format!("Helm release {} is awaiting tests", made.describe());
                self.set(TEST_SUCCESS, Truth::Unknown, "AwaitingTests", &awaiting);
            }
            if self.policy_of(attempt).retry_interval.is_some() {
                self.status.clear_failures();
            }
            let (truth, about) = (Truth::True, made.into());
            self.conclude(Outcome {
                condition: RELEASED,
                truth,
                reason,
                message,
                about,
                log: None,
            });
            return Ok(());
        }
        let message = format!(
            "Helm {} failed for release {}/{} with chart {}@{}: {}",
            attempt.name(),
            self.release.release_namespace(),
            self.release.release_name(),
            wanted.chart.name,
            wanted.chart.version,
            error.unwrap_or("the runner stored no revision"),
        );
        let reason = match attempt {
            Attempt::Install => "InstallFailed",
            Attempt::Upgrade => "UpgradeFailed",
        };
        let (truth, about, log) = (Truth::False, wanted.clone(), Some(&result.log[..]));
        self.conclude(Outcome {
            condition: RELEASED,
            truth,
            reason,
            message,
            about,
            log,
        });
        // A failure that stored nothing changed nothing, so there is nothing to remediate.
        if made.is_none() {
            return Err(self.failed_early());
        }
        self.spend_retry(attempt);
        Ok(())
    }

    fn tested(&mut self, result: &JobResult, error: Option<&str>) -> Result<(), End> {
        let Some(latest) = self.add_test_runs(result) else {
            return Err(End::Backoff);
        };
        let (condition, about) = (TEST_SUCCESS, Wanted::from(&latest));
        let Some(error) = error else {
            let hooks = match latest.test_hooks.iter().flatten().count() {
                0 => "no test hooks".to_owned(),
                1 => "1 test hook completed successfully".to_owned(),
                count => format!("{count} test hooks completed successfully"),
            };
            let message = format!(
                "Helm test succeeded for release {}: {hooks}",
                latest.describe()
            );
            let (truth, reason) = (Truth::True, "TestSucceeded");
            self.conclude(Outcome {
                condition,
                truth,
                reason,
                message,
                about,
                log: None,
            });
            return Ok(());
        };
        let message = format!(
            "Helm test failed for release {}: {error}",
            latest.describe()
        );
        let (truth, reason) = (Truth::False, "TestFailed");
        self.conclude(Outcome {
            condition,
            truth,
            reason,
            message,
            about,
            log: Some(&[]),
        });
        if !latest.tested() {
            return Err(self.failed_early());
        }
        if let Some(policy) = self.policy().filter(|policy| !policy.ignore_tests) {
            self.spend_retry(policy.attempt);
        }
        Ok(())
    }

    fn rolled_back(
        &mut self,
        version: u64,
        wanted: &Wanted,
        result: &JobResult,
        error: Option<&str>,
    ) -> End {
        let Some(target) = self.status.history.get(version).cloned() else {
            return End::Backoff;
        };
        let inventory = self.status.inventory.clone();
        let stored = self
            .add_revision(result, "rollback", "rollback", "")
            .is_some();
        self.keep_crds(inventory);
        let start = format!("Helm rollback to previous release {}", target.describe());
        let about = Wanted {
            chart: (&target).into(),
            config_digest: wanted.config_digest.clone(),
        };
        self.conclude(remediation(
            ["RollbackSucceeded", "RollbackFailed"],
            &start,
            about,
            result,
            error,
        ));
        if stored {
            self.after_remediation()
        } else {
            self.failed_early()
        }
    }

    /// Leaves Ready alone: the failure that led here says more than the clean-up does.
    fn removed(&mut self, result: &JobResult, error: Option<&str>) -> End {
        self.refresh_snapshots(&result.written, Some("uninstall-remediation"));
        let Some(latest) = self.status.history.latest() else {
            return End::Backoff;
        };
        let start = format!(
            "Helm uninstall remediation for release {}",
            latest.describe()
        );
        let reasons = ["UninstallSucceeded", "UninstallFailed"];
        self.publish(remediation(reasons, &start, latest.into(), result, error));
        if result.written.is_empty() {
            self.failed_early()
        } else {
            self.after_remediation()
        }
    }

    fn uninstalled(&mut self, result: &JobResult, error: Option<&str>) -> Result<(), End> {
        self.refresh_snapshots(&result.written, Some("uninstall"));
        let written = result.written.iter().max_by_key(|record| record.version);
        let latest = self.status.history.latest().cloned();
        let subject = latest.or_else(|| written.map(|record| snapshots::of(record, "", "")));
        let described = subject
            .as_ref()
            .map_or_else(|| self.release.release_name(), Snapshot::describe);
        let absent = result
            .failure
            .as_ref()
            .is_some_and(|f| f.kind() == FailureKind::NotFound);
        let (reason, message, log) = match error {
            None => (
                "UninstallSucceeded",
                format!("Helm uninstall succeeded for release {described}"),
                None,
            ),
            Some(_) if absent => {
                let message =
                    format!("Release {described} was not found, assuming it is uninstalled");
                ("UninstallSucceeded", message, None)
            }
            Some(error) => {
                let message = format!("Helm uninstall failed for release {described}: {error}");
                ("UninstallFailed", message, Some(&result.log[..]))
            }
        };
        let about = subject.as_ref().map_or_default(Wanted::from);
        self.conclude(Outcome {
            condition: RELEASED,
            truth: Truth::False,
            reason,
            message,
            about,
            log,
        });
        if log.is_some() {
            return Err(End::Backoff);
        }
        if !absent {
            self.status.inventory = None;
        }
        Ok(())
    }

    fn unlocked(&mut self, result: &JobResult, error: Option<&str>) -> Result<(), End> {
        self.refresh_snapshots(&result.written, None);
        let newest = result
            .storage
            .as_ref()
            .and_then(|storage| storage.records.first());
        let Some(record) = result.written.first().or(newest) else {
            return Err(End::Backoff);
        };
        let snapshot = snapshots::of(record, "", "");
        // The engine's description quotes the status that the record had.
        let was = (record
            .description
            .strip_prefix("Release unlocked from stale '"))
        .and_then(|rest| rest.strip_suffix("' state"))
        .unwrap_or(&record.status);
        let subject = format!("Helm release {} in {was} state", snapshot.describe());
        let (message, log) = match error {
            None => (format!("Unlocked {subject}"), None),
            Some(error) => (
                format!("Unlock of {subject} failed: {error}"),
                Some(&[][..]),
            ),
        };
        let (truth, reason, about) = (Truth::False, "PendingRelease", Wanted::from(&snapshot));
        self.conclude(Outcome {
            condition: RELEASED,
            truth,
            reason,
            message,
            about,
            log,
        });
        if error.is_some() {
            Err(self.failed_early())
        } else {
            Ok(())
        }
    }

    fn spend_retry(&mut self, attempt: Attempt) {
        let count = match attempt {
            Attempt::Install => &mut self.status.install_failures,
            Attempt::Upgrade => &mut self.status.upgrade_failures,
        };
        *count = count.saturating_add(1);
    }

    fn failed_early(&mut self) -> End {
        self.retry_at_interval().unwrap_or_else(|| {
            // An ignored test that could not even run must not leave the release Ready.
            if self.status.conditions.is(READY, Truth::True) {
                let cause = self.status.conditions.message(TEST_SUCCESS).to_owned();
                self.set(READY, Truth::False, "ReconcileError", &cause);
            }
            End::Backoff
        })
    }

    fn after_remediation(&mut self) -> End {
        match self.policy() {
            // The release is gone, so the install settings decide what follows.
            Some(Policy {
                attempt: Attempt::Upgrade,
                remedy: Remedy::Uninstall,
                ..
            }) => self.retry(),
            Some(Policy {
                spent: true,
                retry_interval: None,
                ..
            }) => self.stall(Stall::RetriesExceeded),
            _ => self.retry(),
        }
    }

    fn conclude(&mut self, outcome: Outcome) {
        self.publish(outcome);
        self.summarise();
    }

    fn publish(&mut self, outcome: Outcome) {
        let Outcome {
            condition,
            truth,
            reason,
            mut message,
            about,
            log,
        } = outcome;
        self.set(condition, truth, reason, &message);
        let mut severity = Severity::Info;
        if let Some(log) = log {
            severity = Severity::Error;
            self.status.failures = self.status.failures.saturating_add(1);
            if !log.is_empty() {
                message += "\n\nLast Helm logs:\n\n";
                message += &log[log.len().saturating_sub(LOG_LINES)..].join("\n");
            }
        }
        self.notices.push(Notice {
            severity,
            reason,
            message,
            about: Some(about),
            log: None,
        });
    }
}

fn remediation<'a>(
    [succeeded, failed]: [&'static str; 2],
    start: &str,
    about: Wanted,
    result: &'a JobResult,
    error: Option<&str>,
) -> Outcome<'a> {
    let (truth, reason, message) = match error {
        None => (Truth::True, succeeded, format!("{start} succeeded")),
        Some(error) => (Truth::False, failed, format!("{start} failed: {error}")),
    };
    Outcome {
        condition: REMEDIATED,
        truth,
        reason,
        message,
        about,
        log: error.map(|_| &result.log[..]),
    }
}
