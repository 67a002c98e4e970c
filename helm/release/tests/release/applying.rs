//! How objects are written, adopted and looked up.

use pinnace_e2e::kind;
use pinnace_record::ApplyMethod::{ClientSide, ServerSide};
use pinnace_release::{Desired, Install};
use serde_json::json;

use crate::rig::{MANAGER, Rig, chart, config_map, deployment, desired, fails};

#[test]
fn either_method_drops_our_fields_and_keeps_those_of_others() {
    for methods in [
        [ServerSide; 2],
        [ClientSide; 2],
        [ClientSide, ServerSide],
        [ServerSide, ClientSide],
    ] {
        let mut rig = Rig::new();
        rig.execution.wait = false;
        rig.execution.apply_method = Some(methods[0]);
        let probe = "env: [{name: OLD, value: x}], livenessProbe: {httpGet: {port: 80}}";
        rig.install(&(config_map("a", "v: one, gone: soon") + &deployment("web", probe)))
            .unwrap();
        rig.api(kind::CONFIG_MAP)
            .patch("a", &json!({"data": {"theirs": "x", "v": "meddled"}}));

        rig.execution.apply_method = Some(methods[1]);
        rig.upgrade(
            &(config_map("a", "v: two")
                + &deployment("web", "livenessProbe: {exec: {command: [ok]}}")),
        )
        .unwrap();
        assert_eq!(
            rig.data("a"),
            json!({"v": "two", "theirs": "x"}),
            "{methods:?}"
        );
        let web = rig.deployments().get("web");
        let container = &web["spec"]["template"]["spec"]["containers"][0];
        assert!(
            container["env"].is_null() && container["livenessProbe"]["httpGet"].is_null(),
            "{methods:?}"
        );
        assert_eq!(
            web.number("/metadata/generation"),
            2,
            "{methods:?} rolled out twice"
        );

        rig.execution.apply_method = None;
        rig.upgrade(&config_map("a", "")).unwrap();
        assert_eq!(rig.record(3).release.apply_method, Some(methods[1]));
    }
}

#[test]
fn custom_resources_are_merged_client_side() {
    let mut rig = Rig::new();
    rig.install_widget_crd(&rig.widget_crd(&["v1"]));
    rig.execution.apply_method = Some(ClientSide);
    rig.install(&rig.widget("v1", "w", "{size: 1, gone: soon}"))
        .unwrap();
    rig.widgets("v1")
        .patch("w", &json!({"spec": {"theirs": true}}));
    rig.upgrade(&rig.widget("v1", "w", "{size: 2}")).unwrap();
    assert_eq!(
        rig.widgets("v1").get("w")["spec"],
        json!({"size": 2, "theirs": true})
    );
}

#[test]
fn force_replaces_whole_objects_client_side_only() {
    for (method, data) in [
        (ClientSide, json!({"v": "two"})),
        (ServerSide, json!({"v": "two", "theirs": "x"})),
    ] {
        let mut rig = Rig::new();
        rig.execution.apply_method = Some(method);
        rig.execution.force_replace = true;
        rig.install(&config_map("a", "v: one")).unwrap();
        rig.api(kind::CONFIG_MAP)
            .patch("a", &json!({"data": {"theirs": "x"}}));
        rig.upgrade(&config_map("a", "v: two")).unwrap();
        assert_eq!(rig.data("a"), data);
    }
}

