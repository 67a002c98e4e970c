//! Pinnace's contract with its users, tested from outside on real clusters.
//!
//! `docs/compatibility.md` maps each feature to its test here, and says how to run them.
#![cfg(test)]

mod accepting;
mod applying;
mod approvals;
mod bad_input;
mod cli;
mod command_lines;
mod dependencies;
mod differences;
mod documentation;
mod drift;
mod drift_watch;
mod fixtures;
mod flags;
mod format_1;
mod hooks;
mod isolation;
mod leadership;
mod lifecycle;
mod never_worse;
mod observing;
mod peers;
mod pods;
mod post_rendering;
mod previews;
mod recording;
mod remote;
mod removal;
mod runner_ca;
mod scenarios;
mod signals;
mod sources;
mod values;
mod versions;
mod waiting;
