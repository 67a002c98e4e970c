//! How errors are shown. Their causes are compared with Helm's in the tables.

use pinnace_template::Limits;

use crate::engines::render_files;

fn message(files: &[(&str, &str)]) -> String {
    render_files(files, Limits::default())
        .unwrap_err()
        .to_string()
}

#[test]
fn an_error_shows_its_line_and_the_chain_of_includes() {
    let helpers = "{{ define \"inner\" }}\n\té: {{ .image.tag }}\r\n{{ end }}\n{{ define \"outer\" }}{{ template \"inner\" . }}{{ end }}";
    assert_eq!(
        message(&[
            ("_helpers.tpl", helpers),
            ("main", "a: 1\nb: {{ include \"outer\" . }}")
        ]),
        "_helpers.tpl:2:8: nil pointer evaluating interface {}.tag
  2 |  é: {{ .image.tag }}
    |        ^
  included from _helpers.tpl:4:24: {{ define \"outer\" }}{{ template \"inner\" . }}{{ end }}
  included from main:2:7: b: {{ include \"outer\" . }}"
    );
}

#[test]
fn an_error_in_tpl_text_shows_that_text() {
    assert_eq!(
        message(&[("main", r#"{{ tpl "a\n{{ nosuch }}" . }}"#)]),
        r#"<tpl>:2:4: cannot parse template: function "nosuch" not defined
  2 | {{ nosuch }}
    |    ^
  included from main:1:4: {{ tpl "a\n{{ nosuch }}" . }}"#
    );
}

#[test]
fn a_missing_end_is_reported_at_its_block() {
    let text = message(&[("main", "{{ if 1 }}{{ end }}\n{{ range . }}\n\n")]);
    assert!(text.starts_with("main:2:4: unexpected EOF"), "{text}");
}

#[test]
fn a_runaway_include_on_a_long_line_gives_a_short_message() {
    let padding = "x".repeat(1000);
    let text = message(&[(
        "main",
        &format!("{padding}{{{{ include \"main\" . }}}}{padding}"),
    )]);
    assert!(text.starts_with(
        "main:1:1004: error calling include: rendering template has a nested reference name: main"
    ));
    assert!(
        text.contains("\n  ... 990 more\n") && text.len() < 4000,
        "{text}"
    );
}
