//! How objects reach the cluster: ownership, apply methods, pruning and CRDs.

use pinnace_e2e::{Case, Chart, Object, Release, documents, kind, merged};
use serde_json::{Value, json};

use crate::fixtures::{annotated, config_map, deployment, exists, installed, managers, message};
use crate::fixtures::{probe, saying, with_objects};

fn client_side() -> Value {
    json!({"install": {"serverSideApply": false}})
}

#[test]
fn objects_carry_helm_and_origin_metadata() {
    let case = Case::new("metadata");
    let release = installed(&case, json!({}));
    let (live, namespace) = (case.api(kind::CONFIG_MAP).get("app"), case.namespace());
    let origin = json!({"helm.toolkit.fluxcd.io/name": "app", "helm.toolkit.fluxcd.io/namespace": namespace});
    let stored = documents(release.record(1).text("/manifest")).remove(0);
    assert_eq!(stored["metadata"], json!({"name": "app", "labels": origin}));
    let labels = merged(origin, &json!({"app.kubernetes.io/managed-by": "Helm"}));
    assert_eq!(live["metadata"]["labels"], labels);
    let annotations =
        json!({"meta.helm.sh/release-name": "app", "meta.helm.sh/release-namespace": namespace});
    assert_eq!(live["metadata"]["annotations"], annotations);
    assert_eq!(managers(&live), ["helm-controller/Apply"]);
    assert_eq!(release.record(1)["apply_method"], "ssa");
}

#[test]
fn existing_objects_are_adopted_unless_that_is_disabled() {
    let case = Case::new("ownership");
    case.apply(config_map("app", &json!({"message": "theirs"})));
    case.apply(config_map("second", &json!({})));
    let careful = json!({"disableTakeOwnership": true});
    let release = probe(&case, json!({"install": careful, "upgrade": careful}));
    release.failed_with("InstallFailed", "ownership");
    assert_eq!(
        (message(&case).as_str(), release.history().as_str()),
        ("theirs", "")
    );
    release.patch(json!({"install": null}));
    release.ready_at(1);
    assert_eq!(message(&case), "hello");

    release.patch(with_objects(
        &[config_map("second", &json!({"now": "ours"}))],
        &json!({}),
    ));
    release.failed_with("UpgradeFailed", "ownership");
    release.patch(json!({"upgrade": null}));
    release.ready_at(2);
}

#[test]
fn server_side_apply_overrides_conflicts_and_spares_other_fields() {
    let case = Case::new("conflicts");
    let release = installed(&case, json!({}));
    case.apply(config_map(
        "app",
        &json!({"message": "edited", "theirs": "kept"}),
    ));
    release.patch(saying("second"));
    release.ready_at(2);
    let expected = json!({"message": "second", "theirs": "kept", "chart": "1.0.0"});
    assert_eq!(case.api(kind::CONFIG_MAP).get("app")["data"], expected);
}

#[test]
fn client_side_apply_merges_three_ways() {
    let case = Case::new("three-way");
    let web = |env: Value| {
        let gate = json!({
            "apiVersion": "e2e.pinnace.dev/v1", "kind": "Gate", "metadata": {"name": "web"},
            "spec": {"env": env, "same": 1},
        });
        [deployment("web", 0, &json!({"env": env})), gate]
    };
    let first = web(json!([{"name": "DROPPED", "value": "1"}, {"name": "KEPT", "value": "1"}]));
    let no_wait = json!({"disableWait": true});
    let spec = merged(
        client_side(),
        &json!({"install": no_wait, "upgrade": no_wait}),
    );
    let release = installed(&case, with_objects(&first, &spec));
    case.kubectl()
        .run(&["set", "env", "deployment/web", "KEPT=edited", "THEIRS=1"]);
    case.api(kind::GATE)
        .patch("web", &json!({"spec": {"same": 2}}));

    release.patch(with_objects(
        &web(json!([{"name": "KEPT", "value": "1"}])),
        &json!({}),
    ));
    release.ready_at(2);
    assert_eq!(release.record(2)["apply_method"], "csa");
    let live = case.api(kind::DEPLOYMENT).get("web");
    let env = json!([{"name": "KEPT", "value": "1"}, {"name": "THEIRS", "value": "1"}]);
    assert_eq!(
        live["spec"]["template"]["spec"]["containers"][0]["env"],
        env
    );
    // Custom resources get a two-way patch, which leaves the edit.
    let spec = json!({"env": [{"name": "KEPT", "value": "1"}], "same": 2});
    assert_eq!(case.api(kind::GATE).get("web")["spec"], spec);
}

