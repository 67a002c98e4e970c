//! The decision table: each step must end with the conditions, counters, events and Helm history
//! that helm-controller gave.

use pinnace_e2e::{Artifact, Chart, kind};
use serde_json::{Value, json};

use crate::fixtures::{awkward, failing_hook, hook, saying, with_objects};
use crate::recording::Scenario;

macro_rules! scenarios {
    ($(fn $name:ident($scenario:ident $(, $flag:literal)*) $steps:block)*) => {$(
        #[test]
        fn $name() {
            Scenario::play(stringify!($name), &[$($flag),*], |$scenario| $steps);
        }
    )*};
}

/// A spec whose release the API server rejects, with this policy for `action`.
fn rejected(action: &str, policy: &Value) -> Value {
    json!({"values": {"reject": true}, action: policy})
}

/// A spec whose test fails, with this remediation for `action`.
fn failing_test(action: &str, remediation: &Value) -> Value {
    json!({"values": {"test": "fail"}, "test": {"enable": true}, action: {"remediation": remediation}})
}

fn passing_test() -> Value {
    json!({"values": {"test": "pass"}, "test": {"enable": true}})
}

fn fixed() -> Value {
    json!({"values": {"reject": false}})
}

fn retry_later() -> Value {
    json!({"strategy": {"name": "RetryOnFailure", "retryInterval": "1h"}})
}

