//! helm-controller's feature gates. All are off by default.

use std::str::FromStr;

use serde::{
    Deserialize,
    de::value::{Error, StrDeserializer},
};

#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq)]
pub enum Gate {
    #[serde(rename = "AdditiveCELDependencyCheck")]
    AdditiveCelDependencyCheck,
    AdoptLegacyReleases,
    #[serde(rename = "AllowDNSLookups")]
    AllowDnsLookups,
    CacheSecretsAndConfigMaps,
    CancelHealthCheckOnNewRevision,
    CorrectDrift,
    DefaultToRetryOnFailure,
    DetectDrift,
    DirectSourceFetch,
    DisableChartDigestTracking,
    DisableConfigWatchers,
    ExternalArtifact,
    ObjectLevelWorkloadIdentity,
    #[serde(rename = "OOMWatch")]
    OomWatch,
    UseHelm3Defaults,
}

/// One `Name=true` of `--feature-gates`.
#[derive(Clone, Debug)]
pub struct Setting {
    name: String,
    pub gate: Gate,
    pub on: bool,
}

impl Setting {
    /// The gate's name, if it has no meaning here.
    pub fn inert_name(&self) -> Option<String> {
        use Gate::{
            AdoptLegacyReleases, CacheSecretsAndConfigMaps, CorrectDrift, DetectDrift, OomWatch,
        };
        matches!(
            self.gate,
            AdoptLegacyReleases | CacheSecretsAndConfigMaps | CorrectDrift | DetectDrift | OomWatch
        )
        .then(|| self.name.clone())
    }
}

impl FromStr for Setting {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, value) = text
            .split_once('=')
            .ok_or("expected Name=true or Name=false")?;
        let name = name.trim();
        let gate = Gate::deserialize(StrDeserializer::<Error>::new(name))
            .map_err(|_| format!("feature-gate '{name}' not supported"))?;
        let on = match value.trim().to_ascii_lowercase().as_str() {
            "true" | "t" | "1" => true,
            "false" | "f" | "0" => false,
            _ => return Err(format!("{name} must be true or false")),
        };
        Ok(Self {
            name: name.to_owned(),
            gate,
            on,
        })
    }
}
