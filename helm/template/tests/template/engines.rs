//! Runs the same cases through Helm and through our engine.
//!
//! A case is the text of a template. Its dot is a fresh copy of `values.yaml`.

use std::fmt::Write as _;
use std::fs;
use std::process::Command;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use pinnace_format::yaml::{self, Numbers};
use pinnace_template::{Error, Limits, MapKind, Offline, Renderer, Template, TemplateSet, Value};

const VALUES: &str = include_str!("values.yaml");

/// Causes of Helm's that go on with Go's internals, where ours go on with something else.
const LOOSE_CAUSES: [&str; 9] = [
    "slice bounds out of range",
    "index out of range",
    "non-comparable type",
    "non-function",
    "error calling len",
    "error calling chunk",
    "error calling mustChunk",
    "reflect.Value.SetMapIndex",
    "invalid host",
];

thread_local! {
    static PLAIN_VALUES: serde_json::Value = yaml::to_value(VALUES.as_bytes(), Numbers::Float).unwrap();
}

/// Our output for the file `main`, with missing values removed.
pub fn render_files(files: &[(&str, &str)], limits: Limits) -> Result<Vec<u8>, Error> {
    let mut set = TemplateSet::new();
    for (name, source) in files {
        set.add(name, &Template::parse(name, source.as_bytes())?)?;
    }
    let values = PLAIN_VALUES.with(Value::from_json);
    let dot = values.as_map().unwrap().with_kind(MapKind::Values).into();
    Renderer::new(&set, &Offline, limits).render("main", &dot)
}

/// Our exact output for a case.
pub fn ours(case: &str) -> Result<Vec<u8>, Error> {
    let files = [
        ("main", r#"{{ include "case" . | b64enc }}"#),
        ("case", case),
    ];
    render_files(&files, Limits::default()).map(|encoded| STANDARD.decode(encoded).unwrap())
}

/// Helm's exact output for each case, from a single run, or its error message.
pub fn helm(cases: &[&str]) -> Result<Vec<Vec<u8>>, String> {
    let chart = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| fs::write(chart.path().join(name), text).unwrap();
    fs::create_dir(chart.path().join("templates")).unwrap();
    write("Chart.yaml", "apiVersion: v2\nname: c\nversion: 1.0.0\n");
    write("values.yaml", VALUES);
    let mut main = String::new();
    for (number, case) in cases.iter().enumerate() {
        let name = format!("templates/_case{number}.tpl");
        write(&name, case);
        writeln!(
            main,
            r#"#={{{{ include "c/{name}" (deepCopy .Values) | b64enc }}}};"#
        )
        .unwrap();
    }
    write("templates/main.yaml", &main);
    let output = Command::new("helm")
        .arg("template")
        .arg(chart.path())
        .output()
        .expect("these tests need `helm` on PATH");
    if !output.status.success() {
        return Err(String::from_utf8_lossy(&output.stderr).into_owned());
    }
    let text = String::from_utf8(output.stdout).unwrap();
    let results = text
        .lines()
        .filter_map(|line| line.strip_prefix("#=")?.strip_suffix(';'));
    let results: Vec<_> = results
        .map(|encoded| STANDARD.decode(encoded).unwrap())
        .collect();
    assert_eq!(results.len(), cases.len());
    Ok(results)
}

/// The innermost cause in one of Helm's error messages.
pub fn helm_cause(message: &str) -> &str {
    let report = message.split("\n\nUse --debug").next().unwrap();
    let line = report.trim().lines().last().unwrap().trim();
    let line = line
        .rsplit_once("template: gotpl:1: ")
        .map_or(line, |(_, cause)| cause);
    let after = |mark| line.split_once(mark).map(|(_, cause)| cause);
    let located = line.contains(" error at (").then(|| after("): ")).flatten();
    located
        .or_else(|| line.rsplit_once(">: ").map(|(_, cause)| cause))
        .unwrap_or(line)
}

/// Describes how our result differs from a failure of Helm's with this cause, if it does.
pub fn failure_mismatch(case: &str, helm_cause: &str) -> Option<String> {
    // Sprig's plain functions for regular expressions add the name of the Go function that panicked.
    let helm_cause = &helm_cause[helm_cause.find("error parsing regexp").unwrap_or(0)..];
    let is_alike = |cause: &str| {
        cause.contains(helm_cause)
            || LOOSE_CAUSES
                .iter()
                .any(|loose| cause.contains(loose) && helm_cause.contains(loose))
    };
    match ours(case) {
        Err(error) if is_alike(error.cause()) => None,
        outcome => Some(mismatch(case, &format!("fails: {helm_cause}"), &outcome)),
    }
}

fn mismatch(case: &str, helm: &str, ours: &Result<Vec<u8>, Error>) -> String {
    let ours = ours.as_ref().map_or_else(
        |error| format!("fails: {}", error.cause()),
        |text| text.escape_ascii().to_string(),
    );
    format!(
        "case: {}\nhelm: {helm}\nours: {ours}\n",
        case.replace('\n', "␊")
    )
}

/// Runs cases that should succeed, and describes each one that differs from Helm.
pub fn output_mismatches(cases: &[&str]) -> Vec<String> {
    const MAX_FAILURES: usize = 10;
    let mut cases = cases.to_vec();
    let mut mismatches = Vec::new();
    while mismatches.len() < MAX_FAILURES {
        let message = match helm(&cases) {
            Ok(outputs) => {
                for (case, expected) in cases.iter().zip(outputs) {
                    let actual = ours(case);
                    if actual.as_ref().ok() != Some(&expected) {
                        mismatches.push(mismatch(
                            case,
                            &expected.escape_ascii().to_string(),
                            &actual,
                        ));
                    }
                }
                break;
            }
            Err(message) => message,
        };
        // Set the case that Helm names aside, to learn about the others too.
        let number = message
            .split("_case")
            .nth(1)
            .and_then(|rest| rest.split('.').next()?.parse().ok());
        let line = || {
            Some(
                message
                    .split("main.yaml:")
                    .nth(1)?
                    .split(':')
                    .next()?
                    .parse::<usize>()
                    .ok()?
                    - 1,
            )
        };
        let case = cases.remove(number.or_else(line).unwrap_or_else(|| panic!("{message}")));
        mismatches.push(mismatch(
            case,
            &format!("fails: {}", helm_cause(&message)),
            &ours(case),
        ));
    }
    mismatches
}

#[track_caller]
pub fn assert_none(mismatches: &[String]) {
    let shown = &mismatches[..mismatches.len().min(40)];
    assert!(
        mismatches.is_empty(),
        "{} cases differ from Helm:\n\n{}",
        mismatches.len(),
        shown.join("\n")
    );
}

/// A case that shows the type, the printed form and the JSON of an expression.
pub fn show(expression: &str) -> String {
    format!("{{{{ $r := {expression} }}}}{{{{ typeOf $r }}}} {{{{ $r }}}} {{{{ toJson $r }}}}")
}
