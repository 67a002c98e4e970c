//! `pinnace build` and `pinnace diff`.

mod secrecy;

use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc;
use std::{fs, thread};

use base64::prelude::{BASE64_STANDARD, Engine};
use pinnace_e2e::install_charts::INSTALL_CHARTS;
use pinnace_e2e::{Case, Chart, Object, kind, merged};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::cli::{Run, pinnace};
use crate::fixtures::{
    assert_contains, awkward, config_map, deployment, hook, installed, message, secret,
    with_objects,
};
use crate::remote::{kubeconfig, remote_for, through};

/// Files on a user's disk.
pub struct Desk(TempDir);

impl Desk {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn chart(&self, chart: &Chart) -> String {
        format!("--chart={}", chart.save(self.0.path()).display())
    }

    pub fn file(&self, objects: &[Value]) -> String {
        let path = self.0.path().join("release.yaml");
        let documents: Vec<_> = objects.iter().map(Value::to_string).collect();
        fs::write(&path, documents.join("\n---\n")).unwrap();
        format!("--filename={}", path.display())
    }
}

fn stdout(mut run: Run, code: i32) -> String {
    run.ends_with(code);
    run.stdout()
}

/// The manifest and hooks of a record, as `build` prints them.
fn as_built(record: &Object) -> String {
    let hooks = record.items("/hooks").iter().map(|hook| {
        let [path, text] = ["path", "manifest"].map(|field| hook[field].as_str().unwrap());
        format!("---\n# Source: {path}\n{text}\n")
    });
    hooks.fold(record.text("/manifest").to_owned(), |all, one| all + &one)
}

/// The flag that lets `diff` fetch from the test's own server.
fn artifact_hosts(case: &Case) -> String {
    let source = case.api(kind::HELM_CHART).get("app");
    let host = source.text("/status/artifact/url").split('/').nth(2);
    format!("--artifact-hosts={}", host.unwrap())
}

#[test]
fn build_prints_what_the_runner_stores() {
    let (case, desk) = (Case::new("build"), Desk::new());
    let (chart, spec) = awkward();
    let release = case.release("app", &chart, spec.clone());
    release.ready_at(1);
    let (file, chart) = (desk.file(&[case.manifest("app", spec)]), desk.chart(&chart));
    let built = stdout(pinnace(&case, &["build", &file, &chart]), 0);
    assert_eq!(built, as_built(&release.record(1)));

    let spec = json!({"valuesFrom": [{"kind": "Secret", "name": "extra"}]});
    let (release, chart) = (case.manifest("app", spec), desk.chart(&Chart::probe()));
    let file = desk.file(std::slice::from_ref(&release));
    let missing = pinnace(&case, &["build", &file, &chart]).fails();
    assert_contains(&missing, &["Secret \"extra\" not found", "-f"]);
    let values = secret("extra", &json!({"values.yaml": "message: from a file"}));
    let file = desk.file(&[values, release]);
    let built = stdout(pinnace(&case, &["build", &file, &chart]), 0);
    assert_contains(&built, &["message: from a file"]);
}

#[test]
fn diff_calls_out_each_kind_of_change_and_makes_none() {
    let (case, desk) = (Case::new("diff"), Desk::new());
    let web = deployment("web", 0, &json!({}));
    let no_wait = json!({"install": {"disableWait": true}});
    let before = [config_map("old", &json!({})), web.clone()];
    let release = installed(&case, with_objects(&before, &no_wait));
    let unlisted = pinnace(&case, &["diff", "app"]).ends_with(2);
    assert_contains(&unlisted, &["--artifact-hosts"]);
    let same = pinnace(&case, &["diff", "app", &artifact_hosts(&case)]).succeeds();
    assert_contains(&same, &["no object changes"]);

    let labels = json!({"tier": "new"});
    let moved = json!({"spec": {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}}}});
    let after = [
        config_map("new", &json!({})),
        merged(web, &moved),
        hook("migrate", "pre-upgrade"),
    ];
    let spec = with_objects(&after, &json!({"values": {"message": "bye"}}));
    let file = desk.file(&[case.manifest("app", spec)]);
    let crd = json!({"apiVersion": kind::CRD.api_version, "kind": kind::CRD.kind,
    "metadata": {"name": "toys.diff.pinnace.dev"}, "spec": {
        "group": "diff.pinnace.dev", "scope": "Namespaced", "names": {"kind": "Toy", "plural": "toys"},
        "versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object"}}}],
    }});
    let chart = desk.chart(&Chart::probe().file("crds/toys.yaml", crd.to_string()));
    let diff = |format| stdout(pinnace(&case, &["diff", &file, &chart, "-o", format]), 1);
    let home = case.namespace();
    assert_contains(
        &diff("text"),
        &[
            &format!("# update ConfigMap/{home}/app\n"),
            "-  message: hello\n+  message: bye\n",
            &format!("# create ConfigMap/{home}/new\n"),
            &format!("# delete ConfigMap/{home}/old\n"),
            &format!("# update Deployment/{home}/web [IMMUTABLE FIELD]\n"),
            "# run ConfigMap/migrate [pre-upgrade hook]\n",
            "# create CustomResourceDefinition/toys.diff.pinnace.dev [CRD]\n",
        ],
    );
    assert_contains(&diff("markdown"), &["<details open>", "```diff\n"]);
    let report = Object(serde_json::from_str(&diff("json")).unwrap());
    assert_eq!(report.items("/changes").len(), 6, "{report:?}");
    assert_eq!(release.history(), "1 deployed");
    assert_eq!(message(&case), "hello");
    let crds = case.cluster().api(kind::CRD, "");
    assert!(crds.find("toys.diff.pinnace.dev").is_none());

    case.apply(config_map("app", &json!({"message": "drifted"})));
    let drifted = pinnace(&case, &["diff", "app", &artifact_hosts(&case)]).ends_with(1);
    assert_contains(&drifted, &["-  message: drifted\n+  message: hello\n"]);
    pinnace(&case, &["diff", "absent"]).ends_with(2);
    pinnace(&case, &["diff", "--no-such-flag"]).ends_with(2);
}