#[test]
fn a_release_moves_between_apply_methods() {
    let case = Case::new("methods");
    let holding = |data: Value, spec: &Value| with_objects(&[config_map("held", &data)], spec);
    let release = installed(&case, holding(json!({"old": "1"}), &client_side()));
    let held = || case.api(kind::CONFIG_MAP).get("held");
    assert_eq!(managers(&held()), ["helm-controller/Update"]);

    let upgrade = |revision: u8, method: &str, data: Value| {
        release.patch(holding(
            data.clone(),
            &json!({"upgrade": {"serverSideApply": method}}),
        ));
        release.ready_at(revision.into());
        assert_eq!(held()["data"], data);
        release.record(revision.into())["apply_method"].clone()
    };
    assert_eq!(upgrade(2, "enabled", json!({"new": "2"})), "ssa");
    assert_eq!(managers(&held()), ["helm-controller/Apply"]);
    assert_eq!(upgrade(3, "auto", json!({"newer": "3"})), "ssa");
    assert_eq!(upgrade(4, "disabled", json!({"newest": "4"})), "csa");
}

#[test]
fn force_replaces_objects() {
    let case = Case::new("force-replace");
    let release = installed(
        &case,
        merged(client_side(), &json!({"upgrade": {"force": true}})),
    );
    let maps = case.api(kind::CONFIG_MAP);
    maps.patch("app", &json!({"data": {"theirs": "lost"}}));
    release.patch(saying("second"));
    release.ready_at(2);
    assert_eq!(
        maps.get("app")["data"],
        json!({"message": "second", "chart": "1.0.0"})
    );
}

#[test]
fn rollback_has_its_own_options() {
    let case = Case::new("rollback-options");
    let release = installed(&case, saying("first"));
    let maps = case.api(kind::CONFIG_MAP);
    maps.patch("app", &json!({"data": {"theirs": "lost"}}));
    release.patch(json!({
        "values": {"message": "second", "reject": true},
        "upgrade": {"remediation": {"remediateLastFailure": true}},
        "rollback": {"serverSideApply": "disabled", "force": true, "recreate": true, "cleanupOnFail": true},
    }));
    assert!(
        release
            .stalled("RetriesExceeded")
            .has("Remediated", "True", "RollbackSucceeded")
    );
    assert_eq!(release.record(3)["apply_method"], "csa");
    assert_eq!(
        maps.get("app")["data"],
        json!({"message": "first", "chart": "1.0.0"})
    );
}

#[test]
fn cleanup_on_fail_deletes_what_the_upgrade_created() {
    let case = Case::new("cleanup");
    let release = installed(&case, json!({}));
    let fail_adding = |name, cleanup| {
        let spec =
            json!({"values": {"gate": 1}, "upgrade": {"timeout": "2s", "cleanupOnFail": cleanup}});
        release.patch(with_objects(&[config_map(name, &json!({}))], &spec));
        release.stalled("RetriesExceeded");
        exists(&case, name)
    };
    assert!(!fail_adding("cleaned", true));
    assert!(fail_adding("left", false));
    assert!(exists(&case, "app"));
}

#[test]
fn the_keep_policy_spares_objects() {
    let case = Case::new("keep");
    let keep = json!({"helm.sh/resource-policy": "keep"});
    let plain = |name| config_map(name, &json!({}));
    let kept = annotated(plain("kept"), &keep);
    let objects = [kept.clone(), plain("marked-live"), plain("pruned")];
    let release = installed(&case, with_objects(&objects, &json!({})));
    (case.api(kind::CONFIG_MAP)).patch("marked-live", &annotated(json!({}), &keep));
    release.patch(with_objects(&[kept], &json!({})));
    release.ready_at(2);
    release.remove();
    let left = ["kept", "marked-live", "pruned", "app"].map(|name| exists(&case, name));
    assert_eq!(left, [true, true, false, false]);
}

