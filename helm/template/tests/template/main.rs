//! Tests of the template engine. Most compare it with the real `helm`, which must be on `PATH`.
#![expect(
    clippy::unwrap_used,
    clippy::panic,
    reason = "helpers of tests fail by panicking"
)]

mod certificates;
mod engines;
mod errors;
mod generated;
mod limits;
mod sets;
mod tables;
