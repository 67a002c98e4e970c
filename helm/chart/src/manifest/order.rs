//! The order in which Helm creates and deletes objects.

use std::cmp::Ordering;

const INSTALL: [&str; 38] = [
    "PriorityClass",
    "Namespace",
    "NetworkPolicy",
    "ResourceQuota",
    "LimitRange",
    "PodSecurityPolicy",
    "PodDisruptionBudget",
    "ServiceAccount",
    "Secret",
    "SecretList",
    "ConfigMap",
    "StorageClass",
    "PersistentVolume",
    "PersistentVolumeClaim",
    "CustomResourceDefinition",
    "ClusterRole",
    "ClusterRoleList",
    "ClusterRoleBinding",
    "ClusterRoleBindingList",
    "Role",
    "RoleList",
    "RoleBinding",
    "RoleBindingList",
    "Service",
    "DaemonSet",
    "Pod",
    "ReplicationController",
    "ReplicaSet",
    "Deployment",
    "HorizontalPodAutoscaler",
    "StatefulSet",
    "Job",
    "CronJob",
    "IngressClass",
    "Ingress",
    "APIService",
    "MutatingWebhookConfiguration",
    "ValidatingWebhookConfiguration",
];

/// An order of kinds. In both, those that Helm does not list come last, by name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KindOrder {
    /// What others depend on comes first.
    Install,
    /// The reverse, except that Services go before the workloads behind them.
    Uninstall,
}

impl KindOrder {
    /// Compares two kinds; use it with a stable sort.
    pub fn compare(self, a: &str, b: &str) -> Ordering {
        if a == b {
            return Ordering::Equal;
        }
        (self.rank(a), a).cmp(&(self.rank(b), b))
    }

    fn rank(self, kind: &str) -> (usize, bool) {
        let rank = match self {
            Self::Install => INSTALL.iter().position(|listed| *listed == kind),
            Self::Uninstall if kind == "Service" => return (self.rank("IngressClass").0, true),
            Self::Uninstall => INSTALL.iter().rev().position(|listed| *listed == kind),
        };
        (rank.unwrap_or(usize::MAX), false)
    }
}
