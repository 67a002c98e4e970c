//! What cannot be post-rendered gets a message that names the cause.

use serde_json::{Value, json};

use crate::oracle::{ours, theirs};

const POD: &str = "{apiVersion: v1, kind: Pod, metadata: {name: web, namespace: team}, spec: {containers: [{name: a}]}}";

fn refused(stream: &str, stages: &[Value], message: &str) {
    let error = ours(stream, stages).unwrap_err();
    assert!(error.contains(message), "{error}");
}

fn targeted(patch: &str) -> Value {
    json!({"patches": [{"patch": patch, "target": {"kind": "Pod"}}]})
}

#[test]
fn documents_that_kustomize_refuses_are_refused() {
    for (stream, message) in [
        (
            "{kind: Job, metadata: {generateName: a}}",
            "a Job has no metadata.name; only a hook may use generateName",
        ),
        ("{metadata: {name: a}}", "an object has no kind"),
        ("just text", "not a Kubernetes object"),
        (
            "{kind: A, metadata: {name: a, labels: text}}",
            "metadata.labels is not a map",
        ),
        ("{kind: A, metadata: {name: a}, b: .inf}", "no JSON form"),
        ("kind: [", "all.yaml: line "),
    ] {
        refused(stream, &[], message);
        refused(stream, &[json!({})], message);
        assert!(theirs(stream, &[]).is_err(), "{stream}");
    }
}

#[test]
fn what_only_kustomize_refuses_is_taken() {
    for (stream, objects, part) in [
        ("kind: A\nmetadata: {name: a}\nb: 1\nb: 2", 1, "b: 2\nkind"),
        (&format!("{POD}\n---\n{POD}"), 2, "name: web"),
        (
            "{kind: Job, metadata: {generateName: a-, annotations: {helm.sh/hook: test}}}",
            1,
            "generateName: a-",
        ),
    ] {
        for stages in [&[][..], &[json!({})]] {
            let manifest = ours(stream, stages).unwrap();
            assert_eq!(manifest.len(), objects);
            assert!(manifest[0].1.contains(part), "{manifest:?}");
        }
        assert!(theirs(stream, &[]).is_err(), "{stream}");
    }
}

#[test]
fn patches_that_kustomize_refuses_are_refused() {
    let untargeted = |patch: &str| json!({"patches": [{"patch": patch}]});
    for (stage, message) in [
        (
            untargeted(" "),
            "postRenderers[0].kustomize.patches[0]: the patch is empty",
        ),
        (untargeted("- {op: remove, path: /spec}"), "needs a target"),
        (
            untargeted("{apiVersion: v1, kind: Pod, metadata: {name: web}}"),
            "no v1 Pod/web to patch; there is v1 Pod/team/web",
        ),
        (targeted("spec: {}"), "an object has no kind"),
        (
            targeted(&format!("{POD}\n---\n{POD}")),
            "must be a single document",
        ),
        (
            targeted("{kind: A, metadata: {name: a}, spec: {containers: {}}}"),
            "Pod/team/web: .spec.containers: the patch has a map, but the object has a list",
        ),
        (
            targeted("{kind: A, metadata: {name: a}, spec: {$patch: drop}}"),
            "unknown patch strategy \"drop\"",
        ),
        (
            targeted("- {op: remove, path: /spec/a}"),
            "operation 0: the path /spec/a does not exist",
        ),
        (
            targeted("- {op: add, path: /a/b, value: 1}"),
            "no map or list at \"a\"",
        ),
        (
            targeted("- {op: add, path: /spec/containers/2, value: 1}"),
            "does not exist",
        ),
        (
            targeted("- {op: test, path: /kind, value: Job}"),
            "the test of /kind failed",
        ),
        (
            targeted("- {op: append, path: /kind}"),
            "\"append\" is not add",
        ),
        (
            json!({"patches": [{"patch": POD, "target": {"name": "*"}}]}),
            "the name \"*\" is not a regular expression",
        ),
    ] {
        let stages = [stage];
        refused(POD, &stages, message);
        assert!(theirs(POD, &stages).is_err(), "{message}");
    }
}

#[test]
fn a_patch_that_would_empty_a_list_by_accident_is_refused() {
    let patch = targeted("{kind: A, metadata: {name: a}, spec: {containers: [{image: a}]}}");
    refused(POD, &[patch], "an element of the patch lacks \"name\"");
}

#[test]
fn a_patch_cannot_grow_an_object_without_end() {
    let copy = |index| json!({"op": "copy", "from": "/spec", "path": format!("/spec/{index}")});
    refused(
        POD,
        &[targeted(&(0..40).map(copy).collect::<Value>().to_string())],
        "copies more than 4 MiB",
    );
    let wrap = "- {op: add, path: /a, value: {}}\n- {op: move, from: /spec, path: /a/b}\n- {op: move, from: /a, path: /spec}\n";
    refused(POD, &[targeted(&wrap.repeat(210))], "nested more than");
}

#[test]
fn nesting_up_to_the_limit_fits_the_stack() {
    let nested = format!("{}1{}", "{a: ".repeat(199), "}".repeat(199));
    let object = format!("{{kind: Pod, metadata: {{name: a}}, spec: {nested}}}");
    let stages = [
        targeted(&object),
        targeted("- {op: copy, from: /spec, path: /copy}"),
        json!({"images": [{"name": "a"}]}),
    ];
    assert_eq!(ours(&object, &stages).unwrap().len(), 1);
    refused(
        &format!("[{object}]"),
        &[],
        "nested more than 200 levels deep",
    );
}
