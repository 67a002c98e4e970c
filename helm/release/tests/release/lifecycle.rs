//! Install, upgrade, rollback and uninstall.

use pinnace_e2e::kind;
use pinnace_record::Status::{Deployed, Failed, Superseded, Uninstalled, Uninstalling};
use pinnace_release::{ErrorKind, Install, Uninstall, Upgrade};
use serde_json::json;

use crate::rig::{Rig, annotated, chart, config_map, deployment, desired, fails};

const KEEP: &str = "helm.sh/resource-policy: keep";
const REJECTED_SERVICE: &str =
    "---\n{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{port: 0}]}}\n";

#[test]
fn a_release_is_installed_upgraded_rolled_back_and_removed() {
    let rig = Rig::new();
    rig.install(&(config_map("a", "v: one, gone: soon") + &config_map("b", "")))
        .unwrap();
    let marks = &rig.api(kind::CONFIG_MAP).get("a")["metadata"];
    assert_eq!(marks["labels"]["app.kubernetes.io/managed-by"], "Helm");
    assert_eq!(
        marks["annotations"]["meta.helm.sh/release-namespace"],
        *rig.namespace
    );

    rig.upgrade(&(config_map("a", "v: two") + &config_map("c", "")))
        .unwrap();
    assert_eq!(rig.data("a"), json!({"v": "two"}));
    assert_eq!(rig.config_maps(), ["a", "c"]);

    rig.rollback(1).unwrap();
    assert_eq!(rig.data("a"), json!({"v": "one", "gone": "soon"}));
    assert_eq!(rig.config_maps(), ["a", "b"]);
    assert_eq!(rig.statuses(), [Superseded, Superseded, Deployed]);
    let descriptions =
        [1, 2, 3].map(|version| rig.record(version).release.info.description.clone());
    assert_eq!(
        descriptions,
        ["Install complete", "Upgrade complete", "Rollback to 1"]
    );

    rig.uninstall().unwrap();
    assert!(rig.config_maps().is_empty() && rig.statuses().is_empty());
    assert_eq!(
        fails(rig.uninstall(), &["release: not found"]).kind(),
        ErrorKind::NotFound
    );
}

#[test]
fn bad_input_changes_nothing_that_runs() {
    let rig = Rig::new();
    rig.install(&config_map("a", "v: one")).unwrap();
    let changed = config_map("a", "v: two");
    fails(
        rig.upgrade(&format!("{changed}{{{{ fail \"boom\" }}}}")),
        &["all.yaml", "boom"],
    );
    let unknown = "---\n{apiVersion: nowhere.example.com/v1, kind: Thing, metadata: {name: x}}\n";
    fails(
        rig.upgrade(&format!("{changed}{unknown}")),
        &[
            "unable to build kubernetes objects",
            "no matches for kind \"Thing\"",
        ],
    );
    assert_eq!(rig.statuses(), [Deployed]);

    fails(
        rig.upgrade(&format!("{changed}{REJECTED_SERVICE}")),
        &["failed to create resource", "spec.ports[0].port"],
    );
    assert_eq!(rig.statuses(), [Deployed, Failed]);
    assert!(
        rig.record(2)
            .release
            .info
            .description
            .starts_with("Upgrade \"app\" failed: ")
    );
    assert_eq!(rig.data("a"), json!({"v": "one"}));

    rig.upgrade(&changed).unwrap();
    assert_eq!(rig.statuses(), [Superseded, Failed, Deployed]);
}

#[test]
fn a_failed_install_is_followed_by_an_upgrade() {
    let rig = Rig::new();
    fails(
        rig.install(&(config_map("a", "") + REJECTED_SERVICE)),
        &["server-side apply failed for object", "Kind=Service"],
    );
    assert!(
        rig.record(1)
            .release
            .info
            .description
            .starts_with("Release \"app\" failed: ")
    );
    fails(
        rig.install(&config_map("b", "")),
        &["cannot reuse a name that is still in use"],
    );
    rig.upgrade(&config_map("b", "")).unwrap();
    assert_eq!(rig.statuses(), [Superseded, Deployed]);
    assert_eq!(rig.config_maps(), ["b"]);
}

#[test]
fn what_a_failed_upgrade_created_is_not_leaked() {
    for cleanup_on_fail in [false, true] {
        let mut rig = Rig::new();
        rig.install(&config_map("a", "")).unwrap();
        rig.execution.timeout = std::time::Duration::from_millis(50);
        rig.execution.cleanup_on_fail = cleanup_on_fail;
        fails(
            rig.upgrade(&(config_map("a", "") + &config_map("new", "") + &deployment("web", ""))),
            &["timeout waiting for"],
        );
        assert_eq!(rig.config_maps().len(), if cleanup_on_fail { 1 } else { 2 });
        rig.upgrade(&config_map("a", "")).unwrap();
        assert_eq!(rig.config_maps(), ["a"]);
        assert!(rig.deployments().find("web").is_none());
    }
}

