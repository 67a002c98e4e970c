//! Waiting for objects to be ready.

use pinnace_e2e::{Case, kind, merged};
use serde_json::{Value, json};

use crate::fixtures::{config_map, deployment, installed, probe, with_objects};

fn gate_checks(checks: &Value) -> Value {
    let check = merged(
        json!({"apiVersion": "e2e.pinnace.dev/v1", "kind": "Gate"}),
        checks,
    );
    json!({"values": {"gate": 1}, "healthCheckExprs": [check]})
}

/// Ready by kstatus at once, but never by Helm's older checks, which want an address.
fn load_balancer() -> Value {
    json!({
        "apiVersion": "v1", "kind": "Service", "metadata": {"name": "balancer"},
        "spec": {"type": "LoadBalancer", "allocateLoadBalancerNodePorts": false, "ports": [{"port": 80}]},
    })
}

#[test]
fn each_action_has_a_timeout_and_can_skip_the_wait() {
    let case = Case::new("timeouts");
    let release = probe(&case, json!({"values": {"gate": 1}, "timeout": "2s"}));
    release.stalled("RetriesExceeded");
    release.failed_with("InstallFailed", "Gate");
    release.patch(json!({"timeout": "1h", "upgrade": {"timeout": "2s"}}));
    release.failed_with("UpgradeFailed", "Gate");
    release.patch(json!({"upgrade": {"disableWait": true}}));
    release.ready_at(3);
}

#[test]
fn a_failed_object_ends_the_wait_early() {
    let case = Case::new("fail-fast");
    let release = probe(&case, json!({"values": {"gate": 1}, "timeout": "1h"}));
    case.wait_gate("app", 1);
    let stalled =
        json!({"type": "Stalled", "status": "True", "reason": "Broken", "message": "for good"});
    let status = json!({"status": {"observedGeneration": 1, "conditions": [stalled]}});
    case.api(kind::GATE).patch_status("app", &status);
    release.failed_with("InstallFailed", "Gate");
}

#[test]
fn a_paused_deployment_is_not_awaited() {
    let case = Case::new("paused");
    let paused = merged(
        deployment("web", 1, &json!({})),
        &json!({"spec": {"paused": true}}),
    );
    installed(&case, with_objects(&[paused], &json!({})));
}

#[test]
fn the_legacy_strategy_uses_helms_own_checks() {
    let case = Case::new("legacy-wait");
    let release = installed(&case, with_objects(&[load_balancer()], &json!({})));
    release
        .patch(json!({"values": {"gate": 1}, "waitStrategy": {"name": "legacy"}, "timeout": "2s"}));
    release.stalled("RetriesExceeded");
    let address =
        json!({"status": {"loadBalancer": {"ingress": [{"hostname": "balancer.example"}]}}});
    case.api(kind::SERVICE).patch_status("balancer", &address);
    // The Gate stays shut: those checks know no custom kind.
    release.patch(json!({"timeout": "1m"}));
    release.ready_at(3);
}

#[test]
fn helm_3_defaults_change_the_apply_method_and_the_wait() {
    let case = Case::hosted("helm3-defaults", &["--feature-gates=UseHelm3Defaults=true"]);
    let release = installed(&case, json!({"values": {"gate": 1}}));
    assert_eq!(release.record(1)["apply_method"], "csa");
}

#[test]
fn health_check_expressions_judge_readiness() {
    let case = Case::new("health-checks");
    let checks = json!({
        "inProgress": "status.?busy.orValue(false)",
        "failed": "status.?phase.orValue('') == 'Broken'",
        "current": "status.?phase.orValue('') == 'Fine'",
    });
    let release = probe(&case, gate_checks(&checks));
    let report = |round, phase| {
        case.wait_gate("app", round);
        let status = json!({"status": {"observedGeneration": round, "phase": phase}});
        case.api(kind::GATE).patch_status("app", &status);
    };
    report(1, "Broken");
    release.stalled("RetriesExceeded");
    release.patch(json!({"values": {"gate": 2}}));
    report(2, "Fine");
    release.ready_at(2);

    case.api(kind::GATE)
        .patch_status("app", &json!({"status": {"busy": true}}));
    release.patch(json!({"values": {"message": "again"}, "timeout": "2s"}));
    release.failed("UpgradeFailed");
}

#[test]
fn a_health_check_without_a_kind_covers_its_group() {
    let case = Case::hosted("group-check", &[]);
    let checks = json!([{"apiVersion": "v1", "current": "data.?state.orValue('up') == 'up'"}]);
    let down = [config_map("judged", &json!({"state": "down"}))];
    let spec = with_objects(&down, &json!({"healthCheckExprs": checks, "timeout": "2s"}));
    probe(&case, spec).failed_with("InstallFailed", "judged");
}

#[test]
fn an_invalid_health_check_stalls() {
    let case = Case::new("bad-check");
    let release = probe(&case, gate_checks(&json!({"current": "status.phase =="})));
    release.stalled("InvalidCELExpression");
    release.event("InvalidCELExpression");
    let check = &gate_checks(&json!({"current": "true"}))["healthCheckExprs"][0];
    release.patch(json!({"healthCheckExprs": [check, check]}));
    assert!(
        release
            .stalled("InvalidCELExpression")
            .message()
            .contains("Gate")
    );
    assert_eq!(release.history(), "");
}

#[test]
fn a_new_revision_cancels_the_wait_under_its_gate() {
    let case = Case::hosted(
        "cancel",
        &["--feature-gates=CancelHealthCheckOnNewRevision=true"],
    );
    let release = installed(&case, json!({"timeout": "1h"}));
    release.patch(json!({"values": {"gate": 1}}));
    case.wait_gate("app", 1);
    release.patch(json!({"values": {"gate": 0, "message": "fixed"}}));
    release.ready_at(3);
    assert_eq!(release.event("HealthCheckCanceled")["type"], "Normal");
}
