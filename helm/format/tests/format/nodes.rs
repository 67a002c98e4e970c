//! What the reader offers beyond Helm's functions: exact numbers, streams, syntax and positions.

use pinnace_format::yaml::{
    self, Dialect, Document, Numbers, Plain, Position, ScalarStyle, Syntax,
};
use serde_json::json;

#[test]
fn exact_numbers_are_integers_where_kubernetes_has_them() {
    let read = yaml::to_value(
        b"[1, 1.0, 1e3, 1.5, 9007199254740993, 1e19]",
        Numbers::Exact,
    )
    .unwrap();
    assert_eq!(
        read,
        json!([1, 1, 1000, 1.5, 9_007_199_254_740_993_i64, 1e19])
    );
}

#[test]
fn a_stream_has_every_document() {
    let read = |input: &str| -> Result<Vec<_>, _> {
        Document::parse_all(input.as_bytes())?
            .iter()
            .map(|document| document.root().to_value(Numbers::Exact))
            .collect()
    };
    assert_eq!(
        read("a: 1\n---\n--- b\n...\n---\n- c\n").unwrap(),
        [json!({"a": 1}), json!(null), json!("b"), json!(["c"])]
    );
    assert_eq!(read("# nothing\n").unwrap(), [] as [serde_json::Value; 0]);
    assert_eq!(
        read("a\n...\nb").unwrap_err().problem(),
        "did not find expected <document start>"
    );
    assert_eq!(
        read("&x a\n---\n*x").unwrap_err().problem(),
        "unknown anchor 'x' referenced"
    );
}

#[test]
fn syntax_keeps_what_was_written() {
    let documents = Document::parse_syntax(b"b: &x !!int 'y'\n[k]: *x\n").unwrap();
    let Syntax::Map(children) = documents[0].root().syntax() else {
        panic!("not a map")
    };
    let [_, value, key, alias] = children.collect::<Vec<_>>()[..] else {
        panic!("not two entries")
    };
    assert_eq!(
        (value.text(), value.style()),
        (Some("y"), Some(ScalarStyle::SingleQuoted))
    );
    assert_eq!(
        (value.anchor(), value.tag()),
        (Some("x"), Some("tag:yaml.org,2002:int"))
    );
    assert!(matches!(key.syntax(), Syntax::List(items) if items.len() == 1));
    assert!(matches!(alias.syntax(), Syntax::Alias(target) if target.anchor() == Some("x")));
    assert_eq!(alias.position(), Position { line: 2, column: 6 });
}

#[test]
fn dialects_differ_on_old_booleans() {
    assert_eq!(yaml::resolve("yes", Dialect::V2), Plain::Bool(true));
    assert_eq!(yaml::resolve("yes", Dialect::V3), Plain::Str);
}

#[test]
fn timestamps_are_normalised() {
    assert_eq!(yaml::timestamp("2001-2-3").unwrap(), "2001-02-03T00:00:00Z");
    assert_eq!(
        yaml::timestamp("2001-02-03t4:5:6.50-01:30").unwrap(),
        "2001-02-03T04:05:06.5-01:30"
    );
    assert_eq!(yaml::timestamp("2001-02-29"), None);
}

#[test]
fn errors_point_at_the_fault() {
    let cases: [(&[u8], _, _); 6] = [
        (b"a:\n  b: 1\n c: 2", 3, 2),
        (b"a: 1\nstray\n\n\nb: 2", 2, 1),
        (b"a: 1\nb: 'open\n\n", 2, 4),
        ("é: b: c".as_bytes(), 1, 5),
        (b"a: 1\r\nb: \xff", 2, 4),
        (b"a:\n- .nan", 2, 3),
    ];
    for (input, line, column) in cases {
        let error = yaml::to_value(input, Numbers::Float).unwrap_err();
        assert_eq!(error.position(), Some(Position { line, column }), "{error}");
    }
}
