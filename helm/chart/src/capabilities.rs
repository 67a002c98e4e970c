//! What a chart may know about the cluster.

/// The group versions that Helm 4.2 assumes without a cluster, in its order.
const OFFLINE_API_VERSIONS: &str = "\
    v1 admissionregistration.k8s.io/v1 admissionregistration.k8s.io/v1alpha1 \
    admissionregistration.k8s.io/v1beta1 internal.apiserver.k8s.io/v1alpha1 apps/v1 apps/v1beta1 \
    apps/v1beta2 authentication.k8s.io/v1 authentication.k8s.io/v1alpha1 \
    authentication.k8s.io/v1beta1 authorization.k8s.io/v1 authorization.k8s.io/v1beta1 \
    autoscaling/v1 autoscaling/v2 batch/v1 batch/v1beta1 certificates.k8s.io/v1 \
    certificates.k8s.io/v1beta1 certificates.k8s.io/v1alpha1 coordination.k8s.io/v1alpha2 \
    coordination.k8s.io/v1beta1 coordination.k8s.io/v1 discovery.k8s.io/v1 \
    discovery.k8s.io/v1beta1 events.k8s.io/v1 events.k8s.io/v1beta1 extensions/v1beta1 \
    flowcontrol.apiserver.k8s.io/v1 flowcontrol.apiserver.k8s.io/v1beta1 \
    flowcontrol.apiserver.k8s.io/v1beta2 flowcontrol.apiserver.k8s.io/v1beta3 \
    networking.k8s.io/v1 networking.k8s.io/v1beta1 node.k8s.io/v1 node.k8s.io/v1alpha1 \
    node.k8s.io/v1beta1 policy/v1 policy/v1beta1 rbac.authorization.k8s.io/v1 \
    rbac.authorization.k8s.io/v1beta1 rbac.authorization.k8s.io/v1alpha1 resource.k8s.io/v1 \
    resource.k8s.io/v1beta2 resource.k8s.io/v1beta1 resource.k8s.io/v1alpha3 \
    scheduling.k8s.io/v1alpha2 scheduling.k8s.io/v1beta1 scheduling.k8s.io/v1 \
    storage.k8s.io/v1beta1 storage.k8s.io/v1 storage.k8s.io/v1alpha1 \
    storagemigration.k8s.io/v1beta1 apiextensions.k8s.io/v1beta1 apiextensions.k8s.io/v1";

/// What templates see as `.Capabilities`. The default is that of `helm template`.
#[derive(Clone, Debug)]
pub struct Capabilities {
    /// The API server's version.
    pub kube_version: KubeVersion,
    /// Group versions (`apps/v1`) and, from a cluster, kinds too (`apps/v1/Deployment`).
    pub api_versions: Vec<String>,
}

impl Default for Capabilities {
    fn default() -> Self {
        Self {
            kube_version: KubeVersion::default(),
            api_versions: OFFLINE_API_VERSIONS.split(' ').map(str::to_owned).collect(),
        }
    }
}

/// The version of a Kubernetes API server.
#[derive(Clone, Debug)]
pub struct KubeVersion {
    pub(crate) version: String,
    /// Without a vendor's suffix. Helm leaves it empty for a real server.
    pub(crate) normalized: String,
    pub(crate) major: String,
    pub(crate) minor: String,
}

/// Text that is not a Kubernetes version.
#[derive(Debug, thiserror::Error)]
#[error("invalid kube version {0:?}: expected one like 1.34 or v1.34.3")]
pub struct InvalidKubeVersion(String);

impl KubeVersion {
    /// From the fields of a server's `/version`.
    pub fn from_server(git_version: &str, major: &str, minor: &str) -> Self {
        Self {
            version: git_version.to_owned(),
            normalized: String::new(),
            major: major.to_owned(),
            minor: minor.to_owned(),
        }
    }

    /// Reads `--kube-version`: two or more numbers, and then any suffix.
    pub fn parse(text: &str) -> Result<Self, InvalidKubeVersion> {
        let bare = text.trim_start();
        let bare = bare.strip_prefix('v').unwrap_or(bare);
        let digits = bare
            .split(|c: char| c != '.' && !c.is_ascii_digit())
            .next()
            .unwrap_or(bare);
        let numbers: Vec<String> = digits
            .split('.')
            .map_while(|number| Some(number.parse::<u64>().ok()?.to_string()))
            .collect();
        match numbers.as_slice() {
            [major, minor, ..] if bare.starts_with(&format!("{major}.")) => Ok(Self {
                version: format!("v{}", text.strip_prefix('v').unwrap_or(text)),
                normalized: format!("v{}", numbers.join(".")),
                major: major.clone(),
                minor: minor.clone(),
            }),
            _ => Err(InvalidKubeVersion(text.to_owned())),
        }
    }

    /// What a chart's `kubeVersion` is checked against, and what the version prints as.
    pub(crate) fn comparable(&self) -> &str {
        if self.normalized.is_empty() {
            &self.version
        } else {
            &self.normalized
        }
    }
}

impl Default for KubeVersion {
    fn default() -> Self {
        let version = "v1.36.0";
        Self {
            normalized: version.to_owned(),
            ..Self::from_server(version, "1", "36")
        }
    }
}
