//! A chart's CRDs, and APIs that go away.

use pinnace_e2e::{Chart, eventually};
use pinnace_record::ApplyMethod::{ClientSide, ServerSide};
use pinnace_record::Status::Deployed;
use pinnace_release::{CrdPolicy, Desired, Install};
use serde_json::{Value, json};

use crate::rig::{Rig, chart, config_map, desired, fails};

fn with_crd(template: &str, crd: &Value) -> Chart {
    chart(template).file(
        "crds/widget.yaml",
        format!("{crd}\n{}", config_map("not-a-crd", "")),
    )
}

fn crd_name(rig: &Rig) -> String {
    format!("widgets.{}", rig.group())
}

/// Waits until templates are told that an API version is, or is not, served.
fn until_served(rig: &Rig, version: &str, served: bool) {
    let probe = chart(&format!(
        "{{{{ fail (toString (.Capabilities.APIVersions.Has \"{}/{version}/Widget\")) }}}}",
        rig.group()
    ));
    eventually("discovery follows", || {
        let error = rig.upgrade_with(desired(&probe)).unwrap_err().to_string();
        error
            .lines()
            .next()
            .unwrap()
            .ends_with(&served.to_string())
            .then_some(())
    });
}

#[test]
fn a_chart_can_use_its_own_crds_and_they_outlive_it() {
    let rig = Rig::new();
    let guarded = format!(
        "{{{{ if .Capabilities.APIVersions.Has \"{}/v1/Widget\" }}}}\n{}{{{{ end }}}}",
        rig.group(),
        rig.widget("v1", "w", "{}")
    );
    let mut desired = desired(&with_crd(&guarded, &rig.widget_crd(&["v1"])));
    desired
        .crd_labels
        .insert("origin".to_owned(), "here".to_owned());
    let inventory = rig.act(async |session| {
        session
            .install(desired, &rig.execution, Install::default())
            .await?;
        Ok(session.inventory().unwrap())
    });
    let names: Vec<String> = inventory.unwrap().into_iter().map(|id| id.name).collect();
    assert_eq!(names, ["w".to_owned(), crd_name(&rig)]);
    assert!(rig.widgets("v1").find("w").is_some() && rig.config_maps().is_empty());
    rig.uninstall().unwrap();
    assert_eq!(
        rig.crds()
            .get(&crd_name(&rig))
            .text("/metadata/labels/origin"),
        "here"
    );
}

#[test]
fn the_policy_decides_whether_a_crd_is_updated() {
    for (crds, method, versions) in [
        (CrdPolicy::Create, ServerSide, 2),
        (CrdPolicy::Create, ClientSide, 1),
        (CrdPolicy::Skip, ServerSide, 1),
        (CrdPolicy::CreateReplace, ClientSide, 2),
    ] {
        let mut rig = Rig::new();
        rig.execution.apply_method = Some(method);
        rig.install_with(
            desired(&with_crd("", &rig.widget_crd(&["v1"]))),
            Install::default(),
        )
        .unwrap();
        rig.upgrade_with(Desired {
            crds,
            ..desired(&with_crd("", &rig.widget_crd(&["v1", "v2"])))
        })
        .unwrap();
        assert_eq!(
            rig.crds()
                .get(&crd_name(&rig))
                .items("/spec/versions")
                .len(),
            versions,
            "{crds:?} {method:?}"
        );
    }
}

#[test]
fn a_crd_that_someone_changed_is_applied_again() {
    let rig = Rig::new();
    let chart = with_crd("", &rig.widget_crd(&["v1", "v2"]));
    rig.install_with(desired(&chart), Install::default())
        .unwrap();
    rig.crds().patch(&crd_name(&rig), &rig.widget_crd(&["v1"]));
    rig.upgrade_with(desired(&chart)).unwrap();
    assert_eq!(
        rig.crds()
            .get(&crd_name(&rig))
            .items("/spec/versions")
            .len(),
        2
    );
}

#[test]
fn a_template_error_installs_no_crd_unless_the_template_looks_for_it() {
    let rig = Rig::new();
    let crd = rig.widget_crd(&["v1"]);
    fails(
        rig.install_with(
            desired(&with_crd("{{ fail \"boom\" }}", &crd)),
            Install::default(),
        ),
        &["boom"],
    );
    assert!(rig.crds().find(&crd_name(&rig)).is_none());

    let needy = format!(
        "{{{{ if not (lookup \"apiextensions.k8s.io/v1\" \"CustomResourceDefinition\" \"\" {:?}) }}}}{{{{ fail \"no CRD\" }}}}{{{{ end }}}}",
        crd_name(&rig)
    );
    rig.install_with(desired(&with_crd(&needy, &crd)), Install::default())
        .unwrap();
}

#[test]
fn a_removed_version_blocks_no_upgrade_and_leaks_nothing() {
    let rig = Rig::new();
    let mut crd = rig.widget_crd(&["v2", "v1"]);
    rig.install_widget_crd(&crd);
    rig.install(&(rig.widget("v1", "moved", "{}") + &rig.widget("v1", "dropped", "{}")))
        .unwrap();
    let uid = rig
        .widgets("v2")
        .get("moved")
        .text("/metadata/uid")
        .to_owned();
    crd["spec"]["versions"][1]["served"] = false.into();
    rig.cluster.apply(&crd);
    until_served(&rig, "v1", false);

    rig.upgrade(&rig.widget("v2", "moved", "{}")).unwrap();
    let left: Vec<String> = rig
        .widgets("v2")
        .list("")
        .iter()
        .map(|widget| widget.text("/metadata/uid").to_owned())
        .collect();
    assert_eq!(left, [uid]);
    fails(rig.rollback(1), &["no matches for kind \"Widget\""]);
}

#[test]
fn a_removed_kind_blocks_no_uninstall_but_an_outage_does() {
    let rig = Rig::new();
    rig.install_widget_crd(&rig.widget_crd(&["v1"]));
    let hook = rig.widget(
        "v1",
        "hook\n  annotations: {helm.sh/hook: pre-delete}",
        "{}",
    );
    rig.install(&(rig.widget("v1", "w", "{}") + &hook + &config_map("a", "")))
        .unwrap();
    rig.crds().delete(&crd_name(&rig));
    rig.crds().wait_gone(&crd_name(&rig));
    let services = rig
        .cluster
        .collection("apiregistration.k8s.io/v1", "APIService", "");
    let name = format!("v1.{}", rig.group());
    services.wait_gone(&name);

    // The Service does not exist, so the API server dials nothing.
    rig.cluster.apply(&json!({"apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService", "metadata": {"name": name},
        "spec": {"group": rig.group(), "version": "v1", "groupPriorityMinimum": 10, "versionPriority": 10,
            "service": {"namespace": rig.namespace, "name": "absent"}}}));
    services.wait(&name, "is seen to be down", |service| {
        service.condition("Available").is_some()
    });
    fails(rig.uninstall(), &["is registered but does not answer"]);
    assert_eq!(
        (rig.statuses(), rig.config_maps().len()),
        (vec![Deployed], 1)
    );

    services.delete(&name);
    eventually("the uninstall succeeds", || rig.uninstall().ok());
    assert_eq!(rig.config_maps(), [] as [String; 0]);
}
