//! Tests that need a node, and so root.

mod causes;
mod corpus;
mod fleet;
mod strangers;
mod workloads;
