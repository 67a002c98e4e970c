//! Frees a release whose writer is gone.

use std::time::Duration;

use pinnace_record::Status;

use crate::error::{Error, Result};
use crate::revision::Revision;
use crate::session::Session;

impl Session {
    /// Marks a pending or uninstalling revision failed, and leaves any other as it is. The caller
    /// must know that its writer has stopped.
    pub async fn unlock(&self, version: u64) -> Result<()> {
        let stored = self.interruptible(self.storage.get(version)).await?;
        let stored =
            stored.ok_or_else(|| Error::NotFound(format!("release has no {version} version")))?;
        let status = stored.release.info.status;
        if !status.is_pending() && status != Status::Uninstalling {
            return Ok(());
        }
        let description = format!("Release unlocked from stale '{status}' state");
        Revision::open(self, stored, Duration::ZERO)
            .finish(Status::Failed, description)
            .await
    }
}
