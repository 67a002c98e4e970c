//! Fetches a job's chart archive from the manager, and verifies it.

use std::time::Duration;

use pinnace_proto::ChartRequest;
use pinnace_record::{Digest, DigestError};
use tokio::sync::watch;
use tonic::Status;

use super::Client;

/// How long a job waits for a manager to fetch its chart from.
const PATIENCE: Duration = Duration::from_mins(1);

#[derive(Clone)]
pub struct Charts(watch::Receiver<Option<Client>>);

#[derive(Debug, thiserror::Error)]
pub enum ChartError {
    /// No fault of the chart's: the manager went away, and the next has no such job.
    #[error("cannot fetch the chart from the manager: {}", .0.message())]
    Unavailable(#[from] Status),
    #[error("the chart archive is damaged: {0}")]
    Digest(#[from] DigestError),
}

impl Charts {
    pub(super) fn new(connected: watch::Receiver<Option<Client>>) -> Self {
        Self(connected)
    }

    pub async fn fetch(mut self, digest: String) -> Result<Vec<u8>, ChartError> {
        let expected: Digest = digest.parse()?;
        let connected = async { self.0.wait_for(Option::is_some).await.ok()?.clone() };
        let client = tokio::time::timeout(PATIENCE, connected)
            .await
            .ok()
            .flatten();
        let mut client = client.ok_or_else(|| Status::unavailable("it is out of reach"))?;
        let mut chunks = client
            .fetch_chart(ChartRequest { digest })
            .await?
            .into_inner();
        let mut archive = Vec::new();
        while let Some(chunk) = chunks.message().await? {
            archive.extend(chunk.data);
        }
        expected.verify(&archive)?;
        Ok(archive)
    }
}