#[test]
fn kept_objects_and_those_of_others_are_not_deleted() {
    let rig = Rig::new();
    let staying = annotated("kept-by-chart", "helm.sh/resource-policy: anything", "")
        + &config_map("taken", "")
        + &config_map("plain", "");
    rig.install(
        &(staying.clone() + &config_map("kept-live", "") + &annotated("kept-pruned", KEEP, "")),
    )
    .unwrap();
    let annotate = |name, annotations| {
        rig.api(kind::CONFIG_MAP)
            .patch(name, &json!({"metadata": {"annotations": annotations}}))
    };
    annotate("kept-live", json!({"helm.sh/resource-policy": "keep"}));
    rig.upgrade(&staying).unwrap();
    annotate("taken", json!({"meta.helm.sh/release-name": "other"}));
    // The upgrade is refused before it could adopt this one.
    rig.foreign("stranger", &json!({}));
    fails(
        rig.upgrade(&(staying + &config_map("stranger", "") + REJECTED_SERVICE)),
        &["port"],
    );
    rig.uninstall().unwrap();
    assert_eq!(
        rig.config_maps(),
        [
            "kept-by-chart",
            "kept-live",
            "kept-pruned",
            "stranger",
            "taken"
        ]
    );
}

#[test]
fn history_can_be_kept_and_the_name_used_again() {
    let rig = Rig::new();
    rig.install(&config_map("a", "")).unwrap();
    let keep = Uninstall {
        keep_history: true,
        ..Uninstall::default()
    };
    for _ in 0..2 {
        rig.act(async |session| session.uninstall(&rig.execution, keep).await)
            .unwrap();
    }
    assert_eq!(rig.statuses(), [Uninstalled]);
    assert!(rig.record(1).release.info.deleted.is_some());
    rig.install(&config_map("a", "")).unwrap();
    assert_eq!(rig.statuses(), [Superseded, Deployed]);
}

#[test]
fn an_unfinished_uninstall_can_be_finished_or_undone() {
    for undo in [false, true] {
        let mut rig = Rig::new();
        rig.install(&config_map("a", "")).unwrap();
        rig.restrict(&[json!({"apiGroups": [""], "resources": ["configmaps"], "verbs": ["get"]})]);
        fails(
            rig.uninstall(),
            &["failed to delete release: app", "name=a", "forbidden"],
        );
        assert_eq!(rig.statuses(), [Uninstalling]);
        assert!(!rig.record(1).labels.contains_key("pinnace.dev/writer"));

        let mut admin = Rig::new();
        admin.target = rig.target.clone();
        if undo {
            admin.upgrade(&config_map("b", "")).unwrap();
            assert_eq!(
                (rig.statuses(), rig.config_maps()),
                (vec![Superseded, Deployed], vec!["b".to_owned()])
            );
        } else {
            admin.uninstall().unwrap();
            assert!(rig.statuses().is_empty() && rig.config_maps().is_empty());
        }
    }
}

#[test]
fn the_namespace_is_created_and_storage_may_be_elsewhere() {
    let mut rig = Rig::new();
    rig.target.namespace = format!("{}-new", rig.namespace);
    let options = Install {
        create_namespace: true,
    };
    rig.install_with(desired(&chart(&config_map("a", ""))), options)
        .unwrap();
    let namespace = rig
        .cluster
        .collection("v1", "Namespace", "")
        .get(&rig.target.namespace);
    assert_eq!(
        namespace.text("/metadata/labels/name"),
        rig.target.namespace
    );
    assert!(
        rig.cluster
            .api(kind::CONFIG_MAP, &rig.target.namespace)
            .find("a")
            .is_some()
    );
    assert_eq!(rig.statuses(), [Deployed]);
}

#[test]
fn preserved_values_lie_under_the_new_ones() {
    let rig = Rig::new();
    let with = |values: serde_json::Value| {
        let mut desired = desired(&chart(&config_map(
            "a",
            "x: {{ .Values.x | quote }}, z: {{ .Values.z | quote }}",
        )));
        desired.values = values.as_object().unwrap().clone();
        desired
    };
    rig.install_with(with(json!({"x": "old", "z": "old"})), Install::default())
        .unwrap();
    let preserve = Upgrade {
        preserve_values: true,
    };
    rig.act(async |session| {
        session
            .upgrade(with(json!({"z": "new"})), &rig.execution, preserve)
            .await
    })
    .unwrap();
    assert_eq!(rig.data("a"), json!({"x": "old", "z": "new"}));
}

#[test]
fn a_preview_shows_every_change_and_makes_none() {
    let rig = Rig::new();
    rig.install(&(config_map("changed", "v: one") + &config_map("dropped", "")))
        .unwrap();
    let next = desired(&chart(
        &(config_map("changed", "v: two") + &config_map("new", "v: three") + REJECTED_SERVICE),
    ));
    let preview = rig
        .act(async |session| {
            session
                .preview(next, &rig.execution, Upgrade::default())
                .await
        })
        .unwrap();
    let summary = preview.changes.iter().map(|change| {
        let [before, after] = [&change.before, &change.after]
            .map(|side| side.as_ref().map(|object| json!([object["data"]["v"]])));
        json!([change.id.name, before, after, change.refusal.is_some()])
    });
    let expected = json!([
        ["changed", ["one"], ["two"], false],
        ["new", null, ["three"], false],
        ["web", null, [null], true],
        ["dropped", [null], null, false],
    ]);
    assert_eq!(summary.collect::<serde_json::Value>(), expected);
    assert_eq!(
        (preview.release.version, rig.statuses()),
        (2, vec![Deployed])
    );
    assert_eq!(rig.config_maps(), ["changed", "dropped"]);
    assert_eq!(rig.data("changed"), json!({"v": "one"}));
}
