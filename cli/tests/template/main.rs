//! `pinnace template`, judged by the real `helm` on the path.
#![cfg(test)]

mod cases;
mod compare;
mod inputs;
mod probes;
mod random_values;
mod remote;
mod scratch;
