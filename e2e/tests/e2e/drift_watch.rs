//! Drift is found by watching. The releases here have an interval of an hour, unless they say so.

use pinnace_e2e::{Case, Chart, Controller, Program, kind, merged};
use serde_json::json;

use crate::drift::correcting;
use crate::fixtures::{assert_contains, config_map, installed};
use crate::remote::kubeconfig;

fn jobs(controller: &Controller) -> u64 {
    let metrics = controller.metrics();
    let series = metrics
        .lines()
        .filter(|line| line.starts_with("pinnace_jobs_total{"));
    series
        .map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap())
        .sum()
}

#[track_caller]
fn assert_restored(case: &Case, name: &str) {
    (case.api(kind::CONFIG_MAP)).wait(name, "correction", |map| map["data"]["message"] == "hello");
}

#[test]
fn an_edit_a_removed_field_and_a_deletion_are_corrected_without_waiting_for_the_interval() {
    let case = Case::new("drift-watch");
    let maps = case.api(kind::CONFIG_MAP);
    let names = ["edited", "emptied", "deleted"];
    let releases = names.map(|name| case.release(name, &Chart::probe(), correcting()));
    for release in &releases {
        release.ready_at(1);
    }
    maps.patch("edited", &json!({"data": {"message": "edited"}}));
    maps.patch("emptied", &json!({"data": {"message": null}}));
    maps.delete("deleted");
    for (name, release) in names.iter().zip(releases) {
        assert_restored(&case, name);
        release.event("DriftCorrected");
        assert_eq!(release.history(), "1 deployed");
    }
}

#[test]
fn status_updates_and_foreign_labels_start_no_job() {
    let case = Case::hosted("drift-quiet", &[]);
    let spec = json!({"values": {"gate": 1}, "install": {"disableWait": true}});
    installed(&case, merged(spec, &correcting()));
    // Each install is given the time that a needless comparison would have had.
    let jobs_of_an_install = |name| {
        let before = jobs(case.controller());
        move |case: &Case| {
            case.release(name, &Chart::probe(), json!({})).ready();
            jobs(case.controller()) - before
        }
    };
    let undisturbed = jobs_of_an_install("first")(&case);
    let disturbed = jobs_of_an_install("second");
    case.open_gate("app", 1);
    (case.api(kind::CONFIG_MAP)).patch("app", &json!({"metadata": {"labels": {"theirs": "1"}}}));
    assert_eq!(disturbed(&case), undisturbed);
}

#[test]
fn a_fight_over_a_field_is_reported_and_slows_down() {
    let case = Case::new("drift-fight");
    let release = installed(&case, correcting());
    for _ in 0..3 {
        case.apply(config_map("app", &json!({"message": "mine"})));
        assert_restored(&case, "app");
    }
    let event = release.event("DriftContested");
    assert_contains(
        event.text("/message"),
        &["'e2e'", "the next waits 5s", "ConfigMap/"],
    );
}

#[test]
fn a_kind_that_may_not_be_watched_is_compared_at_each_interval() {
    let case = Case::unattended("drift-blind");
    let (cluster, name) = (case.cluster(), case.namespace());
    let groups = "helm.toolkit.fluxcd.io source.toolkit.fluxcd.io pinnace.dev apiextensions.k8s.io \
        authentication.k8s.io authorization.k8s.io";
    let groups: Vec<_> = groups.split(' ').chain([""]).collect();
    cluster.apply(&json!({
        "apiVersion": kind::CLUSTER_ROLE.api_version, "kind": "ClusterRole", "metadata": {"name": name},
        "rules": [{"apiGroups": groups, "resources": ["*"], "verbs": ["*"]}],
    }));
    let [role, account] = [
        format!("--clusterrole={name}"),
        format!("--serviceaccount={name}:default"),
    ];
    case.kubectl()
        .run(&["create", "clusterrolebinding", name, &role, &account]);
    let mut config = kubeconfig(cluster);
    config["users"][0]["user"] =
        json!({"token": case.kubectl().run(&["create", "token", "default"]).trim()});
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, config.to_string()).unwrap();
    let controller = case.start_with(
        Program::Pinnace,
        &[],
        &[("KUBECONFIG", &file.path().to_string_lossy())],
    );

    let spec = json!({"interval": "1s", "values": {"gate": 1}, "install": {"disableWait": true}});
    installed(&case, merged(spec, &correcting()));
    controller.wait_log("the fallback", |line| {
        line.text("/msg").contains("cannot be watched")
    });
    case.api(kind::GATE)
        .patch("app", &json!({"spec": {"round": 2}}));
    case.wait_gate("app", 1);
}

#[test]
fn a_fight_with_a_client_that_only_deletes_says_so() {
    let case = Case::new("drift-deleter");
    let release = installed(&case, correcting());
    for _ in 0..3 {
        case.api(kind::CONFIG_MAP).delete("app");
        assert_restored(&case, "app");
    }
    let event = release.event("DriftContested");
    assert_contains(event.text("/message"), &["only removes fields or objects"]);
}
