//! The parts of a job's report that may quote a value: container logs, a template's error, the API
//! server's echo of an object.
//!
//! They go into no condition or Event, but into the Secret [`details_secret`](crate::names::details_secret),
//! as JSON under the name of the job's action.

use serde::{Deserialize, Serialize};

/// What the last job of one action left out of its report.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Details {
    /// The job's failure as conditions give it. Empty if it succeeded.
    pub summary: String,
    /// The first line of the job's log, by which its Event is known.
    pub log_start: String,
    /// The details.
    pub text: String,
}