scenarios! {
    fn success(s) {
        s.install(json!({}));
        s.reconcile();
        s.change(saying("second"));
        s.publish(&Chart::probe().version("1.1.0"));
        s.force();
        s.change(json!({"interval": "2h"}));
    }

    fn install_failure(s) {
        s.install(rejected("install", &json!({})));
        s.reconcile();
        s.change(fixed());
    }

    fn install_failure_remediated(s) {
        s.install(rejected("install", &json!({"remediation": {"remediateLastFailure": true}})));
        s.reconcile();
        s.force();
        s.change(fixed());
    }

    fn install_failure_retried(s) {
        s.install(rejected("install", &json!({"remediation": {"retries": 2}})));
        s.reset();
    }

    fn install_failure_retried_and_remediated(s) {
        let remediation = json!({"retries": 1, "remediateLastFailure": true});
        s.install(rejected("install", &json!({"remediation": remediation})));
        s.reset();
    }

    fn install_remediation_keeps_history(s) {
        let mut spec = rejected("install", &json!({"replace": true, "remediation": {"retries": 1}}));
        spec["uninstall"] = json!({"keepHistory": true});
        s.install(spec);
    }

    fn install_failure_retried_on_interval(s) {
        s.install(rejected("install", &retry_later()));
        s.reconcile();
        s.change(fixed());
    }

    fn retry_is_the_default_under_its_gate(s, "--feature-gates=DefaultToRetryOnFailure=true") {
        s.install(rejected("install", &json!({})));
        s.change(fixed());
    }

    fn install_hook_failure(s) {
        s.install(with_objects(&[failing_hook("bad", "pre-install")], &json!({})));
    }

    fn test_success(s) {
        s.install(passing_test());
        s.change(saying("second"));
        s.change(json!({"test": {"enable": false}}));
    }

    fn test_enabled_later_with_no_hooks(s) {
        s.install(json!({}));
        s.change(json!({"test": {"enable": true}}));
        s.reconcile();
    }

    fn test_filters(s) {
        let tests = [hook("one", "test"), hook("two", "test"), failing_hook("bad", "test")];
        let filters = json!([{"name": "one"}, {"name": "bad"}, {"name": "bad", "exclude": true}]);
        s.install(with_objects(&tests, &json!({"test": {"enable": true, "filters": filters}})));
    }

    fn test_failure(s) {
        s.install(failing_test("install", &json!({})));
        s.reconcile();
        s.change(passing_test());
    }

    fn test_failure_ignored(s) {
        s.install(json!({"values": {"test": "fail"}, "test": {"enable": true, "ignoreFailures": true}}));
        s.reconcile();
    }

    fn test_failure_ignored_by_remediation(s) {
        s.install(failing_test("install", &json!({"retries": 1, "ignoreTestFailures": true})));
    }

    fn test_failure_remediated(s) {
        s.install(failing_test("install", &json!({"remediateLastFailure": true})));
    }

    fn test_failure_retried(s) {
        s.install(failing_test("install", &json!({"retries": 1})));
    }

    fn test_failure_retried_and_remediated(s) {
        s.install(failing_test("install", &json!({"retries": 1, "remediateLastFailure": true})));
    }

    fn test_failure_after_upgrade(s) {
        s.install(passing_test());
        s.change(failing_test("upgrade", &json!({})));
    }

    fn test_failure_after_upgrade_rolled_back(s) {
        s.install(passing_test());
        s.change(failing_test("upgrade", &json!({"retries": 1})));
        s.change(passing_test());
    }

    fn upgrade_failure(s) {
        s.install(json!({}));
        s.change(rejected("upgrade", &json!({})));
        s.force();
        s.reset();
        s.change(fixed());
    }

    fn upgrade_failure_remediated(s) {
        s.install(json!({}));
        s.change(rejected("upgrade", &json!({"remediation": {"remediateLastFailure": true}})));
        s.reconcile();
        s.change(json!({"values": null}));
    }

    fn upgrade_failure_retried(s) {
        s.install(json!({}));
        let remediation = json!({"retries": 1, "remediateLastFailure": false});
        s.change(rejected("upgrade", &json!({"remediation": remediation})));
    }

    fn upgrade_failure_retried_and_remediated(s) {
        s.install(json!({}));
        s.change(rejected("upgrade", &json!({"remediation": {"retries": 2}})));
        s.publish(&Chart::probe().version("1.1.0").template("rejected.yaml", ""));
    }

    fn upgrade_failure_uninstalled(s) {
        s.install(json!({}));
        let remediation = json!({"remediateLastFailure": true, "strategy": "uninstall"});
        s.change(rejected("upgrade", &json!({"remediation": remediation})));
    }

    fn upgrade_failure_retried_on_interval(s) {
        s.install(json!({}));
        s.change(rejected("upgrade", &retry_later()));
        s.reconcile();
        s.change(fixed());
    }

    fn rollback_failure(s) {
        s.install(json!({
            "values": {"gate": 1}, "install": {"disableWait": true}, "rollback": {"timeout": "1s"},
        }));
        s.change(rejected("upgrade", &json!({"remediation": {"remediateLastFailure": true}})));
    }

    fn rollback_target_missing(s) {
        s.install(rejected("install", &json!({})));
        s.change(json!({"values": {"message": "again"}, "upgrade": {"remediation": {"retries": 1}}}));
    }

    fn pending_record_is_unlocked(s) {
        s.install(json!({}));
        s.unwatched(|_, release| {
            // Old enough that no Helm can still be writing it.
            let info = json!({"status": "pending-upgrade", "last_deployed": "2020-01-01T00:00:00Z"});
            release.rewrite_record(1, &json!({"info": info}));
        });
    }

    fn altered_record_is_upgraded(s) {
        s.install(json!({}));
        s.unwatched(|_, release| release.rewrite_record(1, &json!({"config": {"message": "forged"}})));
    }

    fn deleted_record_is_reinstalled(s) {
        s.install(json!({}));
        s.unwatched(|_, release| release.delete_record(1));
    }

    fn chart_name_change(s) {
        let named = |name, version| Chart::probe().metadata(&json!({"name": name})).version(version);
        s.install(json!({}));
        s.publish(&named("second", "2.0.0"));
        s.change(json!({"upgrade": {"chartNameChangeStrategy": "InPlaceUpdate"}}));
        s.publish(&named("third", "3.0.0"));
    }

    fn drift(s) {
        s.install(json!({"driftDetection": {"mode": "warn"}}));
        s.unwatched(|case, _| {
            case.api(kind::CONFIG_MAP).patch("app", &json!({"data": {"message": "edited"}}));
        });
        s.change(json!({"driftDetection": {"mode": "enabled"}}));
        s.unwatched(|case, _| case.api(kind::CONFIG_MAP).delete("app"));
    }

    fn oci_revisions(s) {
        let source = s.case.source(kind::OCI_REPOSITORY, "app");
        let revision = format!("1.0.0@sha256:{}", "0123456789abcdef".repeat(4));
        source.publish(&Artifact::new(Chart::probe().archive(), &revision));
        s.declare(json!({"chartRef": {"kind": "OCIRepository"}}));
        s.change(saying("second"));
        s.change(rejected("upgrade", &json!({"remediation": {"remediateLastFailure": true}})));
    }

    fn awkward_release(s) {
        let (chart, spec) = awkward();
        s.case.publish("app", &chart);
        s.declare(spec);
        s.change(json!({"commonMetadata": {"labels": {"team": "b-team"}}}));
        s.change(json!({"postRenderers": []}));
        s.change(json!({"postRenderers": null, "commonMetadata": {"labels": null, "annotations": null}}));
    }

    fn awkward_release_with_helm_3_defaults(s, "--feature-gates=UseHelm3Defaults=true", "--snapshot-digest-algo=sha512") {
        let (chart, spec) = awkward();
        s.case.publish("app", &chart);
        s.declare(spec);
    }
}
