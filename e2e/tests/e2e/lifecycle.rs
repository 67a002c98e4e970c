//! Install, upgrade and uninstall, and the status that tells of them.

use pinnace_e2e::{Case, Chart, Object, kind};
use serde_json::json;

use crate::fixtures::{
    LateNamespace, assert_contains, config_map, exists, hook, installed, message, probe,
};
use crate::fixtures::{managers, saying, with_objects};

#[test]
fn installs_upgrades_and_uninstalls() {
    let case = Case::new("lifecycle");
    let extra = [config_map("extra", &json!({}))];
    let release = installed(&case, with_objects(&extra, &saying("first")));
    assert_eq!(message(&case), "first");
    assert!(exists(&case, "extra"));
    assert_eq!(release.event("InstallSucceeded")["type"], "Normal");

    release.patch(with_objects(&[], &saying("second")));
    release.ready_at(2);
    assert_eq!(message(&case), "second");
    assert!(!exists(&case, "extra"));

    case.publish("app", &Chart::probe().version("1.1.0"));
    release.ready_at(3);
    assert_eq!(release.history(), "1 superseded, 2 superseded, 3 deployed");

    release.remove();
    release.event("UninstallSucceeded");
    assert!(!exists(&case, "app"));
    assert_eq!(release.history(), "");
}

#[test]
fn status_describes_the_release() {
    let case = Case::new("status");
    let release = probe(
        &case,
        with_objects(&[hook("hook", "pre-install")], &json!({})),
    );
    let object = release.ready_at(1);
    let (status, namespace) = (Object(object["status"].clone()), case.namespace());
    assert_eq!(
        object["metadata"]["finalizers"],
        json!(["finalizers.fluxcd.io"])
    );
    assert!(
        managers(&object)
            .iter()
            .any(|m| m.starts_with("helm-controller/"))
    );
    assert_eq!(status["storageNamespace"], namespace);
    assert_eq!(status["lastAttemptedGeneration"], 1);
    assert!(
        status
            .text("/lastAttemptedReleaseActionDuration")
            .ends_with('s')
    );
    assert_eq!(
        status["inventory"]["entries"],
        json!([{"id": format!("{namespace}_app__ConfigMap"), "v": "v1"}])
    );
    let snapshot = Object(status["history"][0].clone());
    assert_eq!(snapshot["apiVersion"], "v2");
    assert_eq!(
        [&snapshot["name"], &snapshot["namespace"]],
        ["app", namespace]
    );
    assert_eq!(
        snapshot["configDigest"],
        status["lastAttemptedConfigDigest"]
    );
    assert_eq!(snapshot.text("/digest").len(), "sha256:".len() + 64);
    assert!(snapshot.text("/firstDeployed") >= object.text("/metadata/creationTimestamp"));
    assert_eq!(snapshot["firstDeployed"], snapshot["lastDeployed"]);

    let transition = |object: &Object| {
        let mut conditions = object.items("/status/conditions").iter();
        conditions.find(|c| c["type"] == "Ready").unwrap()["lastTransitionTime"].clone()
    };
    release.reconcile();
    assert_eq!(transition(&release.ready()), transition(&object));
}

#[test]
fn status_is_progressing_while_the_release_waits() {
    let case = Case::new("progressing");
    let release = probe(&case, json!({"values": {"gate": 1}}));
    case.wait_gate("app", 1);
    let waiting = release.wait("progress", |r| r.has("Ready", "Unknown", "Progressing"));
    assert!(waiting.has("Reconciling", "True", "Progressing"));
    assert_eq!(waiting["status"]["observedGeneration"], -1);
    assert_eq!(release.history(), "1 pending-install");
    case.open_gate("app", 1);
    release.ready_at(1);
}

#[test]
fn target_and_storage_namespaces_name_and_place_the_release() {
    let case = Case::new("placement");
    let target = format!("{}-t", case.namespace());
    let storage = case.cluster().namespace("storage");
    let spec = json!({
        "targetNamespace": target, "storageNamespace": storage, "install": {"createNamespace": true},
    });
    let status = probe(&case, spec).ready_at(1);
    let name = format!("{target}-app");
    assert_eq!(status.text("/status/history/0/name"), name);
    assert_eq!(status.text("/status/history/0/namespace"), target);
    let cluster = case.cluster();
    let made = cluster.api(kind::NAMESPACE, "").get(&target);
    assert_eq!(made.text("/metadata/labels/name"), target);
    cluster.api(kind::CONFIG_MAP, &target).get(&name);
    let record = format!("sh.helm.release.v1.{name}.v1");
    cluster.api(kind::SECRET, &storage).get(&record);
}

#[test]
fn a_long_release_name_is_shortened() {
    let case = Case::new("long-name");
    let release = case.release(&"x".repeat(60), &Chart::probe(), json!({}));
    let status = release.ready_at(1);
    // The suffix is the start of `sha256sum` of the sixty letters.
    let short = format!("{}-42f2d9733566", "x".repeat(40));
    assert_eq!(status.text("/status/history/0/name"), short);
    assert!(exists(&case, &short));
}

