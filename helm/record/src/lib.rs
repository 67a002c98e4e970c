//! Helm's stored release and its digests.
