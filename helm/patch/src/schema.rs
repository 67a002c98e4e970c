//! How the fields of built-in kinds merge.
//!
//! The table holds the `x-kubernetes-patch-*` marks of Kubernetes' OpenAPI document, and the fields
//! that lead to them. Left out are `status`, which no patch of an object changes, and marks inside
//! lists that are replaced whole. Kustomize has the same document built in, but as of Kubernetes 1.21.

/// The notable fields of a type.
pub(crate) type Fields = &'static [Field];

#[derive(Clone, Copy)]
pub(crate) struct Field {
    name: &'static str,
    pub(crate) strategy: Strategy,
    /// Fields that a patch does not list are removed: the type is a union.
    pub(crate) retains_keys: bool,
    /// Kustomize's schema has the field.
    pub(crate) in_kustomize: bool,
    /// Of the field's type, or of its elements' type.
    pub(crate) fields: Fields,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Strategy {
    /// A map merges, and a list is replaced.
    Default,
    /// A map is replaced.
    Replace,
    /// A list of scalars merges as a set.
    Set,
    /// A list of maps merges by key. The API server matches on the first alone, Kustomize on all.
    Keyed(&'static [&'static str]),
}

const fn nested(name: &'static str, fields: Fields) -> Field {
    Field {
        name,
        strategy: Strategy::Default,
        retains_keys: false,
        in_kustomize: true,
        fields,
    }
}

const fn marked(name: &'static str, strategy: Strategy) -> Field {
    Field {
        strategy,
        ..nested(name, &[])
    }
}

const fn keyed(name: &'static str, keys: &'static [&'static str], fields: Fields) -> Field {
    Field {
        fields,
        ..marked(name, Strategy::Keyed(keys))
    }
}

impl Field {
    const fn union(self) -> Self {
        Self {
            retains_keys: true,
            ..self
        }
    }

    const fn newer(self) -> Self {
        Self {
            in_kustomize: false,
            ..self
        }
    }

    /// A whole object, as if it were a field.
    pub(crate) fn root(fields: Fields) -> Self {
        nested("", fields)
    }

    pub(crate) fn find(fields: Fields, name: &str) -> Self {
        let found = fields.iter().find(|field| field.name == name);
        found.copied().unwrap_or(Self::root(&[]))
    }
}

const NAME: &[&str] = &["name"];
const METADATA: Field = nested(
    "metadata",
    &[
        marked("finalizers", Strategy::Set),
        keyed("ownerReferences", &["uid"], &[]),
    ],
);
const CONTAINER: Fields = &[
    keyed("env", NAME, &[]),
    keyed("ports", &["containerPort", "protocol"], &[]),
    keyed("volumeDevices", &["devicePath"], &[]),
    keyed("volumeMounts", &["mountPath"], &[]),
];
const VOLUME: Fields = &[nested(
    "ephemeral",
    &[nested("volumeClaimTemplate", &[METADATA])],
)];
const RESOURCE_CLAIMS: Field = keyed("resourceClaims", NAME, &[]).union().newer();
const POD_SPEC: Fields = &[
    keyed("containers", NAME, CONTAINER),
    keyed("ephemeralContainers", NAME, CONTAINER),
    keyed("hostAliases", &["ip"], &[]),
    keyed("imagePullSecrets", NAME, &[]),
    keyed("initContainers", NAME, CONTAINER),
    RESOURCE_CLAIMS,
    keyed("schedulingGates", NAME, &[]).newer(),
    keyed(
        "topologySpreadConstraints",
        &["topologyKey", "whenUnsatisfiable"],
        &[],
    ),
    keyed("volumes", NAME, VOLUME).union(),
];
const POD: Fields = &[METADATA, nested("spec", POD_SPEC)];
const TEMPLATE: Field = nested("template", POD);
const WORKLOAD: Fields = &[METADATA, nested("spec", &[TEMPLATE])];
const MATCH_CONDITIONS: Field = keyed("matchConditions", NAME, &[]).newer();

macro_rules! with_spec {
    ($($field:expr),+) => {
        const { &[METADATA, nested("spec", const { &[$($field),+] })] }
    };
}

/// The groups of the kinds that Helm knows as built in.
const GROUPS: &str = "admissionregistration.k8s.io apiextensions.k8s.io apps autoscaling batch \
    certificates.k8s.io coordination.k8s.io discovery.k8s.io events.k8s.io extensions \
    flowcontrol.apiserver.k8s.io internal.apiserver.k8s.io networking.k8s.io node.k8s.io policy \
    rbac.authorization.k8s.io resource.k8s.io scheduling.k8s.io storage.k8s.io storagemigration.k8s.io";

fn fields_of(kind: &str) -> Fields {
    match kind {
        "Pod" => POD,
        "PodTemplate" => &[METADATA, TEMPLATE],
        "DaemonSet" | "Job" | "ReplicaSet" | "ReplicationController" | "StatefulSet" => WORKLOAD,
        "Deployment" => with_spec![TEMPLATE, nested("strategy", &[]).union()],
        "CronJob" => with_spec![nested("jobTemplate", WORKLOAD)],
        "Service" => with_spec![keyed("ports", &["port", "protocol"], &[])],
        "ServiceAccount" => const { &[METADATA, keyed("secrets", NAME, &[])] },
        "Node" => with_spec![marked("podCIDRs", Strategy::Set)],
        "CSINode" => with_spec![keyed("drivers", NAME, &[])],
        "PodDisruptionBudget" => with_spec![marked("selector", Strategy::Replace)],
        "PodGroup" => with_spec![RESOURCE_CLAIMS],
        "ResourceClaimTemplate" => with_spec![METADATA],
        "MutatingWebhookConfiguration" | "ValidatingWebhookConfiguration" => {
            const { &[METADATA, keyed("webhooks", NAME, &[MATCH_CONDITIONS])] }
        }
        "MutatingAdmissionPolicy" => with_spec![MATCH_CONDITIONS],
        "ValidatingAdmissionPolicy" => with_spec![MATCH_CONDITIONS, keyed("variables", NAME, &[])],
        _ => &[METADATA],
    }
}

/// The group and the version.
pub(crate) fn split_api_version(api_version: &str) -> (&str, &str) {
    api_version.split_once('/').unwrap_or(("", api_version))
}

/// The fields of a kind that takes strategic merge patches.
pub(crate) fn built_in(api_version: &str, kind: &str) -> Option<Fields> {
    let (group, _) = split_api_version(api_version);
    let known = group.is_empty() || GROUPS.split(' ').any(|known| known == group);
    known.then(|| fields_of(kind))
}

/// Whether a kind lives in namespaces.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scope {
    Namespace,
    Cluster,
}

