//! What people really write, and the `helm` command or the API server takes, although Flux does not.

use pinnace_e2e::{Artifact, Case, Chart, Object, Release, kind, merged};
use serde_json::{Value, json};

use crate::fixtures::{
    Widgets, annotated, config_map, deployment, exists, failing_hook, hook, installed, rendering,
    with_objects,
};

fn watched() -> Value {
    json!({"driftDetection": {"mode": "warn"}})
}

#[track_caller]
fn assert_no_drift(release: &Release) {
    let checked = release.reconcile();
    assert!(
        checked.is_ready() && checked.has("Drifted", "False", "NoDriftDetected"),
        "{checked:?}"
    );
}

/// Installs, upgrades and uninstalls the release. It must pass `check` and a drift check each time.
#[track_caller]
fn live_through(release: &Release, check: impl Fn()) {
    for revision in [1, 2] {
        release.ready_at(revision);
        check();
        assert_no_drift(release);
        if revision == 1 {
            release.patch(json!({"values": {"message": "again"}}));
        }
    }
    release.remove();
    assert_eq!(release.history(), "");
}

fn with_template(case: &Case, template: &str) -> Release {
    case.release(
        "app",
        &Chart::probe().template("own.yaml", template),
        watched(),
    )
}

fn web(case: &Case) -> Object {
    case.api(kind::DEPLOYMENT).get("web")
}

#[test]
fn of_a_key_that_is_written_twice_the_last_counts() {
    let case = Case::new("key-twice");
    let labels = "metadata:\n  name: own\n  labels:\n    team: a\n    tier: b\n    team: c\n";
    let release = with_template(&case, &format!("apiVersion: v1\nkind: ConfigMap\n{labels}"));
    live_through(&release, || {
        assert_eq!(
            case.api(kind::CONFIG_MAP)
                .get("own")
                .text("/metadata/labels/team"),
            "c"
        );
    });
}

#[test]
fn of_an_object_that_is_rendered_twice_the_last_counts() {
    let case = Case::new("object-twice");
    let twice = ["first", "last"].map(|which| config_map("own", &json!({"which": which})));
    let patch = json!({"patch": annotated(config_map("own", &json!({})), &json!({"patched": "yes"})).to_string()});
    let spec = merged(
        watched(),
        &json!({"postRenderers": [{"kustomize": {"patches": [patch]}}]}),
    );
    live_through(&installed(&case, with_objects(&twice, &spec)), || {
        let own = case.api(kind::CONFIG_MAP).get("own");
        assert_eq!(
            [
                own.text("/data/which"),
                own.text("/metadata/annotations/patched")
            ],
            ["last", "yes"]
        );
    });
    assert!(!exists(&case, "own"));
}

#[test]
fn a_hook_and_an_object_may_share_a_name() {
    let case = Case::new("shared-name");
    let policy = json!({"helm.sh/hook-delete-policy": "before-hook-creation,hook-succeeded"});
    let both = [
        annotated(hook("own", "pre-install"), &policy),
        config_map("own", &json!({"role": "lasting"})),
    ];
    live_through(&installed(&case, with_objects(&both, &watched())), || {
        assert_eq!(
            case.api(kind::CONFIG_MAP).get("own")["data"],
            json!({"role": "lasting"})
        );
    });
    assert!(!exists(&case, "own"));
}

#[test]
fn a_hook_may_leave_its_name_to_the_server() {
    let case = Case::new("generate-name");
    let generated =
        json!({"metadata": {"name": null, "generateName": "run-", "labels": {"run": "yes"}}});
    let hooks = ["pre-install,pre-upgrade", "pre-delete"]
        .map(|events| merged(hook("", events), &generated));
    let unchanged = json!({"target": {"kind": "ConfigMap"}, "patch": config_map("any", &json!({})).to_string()});
    let spec = merged(
        watched(),
        &json!({"postRenderers": [{"kustomize": {"patches": [unchanged]}}]}),
    );
    let runs = || case.api(kind::CONFIG_MAP).list("run=yes").len();
    let release = installed(&case, with_objects(&hooks, &spec));
    live_through(&release, || assert_eq!(runs(), release.records().len()));
    assert_eq!(runs(), 3);

    let lasting = merged(config_map("", &json!({})), &generated);
    let refused = case.release("other", &Chart::probe(), rendering(&[lasting]));
    refused.failed_with("InstallFailed", "only a hook may use generateName");
}

