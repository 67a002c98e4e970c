//! The flags that stand in for the cluster when a chart is rendered without one.

use pinnace_chart::{Capabilities, InvalidKubeVersion, KubeVersion};

/// What a chart is told about the cluster and the release.
#[derive(clap::Args)]
pub struct Assumptions {
    /// The version in .Capabilities.KubeVersion
    #[arg(long, value_name = "VERSION")]
    kube_version: Option<String>,
    /// More entries for .Capabilities.APIVersions
    #[arg(short, long, value_name = "VERSIONS", value_delimiter = ',')]
    api_versions: Vec<String>,
    /// Render an upgrade instead of an install
    #[arg(long)]
    pub is_upgrade: bool,
}

impl Assumptions {
    /// Those of `helm template`, as the flags change them.
    pub fn capabilities(&self) -> Result<Capabilities, InvalidKubeVersion> {
        let mut capabilities = Capabilities::default();
        if let Some(version) = self.kube_version.as_ref().filter(|it| !it.is_empty()) {
            capabilities.kube_version = KubeVersion::parse(version)?;
        }
        (capabilities.api_versions).extend_from_slice(&self.api_versions);
        Ok(capabilities)
    }
}
