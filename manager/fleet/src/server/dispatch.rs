//! The calls of a runner that has a certificate. Each acts on the runner that it names.

use std::{fs::File, os::unix::fs::FileExt, sync::Arc};

use futures::{StreamExt, stream, stream::BoxStream};
use pinnace_proto::{
    ChartChunk, ChartRequest, Credentials, FailureKind, JobDone, JobProgress, JobResult, Order,
    RenewRequest, Report, RunnerIdentity, dispatch_server::Dispatch, report,
    tls::HANDSHAKE_TIMEOUT,
};
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Request, Response, Status, Streaming};

use super::{Service, throttle::Throttle};
use crate::{Shared, enrol};

const CHUNK_BYTES: usize = 256 << 10;

#[tonic::async_trait]
impl Dispatch for Service {
    type AttachStream = ReceiverStream<Result<Order, Status>>;
    type FetchChartStream = BoxStream<'static, Result<ChartChunk, Status>>;

    async fn renew(&self, request: Request<RenewRequest>) -> Result<Response<Credentials>, Status> {
        let runner = caller(&request)?;
        if !self.0.roster().has(&runner.name) {
            return Err(Status::permission_denied("this runner is no longer wanted"));
        }
        let credentials = enrol::credentials(&self.0, &runner, &request.get_ref().public_key);
        credentials.await.map(Response::new)
    }

    async fn attach(
        &self,
        request: Request<Streaming<Report>>,
    ) -> Result<Response<Self::AttachStream>, Status> {
        let runner = caller(&request)?;
        let mut reports = request.into_inner();
        let first = tokio::time::timeout(HANDSHAKE_TIMEOUT, reports.message()).await;
        let first = first.unwrap_or(Ok(None))?.and_then(|first| first.report);
        let Some(report::Report::Hello(hello)) = first else {
            return Err(Status::invalid_argument("a session opens with a hello"));
        };
        let trust = self.0.trust();
        let held = hello.held.filter(|it| trust.is_sealed(&runner.name, it));
        let session = self.0.roster().attach(&runner, held)?;
        let shared = self.0.clone();
        tokio::spawn(async move {
            tokio::select! {
                () = read_reports(&shared, &runner.name, reports) => {}
                () = session.closed.cancelled() => {}
                () = shared.shutdown.cancelled() => {}
            }
            shared.roster().detach(&runner.name, session.id);
        });
        Ok(Response::new(ReceiverStream::new(session.orders)))
    }

    async fn fetch_chart(
        &self,
        request: Request<ChartRequest>,
    ) -> Result<Response<Self::FetchChartStream>, Status> {
        let runner = caller(&request)?;
        let chart = (self.0.roster()).chart(&runner.name, &request.get_ref().digest);
        let chart = chart.ok_or_else(|| Status::not_found("the runner's job has no such chart"))?;
        let chunks = stream::try_unfold(0, move |offset| read_chunk(chart.clone(), offset));
        Ok(Response::new(chunks.boxed()))
    }
}

fn caller<T>(request: &Request<T>) -> Result<RunnerIdentity, Status> {
    let chain = request.peer_certs().unwrap_or_default();
    let certificate = chain.first().map_or(&[][..], |certificate| certificate);
    let identity = RunnerIdentity::from_certificate(certificate);
    identity.map_err(|error| Status::permission_denied(error.to_string()))
}

async fn read_reports(shared: &Shared, runner: &str, mut reports: Streaming<Report>) {
    let mut throttle = Throttle::new();
    while let Ok(Some(Report { report })) = reports.message().await {
        throttle
            .admit(report.as_ref().map_or(0, report::Report::encoded_len))
            .await;
        match report {
            Some(report::Report::Progress(JobProgress { job_id, progress })) => {
                (shared.roster()).progress(runner, &job_id, progress.unwrap_or_default());
            }
            Some(report::Report::Done(JobDone { job_id, result })) => {
                let result = JobResult::decode_bounded(&result)
                    .unwrap_or_else(|it| JobResult::failed(FailureKind::Action, it.to_string()));
                shared.roster().done(runner, &job_id, result);
            }
            // A runner of another version may have more to say.
            _ => {}
        }
    }
}

/// The chunk at `offset`, and the offset of the next.
async fn read_chunk(chart: Arc<File>, offset: u64) -> Result<Option<(ChartChunk, u64)>, Status> {
    let read = tokio::task::spawn_blocking(move || {
        let mut data = vec![0; CHUNK_BYTES];
        let length = chart.read_at(&mut data, offset)?;
        data.truncate(length);
        Ok((length > 0).then_some((ChartChunk { data }, offset + length as u64)))
    });
    read.await.map_err(std::io::Error::other)?
}
