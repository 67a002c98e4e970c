//! The release that a chart is rendered for.

const MAX_NAME_BYTES: usize = 53;

/// What templates see as `.Release`.
#[derive(Clone, Debug)]
pub struct ReleaseInfo {
    /// The release's name.
    pub name: String,
    /// The namespace that it is installed in.
    pub namespace: String,
    /// 1 for a first install.
    pub revision: u64,
    /// False for an install.
    pub is_upgrade: bool,
}

/// A name that Helm would refuse.
#[derive(Debug, thiserror::Error)]
#[error(
    "invalid release name {0:?}: it must be 1 to {MAX_NAME_BYTES} lower-case letters, digits, \
     '-' and '.', with a letter or digit at each end and on both sides of each '.'"
)]
pub struct InvalidReleaseName(String);

/// Checks that `name` can name a release.
pub fn validate_release_name(name: &str) -> Result<(), InvalidReleaseName> {
    let is_label = |label: &str| {
        !label.is_empty()
            && label.trim_matches('-') == label
            && label
                .bytes()
                .all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
    };
    if name.len() <= MAX_NAME_BYTES && name.split('.').all(is_label) {
        Ok(())
    } else {
        Err(InvalidReleaseName(name.to_owned()))
    }
}
