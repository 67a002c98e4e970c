//! The kinds of object that the tests handle.

/// A kind at one API version.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kind {
    /// Such as `apps/v1`.
    pub api_version: &'static str,
    /// Such as `Deployment`.
    pub kind: &'static str,
}

macro_rules! kinds {
    ($($name:ident = $api_version:literal $kind:literal,)*) => {$(
        #[doc = concat!($kind, " in `", $api_version, "`.")]
        pub const $name: Kind = Kind { api_version: $api_version, kind: $kind };
    )*};
}

kinds! {
    CLUSTER_ROLE = "rbac.authorization.k8s.io/v1" "ClusterRole",
    CLUSTER_ROLE_BINDING = "rbac.authorization.k8s.io/v1" "ClusterRoleBinding",
    CONFIG_MAP = "v1" "ConfigMap",
    CRD = "apiextensions.k8s.io/v1" "CustomResourceDefinition",
    DEPLOYMENT = "apps/v1" "Deployment",
    EVENT = "v1" "Event",
    EXTERNAL_ARTIFACT = "source.toolkit.fluxcd.io/v1" "ExternalArtifact",
    GATE = "e2e.pinnace.dev/v1" "Gate",
    HELM_CHART = "source.toolkit.fluxcd.io/v1" "HelmChart",
    HELM_RELEASE = "helm.toolkit.fluxcd.io/v2" "HelmRelease",
    JOB = "batch/v1" "Job",
    LEASE = "coordination.k8s.io/v1" "Lease",
    NAMESPACE = "v1" "Namespace",
    OCI_REPOSITORY = "source.toolkit.fluxcd.io/v1" "OCIRepository",
    PERSISTENT_VOLUME_CLAIM = "v1" "PersistentVolumeClaim",
    POD = "v1" "Pod",
    RUNNER_CLASS = "pinnace.dev/v1alpha1" "RunnerClass",
    SECRET = "v1" "Secret",
    SERVICE = "v1" "Service",
    SERVICE_ACCOUNT = "v1" "ServiceAccount",
}

/// The URL path of a collection. An empty `namespace` means all, or cluster scope.
pub fn collection_path(api_version: &str, kind: &str, namespace: &str) -> String {
    let root = if api_version.contains('/') {
        "apis"
    } else {
        "api"
    };
    let singular = kind.to_lowercase();
    let plural = match singular.strip_suffix('y') {
        Some(stem) => format!("{stem}ies"),
        None if singular.ends_with('s') => format!("{singular}es"),
        None => format!("{singular}s"),
    };
    match namespace {
        "" => format!("/{root}/{api_version}/{plural}"),
        _ => format!("/{root}/{api_version}/namespaces/{namespace}/{plural}"),
    }
}
