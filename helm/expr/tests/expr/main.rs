//! Tests of CEL conditions and health checks.
#![cfg(test)]

mod conditions;
mod health;
mod limits;
