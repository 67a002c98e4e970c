use pinnace_expr::{HealthCheck, HealthChecks, Verdict};
use serde_json::{Value, json};

fn check(api_version: &str, kind: &str, current: &str) -> HealthCheck {
    HealthCheck {
        api_version: api_version.into(),
        kind: kind.into(),
        current: current.into(),
        ..HealthCheck::default()
    }
}

fn widget(status: &Value) -> Value {
    json!({"apiVersion": "example.com/v2", "kind": "Widget", "metadata": {"generation": 2}, "status": status})
}

#[test]
fn the_first_true_expression_decides() {
    let checks = HealthChecks::compile(&[HealthCheck {
        in_progress: "'busy' in status.flags".into(),
        failed: "'broken' in status.flags".into(),
        ..check("example.com/v1", "Widget", "'up' in status.flags")
    }])
    .unwrap();
    for (status, verdict) in [
        (
            json!({"flags": ["up", "broken", "busy"]}),
            Verdict::InProgress,
        ),
        (json!({"flags": ["up", "broken"]}), Verdict::Failed),
        (json!({"flags": ["up"]}), Verdict::Current),
        (json!({"flags": []}), Verdict::InProgress),
        (
            json!({"flags": ["broken"], "observedGeneration": 1}),
            Verdict::InProgress,
        ),
        (
            json!({"flags": ["up"], "observedGeneration": 2}),
            Verdict::Current,
        ),
        (
            json!({"flags": ["up"], "observedGeneration": "1"}),
            Verdict::Current,
        ),
    ] {
        assert_eq!(
            checks.judge(&widget(&status)).unwrap().unwrap(),
            verdict,
            "{status}"
        );
    }
    assert!(checks.judge(&widget(&json!({}))).unwrap().is_err());
}

#[test]
fn a_kind_of_its_own_beats_the_whole_group() {
    let checks = [
        check("example.com/v1", "", "false"),
        check("example.com/v1", "Widget", "true"),
    ];
    let checks = HealthChecks::compile(&checks).unwrap();
    let judge = |api_version, kind| {
        let object = json!({"apiVersion": api_version, "kind": kind});
        checks.judge(&object).map(Result::unwrap)
    };
    assert_eq!(judge("example.com/v1", "Widget"), Some(Verdict::Current));
    assert_eq!(judge("example.com/v1", "Gadget"), Some(Verdict::InProgress));
    assert_eq!(judge("v1", "Widget"), None);
    assert!(checks.covers("example.com", "Gadget") && !checks.covers("", "Pod"));
}

#[test]
fn an_unusable_check_is_named() {
    for (second, message) in [
        (
            check("apps/v2", "Deployment", "true"),
            "[1] is a second check for kind \"Deployment\"",
        ),
        (check("v1", "Pod", ""), "[1] has no `current`"),
        (
            check("v1", "Pod", "a b"),
            "[1].current: failed to parse the CEL expression 'a b'",
        ),
    ] {
        let checks = [check("apps/v1", "Deployment", "true"), second];
        let error = HealthChecks::compile(&checks).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
}
