//! Where runners come from: the fleet or, in the simulation, a script.

use std::{collections::BTreeMap, fs::File};

use futures::{FutureExt, future::BoxFuture};
use pinnace_fleet::{
    Fence, Fleet, JobEvent, ObjectRef, Reservation, ReservationError, ReservationRequest,
    RunningJob,
};
use pinnace_proto::Job;
use tokio::sync::watch;

/// A job that nobody follows, and its context.
pub type ParkedJob = (Box<dyn PoolJob>, Vec<u8>);

/// As [`Fleet`].
pub trait RunnerPool: Send + Sync {
    /// `delay` is told what holds the request up.
    fn reserve<'a>(
        &'a self,
        request: ReservationRequest,
        delay: &'a watch::Sender<String>,
    ) -> BoxFuture<'a, Result<Box<dyn PoolRunner>, ReservationError>>;

    fn resume(&self, object: ObjectRef) -> BoxFuture<'_, Option<ParkedJob>>;

    fn fence(&self, labels: &BTreeMap<String, String>) -> BoxFuture<'_, Fence>;
}

/// As [`Reservation`].
pub trait PoolRunner: Send + Sync {
    fn name(&self) -> &str;
    fn start(&mut self, job: Job, archive: Option<File>) -> Box<dyn PoolJob>;
}

/// As [`RunningJob`].
pub trait PoolJob: Send + Sync {
    fn runner(&self) -> &str;
    fn next(&mut self) -> BoxFuture<'_, JobEvent>;
    fn cancel(&self);
    fn acknowledge(self: Box<Self>);
}

impl RunnerPool for Fleet {
    fn reserve<'a>(
        &'a self,
        request: ReservationRequest,
        delay: &'a watch::Sender<String>,
    ) -> BoxFuture<'a, Result<Box<dyn PoolRunner>, ReservationError>> {
        let reserved = Self::reserve(self, request, |line| drop(delay.send_replace(line.into())));
        async { Ok(Box::new(reserved.await?) as Box<dyn PoolRunner>) }.boxed()
    }

    fn resume(&self, object: ObjectRef) -> BoxFuture<'_, Option<ParkedJob>> {
        async move {
            let (job, context) = Self::resume(self, &object).await?;
            Some((Box::new(job) as Box<dyn PoolJob>, context))
        }
        .boxed()
    }

    fn fence(&self, labels: &BTreeMap<String, String>) -> BoxFuture<'_, Fence> {
        Self::fence(self, labels)
    }
}

impl PoolRunner for Reservation {
    fn name(&self) -> &str {
        self.runner()
    }

    fn start(&mut self, job: Job, archive: Option<File>) -> Box<dyn PoolJob> {
        Box::new(Self::start(self, job, archive))
    }
}

impl PoolJob for RunningJob {
    fn runner(&self) -> &str {
        Self::runner(self)
    }

    fn next(&mut self) -> BoxFuture<'_, JobEvent> {
        Self::next(self).boxed()
    }

    fn cancel(&self) {
        Self::cancel(self);
    }

    fn acknowledge(self: Box<Self>) {
        Self::acknowledge(*self);
    }
}
