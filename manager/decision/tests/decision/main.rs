//! The rules of a reconcile, as tables.

mod approval;
mod inputs;
mod interruptions;
mod passes;
mod table;
mod world;
