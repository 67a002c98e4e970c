//! When a JSON patch renames or moves an object, the built-in fields that refer to it follow.

use super::Resource;
use super::node::Node;
use crate::identity::Identity;
use crate::read::Tree;

/// The kinds that a field may name, and its path.
type Reference = (&'static str, &'static str);

const CONFIGURATION: &[Reference] = &[
    ("ConfigMap", "containers env valueFrom configMapKeyRef name"),
    ("ConfigMap", "containers envFrom configMapRef name"),
    (
        "ConfigMap",
        "initContainers env valueFrom configMapKeyRef name",
    ),
    ("ConfigMap", "initContainers envFrom configMapRef name"),
    ("ConfigMap", "volumes configMap name"),
    ("ConfigMap", "volumes projected sources configMap name"),
    ("Secret", "containers env valueFrom secretKeyRef name"),
    ("Secret", "containers envFrom secretRef name"),
    ("Secret", "initContainers env valueFrom secretKeyRef name"),
    ("Secret", "initContainers envFrom secretRef name"),
    ("Secret", "imagePullSecrets name"),
    ("Secret", "volumes secret secretName"),
    ("Secret", "volumes projected sources secret name"),
];
const PLACEMENT: &[Reference] = &[
    (
        "PersistentVolumeClaim",
        "volumes persistentVolumeClaim claimName",
    ),
    ("PriorityClass", "priorityClassName"),
    ("ServiceAccount", "serviceAccountName"),
];

/// Where a kind has its pod spec, and which of its references Kustomize follows.
fn pod_references(kind: &str) -> (&'static str, &'static [&'static [Reference]]) {
    match kind {
        "Pod" => ("spec", &[CONFIGURATION, PLACEMENT]),
        "DaemonSet" | "Deployment" | "Job" | "StatefulSet" => {
            ("spec template spec", &[CONFIGURATION, PLACEMENT])
        }
        "CronJob" => (
            "spec jobTemplate spec template spec",
            &[CONFIGURATION, PLACEMENT],
        ),
        "PodTemplate" => ("template spec", &[CONFIGURATION]),
        "ReplicaSet" => ("spec template spec", &[CONFIGURATION]),
        "ReplicationController" => ("spec template spec", &[PLACEMENT]),
        _ => ("", &[]),
    }
}

fn other_references(kind: &str) -> &'static [Reference] {
    match kind {
        "APIService" => &[("Service", "spec service name")],
        "ClusterRole" => &[("ConfigMap PersistentVolume Secret", "rules resourceNames")],
        "ClusterRoleBinding" => &[
            ("ClusterRole", "roleRef name"),
            ("ServiceAccount", "subjects"),
        ],
        "HorizontalPodAutoscaler" => &[(
            "Deployment ReplicaSet ReplicationController StatefulSet",
            "spec scaleTargetRef name",
        )],
        "Ingress" => &[
            (
                "ConfigMap",
                "metadata annotations nginx.ingress.kubernetes.io/fastcgi-params-configmap",
            ),
            (
                "Secret",
                "metadata annotations ingress.kubernetes.io/auth-secret",
            ),
            (
                "Secret",
                "metadata annotations nginx.ingress.kubernetes.io/auth-secret",
            ),
            (
                "Secret",
                "metadata annotations nginx.ingress.kubernetes.io/auth-tls-secret",
            ),
            ("Secret", "spec tls secretName"),
            ("Service", "spec backend serviceName"),
            ("Service", "spec defaultBackend service name"),
            ("Service", "spec rules http paths backend service name"),
            ("Service", "spec rules http paths backend serviceName"),
        ],
        "MutatingWebhookConfiguration" | "ValidatingWebhookConfiguration" => {
            &[("Service", "webhooks clientConfig service")]
        }
        "Node" => &[("ConfigMap", "spec configSource configMap")],
        "PersistentVolume" => &[
            ("Secret", "spec azureFile secretName"),
            ("StorageClass", "spec storageClassName"),
        ],
        "PersistentVolumeClaim" => &[
            ("PersistentVolume", "spec volumeName"),
            ("StorageClass", "spec storageClassName"),
        ],
        "Role" => &[("ConfigMap Secret", "rules resourceNames")],
        "RoleBinding" => &[
            ("ClusterRole Role", "roleRef name"),
            ("ServiceAccount", "subjects"),
        ],
        // Knative's.
        "Service" => &[(
            "Secret",
            "spec template spec containers env valueFrom secretKeyRef name",
        )],
        "ServiceAccount" => &[("Secret", "imagePullSecrets name")],
        "StatefulSet" => &[
            ("Service", "spec serviceName"),
            (
                "StorageClass",
                "spec volumeClaimTemplates spec storageClassName",
            ),
        ],
        "StorageClass" => &[
            ("Secret", "parameters adminSecretName"),
            ("Secret", "parameters secretName"),
            ("Secret", "parameters secretRef"),
            ("Secret", "parameters userSecretName"),
        ],
        "ValidatingAdmissionPolicyBinding" => &[("ValidatingAdmissionPolicy", "spec policyName")],
        _ => &[],
    }
}