#[test]
fn diff_shows_an_install_and_the_uninstall_that_a_new_name_brings() {
    let (case, desk) = (Case::new("diff-install"), Desk::new());
    let chart = desk.chart(&Chart::probe());
    let file = desk.file(&[case.manifest("app", json!({"releaseName": "other"}))]);
    let first = pinnace(&case, &["diff", &file, &chart]).ends_with(1);
    assert_contains(&first, &["Would install probe@", "(1 to create)"]);
    installed(&case, json!({}));
    let renamed = pinnace(&case, &["diff", &file, &chart]).ends_with(1);
    assert_contains(&renamed, &["Would uninstall (1 to delete), then install"]);
}

#[test]
fn diff_calls_out_an_object_that_the_release_may_not_adopt() {
    let (case, desk) = (Case::new("diff-adoption"), Desk::new());
    case.apply(config_map("app", &json!({"message": "not Helm's"})));
    let diff = |careful: bool| {
        let spec = json!({"install": {"disableTakeOwnership": careful}});
        let (file, chart) = (
            desk.file(&[case.manifest("app", spec)]),
            desk.chart(&Chart::probe()),
        );
        pinnace(&case, &["diff", &file, &chart]).ends_with(1)
    };
    assert_contains(&diff(true), &["[REFUSED]", "invalid ownership metadata"]);
    assert!(!diff(false).contains("[REFUSED]"));
}

#[test]
fn a_key_that_leaves_string_data_stays_and_is_named() {
    let (case, desk) = (Case::new("leftover-key"), Desk::new());
    let with = |data: Value| with_objects(&[secret("login", &data)], &json!({}));
    let release = installed(
        &case,
        with(json!({"current": "first-value", "legacy": "second-value"})),
    );
    let next = with(json!({"current": "first-value"}));
    let (file, chart) = (
        desk.file(&[case.manifest("app", next.clone())]),
        desk.chart(&Chart::probe()),
    );
    let named = ["/login [LEFTOVER KEY]", "the key legacy leaves stringData"];
    assert_contains(&stdout(pinnace(&case, &["diff", &file, &chart]), 1), &named);

    release.annotate(&json!({"pinnace.dev/approval": "manual"}));
    release.patch(next);
    release.failed_with("AwaitingApproval", "a dropped key stays in Secret/");
    assert_contains(&pinnace(&case, &["plan", "app"]).succeeds(), &named);
    release.annotate(&json!({"pinnace.dev/approval": null}));
    release.ready_at(2);
    assert_eq!(
        case.api(kind::SECRET).get("login").text("/data/legacy"),
        "c2Vjb25kLXZhbHVl"
    );
}

/// The URL of an HTTP proxy that leads only to `target`, and a receiver of its requests.
fn proxy_to(target: String) -> (String, mpsc::Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let (requests, received) = mpsc::channel();
    thread::spawn(move || {
        for mut near in listener.incoming().flatten() {
            let lines = BufReader::new(&near).lines().map(Result::unwrap);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            requests.send(head[0].clone()).unwrap();
            let far = TcpStream::connect(&target).unwrap();
            near.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
            for ends in [[&near, &far], [&far, &near]] {
                let [mut from, mut to] = ends.map(|end| end.try_clone().unwrap());
                thread::spawn(move || io::copy(&mut from, &mut to));
            }
        }
    });
    (url, received)
}

