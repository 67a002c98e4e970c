//! The chain that Flux runs, made of the real `helm` and `kustomize`.

use std::fmt::Write;
use std::fs;
use std::path::Path;
use std::process::Command;

use pinnace_patch::{Document, Labels, PostRenderer, origin_labels};
use serde_json::{Value, json};

use crate::{kustomize, parse};

const TEMPLATE: &str = "chart/templates/all.yaml";
const PLUGIN: &str = "\
{apiVersion: v1, type: postrenderer/v1, name: kustomize, version: 1.0.0, runtime: subprocess,
 runtimeConfig: {platformCommand: [{command: sh, args: [chain.sh]}]}}";

/// Each document's path and text. Helm 4.2.0 trims the text.
pub type Manifest = Vec<(String, String)>;

pub fn split(manifest: &str) -> Manifest {
    let manifest = format!("\n{manifest}");
    let entries = manifest
        .split("\n---\n# Source: ")
        .skip(1)
        .filter_map(|entry| entry.split_once('\n'));
    entries
        .map(|(path, text)| (path.to_owned(), text.to_owned()))
        .collect()
}

/// As text, in an order that does not depend on Helm's sorting by kind.
fn comparable(mut manifest: Manifest) -> String {
    manifest.sort_by_cached_key(|(path, text)| (path.clone(), parse(text)["kind"].to_string()));
    manifest.iter().fold(String::new(), |all, (path, text)| {
        all + "--- " + path + "\n" + text.trim_end() + "\n"
    })
}

fn manifest_of(documents: Vec<Document>) -> Manifest {
    for document in &documents {
        assert_eq!(parse(&document.text), document.object);
    }
    documents
        .into_iter()
        .map(|document| (document.path, document.text))
        .collect()
}

pub fn ours(stream: &str, stages: &[Value]) -> Result<Manifest, String> {
    let stages: Vec<_> = stages.iter().map(kustomize).collect();
    let none = Labels::new();
    let renderer = PostRenderer::new(&stages, &none, &none, &origin_labels("team", "web"));
    let documents = stream.split("\n---\n").map(|text| (TEMPLATE, text.trim()));
    let documents = renderer.and_then(|renderer| renderer.run("", documents));
    documents
        .map(manifest_of)
        .map_err(|error| error.to_string())
}

fn write(folder: &Path, name: &str, content: &str) {
    let path = folder.join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

pub fn theirs(stream: &str, stages: &[Value]) -> Result<Manifest, String> {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    write(
        folder,
        "chart/Chart.yaml",
        "{apiVersion: v2, name: chart, version: 1.0.0}",
    );
    write(folder, "chart/stream", stream);
    write(folder, TEMPLATE, r#"{{ .Files.Get "stream" }}"#);
    write(folder, "plugins/kustomize/plugin.yaml", PLUGIN);
    let mut stages = stages.to_vec();
    if stages.is_empty() {
        stages.push(json!({}));
    }
    stages.last_mut().unwrap()["labels"] = json!([{"pairs": origin_labels("team", "web")}]);
    let mut chain = "set -e; cat >stream\n".to_owned();
    for (index, mut stage) in stages.into_iter().enumerate() {
        stage["resources"] = json!(["stream"]);
        stage["sortOptions"] = json!({"order": "fifo"});
        write(
            folder,
            &format!("{index}/kustomization.yaml"),
            &stage.to_string(),
        );
        writeln!(chain, "mv stream {index}/; kustomize build {index} >stream").unwrap();
    }
    write(folder, "chain.sh", &(chain + "cat stream\n"));
    let output = Command::new("helm")
        .args(["template", "web", "./chart", "--post-renderer", "kustomize"])
        .env("HELM_PLUGINS", folder.join("plugins"))
        .current_dir(folder)
        .output()
        .expect("helm is on PATH");
    if output.status.success() {
        return Ok(split(&String::from_utf8(output.stdout).unwrap()));
    }
    let error = String::from_utf8_lossy(&output.stderr).into_owned();
    assert!(
        !error.contains("kustomize: not found") && !error.contains("command not found"),
        "{error}"
    );
    Err(error)
}

/// The first lines at which our result departs from the real one.
pub fn difference(stream: &str, stages: &[Value]) -> Option<String> {
    let (ours, theirs) = match (ours(stream, stages), theirs(stream, stages)) {
        (Ok(ours), Ok(theirs)) => (comparable(ours), comparable(theirs)),
        (ours, theirs) => {
            return Some(format!(
                "ours: {:?}\ntheirs: {:?}",
                ours.err(),
                theirs.err()
            ));
        }
    };
    let same = ours
        .lines()
        .zip(theirs.lines())
        .take_while(|(a, b)| a == b)
        .count();
    let around = |text: &str| {
        text.lines()
            .skip(same.saturating_sub(12))
            .take(24)
            .collect::<Vec<_>>()
            .join("\n")
    };
    (ours != theirs).then(|| format!("ours:\n{}\ntheirs:\n{}", around(&ours), around(&theirs)))
}
