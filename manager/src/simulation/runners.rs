//! Runners that keep Helm's records as the engine does, and fail when the values say `bad`.

use std::{
    collections::{BTreeMap, HashMap},
    fs::File,
    sync::Arc,
    time::Duration,
};

use futures::{FutureExt, future::BoxFuture};
use parking_lot::Mutex;
use pinnace_client::Key;
use pinnace_fleet::{
    Fence, JobEvent, Loss, LossCause, ObjectRef, ReservationError, ReservationRequest, StartCause,
};
use pinnace_proto::{
    Expectation, FailureKind, Job, JobResult, Outline, Phase, Progress, Record, Storage,
    job::Action,
};
use pinnace_record::{
    Algorithm, UNFINISHED_LABEL, Unfinished, Work, config_digest, owner_labels, secret_name,
};
use serde_json::{Value, json};
use tokio::{sync::watch, time::Instant};

use super::{api_server::ApiServer, dice::Dice};
use crate::control::{ParkedJob, PoolJob, PoolRunner, RunnerPool};

/// The label that names a record's writer by its place in [`Runners::jobs`].
const WRITER: &str = "writer";
/// The description of a revision that cannot succeed.
const BAD: &str = "bad";

pub struct Runners {
    dice: Arc<Dice>,
    api: Arc<ApiServer>,
    /// Newest first.
    pub records: Mutex<HashMap<Key, Vec<Record>>>,
    pub jobs: Mutex<Vec<Arc<Started>>>,
    /// Each reservation holds a reference.
    pub reservations: Arc<()>,
}

pub struct Started {
    pub at: Instant,
    pub shard: &'static str,
    pub object: ObjectRef,
    pub job: Job,
    pub state: watch::Sender<JobState>,
}

#[derive(Default)]
pub struct JobState {
    pub end: Option<JobEvent>,
    waiting: bool,
    cancelled: bool,
    followed: bool,
    acknowledged: bool,
}

impl Started {
    pub fn action(&self) -> &'static str {
        self.job.action.as_ref().map_or("", Action::name)
    }

    fn key(&self) -> Key {
        Key::new(&self.object.namespace, &self.object.name)
    }
}

/// One shard's view of the runners.
pub struct Pool(pub Arc<Runners>, pub &'static str);

struct Reserved {
    pool: Pool,
    object: ObjectRef,
    _counted: Arc<()>,
}

struct Following {
    started: Arc<Started>,
    told_of_wait: bool,
}

impl RunnerPool for Pool {
    fn reserve<'a>(
        &'a self,
        request: ReservationRequest,
        delay: &'a watch::Sender<String>,
    ) -> BoxFuture<'a, Result<Box<dyn PoolRunner>, ReservationError>> {
        async move {
            let Self(runners, shard) = self;
            if runners.dice.pick(&[true, false]) {
                delay.send_replace("waiting for a runner".to_owned());
                runners.dice.delay(&[100, 2000, 20_000]).await;
            }
            if runners.dice.strikes(20) {
                let (cause, message) = (StartCause::Quota, "exceeded quota".to_owned());
                return Err(ReservationError::Start { cause, message });
            }
            Ok(Box::new(Reserved {
                pool: Self(Arc::clone(runners), shard),
                object: request.release,
                _counted: Arc::clone(&runners.reservations),
            }) as Box<dyn PoolRunner>)
        }
        .boxed()
    }

    fn resume(&self, object: ObjectRef) -> BoxFuture<'_, Option<ParkedJob>> {
        let is_parked = |started: &&Arc<Started>| {
            let state = started.state.borrow();
            let is_over = state.acknowledged
                || matches!(started.action(), "inspect" | "unlock" | "plan")
                || matches!(state.end, Some(JobEvent::Lost(_)));
            (started.shard, &started.object.uid) == (self.1, &object.uid)
                && !is_over
                && !state.followed
        };
        let jobs = self.0.jobs.lock();
        let parked = jobs.iter().find(is_parked);
        std::future::ready(parked.map(|it| (follow(it), it.job.context.clone()))).boxed()
    }

    fn fence(&self, labels: &BTreeMap<String, String>) -> BoxFuture<'_, Fence> {
        let writer = &self.0.jobs.lock()[labels[WRITER].parse::<usize>().unwrap()];
        let running = Fence::Running {
            recheck_after: Duration::from_secs(2),
            who: "runner".to_owned(),
        };
        let has_ended = writer.state.borrow().end.is_some();
        std::future::ready(if has_ended { Fence::Stopped } else { running }).boxed()
    }
}