#[test]
fn a_variable_may_be_listed_twice() {
    let case = Case::new("env-twice");
    let env = |values: &[&str]| -> Value {
        values
            .iter()
            .map(|value| json!({"name": "MODE", "value": value}))
            .collect()
    };
    let with = |values: &[&str], args: Value| {
        with_objects(
            &[deployment(
                "web",
                0,
                &json!({"env": env(values), "args": args}),
            )],
            &watched(),
        )
    };
    let release = installed(&case, with(&["standard", "custom"], json!(["once"])));
    for (revision, values) in (1..).zip([
        &["standard", "custom"][..],
        &["standard", "$(MODE),other"],
        &["standard"],
        &["standard", "custom"],
        &["only"],
    ]) {
        let args = if revision % 3 == 1 {
            json!(["once"])
        } else {
            Value::Null
        };
        release.patch(with(values, args.clone()));
        release.ready_at(revision);
        let container = &web(&case)["spec"]["template"]["spec"]["containers"][0];
        assert_eq!(
            (&container["env"], &container["args"]),
            (&env(values), &args)
        );
        assert_no_drift(&release);
    }
    release.remove();
    assert_eq!(case.api(kind::DEPLOYMENT).find("web"), None);
}

#[test]
fn a_null_that_a_resources_schema_refuses_is_dropped() {
    let case = Case::new("nulls");
    let widgets = Widgets(&case);
    let paint = json!({"type": "object", "properties": {"colour": {"type": "string"}}});
    case.cluster().install_crds(&[widgets.crd(&json!({
        "paint": paint, "coats": {"type": "array", "items": paint},
        "free": {"type": "object", "x-kubernetes-preserve-unknown-fields": true},
    }))]);
    let chart = |version: &str, paint: Value| {
        let spec = json!({"paint": paint, "coats": [{"colour": null}], "free": {"meant": null}});
        Chart::new("app", version).template("w.yaml", &format!("{:#}", widgets.widget(&spec)))
    };
    let release = case.declare("app", watched());
    for (revision, paint) in (1..).zip([Value::Null, json!({"colour": "red"}), Value::Null]) {
        case.publish("app", &chart(&format!("{revision}.0.0"), paint.clone()));
        release.ready_at(revision);
        let mut expected = merged(json!({"coats": [{}]}), &json!({"paint": paint}));
        expected["free"] = json!({"meant": null});
        assert_eq!(widgets.api().get("w")["spec"], expected);
        assert_no_drift(&release);
    }
    release.remove();
    assert_eq!(widgets.api().find("w"), None);
}

#[test]
fn a_crd_and_its_resource_may_both_be_templates() {
    let case = Case::new("crd-and-resource");
    let widgets = Widgets(&case);
    let crd = widgets.crd(&json!({"litres": {"type": "integer"}}));
    let both = [crd.clone(), widgets.widget(&json!({"litres": 2}))];
    live_through(&installed(&case, with_objects(&both, &watched())), || {
        assert_eq!(widgets.api().get("w").number("/spec/litres"), 2);
    });
    assert_eq!(
        case.cluster().api(kind::CRD, "").find(Object(crd).name()),
        None
    );
}

#[test]
fn a_workload_may_leave_the_rolling_strategy() {
    let case = Case::new("recreate");
    let rolling = deployment("web", 0, &json!({}));
    let set = merged(rolling.clone(), &json!({"kind": "StatefulSet"}));
    let release = installed(
        &case,
        with_objects(&[rolling.clone(), set.clone()], &watched()),
    );
    let changed = [
        merged(
            rolling.clone(),
            &json!({"spec": {"strategy": {"type": "Recreate"}}}),
        ),
        merged(
            set,
            &json!({"spec": {"updateStrategy": {"type": "OnDelete"}}}),
        ),
    ];
    release.patch(rendering(&changed));
    release.ready_at(2);
    assert_eq!(web(&case)["spec"]["strategy"], json!({"type": "Recreate"}));
    let sets = case
        .cluster()
        .collection("apps/v1", "StatefulSet", case.namespace());
    assert_eq!(
        sets.get("web")["spec"]["updateStrategy"],
        json!({"type": "OnDelete"})
    );
    assert_no_drift(&release);
    release.patch(rendering(&[rolling]));
    release.ready_at(3);
    assert_eq!(web(&case).text("/spec/strategy/type"), "RollingUpdate");
    release.remove();
}

