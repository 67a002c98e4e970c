//! The protocol between the manager and its runners.
