//! What a tenant's release, and its runner, cannot do under the default settings.

use std::net::SocketAddr;

use pinnace_e2e::{Artifact, Case, Chart, Cluster, Release, Server, eventually, kind};
use serde_json::{Value, json};

use super::props::{Class, Process, SYSTEM, lasting};
use crate::fixtures::{assert_contains, config_map, secret, with_objects};

const PRIVATE: &str = "the neighbour's own";

/// A namespace whose `default` account may do anything in it, and nothing outside.
fn tenant(name: &str) -> Case {
    let case = Case::installed(name);
    case.apply(json!({
        "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "RoleBinding",
        "metadata": {"name": "admin"},
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "admin"},
        "subjects": [{"kind": "ServiceAccount", "name": "default", "namespace": case.namespace()}],
    }));
    case
}

fn neighbour() -> Case {
    let case = Case::installed("neighbour");
    case.apply(config_map("private", &json!({"key": PRIVATE})));
    case
}

fn as_default(mut spec: Value) -> Value {
    spec["serviceAccountName"] = Value::Null;
    spec
}

/// Waits for a refusal that says `why`, and what can be done about it.
#[track_caller]
fn assert_refused(release: &Release, why: &str, remedy: &str) {
    let refused = release.wait(why, |release| {
        let is_failed = release
            .condition("Ready")
            .is_some_and(|it| it.status == "False");
        is_failed && release.message().contains(why)
    });
    assert_contains(refused.message(), &["an administrator can", remedy]);
    assert!(!refused.to_string().contains(PRIVATE));
}

#[test]
fn a_release_has_only_its_own_accounts_rights() {
    let (case, neighbour) = (tenant("rights"), neighbour());
    let binding = json!({
        "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRoleBinding",
        "metadata": {"name": case.namespace()},
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "view"},
    });
    let look = format!(
        r#"{{{{ lookup "v1" "ConfigMap" "{}" "private" | toJson | fail }}}}"#,
        neighbour.namespace()
    );
    let (probe, looking) = (Chart::probe(), Chart::probe().template("look.yaml", &look));
    let attempts = [
        ("binding", &probe, with_objects(&[binding], &json!({}))),
        ("lookup", &looking, json!({})),
        (
            "storage",
            &probe,
            json!({"storageNamespace": neighbour.namespace()}),
        ),
        (
            "target",
            &probe,
            json!({"targetNamespace": neighbour.namespace()}),
        ),
    ];
    let attempts = attempts.map(|(name, chart, spec)| case.release(name, chart, as_default(spec)));
    case.release("own", &probe, as_default(json!({})))
        .ready_at(1);

    for release in &attempts {
        assert_refused(release, "forbidden", "service account");
    }
    let bindings = case.cluster().api(kind::CLUSTER_ROLE_BINDING, "");
    assert_eq!(bindings.find(case.namespace()), None);
    assert_eq!(neighbour.api(kind::SECRET).list(""), []);
}

#[test]
fn a_release_cannot_reach_anothers_source_or_class() {
    let (case, neighbour) = (tenant("reach"), neighbour());
    let artifact = Artifact::of(&Chart::probe());
    let theirs = neighbour.source(kind::HELM_CHART, "theirs");
    let published = theirs.publish(&artifact);
    let by_reference = case.declare("reference", json!({"chartRef": theirs.reference()}));
    assert_refused(&by_reference, "cross-namespace", "trustedNamespaces");

    let listener = SocketAddr::new(case.artifacts().address().ip(), 0);
    let own_server = Server::on_first_free(&listener.to_string());
    let path = format!("/helmchart/{}/server/chart.tgz", case.namespace());
    own_server.put(&path, artifact.bytes.clone());
    let their_url = published.text("/status/artifact/url");
    for (name, url, remedy) in [
        ("artifact", their_url, "trustedNamespaces"),
        ("server", &own_server.url(&path), "artifactHosts"),
    ] {
        let source = case.source(kind::HELM_CHART, name);
        source.create();
        source.announce(&artifact, &json!({"artifact": {"url": url}}));
        assert_refused(&case.declare(name, json!({})), "is not fetched", remedy);
    }
    let their_path = format!("/{}", published.text("/status/artifact/path"));
    assert_eq!(case.artifacts().requests(&their_path), 0);
    assert_eq!(own_server.requests(&path), 0);

    let closed = json!({"allowedNamespaces": [neighbour.namespace()]});
    let class = Class::new(&case, "closed", &closed);
    assert_refused(
        &class.probe(&case, "class", json!({})),
        "not open",
        "allowedNamespaces",
    );
    assert_eq!(case.api(kind::POD).list(""), []);
}

