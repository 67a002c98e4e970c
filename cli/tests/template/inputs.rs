//! What the probes cannot express: odd bytes, links, standard input, and our own differences.

use std::fs;
use std::io::Write;
use std::os::unix::fs::symlink;
use std::process::{Command, Stdio};

use crate::compare::{HELM, PINNACE};
use crate::scratch::{Scratch, assert_none, fault};

#[test]
fn values_files_as_people_save_them_read_as_in_helm() {
    let scratch = Scratch::new([]);
    let files: [(&[u8], _); 13] = [
        (b"", None),
        (b"# nothing\n", None),
        (b"\xEF\xBB\xBF", None),
        (b"\xEF\xBB\xBF---\r\na: |\r\n  x\r\n\r\n  y\r\n", None),
        (b"a: |\n  no final newline", None),
        (b"a: 1\rb: 2\r", None),
        (b"---\n---\na: 1\n...\n--- # more\nb: 2\n---", None),
        (b"{\"a\": [1, 2],\n\t\"b\": null}", None),
        (
            b"a:\n\tb: 1\n",
            Some(
                "line 2, column 1: found character that cannot start any token; indent with spaces",
            ),
        ),
        (b"```yaml\na: 1\n```\n", Some("code fence")),
        (b"a:\xC2\xA01\nb: 2\n", Some("no-break space")),
        (b"- a\n", Some("user.yaml")),
        (b"a: caf\xE9\n", Some("UTF-8")),
    ];
    assert_none(files.map(|(data, error)| {
        scratch.write("../user.yaml", data);
        let fault = fault(&scratch.case("t chart -f user.yaml"), error);
        fault.map(|fault| format!("{}: {fault}", data.escape_ascii()))
    }));
}

#[test]
fn a_values_file_from_powershell_is_read_although_helm_rejects_it() {
    let scratch = Scratch::new([]);
    let utf16: Vec<u8> = "\u{feff}a: 1\r\n"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    scratch.write("../user.yaml", utf16);
    assert!(
        scratch
            .output("t chart -f user.yaml")
            .contains(r#"{"a":1}"#)
    );
}

#[test]
fn values_come_from_standard_input() {
    let scratch = Scratch::new([]);
    let mut command = Command::new(PINNACE);
    command.args(["template", "-f", "-"]).arg(scratch.path(""));
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(b"a: piped").unwrap();
    let output = String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap();
    assert!(output.contains(r#"{"a":"piped"}"#), "{output}");
}

#[test]
fn blank_lines_at_the_end_of_a_kept_scalar_survive() {
    let scratch = Scratch::new([("templates/a.yaml", "a: |+\n  text\n\n\n---\nb: 1\n")]);
    let source = "---\n# Source: chart/templates/a.yaml\n";
    assert_eq!(
        scratch.output("chart"),
        format!("{source}a: |+\n  text\n\n\n\n{source}b: 1\n")
    );
}

#[test]
fn links_are_followed_inside_the_chart_and_outside_only_on_request() {
    let template = "a: {{ .Files.Get `alias/data` }}{{ .Files.Get `leak` }}";
    let scratch = Scratch::new([
        ("templates/a.yaml", template),
        ("real/data", "in"),
        ("../secret", "out"),
    ]);
    symlink("real", scratch.path("alias")).unwrap();
    assert_none([fault(&scratch.case("t chart"), None)]);

    symlink("../secret", scratch.path("leak")).unwrap();
    assert!(scratch.error("t chart").contains("leak is a link to"));
    assert!(
        scratch
            .output("t chart --follow-outside-links")
            .contains("a: inout")
    );

    fs::remove_file(scratch.path("leak")).unwrap();
    symlink("..", scratch.path("real/loop")).unwrap();
    assert!(scratch.error("t chart").contains("loop"));
}

#[test]
fn output_dir_gets_the_files_that_helm_writes() {
    let hook = "kind: Pod\nmetadata: {annotations: {helm.sh/hook: test}}\n";
    let scratch = Scratch::new([
        (
            "templates/a.yaml",
            &*format!("kind: Job\n---\n{hook}---\nkind: Secret\n"),
        ),
        ("charts/sub/templates/b.yaml", "kind: Role\n"),
        ("crds/c.yaml", "kind: CustomResourceDefinition\n"),
    ]);
    for program in [HELM, PINNACE] {
        let folder = if program == HELM { "theirs" } else { "ours" };
        let case = scratch.case(&format!(
            "t chart --include-crds --release-name --output-dir {folder}"
        ));
        assert!(case.run(&[program]).status.success());
    }
    let mut diff = Command::new("diff");
    diff.args(["-r", "--ignore-blank-lines", "theirs", "ours"])
        .current_dir(scratch.path(".."));
    let diff = diff.output().unwrap();
    assert!(diff.status.success(), "{diff:?}");
}

#[test]
fn errors_show_where_things_went_wrong() {
    let scratch = Scratch::new([
        (
            "templates/_helpers.tpl",
            "{{ define `port` }}\n  {{ .Values.a.b }}{{ end }}",
        ),
        ("templates/a.yaml", "a: 1\nb: {{ include `port` . }}"),
    ]);
    let error = scratch.error("t chart");
    for part in [
        "chart/templates/_helpers.tpl:2:",
        "{{ .Values.a.b }}",
        "chart/templates/a.yaml:2:",
    ] {
        assert!(error.contains(part), "{error}");
    }
    scratch.write("templates/a.yaml", "a: 1\nb: c: d\n");
    let error = scratch.error("t chart");
    assert!(
        error.contains("chart/templates/a.yaml") && error.contains(">    2 | b: c: d"),
        "{error}"
    );
    assert!(scratch.error("t absent").contains("not found"));
    assert!(
        scratch
            .error("t chart/Chart.yaml")
            .contains("not a gzipped chart archive")
    );
    assert!(
        scratch
            .error("Capital chart")
            .contains("invalid release name")
    );
    assert!(
        scratch
            .error("t chart --no-such-flag")
            .contains("--no-such-flag")
    );
}
