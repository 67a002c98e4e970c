//! Generated objects and patches, many to one run of the real Kustomize.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};

use crate::oracle::difference;

fn samples<S: Strategy>(strategy: &S, count: usize) -> Vec<S::Value> {
    let mut runner = TestRunner::deterministic();
    (0..count)
        .map(|_| strategy.new_tree(&mut runner).unwrap().current())
        .collect()
}

/// A list with some of these elements, in any order, each with one of `extras`.
fn list(
    elements: &'static [&'static str],
    extras: &'static [&'static str],
) -> impl Strategy<Value = String> {
    let chosen = subsequence(elements, 0..=elements.len()).prop_shuffle();
    (chosen, vec(select(extras), elements.len())).prop_map(|(chosen, extras)| {
        let all: Vec<_> = chosen
            .iter()
            .zip(extras)
            .map(|(element, extra)| format!("{{{element}, {extra}}}"))
            .collect();
        format!("[{}]", all.join(", "))
    })
}

fn pod_spec(extras: &'static [&'static str]) -> impl Strategy<Value = String> {
    let env = list(&["name: a", "name: b", "name: c", "name: d"], extras);
    let ports = prop_oneof![
        list(
            &[
                "containerPort: 1",
                "containerPort: 2",
                "containerPort: 3, protocol: TCP"
            ],
            extras
        ),
        list(
            &[
                "containerPort: 1, protocol: TCP",
                "containerPort: 3, protocol: TCP",
                "containerPort: 4"
            ],
            extras
        ),
    ];
    (env, ports).prop_map(|(env, ports)| {
        format!("{{containers: [{{name: main, env: {env}, ports: {ports}}}]}}")
    })
}

#[test]
fn lists_merge_as_in_kustomize() {
    let objects = pod_spec(&["x: 1", "x: '1'", "x: null", "z: {a: 1}"]);
    let patches = pod_spec(&[
        "x: 2",
        "x: null",
        "z: {b: null, c: 2}",
        "$patch: delete",
        "$patch: replace, x: 3",
    ]);
    let pod = |index, spec: &str| {
        format!("{{apiVersion: v1, kind: Pod, metadata: {{name: p{index}}}, spec: {spec}}}")
    };
    let (objects, patches): (Vec<_>, Vec<_>) = samples(&(objects, patches), 120)
        .iter()
        .enumerate()
        .map(|(index, (object, patch))| (pod(index, object), pod(index, patch)))
        .unzip();
    let stage = json!({"patches": [{"patch": patches.join("\n---\n")}]});
    if let Some(difference) = difference(&objects.join("\n---\n"), &[stage]) {
        panic!("{difference}");
    }
}

#[test]
fn strings_are_printed_as_by_kustomize_and_helm() {
    let pieces = [
        "a",
        "word ",
        " ",
        "\n",
        "\t",
        ":",
        ": ",
        "#",
        " #",
        "-",
        "- ",
        "'",
        "\"",
        "\\",
        "1",
        ".",
        "e",
        "é",
        "😀",
        "no",
        "~",
        "{",
        "%",
        "?",
        "---",
        "a long run of words that brings the line near its end ",
    ];
    let strings = samples(
        &vec(select(pieces.to_vec()), 0..6).prop_map(|pieces| pieces.concat()),
        1500,
    );
    let pairs: Vec<Value> = strings
        .chunks(2)
        .map(|pair| json!({&pair[0]: &pair[1]}))
        .collect();
    let object = json!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "a"}, "a": pairs});
    if let Some(difference) = difference(&object.to_string(), &[]) {
        panic!("{difference}");
    }
}