/// An object that a JSON patch has touched.
struct Touched {
    former: Vec<Identity>,
    now: Identity,
    /// As written; may be empty.
    namespace: String,
}

pub(super) fn follow(resources: &mut [Resource<'_>]) {
    let touched: Vec<_> = resources
        .iter()
        .filter(|resource| !resource.former.is_empty())
        .map(|resource| Touched {
            former: resource.former.clone(),
            now: resource.identity.clone(),
            namespace: resource
                .object
                .text_at(&["metadata", "namespace"])
                .into_owned(),
        })
        .collect();
    if touched.is_empty() {
        return;
    }
    for Resource {
        identity, object, ..
    } in resources
    {
        let role_kind = object.text_at(&["roleRef", "kind"]).into_owned();
        let (pod_spec, groups) = pod_references(&identity.kind);
        let in_pods = groups
            .iter()
            .copied()
            .flatten()
            .map(|reference| (pod_spec, reference));
        let others = other_references(&identity.kind)
            .iter()
            .map(|reference| ("", reference));
        for (prefix, &(kinds, path)) in in_pods.chain(others) {
            let candidates: Vec<_> = touched
                .iter()
                .filter(|target| {
                    let kind = &target.former[0].kind;
                    kinds.split(' ').any(|known| known == kind)
                        && (path != "roleRef name" || *kind == role_kind)
                        && (path == "subjects" || can_see(identity, &target.now))
                })
                .collect();
            if !candidates.is_empty() {
                let path: Vec<_> = prefix.split_whitespace().chain(path.split(' ')).collect();
                object.visit(&path, &mut |field| update(field, identity, &candidates));
            }
        }
    }
}

fn can_see(referrer: &Identity, target: &Identity) -> bool {
    referrer.is_cluster_wide() || target.is_cluster_wide() || referrer.namespace == target.namespace
}

fn update(field: &mut Node, referrer: &Identity, candidates: &[&Touched]) {
    let once_named =
        |target: &Touched, name: &str| target.former.iter().any(|former| former.name == name);
    match field {
        Node::List(items) => items
            .iter_mut()
            .for_each(|item| update(item, referrer, candidates)),
        Node::Scalar(name) => {
            if let Some(target) = candidates
                .iter()
                .find(|target| once_named(target, name.written()))
            {
                *field = Node::string(&target.now.name);
            }
        }
        Node::Map(_) => {
            let (name, namespace) = (field.text_at(&["name"]), field.text_at(&["namespace"]));
            let found = candidates.iter().find(|target| {
                let in_reach = can_see(referrer, &target.now) || target.now.namespace == namespace;
                let there = [&target.former[0], &target.now]
                    .iter()
                    .any(|id| id.namespace == namespace);
                once_named(target, &name) && in_reach && (namespace.is_empty() || there)
            });
            if let Some(target) = found {
                field.set(&["name"], Node::string(&target.now.name));
                if !target.namespace.is_empty() {
                    field.set(&["namespace"], Node::string(&target.namespace));
                }
            }
        }
    }
}
