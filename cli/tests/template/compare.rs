//! Runs `helm template` and `pinnace template` on the same input and compares what they print.
//! The benchmark uses this module too.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

pub const HELM: &str = "helm";
pub const PINNACE: &str = env!("CARGO_BIN_EXE_pinnace");
const CI_FILES_PER_CHART: usize = 6;
/// How often Helm is asked again before a difference counts.
const RETRIES: usize = 3;

/// One command line for both programs.
pub struct Case {
    pub name: String,
    pub folder: PathBuf,
    /// What follows `template`.
    pub arguments: Vec<OsString>,
}

impl Case {
    /// The cases in `root`. Each folder there is a chart, tried with its defaults and with the
    /// first few of its `ci/*.yaml`, or holds `chart/` and perhaps `values.yaml`.
    pub fn find(root: &Path) -> Vec<Self> {
        let mut cases = Vec::new();
        for folder in listing(root).into_iter().filter(|path| path.is_dir()) {
            if folder.join("Chart.yaml").exists() {
                cases.push(Self::of(&folder, ".", None));
                let files = listing(&folder.join("ci")).into_iter();
                let files = files.filter(|file| file.extension().is_some_and(|end| end == "yaml"));
                cases.extend(
                    files
                        .take(CI_FILES_PER_CHART)
                        .map(|file| Self::of(&folder, ".", Some(&file))),
                );
            } else {
                let values = folder.join("values.yaml");
                cases.push(Self::of(
                    &folder,
                    "chart",
                    values.exists().then_some(&values),
                ));
            }
        }
        cases
    }

    fn of(folder: &Path, chart: &str, values: Option<&Path>) -> Self {
        let mut name = folder.file_name().unwrap_or_default().display().to_string();
        let mut arguments = ["t", chart, "-n", "ns", "--kube-version", "1.34.3"]
            .map(OsString::from)
            .to_vec();
        if let Some(values) = values.and_then(|values| values.strip_prefix(folder).ok()) {
            name = format!("{name}:{}", values.display());
            arguments.extend(["-f".into(), values.into()]);
        }
        Self {
            name,
            folder: folder.to_owned(),
            arguments,
        }
    }

    /// Runs `launcher`, which ends in one of the two programs.
    pub fn run(&self, launcher: &[&str]) -> Output {
        let mut command = Command::new(launcher[0]);
        command
            .args(&launcher[1..])
            .arg("template")
            .args(&self.arguments)
            .current_dir(&self.folder);
        // Helm would take its default namespace from the user's kubeconfig.
        command
            .env("KUBECONFIG", "/dev/null")
            .env_remove("HELM_NAMESPACE");
        command
            .output()
            .expect("helm and pinnace must both be runnable")
    }

    /// How `ours` differs from Helm's output. What Helm rejects, we must reject with status 1.
    /// On lines where Helm differs from itself (keys, passwords, times) only the key has to agree.
    pub fn difference(&self, helm: &Output, ours: &Output) -> Option<String> {
        let complaint = |output: &Output| String::from_utf8_lossy(&output.stderr).into_owned();
        match (helm.status.success(), ours.status.code()) {
            (true, Some(0)) => {}
            (false, Some(1)) => return None,
            (true, _) => {
                return Some(format!(
                    "Helm accepts this; {}: {}",
                    ours.status,
                    complaint(ours)
                ));
            }
            (false, _) => {
                return Some(format!(
                    "{}, but Helm says: {}",
                    ours.status,
                    complaint(helm)
                ));
            }
        }
        let (expected, actual) = (lines(helm), lines(ours));
        let mut suspects: Vec<_> = (0..expected.len().max(actual.len())).collect();
        suspects.retain(|&line| expected.get(line) != actual.get(line));
        for _ in 0..RETRIES {
            if suspects.is_empty() {
                break;
            }
            std::thread::sleep(std::time::Duration::from_millis(400));
            let again = lines(&self.run(&[HELM]));
            suspects.retain(|&line| {
                let (first, second, ours) = (expected.get(line), again.get(line), actual.get(line));
                first == second || first.map(|line| key(line)) != ours.map(|line| key(line))
            });
        }
        let &line = suspects.first()?;
        let (expected, actual) = (expected.get(line), actual.get(line));
        Some(format!(
            "line {}\n  helm:    {expected:?}\n  pinnace: {actual:?}",
            line + 1
        ))
    }
}

pub fn listing(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// Without the bodies of PEM blocks, whose length varies, and without the white space around
/// documents, which Helm 4.2.0 trims and 4.2.4 keeps.
fn lines(output: &Output) -> Vec<String> {
    let text = format!("\n{}", String::from_utf8_lossy(&output.stdout));
    let documents = text
        .split("\n---\n")
        .map(str::trim)
        .filter(|document| !document.is_empty());
    let mut lines: Vec<String> = Vec::new();
    for document in documents {
        let mut in_pem = false;
        for line in document.split('\n').chain(["---"]) {
            in_pem &= !line.contains("-----END");
            lines.extend((!in_pem).then(|| line.to_owned()));
            in_pem |= line.contains("-----BEGIN")
                && line.ends_with("-----")
                && !line.contains("-----END");
        }
    }
    lines
}

/// The indent and key of `key: value`, or the indent alone.
fn key(line: &str) -> &str {
    let indent = line.len() - line.trim_start().len();
    &line[..line.find(": ").unwrap_or(indent)]
}
