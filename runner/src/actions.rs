//! Turns a job into calls to the Helm engine, and what came of them into a result.
//!
//! Nothing here is redacted: the host is told every secret, and masks what leaves the process.

mod cache;
mod outcome;
mod reporter;
mod transcript;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::BoxFuture;
use pinnace_chart::Chart;
use pinnace_job::{failure, of_error, plan, request};
use pinnace_proto::job::Action;
use pinnace_proto::{Expectation, Failure, FailureKind, Job, JobResult, Progress};
use pinnace_release::{Derived, Desired, Session, TestFilter};
use tokio::sync::watch;

pub use pinnace_release::Stop;

use cache::{Charts, Clusters};
use reporter::Reporter;

/// Gets a chart archive by its digest, and verifies it.
pub type FetchChart = dyn Fn(String) -> BoxFuture<'static, Result<Vec<u8>, String>> + Send + Sync;

/// What a job needs from the runner around it.
pub struct Host {
    /// Called only for a chart that is not cached.
    pub fetch_chart: Box<FetchChart>,
    /// Told each new step, unnumbered. It must not block.
    pub progress: Arc<dyn Fn(Progress) + Send + Sync>,
    /// Told the data of every Secret that the job handles, before anything could quote it.
    pub secrets: Arc<dyn Fn(Vec<String>) + Send + Sync>,
    /// Stops the job, which then marks its record failed. Dropping its future would not.
    pub stop: watch::Receiver<Option<Stop>>,
    /// Put on the record while the job works on it.
    pub writer_labels: BTreeMap<String, String>,
    /// The only hosts from which a values schema may fetch another; `None` for any.
    pub schema_hosts: Option<Vec<String>>,
}

/// Runs jobs, and keeps parsed charts and clients from one to the next.
pub struct Actions {
    charts: Charts,
    clusters: Clusters,
}

impl Actions {
    /// `local` reaches the runner's own cluster, if it has any rights there.
    pub fn new(local: Option<kube::Config>) -> Self {
        Self {
            charts: Charts::default(),
            clusters: Clusters::new(local),
        }
    }

    /// Runs a job to its end.
    pub async fn run(&self, job: Job, host: Host) -> JobResult {
        let started = Instant::now();
        let reporter = Arc::new(Reporter::new(&host));
        let mut result = match self.open(&job, &host, reporter.clone()).await {
            Ok(session) => Box::pin(self.conclude(&session, &job, &host)).await,
            Err(failure) => JobResult {
                failure: Some(failure),
                ..JobResult::default()
            },
        };
        result.log = reporter.last_lines();
        (result.transcript, result.quoted_log) = reporter.transcripts();
        result.duration_millis = started.elapsed().as_millis().try_into().unwrap_or(u64::MAX);
        result
    }

    async fn open(
        &self,
        job: &Job,
        host: &Host,
        reporter: Arc<Reporter>,
    ) -> Result<Session, Failure> {
        let cluster = self.clusters.get(job.remote.as_ref()).await?;
        let target = request::target(job, host.writer_labels.clone());
        Session::open(&cluster, target, reporter, host.stop.clone())
            .await
            .map_err(of_error)
    }

    async fn conclude(&self, session: &Session, job: &Job, host: &Host) -> JobResult {
        let mut result = JobResult::default();
        result.failure = self.act(session, job, host, &mut result).await.err();
        let lost = result
            .failure
            .as_ref()
            .is_some_and(|failure| failure.kind() == FailureKind::Conflict);
        if let Err(error) = outcome::describe(session, job, lost, &mut result).await {
            result.failure.get_or_insert_with(|| of_error(error));
        }
        result
    }

