//! Pinnace's contract with its users, tested from outside on real clusters.
//!
//! `docs/compatibility.md` maps each feature to its test here, and says how to run them.
#![cfg(test)]

mod applying;
mod bad_input;
mod better;
mod command_lines;
mod dependencies;
mod drift;
mod fixtures;
mod flags;
mod hooks;
mod install_charts;
mod leadership;
mod lifecycle;
mod peers;
mod pods;
mod post_rendering;
mod recording;
mod remote;
mod removal;
mod scenarios;
mod signals;
mod sources;
mod values;
mod versions;
mod waiting;