#[test]
fn a_digest_in_the_charts_version_spoils_no_label() {
    const LABELLED: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: own, labels: {version: '{{ .Chart.Version }}'}}}";
    let case = Case::new("version-label");
    let chart = Chart::probe()
        .version("1.2.3")
        .template("own.yaml", LABELLED);
    let source = case.source(kind::OCI_REPOSITORY, "app");
    source.publish(&Artifact::new(
        chart.archive(),
        &format!("1.2.3@sha256:{}", "a".repeat(64)),
    ));
    let release = case.declare(
        "app",
        merged(watched(), &json!({"chartRef": source.reference()})),
    );
    live_through(&release, || {
        assert_eq!(
            case.api(kind::CONFIG_MAP)
                .get("own")
                .text("/metadata/labels/version"),
            "1.2.3"
        );
        assert_eq!(
            release.get().text("/status/history/0/chartVersion"),
            "1.2.3+aaaaaaaaaaaa"
        );
    });
}

#[test]
fn a_folded_script_arrives_as_it_was_written() {
    const SCRIPT: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: own}\ndata:\n  script: >\n    \
        echo \\\n      joined\n  last: |\n    ends with a break\n";
    let case = Case::new("folded");
    live_through(&with_template(&case, SCRIPT), || {
        let data = json!({"script": "echo \\\n  joined\n", "last": "ends with a break\n"});
        assert_eq!(case.api(kind::CONFIG_MAP).get("own")["data"], data);
    });
}

#[test]
fn a_workload_keeps_its_size_when_the_chart_stops_setting_it() {
    for (name, options) in [
        ("size-applied", json!({})),
        (
            "size-patched",
            json!({"install": {"serverSideApply": false}}),
        ),
        (
            "size-replaced",
            json!({"install": {"serverSideApply": false}, "upgrade": {"force": true}}),
        ),
        (
            "size-switched",
            json!({"install": {"serverSideApply": false}, "upgrade": {"serverSideApply": "enabled"}}),
        ),
    ] {
        let case = Case::new(name);
        // Paused, it is not awaited and makes no pod.
        let sized = |size| {
            merged(
                deployment("web", 0, &json!({})),
                &json!({"spec": {"paused": true, "replicas": size}}),
            )
        };
        let release = installed(
            &case,
            with_objects(&[sized(json!(3))], &merged(watched(), &options)),
        );
        for (revision, size, live) in [(2, json!(null), 3), (3, json!(null), 3), (4, json!(2), 2)] {
            release.patch(with_objects(
                &[sized(size)],
                &json!({"values": {"message": revision.to_string()}}),
            ));
            release.ready_at(revision);
            assert_eq!(
                web(&case).number("/spec/replicas"),
                live,
                "{name} {revision}"
            );
            assert_no_drift(&release);
        }
    }
}

#[test]
fn a_size_or_a_field_that_only_a_failed_revision_set_is_not_kept() {
    let case = Case::new("failed-size");
    let twice = json!({"env": [{"name": "MODE", "value": "a"}, {"name": "MODE", "value": "b"}]});
    let objects = |spec: &Value| {
        [("web", &json!({})), ("twice", &twice)].map(|(name, container)| {
            let paused = merged(
                deployment(name, 0, container),
                &json!({"spec": {"paused": true, "replicas": null}}),
            );
            merged(paused, &json!({"spec": spec}))
        })
    };
    let (good, bad) = (
        objects(&json!({})),
        objects(&json!({"replicas": 3, "minReadySeconds": 9})),
    );
    let release = installed(&case, rendering(&good));
    let failing = [&bad[..], &[failing_hook("check", "post-upgrade")]].concat();
    for rolled_back in [false, true] {
        let remediation =
            json!({"upgrade": {"remediation": {"remediateLastFailure": rolled_back}}});
        release.patch(with_objects(&failing, &remediation));
        release.stalled("RetriesExceeded");
        release.patch(rendering(&good));
        release.ready();
        for live in case.api(kind::DEPLOYMENT).list("") {
            assert_eq!(
                [
                    live.number("/spec/replicas"),
                    live.number("/spec/minReadySeconds")
                ],
                [1, 0],
                "{live:?}"
            );
        }
    }
}
