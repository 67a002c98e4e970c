//! The job that the runner holds: running it, stopping it, and keeping what it reported.

mod journal;

use std::{sync::Arc, time::Duration};

use anyhow::anyhow;
use futures::{FutureExt, Stream};
use pinnace_proto::{Assignment, Failure, Job, Progress, Report, job::Action};
use tokio::sync::watch;

use crate::{
    actions::{Actions, Host, Stop},
    link::{ChartError, Charts},
    masks::Masks,
};
use journal::Journal;

/// A job that takes longer than this to stop is stuck, and only an exit will end it.
const STOP_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub struct Work {
    actions: Arc<Actions>,
    charts: Charts,
    masks: Masks,
    journal: watch::Sender<Option<Journal>>,
    /// Stops the current job. Once it is `Interrupted`, it stays so.
    stop: watch::Sender<Option<Stop>>,
    /// Why the runner must exit at once.
    broken: watch::Sender<Option<&'static str>>,
}

impl Work {
    pub fn new(actions: Actions, charts: Charts, masks: Masks) -> Self {
        Self {
            actions: actions.into(),
            charts,
            masks,
            journal: watch::Sender::new(None),
            stop: watch::Sender::new(None),
            broken: watch::Sender::new(None),
        }
    }

    /// A hello, all that has been reported of the held job, and then whatever happens next.
    pub fn reports(&self) -> impl Stream<Item = Report> + use<> {
        journal::replay(self.journal.subscribe())
    }

    pub fn start(&self, assignment: Assignment) {
        let claim = assignment.claim.unwrap_or_default();
        let is_busy = |held: &Journal| held.is_running() || held.id() == claim.job_id;
        if self.journal.borrow().as_ref().is_some_and(is_busy) {
            return;
        }
        let job = assignment.job.unwrap_or_default();
        self.masks.reset(&job.secrets);
        self.journal.send_replace(Some(Journal::new(claim)));
        (self.stop).send_modify(|stop| *stop = stop.filter(|it| matches!(it, Stop::Interrupted)));
        let (reporter, masks, fetcher) = (self.clone(), self.masks.clone(), self.clone());
        let host = Host {
            fetch_chart: Box::new(move |digest| fetcher.clone().fetch_chart(digest).boxed()),
            progress: Arc::new(move |step| reporter.report(step)),
            secrets: Arc::new(move |secrets| masks.add(secrets)),
            stop: self.stop.subscribe(),
            writer_labels: assignment.writer_labels,
            schema_hosts: assignment.schema_hosts.map(|list| list.hosts),
        };
        tokio::spawn(self.clone().oversee(job, host));
    }

    async fn oversee(self, job: Job, host: Host) {
        let owner = job.target.as_ref().and_then(|it| it.owner.as_ref());
        let release = owner.map(|owner| format!("{}/{}", owner.namespace, owner.name));
        let action = job.action.as_ref().map(Action::name);
        tracing::info!(release, action, "starting");
        let (actions, mut stop) = (self.actions.clone(), host.stop.clone());
        let running = tokio::spawn(async move { actions.run(job, host).await });
        let overdue = async {
            let _stopped = stop.wait_for(Option::is_some).await.is_ok();
            tokio::time::sleep(STOP_TIMEOUT).await;
        };
        let finished = tokio::select! {
            finished = running => finished.map_err(|_| "the job crashed"),
            () = overdue => Err("the job did not stop when told to"),
        };
        match finished {
            Ok(mut result) => {
                result.failure.iter_mut().for_each(advise);
                result.texts_mut().for_each(|text| self.masks.clean(text));
                let error = result.failure.as_ref().map(|failure| &failure.message);
                tracing::info!(release, error, millis = result.duration_millis, "finished");
                self.write(|journal| journal.finish(result));
            }
            Err(why) => self.broken.send_modify(|broken| *broken = Some(why)),
        }
    }

    async fn fetch_chart(self, digest: String) -> Result<Vec<u8>, String> {
        self.charts.clone().fetch(digest).await.map_err(|error| {
            if let ChartError::Unavailable(_) = error {
                self.write(Journal::mark_interrupted);
            }
            error.to_string()
        })
    }

    fn report(&self, mut step: Progress) {
        self.masks.clean(&mut step.message);
        self.write(|journal| journal.step(step));
    }

    fn write(&self, change: impl FnOnce(&mut Journal)) {
        (self.journal).send_if_modified(|journal| journal.as_mut().map(change).is_some());
    }

    pub fn cancel(&self, job: &str) {
        if (self.journal.borrow().as_ref()).is_some_and(|held| held.id() == job) {
            (self.stop).send_modify(|stop| *stop = stop.or(Some(Stop::Cancelled)));
        }
    }

    /// Stops the current job, and any that comes after it.
    pub fn interrupt(&self) {
        self.stop.send_replace(Some(Stop::Interrupted));
    }

    pub fn forget(&self, job: &str) {
        let is_settled = |held: &mut Journal| held.id() == job && !held.is_running();
        (self.journal).send_if_modified(|journal| journal.take_if(is_settled).is_some());
    }

    pub fn is_idle(&self) -> bool {
        self.journal.borrow().is_none()
    }

    /// Returns once no job is running.
    pub async fn ended(&self) {
        let has_ended = |held: &Option<Journal>| !held.as_ref().is_some_and(Journal::is_running);
        drop(self.journal.subscribe().wait_for(has_ended).await);
    }

    /// Returns once no result is left to deliver.
    pub async fn acknowledged(&self) {
        drop(self.journal.subscribe().wait_for(Option::is_none).await);
    }

    /// Returns if a job has left the runner in no state to go on.
    pub async fn broken(&self) -> anyhow::Error {
        let mut broken = self.broken.subscribe();
        let why = broken.wait_for(Option::is_some).await.ok();
        anyhow!(why.and_then(|why| *why).unwrap_or_default())
    }
}

/// Adds what an administrator can change about a refusal, which those who refuse do not know, and
/// where any details are.
fn advise(failure: &mut Failure) {
    const ADVICE: [(&str, &str); 2] = [
        (
            "is forbidden: User \"system:serviceaccount:",
            "The release acts as that service account: an administrator can grant it the right, \
             or spec.serviceAccountName can name another.",
        ),
        (
            "is not among the allowed hosts",
            "An administrator can add the host to the RunnerClass's schemaHosts.",
        ),
    ];
    if let Some((_, advice)) = ADVICE
        .iter()
        .find(|(sign, _)| failure.whole().contains(sign))
    {
        failure.message = format!("{}\n{advice}", failure.message.trim_end());
    }
    if !failure.details.is_empty() {
        let pointer =
            "The details may quote values, so only `pinnace status` and `pinnace logs` show them.";
        failure.message = format!("{}\n{pointer}", failure.message.trim_end());
    }
}
