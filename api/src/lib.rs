//! The Kubernetes types that Pinnace reads and writes.
