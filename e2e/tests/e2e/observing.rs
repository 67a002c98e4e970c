//! `pinnace status` and `pinnace logs`, and the conventions that every verb shares.

use std::process::Command;

use pinnace_e2e::{Case, Chart, Tool, documents, kind};
use serde_json::json;

use crate::cli::{Run, pinnace, program};
use crate::fixtures::{assert_contains, installed, probe, secret, with_objects};

#[test]
fn status_shows_runners_objects_and_what_blocks_what() {
    let case = Case::new("status");
    let second = json!({
        "apiVersion": kind::GATE.api_version, "kind": "Gate",
        "metadata": {"name": "second"}, "spec": {"round": 1},
    });
    probe(&case, json!({"values": {"gate": 1, "objects": [second]}}));
    let needs = json!({"dependsOn": [{"name": "app"}]});
    let web = case.release("web", &Chart::probe(), needs);
    web.failed("DependencyNotReady");
    let [app_key, web_key] = ["app", "web"].map(|name| format!("{}/{name}", case.namespace()));

    let mut watch = pinnace(&case, &["status", "--watch"]);
    watch.says("install: waiting for Gate");
    watch.says(&format!("blocked by {app_key}"));
    let app = pinnace(&case, &["status", "app", "-o", "json"]).json();
    assert_eq!([&app["state"], &app["action"]], ["Running", "install"]);
    assert_eq!(app["blocks"], json!([web_key]));
    let runner = app["runner"].as_str().unwrap();
    assert_contains(runner, &["pinnace-runner-"]);
    let detail = pinnace(&case, &["status", "app"]).succeeds();
    assert_contains(&detail, &[runner, "/app", "/second", "pinnace logs"]);
    let all = pinnace(&case, &["status", "-A"]).succeeds();
    assert_contains(&all, &["NAMESPACE", case.namespace(), "Waiting"]);
    assert!(!all.contains('\x1b'), "colour in a file: {all}");

    case.open_gate("app", 1);
    case.open_gate("second", 1);
    web.ready();
    watch.says("Ready");
    web.remove();
    watch.says("Gone");
    let missing = pinnace(&case, &["status", "web"]).fails();
    assert_contains(&missing, &["no HelmRelease \"web\"", "pinnace status -A"]);
}

#[test]
fn logs_outlive_the_runner_and_the_release_and_hold_no_secret() {
    let case = Case::new("logs");
    let values = json!({"metadata": {"name": "values"}, "stringData": {"name": "hunter2hunter2"}});
    case.apply(pinnace_e2e::merged(secret("values", &json!({})), &values));
    let from =
        json!([{"kind": "Secret", "name": "values", "valuesKey": "name", "targetPath": "x"}]);
    let gate = json!({
        "apiVersion": kind::GATE.api_version, "kind": "Gate",
        "metadata": {"name": "hunter2hunter2"}, "spec": {"round": 1},
    });
    let release = probe(&case, with_objects(&[gate], &json!({"valuesFrom": from})));
    release.wait_message("waiting for Gate");
    let mut following = pinnace(&case, &["logs", "app", "-f"]);
    following.says("waiting for Gate");
    case.open_gate("hunter2hunter2", 1);
    let followed = following.succeeds();
    assert_eq!(followed.matches("rendering probe").count(), 1, "{followed}");

    let afterwards = pinnace(&case, &["logs", "app"]).succeeds();
    for log in [&followed, &afterwards] {
        assert_contains(log, &["rendering probe", "/***", "InstallSucceeded"]);
        assert!(!log.contains("hunter2"), "{log}");
    }
    release.remove();
    release.event("UninstallSucceeded");
    let last = pinnace(&case, &["logs", "app"]).succeeds();
    assert_contains(&last, &["deleting", "UninstallSucceeded"]);
    assert!(!last.contains("rendering"), "{last}");
}

#[test]
fn credentials_and_contexts_are_found_as_kubectl_finds_them() {
    let case = Case::new("kubeconfig");
    installed(&case, json!({}));
    let token = |account| {
        let token = case.kubectl().run(&["create", "token", account]);
        token.trim().to_owned()
    };
    let credential = json!({
        "apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential",
        "status": {"token": token("deployer")},
    });
    let users = json!({
        "exec": {"exec": {
            "apiVersion": credential["apiVersion"], "interactiveMode": "Never",
            "command": "echo", "args": [credential.to_string()],
        }},
        "oidc": {"auth-provider": {"name": "oidc", "config": {"id-token": token("deployer")}}},
        "tenant": {"token": token("default")},
        "expired": {"token": "expired"},
    });
    let admin = std::fs::read_to_string(case.cluster().kubeconfig()).unwrap();
    let cluster = documents(&admin)[0]["clusters"][0].clone();
    let context = |name| {
        let namespace = case.namespace();
        json!({"name": name, "context": {"cluster": cluster["name"], "user": name, "namespace": namespace}})
    };
    let users = users.as_object().unwrap();
    let folder = tempfile::tempdir().unwrap();
    let [missing, file] = ["missing", "config"].map(|name| folder.path().join(name));
    let config = json!({
        "current-context": "exec", "clusters": [cluster],
        "contexts": users.keys().map(context).collect::<Vec<_>>(),
        "users": users.iter().map(|(name, user)| json!({"name": name, "user": user})).collect::<Vec<_>>(),
    });
    std::fs::write(&file, config.to_string()).unwrap();
    let status = |flags: &[&str]| {
        let list = std::env::join_paths([&missing, &file]).unwrap();
        let mut command = Command::new(program());
        Run::start(command.arg("status").args(flags).env("KUBECONFIG", list))
    };

    for flags in [&[][..], &["--context", "oidc"]] {
        assert_contains(&status(flags).succeeds(), &["app", "Ready"]);
    }
    for (flags, advice) in [
        (["--context", "tenant"], "ask an administrator"),
        (["--context", "expired"], "log in again"),
        (
            ["--context", "other"],
            "one of: exec, expired, oidc, tenant",
        ),
        (["--kubeconfig", "absent"], "cannot read absent"),
    ] {
        assert_contains(&status(&flags).fails(), &[advice]);
    }
}

#[test]
fn the_embedded_chart_exports_what_helm_renders() {
    let chart = pinnace_e2e::repository("charts/pinnace");
    let set = "--set=image.registry=r.example/p,image.tag=v1,image.pullSecrets={pull},replicas=2";
    let template = ["template", "pinnace", chart.to_str().unwrap(), "-n", "ops"];
    let flags = ["--include-crds", "--no-hooks", set];
    let expected = Tool::new("helm").run(&[&template[..], &flags].concat());
    let flags = [
        "--registry=r.example/p",
        "--tag=v1",
        "--image-pull-secret=pull",
    ];
    let export = ["install", "--export", "-n", "ops", "--set=replicas=2"];
    let exported = Tool::new(program()).run(&[&export[..], &flags].concat());
    assert_eq!(documents(&exported), documents(&expected));
}

#[test]
fn a_shell_completes_verbs_and_flags() {
    let script = r#"source <("$0" completion bash)
        COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        _pinnace pinnace "${@: -1}" "${@: -2:1}"
        echo "${COMPREPLY[@]}""#;
    let program = program();
    let complete = |words: &[&str]| {
        let shell = ["-c", script, program.to_str().unwrap(), "pinnace"];
        Tool::new("bash").run(&[&shell[..], words].concat())
    };
    assert_eq!(complete(&["ta"]), "takeover\n");
    assert_eq!(complete(&["takeover", "--dr"]), "--dry-run\n");
}
