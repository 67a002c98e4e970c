//! `dependsOn`.

use pinnace_e2e::{Case, Chart, Object, Release};
use serde_json::{Value, json};

use crate::fixtures::{assert_contains, exists, probe};

fn base(case: &Case, values: &Value) -> Release {
    case.release("base", &Chart::probe(), json!({"values": values}))
}

fn when(expression: &str) -> Value {
    json!({"dependsOn": [{"name": "base", "readyExpr": expression}]})
}

#[test]
fn a_dependent_waits_until_its_dependency_is_ready() {
    let case = Case::new("depends");
    let release = probe(&case, json!({"dependsOn": [{"name": "base"}]}));
    let waiting = release.failed_with("DependencyNotReady", "unable to get");
    assert!(!waiting.is_observed());
    assert_eq!(release.event("DependencyNotReady")["type"], "Normal");

    base(&case, &json!({"gate": 1}));
    let not_ready = format!("dependency '{}/base' is not ready", case.namespace());
    release.failed_with("DependencyNotReady", &not_ready);
    assert!(!exists(&case, "app"));
    case.open_gate("base", 1);
    release.ready_at(1);
}

#[test]
fn a_ready_expression_replaces_the_check() {
    let case = Case::new("ready-expr");
    let base = base(&case, &json!({"reject": true, "round": 1}));
    base.stalled("RetriesExceeded");
    let mut spec = when("dep.spec.values.round - 1 == self.spec.values.after");
    spec["values"] = json!({"after": 1});
    let release = probe(&case, spec);
    release.failed_with("DependencyNotReady", "readyExpr");
    base.patch(json!({"values": {"round": 2}}));
    release.ready_at(1);
    assert!(!base.get().is_ready());
}

#[test]
fn a_ready_expression_adds_to_the_check_under_its_gate() {
    let case = Case::hosted(
        "additive",
        &["--feature-gates=AdditiveCELDependencyCheck=true"],
    );
    let base = base(&case, &json!({"reject": true}));
    base.wait("a verdict", Object::is_observed);
    let release = probe(&case, when("dep.metadata.name == 'base'"));
    release.failed("DependencyNotReady");
    base.patch(json!({"values": {"reject": false}}));
    release.ready_at(1);
}

#[test]
fn an_invalid_ready_expression_stalls() {
    let case = Case::new("bad-expr");
    base(&case, &json!({})).ready();
    let release = probe(&case, when("dep.metadata.name =="));
    let stalled = release.stalled("InvalidCELExpression");
    assert!(stalled.has("Ready", "False", "InvalidCELExpression"));
    assert_eq!(release.event("InvalidCELExpression")["type"], "Warning");

    release.patch(when("dep.spec.absent == 1"));
    assert_contains(release.failed("DependencyNotReady").message(), &["absent"]);
    release.patch(when("has(dep.status.history)"));
    assert_eq!(release.ready_at(1).condition("Stalled"), None);
}

#[test]
fn a_dependency_may_be_in_another_shard_and_namespace() {
    let other = Case::hosted("shard-one", &[]);
    let flags = ["--no-cross-namespace-refs=true", "--requeue-dependency=1s"];
    let case = Case::hosted("shard-two", &flags);
    base(&other, &json!({"gate": 1}));
    let dependency = json!({"name": "base", "namespace": other.namespace()});
    let release = probe(&case, json!({"dependsOn": [dependency]}));
    release.failed("DependencyNotReady");
    other.open_gate("base", 1);
    release.ready_at(1);
}
