use pinnace_expr::Expression;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

fn run(source: &str) -> Result<bool, String> {
    let object =
        json!({"text": "x".repeat(100_000), "list": (0..200).collect::<Vec<_>>(), "a": {"a": 1}});
    let expression = Expression::compile(source).map_err(|error| error.to_string())?;
    expression
        .evaluate_fields(&object)
        .map_err(|error| error.to_string())
}

#[test]
fn values_cannot_grow_without_end() {
    let steps = [
        "x + x",
        "[x, x]",
        "{1: x, 2: x}",
        "x.replace('x', 'xx')",
        "'%s%s'.format([x, x])",
        "strings.quote(strings.quote(strings.quote(x)))",
        "base64.encode(bytes(x))",
        "x.split('').join('--------')",
    ];
    for step in steps {
        let source = format!("[text]{} == []", format!(".map(x, {step})").repeat(20));
        let error = run(&source).unwrap_err();
        assert!(
            error.ends_with("it handles more than 32 MiB of values"),
            "{step}: {error}"
        );
    }
    let error = run("sets.intersects(text.split(''), text.split('x'))").unwrap_err();
    assert!(error.ends_with("32 MiB of values"), "{error}");
    let error = run("'abc'.replace('', text) == ''").unwrap_err();
    assert!(error.ends_with("longer than 256 bytes"), "{error}");
    assert_eq!(run("(text + text).split('y').size() == 1"), Ok(true));
}

#[test]
fn loops_cannot_run_without_end() {
    let error = run("list.all(a, list.all(b, list.all(c, list.all(d, true))))").unwrap_err();
    assert!(
        error.contains("iteration budget") || error.contains("ran for more"),
        "{error}"
    );
}

#[test]
fn deep_or_long_source_is_refused_without_overflowing_the_stack() {
    for (before, after) in [
        ("(", ")"),
        ("[", "]"),
        ("f(", ")"),
        ("", ".a"),
        ("", "[0]"),
        ("", "+1"),
        ("a?a:", ""),
        ("{1:", "}"),
        ("", ".f()"),
    ] {
        let nested = |depth| format!("{}a{}", before.repeat(depth), after.repeat(depth));
        assert!(Expression::compile(&nested(12)).is_ok(), "{}", nested(12));
        for depth in 28..36 {
            // Those that compile must also fit the stack when they run.
            assert_ne!(run(&nested(depth)), Ok(true));
        }
        assert!(Expression::compile(&nested(3000)).is_err(), "{}", nested(1));
    }
    assert_eq!(run(&["false"; 1000].join(" || ")), Ok(false));
    assert!(
        run(&" ".repeat(20_000))
            .unwrap_err()
            .contains("the limit is 16384")
    );
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_text_gives_an_answer_or_an_error_that_quotes_it(
        tokens in prop::collection::vec(prop::sample::select(&[
            "a", "list", ".", "?", ":", "(", ")", "[", "]", "{", "}", ",", "'", "\"", "`", "\\", "'\\u12'", "b'", "r",
            "1", "0x", "1e999", "99999999999999999999", "u", "-", "!", "+", "/", "%", "==", "&&", " in ", "has(",
            ".all(", ".map(", ".replace(", ".join(", "null", "true", "é", "\n", "//", "@",
        ][..]), 0..9),
    ) {
        let source = tokens.concat();
        let answer = Expression::compile(&source)
            .map_err(|error| error.to_string())
            .and_then(|compiled| {
                compiled.evaluate_fields(&json!({"a": {"a": 1}, "list": [1]})).map_err(|error| error.to_string())
            });
        if let Err(error) = answer {
            prop_assert!(error.contains(&source));
        }
    }
}