#[test]
fn a_changed_target_uninstalls_the_old_release() {
    let case = Case::new("retarget");
    let release = installed(&case, json!({}));
    let elsewhere = case.cluster().namespace("elsewhere");
    let (here, there) = (case.namespace(), elsewhere.as_str());
    let holders = |kind, selector: &str| {
        let count = |namespace| case.cluster().api(kind, namespace).list(selector).len();
        [count(here), count(there)]
    };
    let change = |spec| {
        release.patch(spec);
        release.ready_at(1);
        let objects = holders(kind::CONFIG_MAP, "app.kubernetes.io/managed-by=Helm");
        (objects, holders(kind::SECRET, "owner=helm"))
    };
    assert_eq!(change(json!({"releaseName": "renamed"})), ([1, 0], [1, 0]));
    assert!(exists(&case, "renamed"));
    assert_eq!(change(json!({"targetNamespace": there})), ([1, 1], [1, 0]));
    assert!(exists(&case, "renamed"), "as under Flux");
    assert_eq!(change(json!({"storageNamespace": there})), ([1, 1], [0, 1]));
}

#[test]
fn max_history_prunes_old_records() {
    let case = Case::new("max-history");
    let release = installed(&case, json!({"maxHistory": 2}));
    let upgrade = |revision: i64, mut spec: serde_json::Value| {
        spec["values"]["message"] = revision.to_string().into();
        release.patch(spec);
        release.ready_at(revision);
        release.records().len()
    };
    assert_eq!([2, 3].map(|revision| upgrade(revision, json!({}))), [2, 2]);
    let unlimited = [4, 5, 6, 7].map(|revision| upgrade(revision, json!({"maxHistory": 0})));
    assert_eq!(unlimited, [3, 4, 5, 6]);
    assert_eq!(upgrade(8, json!({"maxHistory": null})), 5);
}

#[test]
fn pruning_spares_the_last_deployed_record() {
    let case = Case::new("spare-deployed");
    let release = installed(&case, json!({"maxHistory": 2}));
    for attempt in ["one", "two"] {
        release.patch(json!({"values": {"reject": true, "message": attempt}}));
        release.stalled("RetriesExceeded");
    }
    assert_eq!(release.history(), "1 deployed, 3 failed");
}

#[test]
fn a_suspended_release_is_left_alone() {
    let case = Case::new("suspend");
    let release = installed(&case, saying("first"));
    release.patch(json!({"suspend": true, "values": {"message": "second"}}));
    assert!(release.reconcile().is_observed());
    assert_eq!(release.history(), "1 deployed");
    release.patch(json!({"suspend": false}));
    release.ready_at(2);

    release.patch(json!({"suspend": true}));
    release.remove();
    assert_eq!(message(&case), "second");
    assert_eq!(release.history(), "1 superseded, 2 deployed");
}

#[test]
fn force_acts_only_with_a_matching_request() {
    let case = Case::new("force-token");
    let release = installed(&case, json!({}));
    release.annotate(&json!({
        "reconcile.fluxcd.io/forceAt": "other", "reconcile.fluxcd.io/resetAt": "another",
    }));
    let handled = release.reconcile();
    assert_eq!(handled.text("/status/lastHandledForceAt"), "other");
    assert_eq!(handled.text("/status/lastHandledResetAt"), "another");
    assert_eq!(release.history(), "1 deployed");
}

#[test]
fn negative_retries_never_run_out() {
    let case = Case::new("endless");
    let spec = json!({"values": {"reject": true}, "install": {"remediation": {"retries": -1}}});
    let release = probe(&case, spec);
    let failing = release.wait("a third failure", |r| {
        r.number("/status/installFailures") >= 3
    });
    assert_eq!(failing.condition("Stalled"), None);
}

#[test]
fn retry_on_failure_tries_again_after_its_interval() {
    let case = Case::new("retry-interval");
    let retry = json!({"strategy": {"name": "RetryOnFailure", "retryInterval": "1s"}});
    let late = LateNamespace::new(&case);
    let stray = late.holding(config_map("stray", &json!({})));
    let spec = with_objects(&[stray], &json!({"install": retry, "upgrade": retry}));
    let release = probe(&case, spec);
    assert_contains(release.event("InstallFailed").text("/message"), &[&late.0]);
    late.create(&case);
    assert_eq!(release.ready().number("/status/failures"), 0);
}

#[test]
fn helm_work_is_done_as_the_service_account() {
    let case = Case::new("account");
    case.cluster().account(case.namespace(), "powerless");
    let release = probe(&case, json!({"serviceAccountName": "powerless"}));
    let user = format!("system:serviceaccount:{}:powerless", case.namespace());
    assert_contains(release.wait_message(&user).message(), &["forbidden"]);
    assert!(!exists(&case, "app"));
    release.patch(json!({"serviceAccountName": "deployer"}));
    release.ready_at(1);
}

#[test]
fn templates_see_the_cluster_and_the_release() {
    let case = Case::new("context");
    case.apply(config_map("existing", &json!({"key": "found"})));
    let template = r#"
apiVersion: v1
kind: ConfigMap
metadata: {name: seen}
data:
  lookup: {{ (lookup "v1" "ConfigMap" .Release.Namespace "existing").data.key }}
  apis: '{{ .Capabilities.APIVersions.Has "e2e.pinnace.dev/v1/Gate" }} {{ .Capabilities.APIVersions.Has "none/v1" }}'
  release: '{{ .Release.Revision }} {{ .Release.IsInstall }} {{ .Release.IsUpgrade }}'
"#;
    let chart = Chart::probe().template("seen.yaml", template);
    let release = case.release("app", &chart, json!({"persistentClient": false}));
    release.ready_at(1);
    let seen = || case.api(kind::CONFIG_MAP).get("seen")["data"].clone();
    let expected = json!({"lookup": "found", "apis": "true false", "release": "1 true false"});
    assert_eq!(seen(), expected);
    release.force();
    release.ready_at(2);
    assert_eq!(seen()["release"], "2 false true");
}
