//! Watches HelmReleases and decides what runners do.

fn main() {}
