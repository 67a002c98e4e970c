//! Tests that need a node, and so root.

mod causes;
mod corpus;
mod strangers;
mod workloads;
