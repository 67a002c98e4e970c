//! RunnerClass: the administrator's say over where runners run, in what shape and how many.

use std::time;

use kube::CustomResource;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Duration;

/// The shape, placement and limits of runners. A HelmRelease picks a class with the annotation
/// `pinnace.dev/runner-class`.
#[derive(Clone, CustomResource, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
#[kube(
    group = "pinnace.dev",
    version = "v1alpha1",
    kind = "RunnerClass",
    doc = "Describes the runners that Pinnace starts for HelmReleases.",
    printcolumn = r#"{"name":"Placement","type":"string","jsonPath":".spec.placement"}"#,
    printcolumn = r#"{"name":"Isolation","type":"string","jsonPath":".spec.isolation"}"#,
    printcolumn = r#"{"name":"Max","type":"integer","jsonPath":".spec.pool.maxRunners"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(default, rename_all = "camelCase")]
pub struct RunnerClassSpec {
    /// Where runners run.
    pub placement: Placement,
    /// Which releases may use the same runner, one after another.
    pub isolation: Isolation,
    /// The namespaces whose releases may use this class: names, or prefixes that end in `*`.
    pub allowed_namespaces: Vec<String>,
    /// The hosts from which a values schema may load references, when a release of an untrusted
    /// namespace runs in Pinnace's own.
    pub schema_hosts: Vec<String>,
    /// How many runners there may be, and for how long.
    pub pool: Pool,
    /// A pod template. Its container named `runner` is merged with Pinnace's.
    #[serde(skip_serializing_if = "Value::is_null")]
    #[schemars(schema_with = "any_object")]
    pub template: Value,
}

/// Where runners run.
#[derive(Clone, Copy, Debug, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
pub enum Placement {
    /// A pod in the release's namespace, as its service account.
    Tenant,
    /// A pod in Pinnace's namespace, with a token for the release's service account.
    System,
    /// A child process of the manager. It is not isolated, and its jobs end with the manager.
    Process,
}

/// Which releases may use the same runner.
#[derive(Clone, Copy, Debug, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
pub enum Isolation {
    /// Those with the same namespace, service account, kubeconfig and class.
    Tenant,
    /// Only one.
    Release,
}

/// The limits on a class's runners.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Pool {
    /// The most runners in all.
    #[schemars(range(min = 1))]
    pub max_runners: u32,
    /// The most runners for the releases of one namespace.
    #[schemars(range(min = 1))]
    pub max_runners_per_namespace: u32,
    /// Once this many runners are working, rather than waiting for a workload, only a tenant
    /// that has none at work gets another.
    #[schemars(range(min = 1))]
    pub concurrency: u32,
    /// The runners that a tenant keeps past the idle timeout.
    pub min_warm: u32,
    /// How long a runner stays without work.
    pub idle_timeout: Duration,
    /// How long a runner may take to start.
    pub start_timeout: Duration,
    /// How long the pod of a runner that crashed is kept for inspection.
    pub keep_failed_for: Duration,
}

impl Default for RunnerClassSpec {
    fn default() -> Self {
        Self {
            placement: Placement::Tenant,
            isolation: Isolation::Tenant,
            allowed_namespaces: vec!["*".into()],
            schema_hosts: Vec::new(),
            pool: Pool::default(),
            template: Value::Null,
        }
    }
}

impl Default for Pool {
    fn default() -> Self {
        Self {
            max_runners: 100,
            max_runners_per_namespace: 20,
            concurrency: 8,
            min_warm: 0,
            idle_timeout: Duration(time::Duration::from_mins(1)),
            start_timeout: Duration(time::Duration::from_mins(2)),
            keep_failed_for: Duration::default(),
        }
    }
}

impl RunnerClassSpec {
    /// Whether releases in `namespace` may use the class.
    pub fn is_open_to(&self, namespace: &str) -> bool {
        let mut allowed = self.allowed_namespaces.iter();
        allowed.any(|pattern| match pattern.strip_suffix('*') {
            Some(prefix) => namespace.starts_with(prefix),
            None => namespace == pattern,
        })
    }
}

/// The full schema of a pod would make the CRD half a megabyte, and tie it to one Kubernetes.
fn any_object(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_class_is_open_to_the_names_and_prefixes_that_it_lists() {
        for (spec, open) in [
            (json!({}), true),
            (json!({"allowedNamespaces": []}), false),
            (json!({"allowedNamespaces": ["team"]}), false),
            (json!({"allowedNamespaces": ["other", "team-a"]}), true),
            (json!({"allowedNamespaces": ["team-*"]}), true),
            (json!({"allowedNamespaces": ["teams-*"]}), false),
        ] {
            let class = RunnerClassSpec::deserialize(&spec).unwrap();
            assert_eq!(class.is_open_to("team-a"), open, "{spec}");
        }
    }
}
