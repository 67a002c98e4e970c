//! The engine against a real API server and the real `helm`.
//!
//! The control plane has no node and no controllers, so tests write the statuses that they wait
//! on. Those in `pods` need the cluster with a node that `make test` starts.

#![cfg(test)]

mod applying;
mod crds;
mod drift;
mod helm;
mod hooks;
mod lifecycle;
mod pods;
mod rig;
mod storage;
mod waiting;
