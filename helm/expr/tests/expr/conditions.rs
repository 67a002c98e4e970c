use pinnace_expr::Expression;
use serde_json::{Value, json};

fn release() -> Value {
    json!({
        "metadata": {"name": "web", "generation": 3, "labels": {"app.kubernetes.io/version": "1.2.3"}},
        "spec": {"replicas": 3, "ratio": 0.5, "nothing": null, "suspend": false, "odd-name": 1},
        "status": {
            "since": "2024-05-01T10:00:00Z",
            "conditions": [{"type": "Ready", "status": "True"}, {"type": "Synced", "status": "False"}],
        },
    })
}

fn ready_expr(source: &str) -> Result<bool, String> {
    let expression =
        Expression::compile_for(source, &["self", "dep"]).map_err(|e| e.to_string())?;
    let object = release();
    let answer = expression.evaluate(&[("self", &object), ("dep", &object)]);
    answer.map_err(|error| error.to_string())
}

#[test]
fn the_language_and_extensions_that_flux_enables_work() {
    let truths = [
        "dep.spec.replicas - 1 == 2",
        "type(dep.spec.replicas) == int",
        "dep.spec.replicas > 2.5 && dep.spec.ratio < 1",
        "dep.spec.nothing == null",
        "dep.spec.`odd-name` == 1",
        "has(dep.status.conditions) && !has(dep.status.history)",
        "dep.status.conditions.filter(e, e.type == 'Ready').all(e, e.status == 'True')",
        "dep.status.conditions.exists_one(e, e.status == 'False')",
        "dep.status.conditions.map(e, e.type).join('+') == 'Ready+Synced'",
        "dep.metadata.labels['app.kubernetes.io/version'] == self.metadata.labels['app.kubernetes.io/version']",
        "dep.status.?phase.orValue('none') == 'none'",
        "dep.status.?phase.or(optional.of('x')).value() == 'x'",
        "dep.metadata.labels[?'absent'].hasValue() == false",
        "[?dep.status.?phase, 1] == [1] && {?'a': dep.status.?phase} == {}",
        "dep.spec.?replicas.optMap(n, n + 1).value() == 4",
        "dep.metadata.name.upperAscii().replace('E', dep.metadata.name) == 'WwebB'",
        "'a,b'.split(',') == ['a', 'b'] && '%s=%d'.format(['a', 1]) == 'a=1'",
        "strings.quote('a') == '\"a\"'",
        "dep.metadata.name.matches('^w.b$') && 'name' in dep.metadata",
        "sets.contains([1, 2, 3], [dep.spec.replicas])",
        "base64.encode(bytes(dep.metadata.name)) == 'd2Vi' && string(base64.decode('d2Vi')) == 'web'",
        "timestamp(dep.status.since) + duration('1h') == timestamp('2024-05-01T11:00:00Z')",
        "timestamp(dep.status.since).getHours() == 10",
        "dep.status.absent == 1 || true",
        "dyn(dep.spec.replicas) == 3.0",
        "dep.spec.suspend ? false : true // a comment\n",
    ];
    let wrong: Vec<_> = truths
        .iter()
        .map(|source| (source, ready_expr(source)))
        .filter(|(_, answer)| *answer != Ok(true))
        .collect();
    assert_eq!(wrong, []);
    assert_eq!(ready_expr("dep.spec.suspend"), Ok(false));
}

#[test]
fn mistakes_that_need_no_input_are_found_when_compiling() {
    for (source, problem) in [
        ("dep.spec ==", "line 1, column 12"),
        ("", "line 1"),
        (
            "deps.ready",
            "undeclared reference to 'deps'; the variables are self, dep",
        ),
        (
            "dep.list.all(e, true) && e.ready",
            "undeclared reference to 'e'",
        ),
        ("dep.name.beginsWith('a')", "the function 'beginsWith'"),
        ("'yes'", "not a bool"),
        ("size(dep.spec) + 1", "not a bool"),
    ] {
        let error = Expression::compile_for(source, &["self", "dep"])
            .unwrap_err()
            .to_string();
        assert!(error.contains(problem), "{source}: {error}");
    }
}

#[test]
fn an_evaluation_error_names_the_expression_and_the_cause() {
    assert_eq!(
        ready_expr("dep.status.phase == 'Up'").unwrap_err(),
        "failed to evaluate the CEL expression 'dep.status.phase == 'Up'': no such key: phase"
    );
    let error = ready_expr("dep.metadata.name").unwrap_err();
    assert!(
        error.ends_with("its result has type string, not bool"),
        "{error}"
    );
}

#[test]
fn top_level_fields_are_variables() {
    let expression = Expression::compile("spec.replicas == metadata.generation").unwrap();
    assert!(expression.evaluate_fields(&release()).unwrap());
    let error = expression
        .evaluate_fields(&json!({}))
        .unwrap_err()
        .to_string();
    assert!(
        error.ends_with("no such field or function: spec"),
        "{error}"
    );
}

#[test]
fn a_field_may_share_its_name_with_a_type() {
    let expression = Expression::compile("type == 'Opaque'").unwrap();
    assert!(
        expression
            .evaluate_fields(&json!({"type": "Opaque"}))
            .unwrap()
    );
}
