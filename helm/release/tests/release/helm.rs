//! Taking turns with the real `helm`, in both of its major versions.

use pinnace_e2e::Tool;
use pinnace_record::Status::{Deployed, Superseded};
use serde_json::json;

use crate::rig::{NAME, Rig, annotated, chart, config_map};

fn template(data: &str) -> String {
    config_map("a", data)
        + &annotated(
            "hook",
            "helm.sh/hook: 'pre-install,pre-upgrade,pre-rollback'",
            "",
        )
}

/// A rig for each Helm, with the flags that its `rollback` needs to take fields from us.
fn each_helm(test: impl Fn(&Rig, &Tool, &[&str])) {
    let rig = Rig::new();
    test(
        &rig,
        &rig.cluster.helm(&rig.namespace),
        &["--force-conflicts"],
    );
    let rig = Rig::new();
    test(&rig, &rig.cluster.helm3(&rig.namespace), &[]);
}

#[test]
fn helm_reads_and_rolls_back_our_releases() {
    each_helm(|rig, helm, flags| {
        rig.install(&template("v: one")).unwrap();
        rig.upgrade(&template("v: two")).unwrap();
        let listed = &helm.json(&["list"])[0];
        assert_eq!(
            json!([
                listed["name"],
                listed["revision"],
                listed["status"],
                listed["chart"]
            ]),
            json!([NAME, "2", "deployed", "demo-1.0.0"])
        );
        assert_eq!(
            helm.run(&["get", "manifest", NAME]).trim(),
            rig.record(2).release.manifest.trim()
        );
        let history = helm.json(&["history", NAME]);
        assert_eq!(
            json!([history[0]["status"], history[1]["description"]]),
            json!(["superseded", "Upgrade complete"])
        );

        helm.run(&[&["rollback", NAME, "1"], flags].concat());
        assert_eq!(rig.data("a"), json!({"v": "one"}));
        rig.upgrade(&template("v: three")).unwrap();
        assert_eq!(
            rig.statuses(),
            [Superseded, Superseded, Superseded, Deployed]
        );
    });
}

#[test]
fn we_upgrade_roll_back_and_remove_helms_releases() {
    each_helm(|rig, helm, _| {
        let folder = tempfile::tempdir().unwrap();
        let path = chart(&template("v: one, gone: soon")).save(folder.path());
        helm.run(&[
            "install",
            NAME,
            path.to_str().unwrap(),
            "--labels",
            "team=blue",
        ]);
        let theirs = rig.record(1);

        rig.upgrade(&template("v: two")).unwrap();
        // As under Flux, what Helm 4 applied server-side stays its own.
        let mut data = json!({"v": "two"});
        if theirs.release.apply_method == Some(pinnace_record::ApplyMethod::ServerSide) {
            data["gone"] = "soon".into();
        }
        assert_eq!(rig.data("a"), data);
        assert_eq!(rig.record(2).labels["team"], "blue");
        let mut expected = theirs.release.clone();
        expected.info.status = Superseded;
        assert_eq!(rig.record(1).release, expected);

        rig.rollback(1).unwrap();
        assert_eq!(rig.data("a"), json!({"v": "one", "gone": "soon"}));
        rig.uninstall().unwrap();
        assert_eq!(rig.config_maps(), ["hook"]);
    });
}
