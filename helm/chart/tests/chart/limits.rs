//! Small charts that ask for unbounded work.

use std::fmt::Write;

use pinnace_chart::{Chart, Values};

use crate::fixture::{
    NO_NETWORK, Resolver, archive, assert_refused, chart_file, load, render, render_with,
};

fn numbered(count: usize, item: impl Fn(usize) -> String) -> String {
    (0..count).fold(String::new(), |mut text, number| {
        write!(text, "{},", item(number)).unwrap();
        text
    })
}

fn aliases(count: usize) -> String {
    let items = numbered(count, |number| {
        format!("{{name: c, version: '*', alias: a{number}}}")
    });
    chart_file("c", &format!("dependencies: [{items}]"))
}

#[test]
fn aliases_of_aliases_are_limited() {
    let template = vec![b' '; 1 << 20];
    let leaf = archive(&[
        ("Chart.yaml", chart_file("c", "").into_bytes()),
        ("templates/a", template),
    ]);
    let wrap = |inner, _| {
        archive(&[
            ("Chart.yaml", aliases(10).into_bytes()),
            ("charts/c.tgz", inner),
        ])
    };
    let chart = Chart::from_archive(&(0..12).fold(leaf, wrap)).unwrap();
    assert_refused(render(&chart, ""), "with each alias counted");
}

#[test]
fn values_multiplied_by_aliases_are_limited() {
    let big = format!("a: {}", "x".repeat(4 << 20));
    let chart = load(&[
        ("Chart.yaml", &aliases(200)),
        ("charts/c/Chart.yaml", &chart_file("c", "")),
        ("charts/c/values.yaml", &big),
    ]);
    assert_refused(render(&chart, ""), "10000000 items");
}

#[test]
fn imports_that_form_a_cycle_are_refused() {
    let imports = "[{child: a, parent: p}, {child: a, parent: p.q}, {child: a, parent: p.r}]";
    let dependencies =
        format!("dependencies: [{{name: c, version: '*', import-values: {imports}}}]");
    let chart = load(&[
        ("Chart.yaml", &chart_file("parent", &dependencies)),
        ("charts/c/Chart.yaml", &chart_file("c", "")),
        ("charts/c/values.yaml", "a: {b: 1}"),
    ]);
    assert_refused(render(&chart, ""), "cycle");
    assert_refused(
        chart.resolve(Values::new(), None).unwrap().stored(),
        "cycle",
    );
}

#[test]
fn the_deepest_values_fit_an_ordinary_stack() {
    let deep = format!("{}1{}", "{a: ".repeat(999), "}".repeat(999));
    let chart = load(&[
        ("Chart.yaml", &chart_file("c", "")),
        ("values.yaml", &deep),
        (
            "values.schema.json",
            r##"{"additionalProperties": {"$ref": "#"}}"##,
        ),
        ("templates/a.yaml", "length: {{ toJson .Values | len }}"),
    ]);
    assert_eq!(
        render(&chart, &deep).unwrap().documents[0].text,
        "length: 5995"
    );
}

#[test]
fn a_pattern_with_many_stars_is_matched_at_once() {
    let template = format!("found: {{{{ .Files.Glob `{}b*` | len }}}}", "*a".repeat(40));
    let chart = load(&[
        ("Chart.yaml", &chart_file("c", "")),
        (&"a".repeat(90), ""),
        ("templates/a.yaml", &template),
    ]);
    assert_eq!(render(&chart, "").unwrap().documents[0].text, "found: 0");
}

fn with_schema(schema: &str) -> Chart {
    load(&[
        ("Chart.yaml", &chart_file("c", "")),
        ("values.schema.json", schema),
    ])
}

