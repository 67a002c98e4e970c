//! The Pinnace command line.

fn main() {}
