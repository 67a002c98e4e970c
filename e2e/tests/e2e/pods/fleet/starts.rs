//! Runners that cannot start.

use pinnace_e2e::{Case, kind, merged};
use serde_json::json;

use super::props::{Class, SYSTEM, assert_no_retry_spent, container};
use crate::fixtures::{assert_contains, with_objects};

#[test]
fn a_quota_is_named_and_other_placements_get_round_it() {
    let case = Case::installed("quota");
    case.apply(json!({
        "apiVersion": "v1", "kind": "ResourceQuota",
        "metadata": {"name": "no-pods"}, "spec": {"hard": {"pods": "0"}},
    }));
    let quotas = case
        .cluster()
        .collection("v1", "ResourceQuota", case.namespace());
    quotas.wait("no-pods", "its status", |it| {
        it["status"]["used"].is_object()
    });
    let class = Class::new(&case, "class", &json!({}));
    let release = class.probe(&case, "app", json!({}));
    let failed = release.failed_with("RunnerUnavailable", "exceeded quota: no-pods");
    assert_contains(
        failed.message(),
        &["an administrator can", "System", "\"pinnace-runner-*\""],
    );
    assert_no_retry_spent(&failed);

    class.set(&json!({"placement": "System"}));
    release.reconcile();
    release.ready_at(1);
    assert_eq!(class.only_pod().text("/metadata/namespace"), SYSTEM);

    class.set(&json!({"placement": "Process"}));
    class.wait_empty();
    release.force();
    release.ready_at(2);
    assert_eq!(class.pods(), []);
}

#[test]
fn a_pod_security_rule_is_named_and_the_default_pod_passes_it() {
    let case = Case::installed("restricted");
    let restricted = json!({"pod-security.kubernetes.io/enforce": "restricted"});
    let namespaces = case.cluster().api(kind::NAMESPACE, "");
    namespaces.patch(
        case.namespace(),
        &json!({"metadata": {"labels": restricted}}),
    );
    let lax = container(&json!({"securityContext": {"allowPrivilegeEscalation": true}}));
    let class = Class::new(&case, "class", &lax);
    let release = class.probe(&case, "app", json!({}));
    let failed = release.failed_with("RunnerUnavailable", "violates PodSecurity");
    assert_contains(
        failed.message(),
        &["allowPrivilegeEscalation", "RunnerClass"],
    );

    class.set(&json!({}));
    release.reconcile();
    release.ready_at(1);
}

#[test]
fn a_missing_image_node_or_account_is_named() {
    let case = Case::installed("no-start");
    let image = container(&json!({"image": "localhost/absent:1", "imagePullPolicy": "Never"}));
    let node = json!({"template": {"spec": {"nodeSelector": {"absent": "yes"}}}});
    let node = merged(node, &json!({"pool": {"startTimeout": "5s"}}));
    let cases = [
        ("image", image, "deployer", "localhost/absent:1"),
        ("node", node, "deployer", "didn't match Pod's node affinity"),
        ("account", json!({}), "absent", "/absent' not found"),
    ];
    let started = cases.map(|(name, spec, account, cause)| {
        let class = Class::new(&case, name, &spec);
        let release = class.probe(&case, name, json!({"serviceAccountName": account}));
        (class, release, cause)
    });
    for (class, release, cause) in started {
        assert_no_retry_spent(&release.failed_with("RunnerUnavailable", cause));
        release.remove();
        class.wait_empty();
    }
}

#[test]
fn deleting_a_namespace_finishes_and_lists_what_was_left_behind() {
    let case = Case::installed("doomed");
    let class = Class::new(&case, "brief", &json!({"pool": {"idleTimeout": "0s"}}));
    let role = json!({
        "apiVersion": kind::CLUSTER_ROLE.api_version, "kind": "ClusterRole",
        "metadata": {"name": format!("{}-role", case.namespace())},
    });
    let name = role["metadata"]["name"].as_str().unwrap().to_owned();
    (class.probe(&case, "app", with_objects(&[role], &json!({})))).ready_at(1);
    class.wait_empty();

    let namespaces = case.cluster().api(kind::NAMESPACE, "");
    namespaces.delete(case.namespace());
    namespaces.wait_gone(case.namespace());
    let events = case.cluster().api(kind::EVENT, SYSTEM);
    let event = events.wait_any("", "what was left", |it| {
        it.text("/message").contains(&name)
    });
    assert_eq!(event.text("/reason"), "ObjectsLeftBehind");
    case.cluster().api(kind::CLUSTER_ROLE, "").get(&name);
}
