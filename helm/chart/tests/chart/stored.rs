//! The parts of a release's record that come from the chart, compared with the real `helm`.

use std::process::Command;
use std::{fs, thread};

use pinnace_chart::Chart;
use pinnace_record::Release;
use serde_json::{Value, json};

use crate::fixture::{NO_NETWORK, archive, chart_file, load, render, render_with, values};

const DEPENDENCIES: &str = "dependencies:
- {name: sub, version: '*', alias: kept, condition: kept.on, import-values: [data, {child: a, parent: b}]}
- {name: sub, version: '*', alias: dropped, condition: dropped.enabled}
";
const HOOK: &str = "kind: Job
metadata:
  name: 7
  annotations:
    helm.sh/hook: Pre-Install, test-success
    helm.sh/hook-weight: -5
    helm.sh/hook-delete-policy: hook-succeeded, Other
    helm.sh/hook-output-log-policy: hook-failed";

fn umbrella() -> Vec<u8> {
    archive(&[
        ("Chart.yaml", &*chart_file("parent", DEPENDENCIES)),
        (
            "Chart.lock",
            "{generated: '2024-01-02T03:04:05.5Z', digest: d, dependencies: [{name: sub}]}",
        ),
        ("values.yaml", "{own: 1, nothing: null, global: {g: 1}}"),
        ("values.schema.json", "{}"),
        ("README.md", "text"),
        (
            "templates/a.yaml",
            "kind: ConfigMap\nseen: {{ .Values.seen }}{{ $_ := set .Values `seen` 1 }}",
        ),
        ("templates/hook.yaml", HOOK),
        ("templates/NOTES.txt", "Version {{ .Chart.Version }}\n"),
        ("charts/sub/Chart.yaml", &chart_file("sub", "")),
        (
            "charts/sub/values.yaml",
            "{a: {c: 2}, exports: {data: {d: 3}}}",
        ),
        ("charts/sub/templates/NOTES.txt", "not shown"),
        ("charts/sub/crds/crd.yaml", "kind: CustomResourceDefinition"),
    ])
}

#[test]
fn the_chart_hooks_and_notes_are_stored_as_by_helm() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("c.tgz"), umbrella()).unwrap();
    let mut helm = Command::new("helm");
    helm.args(
        "install t c.tgz -n ns --dry-run=client -o json --set dropped.enabled=false".split(' '),
    );
    let output = helm
        .current_dir(&folder)
        .env("TZ", "UTC")
        .env("KUBECONFIG", "/dev/null")
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    let expected = Release::decode(base64_of(&output.stdout).as_bytes()).unwrap();

    let chart = Chart::from_archive(&umbrella()).unwrap();
    let resolved = chart
        .resolve(values("dropped: {enabled: false}"), None)
        .unwrap();
    let (stored, rendered) = (
        resolved.stored().unwrap(),
        render_with(&resolved, &NO_NETWORK, None).unwrap(),
    );
    assert_eq!(stored.metadata, expected.chart.metadata);
    assert_eq!(*stored.files, *expected.chart.files);
    let mut defaults = Value::from((*expected.chart.values).clone());
    pinnace_format::values::floats(&mut defaults);
    assert_eq!(Value::from((*stored.values).clone()), defaults);
    assert_eq!(rendered.manifest(), *expected.manifest);
    assert_eq!(
        (rendered.hooks, rendered.notes),
        (expected.hooks, expected.info.notes)
    );
    let crds: Vec<_> = resolved.crds().into_iter().map(|crd| crd.path).collect();
    assert_eq!(crds, ["parent/charts/kept/crds/crd.yaml"]);
}

fn base64_of(bytes: &[u8]) -> String {
    base64::Engine::encode(&base64::engine::general_purpose::STANDARD, bytes)
}

#[test]
fn renders_of_one_chart_share_nothing_that_they_change() {
    let chart = Chart::from_archive(&umbrella()).unwrap();
    let resolved = chart.resolve(values(""), Some("1.0.0+abc")).unwrap();
    assert_eq!(resolved.stored().unwrap().metadata.version, "1.0.0+abc");
    assert_eq!(
        render_with(&resolved, &NO_NETWORK, None).unwrap().notes,
        "Version 1.0.0+abc\n"
    );
    let elsewhere = thread::spawn(move || render(&chart, "").unwrap())
        .join()
        .unwrap();
    assert_eq!(elsewhere.notes, "Version 1.0.0\n");
    assert_eq!(elsewhere.documents[0].text, "kind: ConfigMap\nseen: ");
}

#[test]
fn reused_values_replace_the_new_defaults() {
    let with_defaults = |yaml| load(&[("Chart.yaml", &chart_file("c", "")), ("values.yaml", yaml)]);
    let first = with_defaults("default: old")
        .resolve(values("{a: {b: x}, gone: x}"), None)
        .unwrap();
    let stored = Release {
        chart: first.stored().unwrap(),
        config: first.values().clone().into(),
        ..Release::default()
    };
    let next = with_defaults("{default: new, added: x}");
    let second = next
        .resolve_reusing(values("{a: {c: z}, gone: null}"), None, &stored)
        .unwrap();
    assert_eq!(
        Value::from(second.values().clone()),
        json!({"a": {"b": "x", "c": "z"}})
    );
    let defaults = Value::from((*second.stored().unwrap().values).clone());
    assert_eq!(
        defaults,
        json!({"a": {"b": "x"}, "default": "old", "gone": "x"})
    );
}