#[test]
fn diff_reaches_another_cluster_by_the_callers_context_and_proxy() {
    let (case, desk) = (Case::hosted("diff-remote", &[]), Desk::new());
    let mut far = kubeconfig(remote_for(&case));
    let spec = through(&case, "value", &far);
    installed(&case, spec.clone());

    let server = far["clusters"][0]["cluster"]["server"].as_str().unwrap();
    let server = server.trim_start_matches("https://").to_owned();
    let (proxy, requests) = proxy_to(server.clone());
    far["clusters"][0]["cluster"]["proxy-url"] = proxy.into();
    far["contexts"][0]["context"] = json!({"cluster": "far", "user": "far"});
    let mut both = kubeconfig(case.cluster());
    for list in ["clusters", "users", "contexts"] {
        let entry = merged(far[list][0].clone(), &json!({"name": "far"}));
        both[list].as_array_mut().unwrap().push(entry);
    }
    let path = desk.0.path().join("kubeconfig");
    fs::write(&path, both.to_string()).unwrap();

    let changed = merged(spec, &json!({"values": {"message": "bye"}}));
    let file = desk.file(&[case.manifest("app", changed)]);
    let (chart, config) = (desk.chart(&Chart::probe()), path.to_str().unwrap());
    let diff = ["diff", &file, &chart, "--kubeconfig", config];
    assert_contains(&pinnace(&case, &diff).ends_with(2), &["--target-context"]);
    let shown = pinnace(&case, &[&diff[..], &["--target-context=far"]].concat()).ends_with(1);
    assert_contains(&shown, &["-  message: hello\n+  message: bye\n"]);
    assert_contains(&requests.try_recv().unwrap(), &["CONNECT", &server]);
}

#[test]
fn neither_a_diff_nor_a_plan_shows_a_secret() {
    let case = Case::new("masked");
    let values = |word: &str| {
        let object = secret("login", &json!({"password": format!("{word}-password")}));
        let values = json!({"message": format!("{word}-message"), "objects": [object]});
        case.apply(secret(
            "values",
            &json!({"values.yaml": values.to_string()}),
        ));
    };
    values("first");
    let from = json!({"valuesFrom": [{"kind": "Secret", "name": "values"}]});
    let release = installed(&case, from);
    release.annotate(&json!({"pinnace.dev/approval": "never"}));
    values("second");
    release.reconcile();
    release.failed("AwaitingApproval");
    let stored = case.api(kind::SECRET).get("pinnace-plan-app");
    let stored = BASE64_STANDARD.decode(stored.text("/data/diff")).unwrap();
    let plain = ["-  message: ***", "+  message: ***"];
    for (shown, marks) in [
        (
            pinnace(&case, &["diff", "app", &artifact_hosts(&case)]).ends_with(1),
            ["-  message: '*** (1)'", "+  message: '*** (2)'"],
        ),
        (pinnace(&case, &["plan", "app"]).succeeds(), plain),
        (String::from_utf8(stored).unwrap(), plain),
    ] {
        assert_contains(&shown, &marks);
        assert_contains(&shown, &["(after)"]);
        // The last two start the passwords in base64.
        for leak in ["first-", "second-", "Zmlyc3Q", "c2Vjb25k"] {
            assert!(!shown.contains(leak), "{shown}");
        }
    }
}

#[test]
#[ignore = "needs the public charts at PINNACE_E2E_CORPUS"]
fn build_prints_what_the_runner_stores_for_the_install_charts() {
    let (case, desk) = (Case::hosted("build-corpus", &[]), Desk::new());
    let version = Object(case.kubectl().json(&["version"]));
    let version = format!(
        "--kube-version={}",
        version.text("/serverVersion/gitVersion")
    );
    for chart in &INSTALL_CHARTS {
        let release = chart.release(&case, &json!({}));
        let file = desk.file(&[release.ready_at(1).0]);
        let served = case.kubectl().run(&["api-versions"]);
        let served = format!("--api-versions={}", served.trim().replace('\n', ","));
        let path = desk.chart(&chart.chart());
        let arguments = ["build", &file, &path, &version, &served];
        let [built, again] = [(); 2].map(|()| stdout(pinnace(&case, &arguments), 0));
        let stored = as_built(&release.record(1));
        let mut generated = 0;
        for ((built, again), stored) in built.lines().zip(again.lines()).zip(stored.lines()) {
            if built == again {
                assert_eq!(built, stored, "{}", chart.name);
            } else {
                generated += 1;
            }
        }
        let lines = stored.lines().count();
        assert_eq!(built.lines().count(), lines, "{}", chart.name);
        println!("{}: {lines} lines, {generated} generated", chart.name);
        release.remove();
    }
}