#[test]
fn existing_objects_are_adopted_only_on_request() {
    for method in [ServerSide, ClientSide] {
        let mut rig = Rig::new();
        rig.execution.apply_method = Some(method);
        rig.foreign("a", &json!({"v": "theirs", "extra": "x"}));
        let template = config_map("a", "v: ours");
        let strict = Desired {
            take_ownership: false,
            ..desired(&chart(&template))
        };
        let refusal = [
            "unable to continue with install: ConfigMap \"a\" in namespace",
            "invalid ownership metadata",
            "missing key \"meta.helm.sh/release-name\"",
        ];
        fails(rig.install_with(strict, Install::default()), &refusal);
        assert_eq!(rig.statuses(), [] as [pinnace_record::Status; 0]);

        rig.install(&template).unwrap();
        assert_eq!(rig.data("a"), json!({"v": "ours", "extra": "x"}));
        let adopted = rig.api(kind::CONFIG_MAP).get("a");
        assert!(
            adopted
                .items("/metadata/managedFields")
                .iter()
                .any(|entry| entry["manager"] == MANAGER)
        );
    }
}

#[test]
fn missing_rights_spend_no_revision() {
    let mut rig = Rig::new();
    rig.restrict(&[json!({"apiGroups": [""], "resources": ["configmaps"], "verbs": ["*"]})]);
    let role = "---\n{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: mine}}\n";
    fails(
        rig.install(&(config_map("a", "") + role)),
        &[
            "unable to continue with install",
            "ClusterRole \"mine\"",
            "forbidden",
        ],
    );
    assert!(rig.statuses().is_empty() && rig.config_maps().is_empty());
}

#[test]
fn unknown_fields_pass_client_side_with_a_warning() {
    let mut rig = Rig::new();
    let template = config_map("a", "") + "typo: true\n";
    rig.execution.apply_method = Some(ClientSide);
    rig.install(&template).unwrap();
    rig.hear("unknown field \"typo\"");
    rig.execution.apply_method = Some(ServerSide);
    fails(
        rig.upgrade(&template),
        &["typo", "field not declared in schema"],
    );
}

#[test]
fn the_last_of_two_copies_wins_and_names_may_be_generated() {
    let rig = Rig::new();
    let generated = "---\n{apiVersion: v1, kind: ConfigMap, metadata: {generateName: z-}}\n";
    rig.install(&(config_map("a", "v: first") + &config_map("a", "v: last") + generated))
        .unwrap();
    assert_eq!(rig.data("a"), json!({"v": "last"}));
    assert!(rig.config_maps()[1].starts_with("z-"));
}

#[test]
fn templates_see_the_cluster_with_the_releases_rights() {
    let mut rig = Rig::new();
    rig.foreign("seed", &json!({"v": "found"}));
    rig.cluster
        .apply(&json!({"apiVersion": "v1", "kind": "Secret",
        "metadata": {"name": "key", "namespace": rig.namespace}, "stringData": {"k": "hunter2"}}));
    rig.restrict(&[json!({"apiGroups": [""], "resources": ["configmaps"], "verbs": ["*"]})]);
    let data = [
        r#"one: {{ (lookup "v1" "ConfigMap" .Release.Namespace "seed").data.v }}"#,
        r#"list: {{ (first (lookup "v1" "ConfigMap" .Release.Namespace "").items).kind }}"#,
        r#"secret: {{ (lookup "v1" "Secret" .Release.Namespace "key").type }}"#,
        r#"absent: "{{ len (lookup "v1" "ConfigMap" .Release.Namespace "absent") }}""#,
        r#"apis: "{{ range list "apps/v1" "apps/v1/Scale" "v1/Pod" "apps/v1beta1" }}{{ $.Capabilities.APIVersions.Has . }} {{ end }}""#,
        r#"major: "{{ .Capabilities.KubeVersion.Major }}""#,
    ];
    rig.install(&config_map("a", &data.join(", "))).unwrap();
    let expected = json!({"one": "found", "list": "ConfigMap", "secret": "Opaque", "absent": "0", "apis": "true true true false ", "major": "1"});
    assert_eq!(rig.data("a"), expected);
    assert_eq!(*rig.heard.secrets.lock().unwrap(), ["hunter2"]);
    fails(
        rig.upgrade(r#"{{ lookup "v1" "Secret" "kube-system" "" }}"#),
        &["forbidden"],
    );
}
