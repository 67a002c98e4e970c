//! Releases in another cluster.

use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use pinnace_e2e::{Case, Cluster, ControlPlane, Object, Program, documents, kind, merged};
use serde_json::{Value, json};

use crate::fixtures::{assert_contains, config_map, exists, installed, probe, saying, secret};

static REMOTE: LazyLock<ControlPlane> = LazyLock::new(ControlPlane::without_controllers);

pub fn kubeconfig(cluster: &Cluster) -> Value {
    documents(&std::fs::read_to_string(cluster.kubeconfig()).unwrap()).remove(0)
}

/// Gives the case its namespace in the remote cluster too.
pub fn remote_for(case: &Case) -> &'static Cluster {
    let metadata = json!({"name": case.namespace()});
    let remote = REMOTE.cluster();
    remote.apply(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}));
    remote
}

/// Stores a kubeconfig, and returns a spec that uses it.
pub fn through(case: &Case, key: &str, kubeconfig: &Value) -> Value {
    case.apply(secret("remote", &json!({key: kubeconfig.to_string()})));
    json!({"serviceAccountName": null, "kubeConfig": {"secretRef": {"name": "remote"}}})
}

/// The manager may see a release before its source's status, which is no failure.
pub fn is_failing(release: &Object) -> bool {
    let ready = release.condition("Ready");
    ready.is_some_and(|c| c.status == "False" && c.reason != "SourceNotReady")
}

/// Waits until the release reports a failure, and returns its message.
fn refusal(case: &Case, spec: Value) -> String {
    probe(case, spec)
        .wait("a refusal", is_failing)
        .message()
        .into()
}

#[test]
fn a_kubeconfig_secret_moves_the_whole_release() {
    let case = Case::hosted("remote", &[]);
    let remote = remote_for(&case);
    let spec = through(&case, "value.yaml", &kubeconfig(remote));
    let release = installed(
        &case,
        merged(spec, &json!({"driftDetection": {"mode": "enabled"}})),
    );
    release.patch(saying("second"));
    release.ready_at(2);
    assert!(!exists(&case, "app"));
    assert_eq!(release.history(), "");
    let history = remote.helm(case.namespace()).json(&["history", "app"]);
    assert_eq!(history[1]["status"], "deployed");

    let maps = remote.api(kind::CONFIG_MAP, case.namespace());
    maps.delete("app");
    release.reconcile();
    assert_eq!(maps.get("app").text("/data/message"), "second");
    release.remove();
    assert_eq!(maps.find("app"), None);
}

#[test]
fn the_service_account_is_impersonated_there() {
    let case = Case::hosted("remote-account", &[]);
    let remote = remote_for(&case);
    let spec = through(&case, "custom", &kubeconfig(remote));
    let named =
        json!({"serviceAccountName": "far", "kubeConfig": {"secretRef": {"key": "custom"}}});
    let release = probe(&case, merged(spec, &named));
    release.wait_message(&format!("system:serviceaccount:{}:far", case.namespace()));
    remote.admin_account(case.namespace(), "far");
    release.ready_at(1);
}

#[test]
fn a_missing_kubeconfig_is_reported_and_does_not_block_deletion() {
    let case = Case::hosted("remote-missing", &[]);
    let remote = remote_for(&case);
    let release = probe(&case, through(&case, "misnamed", &json!({})));
    release.failed_with("RESTClientError", "'value'");
    through(&case, "value", &kubeconfig(remote));
    release.ready_at(1);

    case.api(kind::SECRET).delete("remote");
    release.reconcile();
    release.failed_with("RESTClientError", "remote");
    release.remove();
    remote.api(kind::CONFIG_MAP, case.namespace()).get("app");
}

#[test]
fn skipping_tls_verification_needs_its_flag() {
    let case = Case::unattended("remote-tls");
    let mut config = kubeconfig(remote_for(&case));
    let server = config["clusters"][0]["cluster"]["server"].clone();
    config["clusters"][0]["cluster"] = json!({"server": server, "insecure-skip-tls-verify": true});
    let strict = case.start(Program::under_test(), &[]);
    let message = refusal(&case, through(&case, "value", &config)).to_lowercase();
    assert!(
        message.contains("certificate") || message.contains("tls"),
        "{message}"
    );
    drop(strict);
    let _lenient = case.start(Program::under_test(), &["--insecure-kubeconfig-tls"]);
    installed(&case, through(&case, "value", &config));
}

#[test]
fn an_exec_plugin_needs_its_flag() {
    let case = Case::unattended("remote-exec");
    let remote = remote_for(&case);
    remote.admin_account(case.namespace(), "far");
    let token = remote
        .kubectl(case.namespace())
        .run(&["create", "token", "far"]);
    let api_version = "client.authentication.k8s.io/v1";
    let reply = json!({"apiVersion": api_version, "kind": "ExecCredential", "status": {"token": token.trim()}});
    let mut config = kubeconfig(remote);
    config["users"][0]["user"] = json!({"exec": {
        "apiVersion": api_version, "interactiveMode": "Never", "command": "echo", "args": [reply.to_string()],
    }});
    let strict = case.start(Program::under_test(), &[]);
    refusal(&case, through(&case, "value", &config));
    assert_eq!(
        remote.api(kind::CONFIG_MAP, case.namespace()).find("app"),
        None
    );
    drop(strict);
    let _lenient = case.start(Program::under_test(), &["--insecure-kubeconfig-exec"]);
    installed(&case, through(&case, "value", &config));
}

/// Stores the settings for the `generic` provider, and returns a spec that uses them.
///
/// They name the case's own API server, the only one that accepts its tokens.
pub fn through_provider(case: &Case, settings: &Value) -> Value {
    let cluster = Object(kubeconfig(case.cluster())["clusters"][0]["cluster"].clone());
    let authority = BASE64_STANDARD.decode(cluster.text("/certificate-authority-data"));
    let defaults = json!({
        "provider": "generic", "address": cluster["server"],
        "ca.crt": String::from_utf8(authority.unwrap()).unwrap(),
        "audiences": "other\nhttps://kubernetes.default.svc\n",
    });
    case.apply(config_map("remote", &merged(defaults, settings)));
    json!({"serviceAccountName": null, "kubeConfig": {"configMapRef": {"name": "remote"}}})
}

#[test]
fn the_generic_provider_presents_a_service_account_token() {
    let flags = [
        "--feature-gates=ObjectLevelWorkloadIdentity=true",
        "--default-kubeconfig-service-account=default",
    ];
    let case = Case::hosted("generic", &flags);
    let user = format!("system:serviceaccount:{}:default", case.namespace());
    assert_contains(
        &refusal(&case, through_provider(&case, &json!({}))),
        &[&user],
    );
    installed(
        &case,
        through_provider(&case, &json!({"serviceAccountName": "deployer"})),
    );
}

#[test]
fn naming_an_account_for_a_provider_needs_its_gate() {
    let case = Case::hosted("generic-gate", &[]);
    let spec = through_provider(&case, &json!({"serviceAccountName": "deployer"}));
    probe(&case, spec).wait_message("ObjectLevelWorkloadIdentity");
}