impl PoolRunner for Reserved {
    fn name(&self) -> &'static str {
        "runner"
    }

    fn start(&mut self, job: Job, archive: Option<File>) -> Box<dyn PoolJob> {
        let Pool(runners, shard) = &self.pool;
        let wants_chart = job.action.as_ref().and_then(Action::chart_digest).is_some();
        assert_eq!(archive.is_some(), wants_chart);
        let started = Arc::new(Started {
            at: Instant::now(),
            shard,
            object: self.object.clone(),
            job,
            state: watch::Sender::default(),
        });
        let mut jobs = runners.jobs.lock();
        tokio::spawn(Arc::clone(runners).run(Arc::clone(&started), jobs.len()));
        jobs.push(Arc::clone(&started));
        follow(&started)
    }
}

fn follow(started: &Arc<Started>) -> Box<dyn PoolJob> {
    started.state.send_modify(|state| state.followed = true);
    Box::new(Following {
        started: Arc::clone(started),
        told_of_wait: false,
    })
}

impl PoolJob for Following {
    fn runner(&self) -> &'static str {
        "runner"
    }

    fn next(&mut self) -> BoxFuture<'_, JobEvent> {
        async move {
            let (mut state, told) = (self.started.state.subscribe(), self.told_of_wait);
            let news = state.wait_for(|state| state.end.is_some() || (state.waiting && !told));
            let end = news.await.unwrap().end.clone();
            self.told_of_wait = true;
            end.unwrap_or(JobEvent::Progress(Progress {
                phase: Phase::Waiting.into(),
                ..Progress::default()
            }))
        }
        .boxed()
    }

    fn cancel(&self) {
        (self.started.state).send_modify(|state| state.cancelled = true);
    }

    fn acknowledge(self: Box<Self>) {
        (self.started.state).send_modify(|state| state.acknowledged = true);
    }
}

impl Drop for Following {
    fn drop(&mut self) {
        (self.started.state).send_modify(|state| state.followed = false);
    }
}

/// Why a job has not succeeded. `None` is the loss of its runner.
type Failure = Option<FailureKind>;

impl Runners {
    pub fn new(dice: &Arc<Dice>, api: &Arc<ApiServer>) -> Arc<Self> {
        Arc::new(Self {
            dice: Arc::clone(dice),
            api: Arc::clone(api),
            records: Mutex::default(),
            jobs: Mutex::default(),
            reservations: Arc::default(),
        })
    }

    pub fn history(&self, key: &Key) -> Vec<Record> {
        self.records.lock().get(key).cloned().unwrap_or_default()
    }

    async fn run(self: Arc<Self>, started: Arc<Started>, id: usize) {
        self.dice.delay(&[20, 200]).await;
        let mut written = Vec::new();
        let outcome = self.act(&started, id, &mut written).await;
        let end = if outcome == Err(None) {
            let (cause, message) = (LossCause::Evicted, "evicted".to_owned());
            JobEvent::Lost(Loss { cause, message })
        } else {
            let failure = outcome.err().flatten();
            JobEvent::Done(Box::new(JobResult {
                storage: Some(Storage {
                    records: self.history(&started.key()),
                }),
                outline: Some(Outline::default()),
                written,
                ..failure.map_or_else(JobResult::default, |kind| JobResult::failed(kind, "failed"))
            }))
        };
        started.state.send_modify(|state| state.end = Some(end));
    }

    async fn act(
        &self,
        started: &Started,
        id: usize,
        written: &mut Vec<Record>,
    ) -> Result<(), Failure> {
        if self.dice.strikes(5) {
            return Err(None);
        }
        let history = self.history(&started.key());
        let found = Expectation::of(history.first());
        if (started.job.expected.as_ref()).is_some_and(|expected| *expected != found) {
            return Err(Some(FailureKind::Conflict));
        }
        let newest = history.first().cloned().ok_or(Some(FailureKind::NotFound));
        let action = started.job.action.as_ref().unwrap();
        let next = |record: Record| Record {
            version: history.first().map_or(1, |newest| newest.version + 1),
            ..record
        };
        let (mut record, work) = match action {
            Action::Inspect(_) | Action::Plan(_) => return Ok(()),
            Action::Unlock(unlock) => {
                let locked =
                    |it: &Record| it.version == unlock.version && it.status == "pending-upgrade";
                let pending = newest.ok().filter(locked);
                written.extend(pending.map(|record| self.store(record, "failed")));
                return Ok(());
            }
            Action::Uninstall(_) => (newest?, Work::Uninstall),
            _ if history
                .first()
                .is_some_and(|it| it.status == "pending-upgrade") =>
            {
                return Err(Some(FailureKind::Conflict));
            }
            Action::Install(_) if newest.is_ok() => return Err(Some(FailureKind::Conflict)),
            Action::Install(_) => (next(render(started)), Work::Install),
            Action::Upgrade(_) => (newest.map(|_| next(render(started)))?, Work::Upgrade),
            Action::Rollback(rollback) => {
                let target = history.iter().find(|it| it.version == rollback.version);
                let target = target.cloned().ok_or(Some(FailureKind::NotFound))?;
                (next(target), Work::Rollback(rollback.version))
            }
            Action::Resume(_) => {
                let newest = newest?;
                let left = Unfinished::of(&newest.labels, newest.version);
                (newest, left.ok_or(Some(FailureKind::Conflict))?.work)
            }
            Action::Test(_) | Action::Drift(_) => panic!("no spec asks for {}", action.name()),
        };
        if !matches!(action, Action::Resume(_)) {
            let unfinished = Unfinished {
                work,
                version: record.version,
                steps_done: 0,
                note: started.job.target.as_ref().unwrap().note.clone(),
            };
            (record.labels).insert(UNFINISHED_LABEL.to_owned(), unfinished.to_string());
        }
        record.labels.insert(WRITER.to_owned(), id.to_string());
        self.work_on(started, record, work, written).await
    }