#[test]
fn the_manifest_is_in_install_order() {
    let case = Case::new("order");
    let object =
        |api, kind, name| json!({"apiVersion": api, "kind": kind, "metadata": {"name": name}});
    let objects = [
        object("coordination.k8s.io/v1", "Lease", "last"),
        deployment("web", 0, &json!({})),
        object("rbac.authorization.k8s.io/v1", "Role", "role"),
        object("v1", "ConfigMap", "after-app"),
        object("v1", "Secret", "secret"),
        object("v1", "ServiceAccount", "account"),
    ];
    let release = installed(&case, with_objects(&objects, &json!({})));
    let stored = documents(release.record(1).text("/manifest"));
    let names: Vec<_> = stored.iter().map(|o| &o["metadata"]["name"]).collect();
    assert_eq!(
        names,
        [
            "account",
            "secret",
            "app",
            "after-app",
            "role",
            "web",
            "last"
        ]
    );
}

/// A chart with a CRD of the case's own group, marked with the chart's version.
fn chart_with_crd(case: &Case, version: &str) -> Chart {
    let group = format!("{}.example", case.namespace());
    let schema = json!({"openAPIV3Schema": {"type": "object", "description": version}});
    let crd = json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("things.{group}")},
        "spec": {
            "group": group, "scope": "Namespaced", "names": {"kind": "Thing", "plural": "things"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
        },
    });
    let thing =
        json!({"apiVersion": format!("{group}/v1"), "kind": "Thing", "metadata": {"name": "one"}});
    (Chart::probe().version(version))
        .file("crds/thing.yaml", crd.to_string())
        .file(
            "crds/stray.yaml",
            config_map("stray", &json!({})).to_string(),
        )
        .template("thing.yaml", &thing.to_string())
}

fn live_crd(case: &Case) -> Option<Object> {
    let name = format!("things.{}.example", case.namespace());
    case.cluster().api(kind::CRD, "").find(&name)
}

/// A release of [`chart_with_crd`].
pub fn release_with_crd(case: &Case, spec: Value) -> Release {
    case.release("app", &chart_with_crd(case, "1.0.0"), spec)
}

/// Upgrades the chart under `upgrade`, and tells which chart version the live CRD is from.
fn upgrade_crd(case: &Case, release: &Release, revision: i64, upgrade: &Value) -> String {
    release.patch(json!({"upgrade": upgrade}));
    release.ready();
    case.publish("app", &chart_with_crd(case, &format!("{revision}.0.0")));
    release.ready_at(revision);
    let description = "/spec/versions/0/schema/openAPIV3Schema/description";
    live_crd(case).unwrap().text(description).into()
}

#[test]
fn crds_follow_their_policy() {
    let case = Case::new("crds");
    let release = release_with_crd(&case, json!({"install": {"crds": "Skip"}}));
    release.failed_with("InstallFailed", "Thing");
    assert_eq!(live_crd(&case), None);

    release.patch(json!({"install": {"crds": null, "skipCRDs": true}}));
    let status = release.ready_at(1);
    let crd = live_crd(&case).unwrap();
    assert_eq!(
        crd["metadata"]["labels"]["helm.toolkit.fluxcd.io/name"],
        "app"
    );
    let id = format!(
        "_{}_apiextensions.k8s.io_CustomResourceDefinition",
        crd.name()
    );
    assert!(
        status
            .items("/status/inventory/entries")
            .contains(&json!({"id": id, "v": "v1"}))
    );
    assert!(!exists(&case, "stray"));

    let upgrade = |revision, upgrade| upgrade_crd(&case, &release, revision, &upgrade);
    assert_eq!(upgrade(2, json!({"crds": "Skip"})), "1.0.0");
    assert_eq!(upgrade(3, json!({"crds": "CreateReplace"})), "3.0.0");
    assert_eq!(upgrade(4, json!({"crds": "Create"})), "4.0.0");
    assert_eq!(upgrade(5, json!({"serverSideApply": "disabled"})), "4.0.0");
    assert_eq!(upgrade(6, json!({"crds": "CreateReplace"})), "6.0.0");
    release.remove();
    assert_eq!(
        live_crd(&case).unwrap().text("/metadata/deletionTimestamp"),
        ""
    );
}
