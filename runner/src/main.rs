//! Runs Helm actions for the manager.

fn main() {}
