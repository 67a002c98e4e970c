//! Values from Secrets stay out of all that people read.

use base64::prelude::{BASE64_STANDARD, Engine};
use pinnace_e2e::{Case, Chart, eventually, kind, merged};
use serde_json::{Value, json};

use super::props::{Class, MANAGERS, RUNNERS, SYSTEM, lasting};
use crate::cli::pinnace;
use crate::fixtures::{annotated, assert_contains, secret};
use crate::pods::workloads::job;

const MARKER: &str = "m4rker?of/a=secret";

/// Each of these makes the renderer or the API server quote the value.
const LEAKS: [(&str, &str); 4] = [
    (
        "render",
        "{{ fail (printf \"bad password %q\" .Values.password) }}",
    ),
    (
        "encoded",
        "{{ fail (printf \"bad login %s\" (print \"u:\" .Values.password \"!\" | b64enc)) }}",
    ),
    (
        "rejected",
        "{apiVersion: v1, kind: Secret, metadata: {name: rejected}, \
         stringData: { {{ .Values.password | quote }}: x }}",
    ),
    (
        "labelled",
        "{apiVersion: v1, kind: Secret, metadata: {name: labelled, \
         labels: {a: \"{{ .Values.password | b64enc }}!\"}}}",
    ),
];

const DRIFTING: &str = "\
{apiVersion: v1, kind: ConfigMap, metadata: {name: plain}, data: {key: {{ quote .Values.password }} }}
---
{apiVersion: v1, kind: Secret, metadata: {name: coded}, data: {key: {{ b64enc .Values.password | quote }} }}";

const LEAVING: &str = "\
{apiVersion: v1, kind: ConfigMap, data: { {{ .Values.password | quote }}: x }, \
 metadata: {name: leaving, annotations: {helm.sh/hook: pre-delete}}}";

/// The logs of these pods, once they hold `parts`. None can be read while a pod starts or goes.
fn logs(case: &Case, namespace: &str, pods: &str, parts: &[&str]) -> String {
    let kubectl = case.cluster().kubectl(namespace);
    eventually(&format!("logs of {pods} with {parts:?}"), || {
        let log = kubectl.try_run(&["logs", "--selector", pods, "--tail=-1"]);
        (log.ok()).filter(|log| parts.iter().all(|part| log.contains(part)))
    })
}

#[test]
fn a_value_from_a_secret_is_in_no_status_event_or_log() {
    let case = Case::installed("marker");
    let values = json!({"password": MARKER}).to_string();
    case.apply(secret("values", &json!({"values.yaml": values})));
    let class = Class::new(&case, "lasting", &lasting(&json!({})));
    let release = |name, template| {
        let spec = json!({
            "valuesFrom": [{"kind": "Secret", "name": "values"}],
            "driftDetection": {"mode": "enabled"},
        });
        let chart = Chart::new(name, "1.0.0").template("all.yaml", template);
        case.publish(name, &chart);
        class.declare(&case, name, spec)
    };
    let mut seen = Vec::new();
    for failing in LEAKS.map(|(name, template)| release(name, template)) {
        let failed = failing.failed("InstallFailed");
        let shown = pinnace(&case, &["status", failed.name()]).succeeds();
        assert_contains(&shown, &["Details:", "***"]);
        seen.push(shown);
        failing.event("InstallFailed");
        seen.push(failed["status"].to_string());
    }

    let drifting = release("drifting", DRIFTING);
    drifting.ready_at(1);
    let (maps, secrets) = (case.api(kind::CONFIG_MAP), case.api(kind::SECRET));
    let encoded = BASE64_STANDARD.encode(MARKER);
    maps.patch("plain", &json!({"data": {"key": "other"}}));
    secrets.patch("coded", &json!({"stringData": {"key": "other"}}));
    drifting.reconcile();
    drifting.event("DriftCorrected");
    // Only copies are redacted.
    maps.wait("plain", "the value", |it| it["data"]["key"] == MARKER);
    secrets.wait("coded", "the value", |it| it["data"]["key"] == encoded);

    let leaving = release("leaving", LEAVING);
    leaving.ready_at(1);
    leaving.delete();
    let failed = leaving.failed_with("UninstallFailed", "***");
    seen.push(failed["status"].to_string());

    for kind in [kind::HELM_RELEASE, kind::EVENT] {
        seen.extend(case.api(kind).list("").iter().map(|it| it.to_string()));
    }
    for (namespace, pods) in [(case.namespace(), RUNNERS), (SYSTEM, MANAGERS)] {
        seen.push(logs(&case, namespace, pods, &["cannot be rendered", "***"]));
    }
    let within_a_login = BASE64_STANDARD.encode(&MARKER[1..16]);
    for text in seen {
        for form in [MARKER, &encoded, &within_a_login] {
            assert!(!text.contains(form), "{form} is in {text}");
        }
    }
}

