//! What a job has reported, kept so that it can be told again to the next manager.

use std::collections::VecDeque;

use futures::{Stream, StreamExt, stream};
use pinnace_proto::{
    Claim, FailureKind, Hello, JobDone, JobProgress, JobResult, MAX_REPORT_BYTES, Progress, Report,
    report,
};
use prost::Message;
use tokio::sync::watch;

/// Only the latest step shows in a status, so older ones may be lost.
const KEPT_STEPS: usize = 32;
/// Leaves room for the report around the result.
const MAX_RESULT_BYTES: usize = MAX_REPORT_BYTES - 1024;

pub struct Journal {
    claim: Claim,
    steps: VecDeque<Progress>,
    interrupted: bool,
    result: Option<JobResult>,
}

/// How far one session has got.
#[derive(Default)]
struct Cursor {
    job: String,
    step: u64,
    has_result: bool,
}

impl Journal {
    pub fn new(claim: Claim) -> Self {
        Self {
            claim,
            steps: VecDeque::new(),
            interrupted: false,
            result: None,
        }
    }

    pub fn id(&self) -> &str {
        &self.claim.job_id
    }

    pub fn is_running(&self) -> bool {
        self.result.is_none()
    }

    pub fn step(&mut self, mut step: Progress) {
        step.sequence = self.steps.back().map_or(0, |last| last.sequence) + 1;
        if self.steps.len() == KEPT_STEPS {
            self.steps.pop_front();
        }
        self.steps.push_back(step);
    }

    /// The failure to come is no fault of the release's.
    pub fn mark_interrupted(&mut self) {
        self.interrupted = true;
    }

    pub fn finish(&mut self, mut result: JobResult) {
        if let Some(failure) = result.failure.as_mut().filter(|_| self.interrupted) {
            failure.set_kind(FailureKind::Interrupted);
        }
        // The manager would hang up on a larger one each time that it was sent.
        if result.encoded_len() > MAX_RESULT_BYTES {
            result.drifted.iter_mut().for_each(|it| it.patch.clear());
        }
        if result.encoded_len() > MAX_RESULT_BYTES {
            let message = format!("the job's result is over {} MiB", MAX_REPORT_BYTES >> 20);
            result = JobResult::failed(FailureKind::Action, message);
        }
        self.result = Some(result);
    }

    fn next(&self, cursor: &mut Cursor) -> Option<report::Report> {
        let job_id = self.id().to_owned();
        if cursor.job != job_id {
            *cursor = Cursor::default();
            cursor.job.clone_from(&job_id);
        }
        if let Some(step) = self.steps.iter().find(|step| step.sequence > cursor.step) {
            cursor.step = step.sequence;
            let progress = Some(step.clone());
            return Some(report::Report::Progress(JobProgress { job_id, progress }));
        }
        let result = self.result.as_ref().filter(|_| !cursor.has_result)?;
        let result = result.encode_to_vec();
        cursor.has_result = true;
        Some(report::Report::Done(JobDone { job_id, result }))
    }
}

pub fn replay(journal: watch::Receiver<Option<Journal>>) -> impl Stream<Item = Report> {
    let held = journal.borrow().as_ref().map(|held| held.claim.clone());
    let start = (journal, Cursor::default());
    let news = stream::unfold(start, |(mut journal, mut cursor)| async move {
        loop {
            let next = (journal.borrow_and_update().as_ref()).and_then(|it| it.next(&mut cursor));
            match next {
                Some(report) => return Some((report, (journal, cursor))),
                None => journal.changed().await.ok()?,
            }
        }
    });
    let reports = stream::iter([report::Report::Hello(Hello { held })]).chain(news);
    reports.map(|report| Report {
        report: Some(report),
    })
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use pinnace_proto::Drifted;

    use super::*;

    fn journal(id: &str, steps: usize) -> Journal {
        let mut journal = Journal::new(Claim {
            job_id: id.into(),
            ..Claim::default()
        });
        (0..steps).for_each(|_| journal.step(Progress::default()));
        journal
    }

    fn heard(session: &mut (impl Stream<Item = Report> + Unpin)) -> Vec<String> {
        let ready = std::iter::from_fn(|| session.next().now_or_never()??.report);
        let describe = |report| match report {
            report::Report::Hello(it) => format!("hello {:?}", it.held.map(|held| held.job_id)),
            report::Report::Progress(it) => {
                format!("{}{}", it.job_id, it.progress.unwrap().sequence)
            }
            report::Report::Done(it) => format!("{} done", it.job_id),
        };
        ready.map(describe).collect()
    }

    #[test]
    fn each_session_hears_the_held_job_once_from_its_start() {
        let held = watch::Sender::new(Some(journal("a", 2)));
        let mut first = replay(held.subscribe()).boxed();
        assert_eq!(heard(&mut first), ["hello Some(\"a\")", "a1", "a2"]);
        held.send_modify(|it| it.as_mut().unwrap().finish(JobResult::default()));
        assert_eq!(heard(&mut first), ["a done"]);

        let mut second = replay(held.subscribe()).boxed();
        assert_eq!(
            heard(&mut second),
            ["hello Some(\"a\")", "a1", "a2", "a done"]
        );
        held.send_replace(Some(journal("b", 1)));
        assert_eq!(heard(&mut second), ["b1"]);
    }

    #[test]
    fn a_long_job_keeps_its_latest_steps() {
        let steps = journal("a", 1000).steps;
        assert_eq!(
            (steps.len(), steps[KEPT_STEPS - 1].sequence),
            (KEPT_STEPS, 1000)
        );
    }

    #[test]
    fn a_result_too_large_to_send_loses_its_patches_first() {
        let drifted = Drifted {
            patch: "x".repeat(MAX_REPORT_BYTES),
            changes: 1,
            ..Drifted::default()
        };
        let mut journal = journal("a", 0);
        journal.finish(JobResult {
            drifted: vec![drifted],
            ..JobResult::default()
        });
        let result = journal.result.unwrap();
        assert_eq!(
            (result.drifted[0].changes, &*result.drifted[0].patch),
            (1, "")
        );
        assert!(result.failure.is_none());
    }
}
