//! What a release should be made from.

use pinnace_api::{
    helm_release::{HelmRelease, Snapshot},
    source::SourceKind,
};
use pinnace_format::semver::Version;
use pinnace_record::{Algorithm, Digest, config_digest};
use serde::{Deserialize, Serialize};

use crate::values::Values;

/// The manager's settings that change what a spec means.
#[derive(Clone, Copy, Debug, Default)]
pub struct Defaults {
    /// An action without a strategy is retried, not remediated.
    pub retry_on_failure: bool,
    /// Client-side apply, legacy readiness and hooks left out of post-rendering.
    pub helm3: bool,
    /// Templates may resolve host names.
    pub dns_lookups: bool,
    /// A new OCI digest with the same chart version is no change.
    pub ignore_chart_digest: bool,
    /// Any trigger ends a running wait, as under Flux's gate.
    pub cancel_on_trigger: bool,
    /// For new digests in status.
    pub algorithm: Algorithm,
}

/// A chart as Helm's record will name it.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct ChartIdentity {
    /// From Chart.yaml.
    pub name: String,
    /// From Chart.yaml, with the OCI digest as build metadata.
    pub version: String,
    /// From Chart.yaml.
    pub app_version: String,
    /// The digest in the source's revision, if it has one.
    pub oci_digest: String,
}

/// A source's revision cannot be combined with its chart's version.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum RevisionError {
    /// Chart.yaml's version is not a version.
    #[error("invalid chart version {0}")]
    Version(String),
    /// The revision holds no digest.
    #[error("invalid artifact revision {0}")]
    Revision(String),
    /// The tag is a version, and not the chart's.
    #[error("artifact revision {tag} does not match chart version {version}")]
    Mismatch {
        /// The revision's tag.
        tag: String,
        /// Chart.yaml's version.
        version: String,
    },
}

impl ChartIdentity {
    /// Marks the version with the revision's digest, so that a moved tag is a new version.
    pub fn at_revision(
        mut self,
        kind: SourceKind,
        revision: &str,
        defaults: Defaults,
    ) -> Result<Self, RevisionError> {
        if !has_digest(kind, revision) {
            return Ok(self);
        }
        let invalid = || RevisionError::Revision(revision.to_owned());
        let version = Version::parse(&self.version)
            .map_err(|_| RevisionError::Version(self.version.clone()))?;
        let digest = match versioned_tag(revision) {
            Some((tag, tagged, _)) if tagged != version => {
                return Err(RevisionError::Mismatch {
                    tag: tag.to_owned(),
                    version: self.version,
                });
            }
            Some((_, _, digest)) => digest,
            None => revision,
        };
        let (_, hex) = digest
            .split_once(':')
            .filter(|(_, hex)| !hex.contains(':'))
            .ok_or_else(invalid)?;
        let marked = version
            .with_metadata(hex.get(..12).ok_or_else(invalid)?)
            .map_err(|_| invalid())?;
        if !defaults.ignore_chart_digest {
            self.version = marked.to_string();
        }
        digest.clone_into(&mut self.oci_digest);
        Ok(self)
    }

    /// The snapshot's chart, if the source's status shows that it still serves that chart.
    pub fn still_served(
        snapshot: &Snapshot,
        kind: SourceKind,
        revision: &str,
        chart_name: &str,
        defaults: Defaults,
    ) -> Option<Self> {
        let released = Self::from(snapshot);
        let same = if has_digest(kind, revision) {
            // Without digest tracking, the version alone cannot show whether it was marked.
            !defaults.ignore_chart_digest
                && released
                    .clone()
                    .at_revision(kind, revision, defaults)
                    .as_ref()
                    == Ok(&released)
        } else {
            (chart_name, revision, "") == (&released.name, &released.version, &released.oci_digest)
        };
        same.then_some(released)
    }
}

impl From<&Snapshot> for ChartIdentity {
    fn from(snapshot: &Snapshot) -> Self {
        Self {
            name: snapshot.chart_name.clone(),
            version: snapshot.chart_version.clone(),
            app_version: snapshot.app_version.clone(),
            oci_digest: snapshot.oci_digest.clone(),
        }
    }
}

fn has_digest(kind: SourceKind, revision: &str) -> bool {
    match kind {
        SourceKind::OciRepository => true,
        SourceKind::ExternalArtifact => revision.contains(':'),
        SourceKind::HelmChart => false,
    }
}

/// Splits `tag@digest` if the tag is a version. OCI tags spell `+` as `_`.
fn versioned_tag(revision: &str) -> Option<(&str, Version, &str)> {
    let (tag, digest) = revision.split_once('@')?;
    Some((tag, Version::parse(&tag.replace('_', "+")).ok()?, digest))
}

/// The chart and values of a release, by name and digest.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct Wanted {
    /// The chart.
    pub chart: ChartIdentity,
    /// The digest of the values.
    pub config_digest: String,
}

impl From<&Snapshot> for Wanted {
    fn from(snapshot: &Snapshot) -> Self {
        Self {
            chart: snapshot.into(),
            config_digest: snapshot.config_digest.clone(),
        }
    }
}

/// The chart and values of a release.
#[derive(Clone, Debug, Default)]
pub struct Inputs {
    /// Their names and digests.
    pub wanted: Wanted,
    /// The values as JSON. Parsed, they can take ten times the memory, for as long as a job runs.
    pub values: Vec<u8>,
}

impl Inputs {
    /// Digests the values.
    pub fn new(chart: ChartIdentity, values: &Values, defaults: Defaults) -> Self {
        let config_digest = config_digest(defaults.algorithm, values).to_string();
        Self {
            wanted: Wanted {
                chart,
                config_digest,
            },
            values: serde_json::to_vec(values).unwrap_or_default(),
        }
    }

    /// Whether a stored digest, of whichever algorithm, is that of these values.
    pub fn values_match(&self, stored: &str) -> bool {
        match (
            stored.parse::<Digest>(),
            self.wanted.config_digest.parse::<Digest>(),
        ) {
            (Ok(stored), Ok(own)) if stored.algorithm() != own.algorithm() => self
                .parsed_values()
                .is_some_and(|it| config_digest(stored.algorithm(), &it) == stored),
            _ => stored == self.wanted.config_digest,
        }
    }

    pub(crate) fn parsed_values(&self) -> Option<Values> {
        serde_json::from_slice(&self.values).ok()
    }
}

/// The digests of the parts of a spec that change the manifest but are not in Helm's record.
#[derive(Debug, PartialEq)]
pub struct PostRenderDigests {
    /// Empty if there are no post-renderers.
    pub post_renderers: String,
    /// Empty if there is no common metadata.
    pub common_metadata: String,
}

impl PostRenderDigests {
    /// Digests a spec.
    pub fn of(release: &HelmRelease, defaults: Defaults) -> Self {
        fn digest(part: Option<&impl Serialize>, algorithm: Algorithm) -> String {
            let digest = part.and_then(|part| Digest::of_json(algorithm, part).ok());
            digest.map_or_default(|digest| digest.to_string())
        }
        Self {
            post_renderers: digest(release.spec.post_renderers.as_ref(), defaults.algorithm),
            common_metadata: digest(release.spec.common_metadata.as_ref(), defaults.algorithm),
        }
    }
}
