//! What a HelmRelease needs next, and what each result means for its status. No I/O.
//!
//! One pass over a release repeats: [`classify`] the stored records, [`decide`] on a step, turn it
//! into a [`job`], and enter the result in the [`StatusDraft`], until the pass has an [`End`].

pub mod approval;
mod decide;
mod draft;
mod inputs;
mod intent;
pub mod job;
mod outcome;
mod policy;
pub mod report;
mod spec_fields;
mod state;
pub mod values;

pub use decide::{Next, Pass, Stall, Step, decide};
pub use draft::{Notice, StatusDraft, left_behind};
pub use inputs::{ChartIdentity, Defaults, Inputs, PostRenderDigests, RevisionError, Wanted};
pub use outcome::{End, Severity};
pub use state::{State, classify, is_owner, other_owner, target_change, unfinished};