/// A Job that prints its variable `PW` and fails.
fn job_with(password: &Value, hook: &str) -> String {
    let mut job = job("login", "echo login failed: $PW; exit 1");
    job["spec"]["template"]["spec"]["containers"][0]["env"] =
        json!([merged(json!({"name": "PW"}), password)]);
    annotated(job, &json!({"helm.sh/hook": hook})).to_string()
}

#[test]
fn no_value_reaches_a_condition_an_event_or_a_config_map() {
    let case = Case::installed("leaks");
    let set = |name: &str, password: &str| {
        case.apply(secret(
            name,
            &json!({"values.yaml": json!({"pw": password}).to_string()}),
        ));
    };
    let start = |name: &str, password: &str, template: &str, spec: Value| {
        set(name, password);
        let from = json!({"valuesFrom": [{"kind": "Secret", "name": name}]});
        let chart = Chart::new(name, "1.0.0").template(
            "all.yaml",
            &template.replace("login\"", &format!("{name}\"")),
        );
        case.release(name, &chart, merged(from, &spec))
    };
    let from_values = json!({"value": "{{ .Values.pw }}"});

    // A hook prints a Secret that the chart only refers to.
    case.apply(secret("db", &json!({"p": "MARKexisting"})));
    let referred = json!({"valueFrom": {"secretKeyRef": {"name": "db", "key": "p"}}});
    let existing = start(
        "existing",
        "unused",
        &job_with(&referred, "pre-install"),
        json!({}),
    );

    // After a failed rotation, the rollback's hook prints the password that is still in use.
    let back = json!({"upgrade": {"remediation": {"remediateLastFailure": true}}});
    let rollback = start(
        "rollback",
        "MARKold",
        &job_with(&from_values, "pre-upgrade,pre-rollback"),
        back,
    );

    // The API server echoes a value that a template has transformed.
    let label = "{apiVersion: v1, kind: Service, metadata: {name: s, labels: {a: '{{ .Values.pw | urlquery }}'}}}";
    let refused = start("refused", "MARK/refused=", label, json!({}));

    let unquoted =
        "apiVersion: v1\nkind: Secret\nmetadata: {name: y}\nstringData:\n  a: {{ .Values.pw }}\n";
    let star = start("star", "*MARKstar", unquoted, json!({}));

    // A plan shows a transformed value, and one that no longer comes from a Secret.
    let dsn = "{apiVersion: v1, kind: ServiceAccount, metadata: {name: dsn, annotations: {a: '{{ .Values.pw | urlquery }}'}}}";
    let planned = start("planned", "MARKd/s+n=", dsn, json!({}));
    planned.ready_at(1);
    planned.annotate(&json!({"pinnace.dev/approval": "manual"}));
    planned.patch(json!({"valuesFrom": null, "values": {"pw": "plain"}}));
    planned.event("AwaitingApproval");

    rollback.ready_at(1);
    set("rollback", "MARKnew");
    rollback.reconcile();
    rollback.event("RollbackFailed");
    for failing in [existing, refused, star] {
        failing.event("InstallFailed");
    }
    for kind in [kind::HELM_RELEASE, kind::EVENT, kind::CONFIG_MAP] {
        for object in case.api(kind).list("") {
            assert!(!object.to_string().contains("MARK"), "{}", *object);
        }
    }
    let log = logs(&case, case.namespace(), RUNNERS, &[]);
    assert!(!log.contains("MARK"), "{log}");
    for (verb, name, shown) in [
        ("status", "existing", "login failed: MARKexisting"),
        ("status", "refused", "MARK%2Frefused"),
        ("logs", "star", "MARKstar"),
        ("plan", "planned", "MARKd%2Fs"),
    ] {
        // A render that fails is tried again, and a job's log has no details until its Event.
        eventually(shown, || {
            let said = pinnace(&case, &[verb, name]).succeeds();
            said.contains(shown).then_some(())
        });
    }
}