    async fn act(
        &self,
        session: &Session,
        job: &Job,
        host: &Host,
        result: &mut JobResult,
    ) -> Result<(), Failure> {
        check_expectation(session, job).await?;
        let unknown = || {
            failure(
                FailureKind::Action,
                "this runner does not know the job's action",
            )
        };
        let done = match job.action.as_ref().ok_or_else(unknown)? {
            Action::Inspect(_) => Ok(()),
            Action::Install(install) => {
                let execution = request::execution(install.execution.as_ref())?;
                let desired = self.desired(install.desired.as_ref(), job, host).await?;
                let options = pinnace_release::Install {
                    create_namespace: install.create_namespace,
                };
                session.install(desired, &execution, options).await
            }
            Action::Upgrade(upgrade) => {
                let execution = request::execution(upgrade.execution.as_ref())?;
                let desired = self.desired(upgrade.desired.as_ref(), job, host).await?;
                let options = pinnace_release::Upgrade {
                    preserve_values: upgrade.preserve_values,
                };
                session.upgrade(desired, &execution, options).await
            }
            Action::Resume(resume) => {
                let execution = request::execution(resume.execution.as_ref())?;
                let desired = self
                    .desired_if_any(resume.desired.as_ref(), job, host)
                    .await?;
                session.resume(desired, &execution).await
            }
            Action::Rollback(rollback) => {
                let execution = request::execution(rollback.execution.as_ref())?;
                session.rollback(rollback.version, &execution).await
            }
            Action::Test(test) => {
                let filter = TestFilter {
                    include: test.include.clone(),
                    exclude: test.exclude.clone(),
                };
                session
                    .test(&filter, Duration::from_millis(test.timeout_millis))
                    .await
            }
            Action::Uninstall(uninstall) => {
                let execution = request::execution(uninstall.execution.as_ref())?;
                if !uninstall.next_chart_digest.is_empty() {
                    self.chart(&uninstall.next_chart_digest, host).await?;
                }
                session
                    .uninstall(&execution, request::uninstall(uninstall))
                    .await
            }
            Action::Plan(change) => {
                let desired = self.desired_if_any(change.desired(), job, host).await?;
                let preview = plan::preview(session, change, desired, &job.secrets, &*host.secrets);
                // It goes into a Secret.
                let outline = plan::outline(Box::pin(preview).await?, &Derived::default());
                plan::abridge(result.outline.insert(outline));
                Ok(())
            }
            Action::Unlock(unlock) => session.unlock(unlock.version).await,
            Action::Drift(drift) => {
                let found = session.drift(&request::drift(drift, job)).await;
                found
                    .map(|found| result.drifted = found.into_iter().map(outcome::drifted).collect())
            }
        };
        done.map_err(of_error)
    }

    async fn desired(
        &self,
        desired: Option<&pinnace_proto::Desired>,
        job: &Job,
        host: &Host,
    ) -> Result<Desired, Failure> {
        let desired = self.desired_if_any(desired, job, host).await?;
        desired.ok_or_else(|| failure(FailureKind::Action, "the job names no chart"))
    }

    async fn desired_if_any(
        &self,
        desired: Option<&pinnace_proto::Desired>,
        job: &Job,
        host: &Host,
    ) -> Result<Option<Desired>, Failure> {
        let Some(desired) = desired else {
            return Ok(None);
        };
        let chart = self.chart(&desired.chart_digest, host).await?;
        request::desired(chart, desired, job, host.schema_hosts.clone()).map(Some)
    }

    async fn chart(&self, digest: &str, host: &Host) -> Result<Chart, Failure> {
        let mut stop = host.stop.clone();
        let stopped = async {
            stop.wait_for(Option::is_some)
                .await
                .ok()
                .and_then(|reason| *reason)
        };
        tokio::select! {
            chart = self.charts.get(digest, &host.fetch_chart) => chart,
            Some(reason) = stopped => Err(of_error(pinnace_release::Error::Stopped(reason))),
        }
    }
}

/// Keeps a job that was slow to start from acting on what another writer has made meanwhile.
async fn check_expectation(session: &Session, job: &Job) -> Result<(), Failure> {
    let Some(expected) = &job.expected else {
        return Ok(());
    };
    // The record counts and not its labels, which people edit to free a stuck release.
    let newest = match session.history().last() {
        Some((version, _)) => session.record(*version).await.map_err(of_error)?,
        None => None,
    };
    let found = newest.map_or_else(Expectation::default, |stored| Expectation {
        version: stored.release.version,
        status: stored.release.info.status.to_string(),
    });
    if *expected != found {
        let message = "another writer has changed the release since this was decided on";
        return Err(failure(FailureKind::Conflict, message));
    }
    Ok(())
}