/// What Kustomize knows of a kind. It takes all others for namespaced kinds whose lists are replaced.
pub(crate) fn in_kustomize(api_version: &str, kind: &str) -> Option<(Scope, Fields)> {
    let (namespaced, cluster_wide) = match split_api_version(api_version) {
        ("", "v1") => (
            "ConfigMap Endpoints Event LimitRange PersistentVolumeClaim Pod PodTemplate \
             ReplicationController ResourceQuota Secret Service ServiceAccount",
            "Namespace Node PersistentVolume",
        ),
        ("apps", "v1") => (
            "ControllerRevision DaemonSet Deployment ReplicaSet StatefulSet",
            "",
        ),
        ("autoscaling", "v1" | "v2beta1" | "v2beta2") => ("HorizontalPodAutoscaler", ""),
        ("extensions", "v1beta1") => ("Ingress", ""),
        ("flowcontrol.apiserver.k8s.io", "v1beta1") => {
            ("", "FlowSchema PriorityLevelConfiguration")
        }
        (group, "v1" | "v1beta1") => match group {
            "admissionregistration.k8s.io" => (
                "",
                "MutatingWebhookConfiguration ValidatingWebhookConfiguration",
            ),
            "apiextensions.k8s.io" => ("", "CustomResourceDefinition"),
            "apiregistration.k8s.io" => ("", "APIService"),
            "batch" => ("CronJob Job", ""),
            "certificates.k8s.io" => ("", "CertificateSigningRequest"),
            "coordination.k8s.io" => ("Lease", ""),
            "discovery.k8s.io" => ("EndpointSlice", ""),
            "networking.k8s.io" => ("Ingress NetworkPolicy", "IngressClass"),
            "node.k8s.io" => ("", "RuntimeClass"),
            "policy" => ("PodDisruptionBudget", "PodSecurityPolicy"),
            "rbac.authorization.k8s.io" => ("Role RoleBinding", "ClusterRole ClusterRoleBinding"),
            "scheduling.k8s.io" => ("", "PriorityClass"),
            "storage.k8s.io" => ("", "CSIDriver CSINode StorageClass VolumeAttachment"),
            _ => return None,
        },
        _ => return None,
    };
    let (scope, _) = [
        (Scope::Namespace, namespaced),
        (Scope::Cluster, cluster_wide),
    ]
    .into_iter()
    .find(|(_, kinds)| kinds.split_whitespace().any(|known| known == kind))?;
    Some((scope, fields_of(kind)))
}
