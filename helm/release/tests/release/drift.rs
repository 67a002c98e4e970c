//! Drift detection and correction.

use pinnace_e2e::kind;
use pinnace_patch::Selector;
use pinnace_record::ApplyMethod::{ClientSide, ServerSide};
use pinnace_record::Status::Deployed;
use pinnace_release::{Drift, IgnoreRule};
use serde_json::json;

use crate::rig::{Rig, annotated, config_map, deployment};

/// The drifted objects' names, each with its patch or `gone`.
fn check(rig: &Rig, options: &Drift) -> Vec<(String, String)> {
    let found = rig
        .act(async |session| session.drift(options).await)
        .unwrap();
    let summary = found.into_iter().map(|drifted| {
        assert_eq!(
            drifted.correction.map(Result::unwrap).is_some(),
            options.correct
        );
        (
            drifted.id.name,
            drifted
                .difference
                .map_or("gone".to_owned(), |difference| difference.patch),
        )
    });
    summary.collect()
}

fn names(found: &[(String, String)]) -> Vec<&str> {
    found.iter().map(|(name, _)| name.as_str()).collect()
}

#[test]
fn drift_is_found_and_undone_without_a_revision() {
    for method in [ServerSide, ClientSide] {
        let mut rig = Rig::new();
        rig.execution.wait = false;
        rig.execution.apply_method = Some(method);
        let secret = "---\n{apiVersion: v1, kind: Secret, metadata: {name: key}, stringData: {k: hunter2}}\n";
        let template = config_map("edited", "v: one")
            + &config_map("lost", "v: one")
            + secret
            + &deployment("web", "ports: [{containerPort: 80}], resources: null");
        rig.install(&template).unwrap();
        assert_eq!(check(&rig, &Drift::default()), []);

        rig.api(kind::CONFIG_MAP)
            .patch("edited", &json!({"data": {"v": "two", "theirs": "x"}}));
        rig.api(kind::CONFIG_MAP).delete("lost");
        rig.api(kind::SECRET)
            .patch("key", &json!({"stringData": {"k": "other"}}));
        let found = check(&rig, &Drift::default());
        assert_eq!(names(&found), ["key", "edited", "lost"]);
        assert_eq!(
            found[0].1,
            r#"[{"op":"replace","path":"/data/k","value":"***"}]"#
        );
        assert_eq!(found[2].1, "gone");

        assert_eq!(
            check(
                &rig,
                &Drift {
                    correct: true,
                    ..Drift::default()
                }
            ),
            found
        );
        assert_eq!(check(&rig, &Drift::default()), []);
        assert_eq!(rig.data("edited"), json!({"v": "one", "theirs": "x"}));
        assert_eq!(rig.statuses(), [Deployed]);

        // A corrected field is still the chart's to drop.
        rig.upgrade(&config_map("edited", "")).unwrap();
        assert_eq!(rig.data("edited"), json!({"theirs": "x"}), "{method:?}");
    }
}

#[test]
fn rules_and_exemptions_narrow_it() {
    let rig = Rig::new();
    let all = ["by-chart", "by-cluster", "by-path", "by-root", "watched"];
    let object = |name: &str| {
        annotated(
            name,
            if name == "by-chart" {
                "drift: disabled"
            } else {
                ""
            },
            "v: one",
        )
    };
    rig.install(&all.map(object).concat()).unwrap();
    for name in all {
        rig.api(kind::CONFIG_MAP)
            .patch(name, &json!({"data": {"v": "two"}}));
    }
    rig.api(kind::CONFIG_MAP).patch(
        "by-cluster",
        &json!({"metadata": {"labels": {"drift": "disabled"}}}),
    );
    let rule = |path: &str, name: &str| IgnoreRule {
        paths: vec![path.to_owned()],
        target: Some(Selector {
            name: name.to_owned(),
            ..Selector::default()
        }),
    };
    let options = Drift {
        ignore: vec![rule("/data/v", "by-p.*"), rule("", "by-root")],
        exemption: Some(("drift".to_owned(), "disabled".to_owned())),
        ..Drift::default()
    };
    assert_eq!(names(&check(&rig, &options)), ["watched"]);
}

#[test]
fn what_an_overridden_manager_added_is_drift() {
    let rig = Rig::new();
    rig.install(&config_map("a", "v: one")).unwrap();
    rig.cluster.kubectl(&rig.namespace).run(&[
        "patch",
        "configmap",
        "a",
        "-p",
        r#"{"data": {"extra": "x"}}"#,
    ]);
    assert_eq!(check(&rig, &Drift::default()), []);
    let options = Drift {
        correct: true,
        overridden_managers: vec!["kubectl".to_owned()],
        ..Drift::default()
    };
    assert_eq!(names(&check(&rig, &options)), ["a"]);
    assert_eq!(rig.data("a"), json!({"v": "one"}));
}

#[test]
fn an_object_that_only_client_side_apply_accepts_is_still_checked() {
    let mut rig = Rig::new();
    rig.execution.apply_method = Some(ClientSide);
    rig.install(&(config_map("a", "v: one") + "typo: true\n"))
        .unwrap();
    assert_eq!(check(&rig, &Drift::default()), []);
    rig.api(kind::CONFIG_MAP)
        .patch("a", &json!({"data": {"v": "two"}}));
    assert_eq!(names(&check(&rig, &Drift::default())), ["a"]);
}
