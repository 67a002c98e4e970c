//! The runner fleet: tenants are isolated, pods are reused, and nothing is lost when anything dies.

mod fairness;
mod leaders;
mod losses;
mod props;
mod resuming;
mod secrets;
mod soak;
mod starts;
mod tenancy;
mod webhook;
