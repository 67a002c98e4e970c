//! The label on a fleet's runner pods, and on the Secrets that their tokens are bound to.

use pinnace_record::{Algorithm, Digest};

/// The label's key.
pub const LABEL: &str = "pinnace.dev/fleet";

const LONGEST_VALUE: usize = 63;

/// The label's value, from the manager's namespace and `--fleet-name`.
pub fn label(namespace: &str, fleet: &str) -> String {
    label_value(&format!("{namespace}.{fleet}"))
}

/// A name, or its digest if it is too long for a label.
pub fn label_value(name: &str) -> String {
    if name.len() <= LONGEST_VALUE {
        return name.into();
    }
    Digest::of(Algorithm::Sha256, name.as_bytes()).hex()[..32].into()
}
