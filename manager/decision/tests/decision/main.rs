//! The rules of a reconcile, as tables.

mod inputs;
mod passes;
mod table;
mod world;
