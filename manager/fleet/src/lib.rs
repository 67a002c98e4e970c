//! Starts, enrols and leases runners.
