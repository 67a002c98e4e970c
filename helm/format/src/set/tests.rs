//! What the command line's comparisons with Helm cannot reach.

use serde_json::{Value, json};

use super::*;

fn at_target(path: &str, value: &str, literal: bool) -> Result<Value, String> {
    let mut values = Values::new();
    target_path(path, value, literal, &mut values).map_err(|error| error.to_string())?;
    Ok(values.into())
}

#[test]
fn target_path_types_quotes_and_literals() {
    assert_eq!(at_target("a.b", "3", false), Ok(json!({"a": {"b": 3}})));
    assert_eq!(at_target("a", "\"3\"", false), Ok(json!({"a": "3"})));
    assert_eq!(at_target("a", "'true'", false), Ok(json!({"a": "true"})));
    assert_eq!(at_target("a", "{x,2}", false), Ok(json!({"a": ["x", 2]})));
    assert_eq!(
        at_target("a[1]", "x,b=y", false),
        Ok(json!({"a": [null, "x"], "b": "y"}))
    );
    assert_eq!(
        at_target(r"a\.b", r"{x,\y}", true),
        Ok(json!({"a.b": r"{x,\y}"}))
    );
}

#[test]
fn target_path_errors_keep_the_value_secret() {
    for (path, value) in [("a", "one,hunter2"), ("a[", "hunter2]"), ("a", "{hunter2")] {
        let message = at_target(path, value, false).unwrap_err();
        assert!(
            message.contains(path) && !message.contains("hunter2"),
            "{message}"
        );
    }
}

#[test]
fn a_short_line_cannot_ask_for_unbounded_memory_or_depth() {
    let sparse = "x,a[65536]=1,b[65536]=1,c[65536]=1,d[65536]=1,e[65536]=1";
    let error = typed(&format!("k={sparse}"), &mut Values::new()).unwrap_err();
    assert!(matches!(error.problem, Problem::TooSparse), "{error}");
    let deep = format!("a{}=1", "[0]".repeat(100_000));
    let error = typed(&deep, &mut Values::new()).unwrap_err();
    assert!(matches!(error.problem, Problem::TooDeep), "{error}");
}