    async fn work_on(
        &self,
        started: &Started,
        record: Record,
        work: Work,
        written: &mut Vec<Record>,
    ) -> Result<(), Failure> {
        let (key, removes) = (started.key(), work == Work::Uninstall);
        let mut record = self.store(
            record,
            if removes {
                "uninstalling"
            } else {
                "pending-upgrade"
            },
        );
        started.state.send_modify(|state| state.waiting = true);
        let mut state = started.state.subscribe();
        let cancelled = tokio::select! {
            biased;
            _ = state.wait_for(|state| state.cancelled) => true,
            () = self.dice.delay(&[50, 2000, 20_000]) => false,
        };
        if self.dice.strikes(10) {
            return Err(None);
        }
        if !removes && self.dice.strikes(10) {
            written.push(self.store(record, "failed"));
            return Err(Some(FailureKind::Interrupted));
        }
        record.labels.remove(UNFINISHED_LABEL);
        if removes {
            for gone in self.records.lock().remove(&key).unwrap_or_default() {
                let secret = Key::new(&key.namespace, &secret_name(&key.name, gone.version));
                self.api.patch("secrets", &secret, &Value::Null);
            }
            record.status = "uninstalled".to_owned();
            written.push(record);
            return Ok(());
        }
        if cancelled || record.description == BAD {
            written.push(self.store(record, "failed"));
            return Err(Some(if cancelled {
                FailureKind::Cancelled
            } else {
                FailureKind::Action
            }));
        }
        let deployed = self
            .history(&key)
            .into_iter()
            .filter(|it| it.status == "deployed");
        written.extend(deployed.map(|older| self.store(older, "superseded")));
        written.insert(0, self.store(record, "deployed"));
        Ok(())
    }

    fn store(&self, mut record: Record, status: &str) -> Record {
        record.status = status.to_owned();
        record.digest = format!(
            "sha256:{}-{status}-{}",
            record.version, record.config_digest
        );
        let secret = Key::new(
            &record.namespace,
            &secret_name(&record.name, record.version),
        );
        let unfinished = record.labels.get(UNFINISHED_LABEL);
        let labels = json!({"owner": "helm", "status": status, UNFINISHED_LABEL: unfinished});
        let stored = (self.api).patch("secrets", &secret, &json!({"metadata": {"labels": labels}}));
        record.resource_version = stored["metadata"]["resourceVersion"]
            .as_str()
            .unwrap()
            .into();
        let mut records = self.records.lock();
        let history = records
            .entry(Key::new(&record.namespace, &record.name))
            .or_default();
        history.retain(|other| other.version != record.version);
        history.push(record.clone());
        history.sort_by_key(|record| std::cmp::Reverse(record.version));
        record
    }
}

fn render(started: &Started) -> Record {
    let desired = started.job.action.as_ref().and_then(Action::desired);
    let values: serde_json::Map<_, _> = serde_json::from_slice(&desired.unwrap().values).unwrap();
    let Key { namespace, name } = started.key();
    Record {
        labels: owner_labels(&namespace, &name),
        name,
        namespace,
        config_digest: config_digest(Algorithm::Sha256, &values).to_string(),
        chart_name: "app".to_owned(),
        chart_version: "1.0.0".to_owned(),
        description: if values[BAD] == true { BAD } else { "" }.to_owned(),
        ..Record::default()
    }
}
