//! Helm values, and Go's YAML, JSON and number formats.
