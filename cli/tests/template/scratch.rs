//! Charts written for one test.

use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::compare::{Case, HELM, PINNACE, listing};

/// A temporary folder that the programs run in. The chart is in `chart/`.
pub struct Scratch(TempDir);

impl Scratch {
    /// Paths are relative to the chart. A chart or subchart that lacks a Chart.yaml is given one,
    /// and a root chart without templates is given one that prints its values.
    pub fn new<'a>(files: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let scratch = Self(TempDir::new().unwrap());
        fs::create_dir(scratch.path("")).unwrap();
        for (name, text) in files {
            scratch.write(name, text);
        }
        if !scratch.path("templates").exists() {
            scratch.write("templates/values.yaml", "values: {{ toJson .Values }}\n");
        }
        complete(&scratch.path(""));
        scratch
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join("chart").join(name)
    }

    pub fn write(&self, name: &str, data: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, data).unwrap();
    }

    /// `line` is what follows `template`, split at spaces.
    pub fn case(&self, line: &str) -> Case {
        let arguments = line.split_whitespace().map(Into::into).collect();
        Case {
            name: line.to_owned(),
            folder: self.0.path().to_owned(),
            arguments,
        }
    }

    /// What we print, which must be a success.
    pub fn output(&self, line: &str) -> String {
        let output = self.case(line).run(&[PINNACE]);
        assert!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8(output.stdout).unwrap()
    }

    /// Our error, which must come with status 1 and no output.
    pub fn error(&self, line: &str) -> String {
        let output = self.case(line).run(&[PINNACE]);
        assert_eq!(
            (output.status.code(), output.stdout.len()),
            (Some(1), 0),
            "{output:?}"
        );
        String::from_utf8(output.stderr).unwrap()
    }
}

/// Why a case does not agree with Helm. If `error` is given, both must fail and our message must
/// contain it; otherwise both must succeed.
pub fn fault(case: &Case, error: Option<&str>) -> Option<String> {
    let (helm, ours) = (case.run(&[HELM]), case.run(&[PINNACE]));
    let message = String::from_utf8_lossy(&ours.stderr);
    let fault = case.difference(&helm, &ours).or_else(|| match error {
        None => (!ours.status.success()).then(|| format!("both fail: {message}")),
        Some(text) => (ours.status.success() || !message.contains(text))
            .then(|| format!("expected an error with {text:?}, got {message:?}")),
    });
    fault.map(|fault| format!("{}: {fault}", case.name))
}

#[track_caller]
pub fn assert_none(faults: impl IntoIterator<Item = Option<String>>) {
    let verdicts: Vec<_> = faults.into_iter().collect();
    assert!(!verdicts.is_empty(), "nothing was compared");
    let faults: Vec<_> = verdicts.into_iter().flatten().collect();
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

/// Adds the fields that a Chart.yaml needs and a test did not care to give.
fn complete(chart: &Path) {
    let path = chart.join("Chart.yaml");
    let mut text = fs::read_to_string(&path).unwrap_or_default();
    if !text.contains("apiVersion:") && !text.starts_with("name:") {
        let name = chart.file_name().unwrap().display();
        text = format!("apiVersion: v2\nname: {name}\nversion: 1.0.0\n{text}");
        fs::write(path, text).unwrap();
    }
    for subchart in listing(&chart.join("charts"))
        .iter()
        .filter(|path| path.is_dir())
    {
        complete(subchart);
    }
}
