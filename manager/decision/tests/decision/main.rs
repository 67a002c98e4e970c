//! The rules of a reconcile, as tables.

mod approval;
mod inputs;
mod passes;
mod table;
mod world;
