//! Tests that need a node, and so root.

mod causes;
mod corpus;
mod fleet;
mod operating;
mod strangers;
mod workloads;
