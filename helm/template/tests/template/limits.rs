//! Templates that would exhaust the stack, the memory or the processor are refused.

use pinnace_template::Limits;

use crate::engines::render_files;

const SMALL: Limits = Limits {
    text_bytes: 1 << 20,
    list_items: 10_000,
    steps: 1_000_000,
    nesting: 1000,
};

#[track_caller]
fn assert_refused(limits: Limits, cases: &[&str], cause: &str) {
    for case in cases {
        let outcome = render_files(&[("main", case)], limits).map(|output| output.len());
        assert!(
            outcome
                .as_ref()
                .is_err_and(|error| error.cause().contains(cause)),
            "{case:.200}: {outcome:?}"
        );
    }
}

#[test]
fn text_is_bounded() {
    let cases = [
        r#"{{ repeat 9223372036854775807 "ab" }}"#,
        r#"{{ indent 9223372036854775807 "a\nb" }}"#,
        "{{ randAlpha 9223372036854775807 }}",
        "{{ randBytes 9223372036854775807 }}",
        r#"{{ $s := "a" }}{{ range 64 }}{{ $s = print $s $s }}{{ end }}"#,
        r#"{{ $s := "a" }}{{ range 640 }}{{ $s = b64enc $s }}{{ end }}"#,
        r#"{{ $s := repeat 500000 "a" }}{{ replace "a" $s $s }}"#,
        r#"{{ $s := repeat 500000 "a" }}{{ regexReplaceAll "" $s $s }}"#,
        r#"{{ $s := repeat 100000 "a" }}{{ regexReplaceAll "a+" $s (repeat 100000 "$0") }}"#,
        r#"{{ $s := repeat 500000 "a" }}{{ wrapWith 1 $s $s }}"#,
        r#"{{ join (repeat 500000 "a") (until 10000) }}"#,
        r#"{{ printf "%1000000v" (until 10000) }}"#,
        r#"{{ printf (repeat 50000 "%[1]s") (repeat 500000 "a") }}"#,
        "{{ $l := list }}{{ range 9000 }}{{ $l = list $l $l }}{{ if eq . 60 }}{{ toYaml $l }}{{ end }}{{ end }}",
        "{{ $l := list }}{{ range 60 }}{{ $l = list $l $l }}{{ end }}{{ deepCopy $l }}",
        "{{ range 100000 }}more than ten bytes{{ end }}",
    ];
    assert_refused(
        SMALL,
        &cases,
        "text is longer than the limit of 1048576 bytes",
    );
}

#[test]
fn lists_are_bounded() {
    let cases = [
        "{{ until 9223372036854775807 }}",
        "{{ untilStep 9223372036854775807 -9223372036854775808 -1 }}",
        "{{ seq 99999999999 }}",
        "{{ $l := list 1 }}{{ range 64 }}{{ $l = concat $l $l }}{{ end }}",
        r#"{{ splitList "" (repeat 20000 "a") }}"#,
        r#"{{ regexFindAll "" (repeat 20000 "a") -1 }}"#,
    ];
    assert_refused(
        SMALL,
        &cases,
        "list is longer than the limit of 10000 items",
    );
}

#[test]
fn work_is_bounded() {
    let cases = [
        "{{ range 9223372036854775807 }}{{ end }}",
        r#"{{ define "f" }}{{ if lt . 60 }}{{ template "f" add1 . }}{{ template "f" add1 . }}{{ end }}{{ end }}{{ template "f" 0 }}"#,
        r#"{{ $s := repeat 500000 "a" }}{{ range 1000 }}{{ $_ := contains "b" $s }}{{ end }}"#,
        r#"{{ $s := repeat 500000 "0" }}{{ range 1000 }}{{ $_ := int $s }}{{ end }}"#,
        "{{ $l := list }}{{ range 9000 }}{{ $l = append $l . }}{{ end }}",
        "{{ $a := list }}{{ $b := list }}{{ range 60 }}{{ $a = list $a $a }}{{ $b = list $b $b }}{{ end }}{{ deepEqual $a $b }}",
        r#"{{ $m := dict "k" 1 }}{{ range 60 }}{{ $m = dict "a" $m "b" $m }}{{ end }}{{ $_ := merge $m $m }}"#,
    ];
    assert_refused(
        Limits {
            steps: 100_000,
            ..SMALL
        },
        &cases,
        "limit of 100000 evaluation steps",
    );
    assert_refused(
        Limits {
            steps: 1000,
            ..SMALL
        },
        &[r#"{{ genCA "a" 1 }}"#, r#"{{ bcrypt "a" }}"#],
        "evaluation steps",
    );
}

#[test]
fn recursion_ends_before_the_stack_does() {
    let cases = [
        r#"{{ template "main" . }}"#,
        r#"{{ $t := "{{ tpl . . }}" }}{{ tpl $t $t }}"#,
        r#"{{ tpl `{{ define "f" }}{{ include "f" . }}{{ end }}{{ include "f" . }}` . }}"#,
    ];
    assert_refused(Limits::default(), &cases, "exceeded maximum template depth");
}

#[test]
fn syntax_nests_as_deep_as_in_go_and_no_deeper() {
    let parentheses = |depth| format!("{{{{ {}1{} }}}}", "(".repeat(depth), ")".repeat(depth));
    assert_eq!(
        render_files(&[("main", &parentheses(10_000))], Limits::default()).unwrap(),
        b"1"
    );
    let deep = [
        parentheses(10_001),
        "{{ if 1 }}".repeat(20_000),
        "{{ block `b` 1 }}".repeat(20_000),
    ];
    assert_refused(
        Limits::default(),
        &deep.each_ref().map(String::as_str),
        "max expression depth exceeded",
    );
}

#[test]
fn cyclic_and_very_deep_values_are_refused_and_freed() {
    let cyclic = r#"{{ $v := dict }}{{ $_ := set $v "k" (list $v) }}{{ $_ := set $v "m" $v }}"#;
    let deep = r#"{{ $v := dict }}{{ range 30000 }}{{ $v = dict "k" (list $v) "m" $v }}{{ end }}"#;
    for setup in [cyclic, deep] {
        for action in [
            "$v",
            "quote $v",
            "deepCopy $v",
            "toToml $v",
            "toYamlPretty $v",
            "dict $v 1",
            "merge $v $v",
            "genSelfSignedCert `` (list $v) nil 1",
        ] {
            let cause = if action.starts_with("gen") {
                "is not a string"
            } else {
                "nests deeper than the limit"
            };
            assert_refused(
                Limits::default(),
                &[&format!("{setup}{{{{ {action} }}}}")],
                cause,
            );
        }
    }
}

#[test]
fn the_deepest_allowed_values_and_documents_fit_the_stack() {
    let case = r#"{{ $v := 1 }}{{ range 999 }}{{ $v = dict "k" $v }}{{ end }}
        {{- $_ := list (toYaml $v | fromYaml) (toJson $v) (toToml $v) (print $v) (merge $v (deepCopy $v)) }}
        {{- print (repeat 10000 "[") (repeat 10000 "]") | fromJsonArray | len }}
        {{- regexMatch (print (repeat 990 "(a|") (repeat 990 ")*")) "a" }}
        {{- hasKey (fromToml (print "a = " (repeat 100000 "["))) "Error" }}
        {{- len (fromToml (print (repeat 100000 "a.") "a = 1")) }}"#;
    assert_eq!(
        render_files(&[("main", case)], Limits::default()).unwrap(),
        b"1truetrue1"
    );
}