#[test]
fn a_long_chain_of_references_does_not_overflow_the_stack() {
    let links = |count| {
        let links = numbered(count, |n| {
            format!(r##""{n}":{{"$ref":"#/$defs/{}"}}"##, n + 1)
        });
        with_schema(&format!(
            r##"{{"$ref":"#/$defs/0","$defs":{{{links}"{count}":{{"required":["a"]}}}}}}"##
        ))
    };
    assert_refused(render(&links(1000), ""), "missing property 'a'");
    assert_refused(render(&links(100_000), ""), "20000 references");

    let deep = |n| {
        format!(
            r##""{n}":{}{{"$ref":"#"}}{}"##,
            r#"{"not":"#.repeat(100),
            "}".repeat(100)
        )
    };
    let few_but_deep = with_schema(&format!(
        r#"{{"$defs":{{{}"last":{{}}}}}}"#,
        numbered(1000, deep)
    ));
    assert_refused(render(&few_but_deep, ""), "20000 references");
}

#[test]
fn a_schema_cannot_hide_from_the_limits_in_data() {
    let referring = |target: &str| {
        with_schema(&format!(
            r#"{{"$ref":"{target}","$defs":{{"const":{{"required":["a"]}},"b":{{"const":{{}},"enum":[{{}}]}}}}}}"#
        ))
    };
    for target in ["#/$defs/b/const", "#/$defs/b/enum/0", "#/$defs/b/%63onst"] {
        assert_refused(render(&referring(target), ""), "move it to $defs");
    }
    assert_refused(
        render(&referring("#/$defs/const"), ""),
        "missing property 'a'",
    );
}

#[test]
fn a_schema_that_doubles_its_work_at_each_level_is_limited() {
    let doubling = |levels: usize, values: &str| {
        let links = numbered(levels, |n| {
            let next = format!(r##"{{"$ref":"#/$defs/{}"}}"##, n + 1);
            format!(r#""{n}":{{"anyOf":[{next},{next}]}}"#)
        });
        let defs = format!(r#"{links}"{levels}":{{"type":"string"}}"#);
        let schema =
            format!(r##"{{"properties":{{"a":{{"$ref":"#/$defs/0"}}}},"$defs":{{{defs}}}}}"##);
        render(&with_schema(&schema), values)
    };
    assert!(doubling(60, "a: text").is_ok());
    assert_refused(doubling(2, "a: {}"), "got object, want string");
    assert_refused(doubling(60, "a: {}"), "limit of 200000 steps");
}

#[test]
fn a_large_schema_over_large_values_is_limited() {
    let choices = numbered(5000, |n| n.to_string());
    let chart = with_schema(&format!(
        r#"{{"properties":{{"a":{{"items":{{"enum":[{choices}-1]}}}}}}}}"#
    ));
    let list = |length| format!("a: [{}]", "1,".repeat(length));
    assert!(render(&chart, &list(1000)).is_ok());
    assert_refused(render(&chart, &list(5000)), "limit of 20000000 steps");
}

#[test]
fn remote_references_that_never_end_are_limited() {
    let resolved = with_schema(r#"{"$ref": "http://schemas.invalid/a"}"#)
        .resolve(Values::new(), None)
        .unwrap();
    let endless = Resolver(|url| Ok(format!(r#"{{"$ref": "{url}a"}}"#)));
    assert_refused(render_with(&resolved, &endless, None), "256 documents");
}

#[test]
fn a_remote_schema_is_not_kept_for_the_next_caller() {
    let resolved = with_schema(r#"{"$ref": "http://schemas.invalid/a"}"#)
        .resolve(Values::new(), None)
        .unwrap();
    assert!(render_with(&resolved, &Resolver(|_| Ok("{}".into())), None).is_ok());
    assert_refused(render_with(&resolved, &NO_NETWORK, None), "no network");
}

#[test]
fn errors_leave_values_out() {
    let schema =
        r#"{"additionalProperties": {"pattern": "^x", "maxLength": 1, "enum": ["x"], "not": {}}}"#;
    let broken = load(&[
        ("Chart.yaml", &chart_file("c", "")),
        ("templates/a.yaml", "a: {{ .Values.a }}: b"),
    ]);
    for chart in [with_schema(schema), broken] {
        let message = render(&chart, "a: hunter2").unwrap_err().to_string();
        assert!(!message.contains("hunter2"), "{message}");
    }
}

#[test]
fn metaschemas_are_never_downloaded() {
    for scheme in ["http", "https"] {
        for path in [
            "schema",
            "schema#",
            "draft-04/schema#",
            "draft-07/schema",
            "draft/2020-12/schema",
        ] {
            let url = format!("{scheme}://json-schema.org/{path}");
            let chart = with_schema(&format!(
                r#"{{"$schema": "{url}", "properties": {{"a": {{"$ref": "{url}"}}}}}}"#
            ));
            let resolved = chart.resolve(Values::new(), None).unwrap();
            render_with(&resolved, &Resolver(|url| panic!("asked for {url}")), None).unwrap();
        }
    }
}

#[test]
fn a_file_that_vanishes_from_a_folder_fails_the_render() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir(folder.path().join("templates")).unwrap();
    for (name, text) in [
        ("Chart.yaml", &*chart_file("c", "")),
        ("data", "x"),
        ("templates/a", "a: {{ .Files.Get `data` }}"),
    ] {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    let chart = Chart::from_path(folder.path(), pinnace_chart::Links::InsideChart).unwrap();
    std::fs::remove_file(folder.path().join("data")).unwrap();
    assert_refused(render(&chart, ""), "cannot read");
}
