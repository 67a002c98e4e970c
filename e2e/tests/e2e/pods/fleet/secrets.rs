//! Values from Secrets stay out of all that people read.

use base64::prelude::{BASE64_STANDARD, Engine};
use pinnace_e2e::{Case, Chart, kind};
use serde_json::json;

use super::props::{Class, MANAGERS, RUNNERS, SYSTEM, lasting};
use crate::fixtures::{assert_contains, secret};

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
        assert_contains(failed.message(), &["***"]);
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
        let kubectl = case.cluster().kubectl(namespace);
        let log = kubectl.run(&["logs", "--selector", pods, "--tail=-1"]);
        assert_contains(&log, &["bad password", "***"]);
        seen.push(log);
    }
    let within_a_login = BASE64_STANDARD.encode(&MARKER[1..16]);
    for text in seen {
        for form in [MARKER, &encoded, &within_a_login] {
            assert!(!text.contains(form), "{form} is in {text}");
        }
    }
}
