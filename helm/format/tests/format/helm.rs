//! Runs the real Helm, on many cases at once.

use std::fmt::Write;
use std::fs;
use std::process::Command;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

pub const CHART_YAML: &str = "apiVersion: v2\nname: oracle\nversion: 1.0.0\n";

/// Renders a chart made of these files, giving Helm's output or its error.
pub fn template(files: &[(&str, &[u8])]) -> Result<String, String> {
    let chart = tempfile::tempdir().unwrap();
    fs::create_dir(chart.path().join("templates")).unwrap();
    fs::write(chart.path().join("Chart.yaml"), CHART_YAML).unwrap();
    for (name, content) in files {
        fs::write(chart.path().join(name), content).unwrap();
    }
    let output = Command::new("helm")
        .args(["template", "oracle"])
        .arg(chart.path())
        .output()
        .expect("these tests need helm on PATH");
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    if output.status.success() {
        Ok(text(&output.stdout))
    } else {
        Err(text(&output.stderr))
    }
}

/// The text of one template expression in a chart with these other files.
pub fn evaluate_in(files: &[(&str, &[u8])], expression: &str) -> Result<String, String> {
    let source = format!("kind: Oracle\n#={{{{ {expression} | toString | b64enc }}}}\n");
    let output = template(&[files, &[("templates/out.yaml", source.as_bytes())]].concat())?;
    Ok(results(&output).remove(0))
}

/// The text of a template expression for each input, which it sees as the string `$in`.
pub fn evaluate(expression: &str, inputs: &[impl AsRef<[u8]>]) -> Vec<String> {
    let source = format!(
        "kind: Oracle\n{{{{ range .Files.Lines \"inputs\" }}}}{{{{ $in := substr 1 -1 . | b64dec }}}}\
         #={{{{ {expression} | toString | b64enc }}}}\n{{{{ end }}}}"
    );
    // Helm refuses files over 5 MiB.
    let batches = inputs.chunks(5000).flat_map(|batch| {
        let mut lines = String::new();
        for input in batch {
            writeln!(lines, "={}", STANDARD.encode(input)).unwrap();
        }
        let files = [
            ("inputs", lines.as_bytes()),
            ("templates/out.yaml", source.as_bytes()),
        ];
        results(&template(&files).unwrap())
    });
    let outputs: Vec<_> = batches.collect();
    assert_eq!(outputs.len(), inputs.len());
    outputs
}

fn results(output: &str) -> Vec<String> {
    let encoded = output.lines().filter_map(|line| line.strip_prefix("#="));
    encoded
        .map(|line| String::from_utf8(STANDARD.decode(line).unwrap()).unwrap())
        .collect()
}

/// Fails, showing the shortest cases, unless `ours` gives Helm's text for every input.
#[track_caller]
pub fn assert_agrees<I: AsRef<[u8]>>(expression: &str, inputs: &[I], ours: impl Fn(&I) -> String) {
    assert_agrees_by(expression, inputs, ours, |ours, helm| ours == helm);
}

/// As [`assert_agrees`], for results that Helm does not always give alike.
#[track_caller]
pub fn assert_agrees_by<I: AsRef<[u8]>>(
    expression: &str,
    inputs: &[I],
    ours: impl Fn(&I) -> String,
    agree: impl Fn(&str, &str) -> bool,
) {
    assert!(!inputs.is_empty());
    let mut differences: Vec<_> = (inputs.iter().zip(evaluate(expression, inputs)))
        .map(|(input, helm)| (input.as_ref(), ours(input), helm))
        .filter(|(_, ours, helm)| !agree(ours, helm))
        .collect();
    differences.sort_by_key(|(input, ..)| input.len());
    let mut report = String::new();
    for (input, ours, helm) in differences.iter().take(8) {
        writeln!(
            report,
            "\ninput \"{}\"\n ours {ours:?}\n helm {helm:?}",
            input.escape_ascii()
        )
        .unwrap();
    }
    let (count, total) = (differences.len(), inputs.len());
    assert!(
        count == 0,
        "{expression}: {count} of {total} differ{report}"
    );
}
