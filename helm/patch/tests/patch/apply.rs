//! Our patches must leave an object as `kubectl apply` does, on a real API server.

use std::fs;

use pinnace_e2e::{ControlPlane, Tool};
use pinnace_patch::{is_built_in, merge_patch, strategic_patch, three_way_merge_patch};
use serde_json::{Value, json};

use crate::{items, parse};

struct Server {
    kubectl: Tool,
    plane: ControlPlane,
}

impl Server {
    fn start() -> Self {
        let plane = ControlPlane::without_controllers();
        Self {
            kubectl: plane.cluster().kubectl("default"),
            plane,
        }
    }

    /// Runs kubectl on an object, and gives the result without what kubectl or the clock adds.
    fn send(&self, object: &Value, args: &[&str]) -> Value {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, object.to_string()).unwrap();
        let mut result = self
            .kubectl
            .json(&[args, &["-f", file.path().to_str().unwrap()]].concat());
        let metadata = result["metadata"].as_object_mut().unwrap();
        for field in ["annotations", "generation", "resourceVersion"] {
            metadata.remove(field);
        }
        result
    }

    fn patch(&self, object: &Value, patch: &Value, dry_run: &str) -> Value {
        let kind = if built_in(object) {
            "--type=strategic"
        } else {
            "--type=merge"
        };
        self.send(object, &["patch", kind, "-p", &patch.to_string(), dry_run])
    }
}

fn built_in(object: &Value) -> bool {
    is_built_in(
        object["apiVersion"].as_str().unwrap(),
        object["kind"].as_str().unwrap(),
    )
}

fn three_way(original: &Value, modified: &Value, current: &Value) -> Value {
    if built_in(modified) {
        strategic_patch(original, modified, current).unwrap()
    } else {
        three_way_merge_patch(original, modified, current)
    }
}

#[test]
fn patches_have_the_effect_of_kubectl_apply() {
    let server = Server::start();
    let cases = parse(include_str!("apply.yaml"));
    server
        .plane
        .cluster()
        .install_crds(items(&cases["definitions"]));
    for case in items(&cases["upgrades"]) {
        let version = |name: &str| pinnace_e2e::merged(case["both"].clone(), &case[name]);
        let (original, modified) = (version("original"), version("modified"));
        server.send(&original, &["apply"]);
        let current = server.patch(&original, &case["outsider"], "--dry-run=none");
        let patch = three_way(&original, &modified, &current);
        let ours = server.patch(&modified, &patch, "--dry-run=server");
        assert_ne!(ours, current);
        assert_eq!(ours, server.send(&modified, &["apply"]), "{patch}");
        assert_eq!(three_way(&modified, &modified, &ours), json!({}));
    }

    // Here kubectl and Helm mix the two ports up.
    let service = |ports: &str| {
        parse(&format!(
            "{{apiVersion: v1, kind: Service, metadata: {{name: dns}}, spec: {{ports: {ports}}}}}"
        ))
    };
    let original = service("[{name: tcp, port: 53}]");
    let modified =
        service("[{name: udp, port: 53, protocol: UDP}, {name: tcp, port: 53, targetPort: 5353}]");
    server.send(&original, &["create"]);
    let current = server.patch(
        &original,
        &service("[{name: other, port: 80}]"),
        "--dry-run=none",
    );
    let patched = server.patch(
        &modified,
        &three_way(&original, &modified, &current),
        "--dry-run=none",
    );
    let ports = "[{name: udp, port: 53, protocol: UDP, targetPort: 53}, {name: tcp, port: 53, protocol: TCP, targetPort: 5353},
        {name: other, port: 80, protocol: TCP, targetPort: 80}]";
    assert_eq!(patched["spec"]["ports"], parse(ports));
    assert_eq!(three_way(&modified, &modified, &patched), json!({}));
}

#[test]
fn a_two_way_patch_holds_only_what_the_manifest_changed() {
    let original = parse(
        "{same: {a: 1}, gone: 1, nulled: 1, list: [1, 2], map: {a: 1, b: 1}, retyped: {a: 1}}",
    );
    let modified =
        parse("{same: {a: 1}, new: {}, nulled: null, list: [1], map: {a: 2}, retyped: 1}");
    let expected =
        parse("{gone: null, new: {}, nulled: null, list: [1], map: {a: 2, b: null}, retyped: 1}");
    assert_eq!(merge_patch(&original, &modified), expected);
    assert_eq!(merge_patch(&modified, &modified), json!({}));
}

#[test]
fn an_element_without_its_key_is_named() {
    let pod =
        |containers| json!({"apiVersion": "v1", "kind": "Pod", "spec": {"containers": containers}});
    let (named, unnamed) = (pod(json!([{"name": "a"}])), pod(json!([{"image": "a"}])));
    let error = strategic_patch(&named, &unnamed, &named).unwrap_err();
    assert_eq!(error.to_string(), "an element of containers has no name");
}