#[test]
fn a_kubeconfig_can_name_no_program_and_no_file() {
    let case = tenant("kubeconfig");
    let exec =
        json!({"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "true"}});
    let file = json!({"tokenFile": "/var/run/secrets/kubernetes.io/serviceaccount/token"});
    for (name, user, why) in [("exec", exec, "exec"), ("file", file, "tokenFile")] {
        let kubeconfig = kubeconfig(case.cluster(), &user).to_string();
        case.apply(secret(name, &json!({"value": kubeconfig})));
        let spec = as_default(json!({"kubeConfig": {"secretRef": {"name": name}}}));
        let refused = case
            .release(name, &Chart::probe(), spec)
            .wait(why, |release| release.message().contains(why));
        assert_contains(refused.message(), &["inline"]);
    }
    assert_eq!(case.api(kind::POD).list(""), []);
}

/// The cluster's own kubeconfig, for another user.
fn kubeconfig(cluster: &Cluster, user: &Value) -> Value {
    let mut config = cluster
        .kubectl(SYSTEM)
        .json(&["config", "view", "--raw", "--minify"]);
    config["users"][0]["user"] = user.clone();
    config
}

#[test]
fn a_runners_token_is_its_tenants_and_dies_with_its_pod() {
    let (case, neighbour) = (tenant("tokens"), neighbour());
    let folder = tempfile::tempdir().unwrap();
    let mounted = "root/var/run/secrets/kubernetes.io/serviceaccount/token";
    let placements = [
        ("Tenant", mounted),
        ("System", "root/var/run/pinnace.dev/token"),
    ];
    let holders = placements.map(|(placement, file)| {
        let name = placement.to_lowercase();
        let class = Class::new(&case, &name, &lasting(&json!({"placement": placement})));
        class.probe(&case, &name, as_default(json!({}))).ready_at(1);
        let pod = class.only_pod();
        let runner = Process::of(&pod).unwrap();
        assert_eq!(runner.read(mounted).is_empty(), placement == "System");
        let as_holder_of = |file: &str| {
            let config = kubeconfig(case.cluster(), &json!({"token": runner.read(file)}));
            let path = folder.path().join(format!("{name}-{}", file.len()));
            std::fs::write(&path, config.to_string()).unwrap();
            Cluster::connect(&path)
        };

        let holder = as_holder_of(file);
        list_secrets(&holder, case.namespace()).unwrap();
        for namespace in [neighbour.namespace(), SYSTEM] {
            assert_contains(
                &list_secrets(&holder, namespace).unwrap_err(),
                &["Forbidden"],
            );
        }
        let enrolment = as_holder_of("root/var/run/secrets/pinnace.dev/token");
        assert_contains(
            &list_secrets(&enrolment, case.namespace()).unwrap_err(),
            &["logged in"],
        );
        (case
            .cluster()
            .api(kind::POD, pod.text("/metadata/namespace")))
        .delete(pod.name());
        (holder, class)
    });
    for (holder, _class) in holders {
        let refusal = eventually("the token's end", || {
            std::thread::sleep(std::time::Duration::from_secs(1));
            list_secrets(&holder, case.namespace()).err()
        });
        assert_contains(&refusal, &["logged in"]);
    }
}

fn list_secrets(cluster: &Cluster, namespace: &str) -> Result<String, String> {
    let path = format!("/api/v1/namespaces/{namespace}/secrets");
    cluster.kubectl(namespace).try_run(&["get", "--raw", &path])
}

#[test]
fn a_schema_reaches_from_pinnaces_namespace_only_the_hosts_that_the_class_lists() {
    let case = tenant("schema");
    let (server, path) = (case.artifacts(), format!("/{}.json", case.namespace()));
    server.put(&path, b"{}".into());
    let schema = json!({"$ref": server.url(&path)}).to_string();
    case.publish("app", &Chart::probe().file("values.schema.json", schema));
    let class = Class::new(&case, "system", &json!({"placement": "System"}));
    let release = class.declare(&case, "app", as_default(json!({})));
    release.failed_with("InstallFailed", "schemaHosts");
    assert_eq!(server.requests(&path), 0);

    class.set(&json!({"placement": "System", "schemaHosts": [server.address().to_string()]}));
    release.reconcile();
    release.ready_at(1);
    assert_ne!(server.requests(&path), 0);
}
