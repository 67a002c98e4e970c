//! Post-renderers and common metadata.

use pinnace_e2e::{Case, Chart, kind};
use serde_json::json;

use crate::fixtures::{awkward, hook, installed, with_objects};

#[test]
fn patches_images_and_common_metadata_are_applied() {
    let case = Case::new("post-render");
    let (chart, spec) = awkward();
    case.release("app", &chart, spec).ready_at(1);
    let live = case.api(kind::DEPLOYMENT).get("app");
    let pod = &live["spec"]["template"];
    let container = &pod["spec"]["containers"][0];
    assert_eq!(container["image"], "localhost/patched:2");
    assert_eq!(
        container["env"],
        json!([{"name": "RULE", "value": "a<b && ü"}])
    );
    assert_eq!(live.text("/metadata/labels/managed"), "true");
    let note = &live["metadata"]["annotations"]["example.com/note"];
    assert_eq!(note, "<b>fish & chips</b> à la carte");
    assert_eq!(pod["metadata"]["labels"], json!({"app": "app"}));
    let maps = case.api(kind::CONFIG_MAP);
    assert_eq!(maps.get("app").text("/data/patched"), "1.0");
    assert_eq!(maps.get("app").text("/data/imported"), "teal 1e+06");
    assert_eq!(maps.get("app-left").text("/data/patched"), "");
}

#[test]
fn the_strategy_decides_whether_hooks_are_post_rendered() {
    let case = Case::hosted("strategies", &[]);
    let patch = json!({
        "target": {"kind": "ConfigMap"}, "patch": "- {op: add, path: /data/patched, value: here}",
    });
    for (strategy, expected) in [("combined", "here"), ("nohooks", ""), ("separate", "here")] {
        let name = format!("{strategy}-hook");
        let spec = json!({"postRenderStrategy": strategy, "postRenderers": [{"kustomize": {"patches": [patch]}}]});
        let spec = with_objects(&[hook(&name, "pre-install")], &spec);
        case.release(strategy, &Chart::probe(), spec).ready_at(1);
        let maps = case.api(kind::CONFIG_MAP);
        assert_eq!(maps.get(strategy).text("/data/patched"), "here");
        assert_eq!(
            maps.get(&name).text("/data/patched"),
            expected,
            "{strategy}"
        );
    }
}

#[test]
fn a_patch_that_cannot_apply_fails_before_the_cluster_is_touched() {
    let case = Case::new("bad-patch");
    let release = installed(&case, json!({}));
    let patch =
        json!({"target": {"kind": "ConfigMap"}, "patch": "- {op: remove, path: /data/gone}"});
    release.patch(json!({"postRenderers": [{"kustomize": {"patches": [patch]}}]}));
    release.event_with("UpgradeFailed", "gone");
    assert_eq!(release.history(), "1 deployed");
}
