//! Runs a release's test hooks.

use std::time::Duration;

use pinnace_record::{HookEvent, Work};

use super::deploy::{is_server_side, refuse_if_pending};
use crate::error::Result;
use crate::hooks::Batch;
use crate::options::{Execution, TestFilter};
use crate::revision::Revision;
use crate::session::Session;

impl Session {
    /// Runs the newest revision's tests, up to the first that fails, and stores their outcomes on
    /// it. Each may take `timeout`.
    pub async fn test(&self, filter: &TestFilter, timeout: Duration) -> Result<()> {
        let newest = self.interruptible(self.newest()).await?;
        refuse_if_pending(&newest.release)?;
        let batch = Batch {
            event: HookEvent::Test,
            filter,
            server_side: is_server_side(&newest.release),
            execution: &Execution {
                timeout,
                ..Execution::default()
            },
            first_step: 0,
        };
        if batch.order(&newest.release.hooks).is_empty() {
            self.storage.note_written(newest);
            return Ok(());
        }
        // Tests may print the release's Secrets, which the observer must know by then.
        self.stored_bodies(newest.clone()).await?;
        let mut revision = Revision::open(self, newest, timeout);
        revision.begin(Work::Test);
        let outcome = revision.run_hooks(&batch).await;
        revision.note_end(outcome.as_ref().err());
        outcome.and(revision.save().await)
    }
}
