//! The whole chain, against manifests that the real helm-controller stored for e2e/charts/awkward.

use std::fs;

use pinnace_e2e::{Tool, repository};
use pinnace_patch::{Labels, PostRenderer, origin_labels};
use pinnace_record::{Release, secret_name};
use serde_json::Value;

use crate::oracle::split;
use crate::{items, kustomize, text};

#[test]
fn the_manifest_and_hooks_are_those_that_helm_controller_stored() {
    let recorded = fs::read(repository("helm/record/tests/record/recorded/install.json")).unwrap();
    let recorded: Value = serde_json::from_slice(&recorded).unwrap();
    let (spec, owner) = (&recorded["spec"], &recorded["owner"]);
    let (name, namespace) = (text(&owner["name"]), text(&owner["namespace"]));
    let stored =
        Release::decode(text(&recorded["payloads"][secret_name(&name, 1)]).as_bytes()).unwrap();

    // The record holds the templates as they were then; only the subcharts come from the repository.
    let chart = tempfile::tempdir().unwrap();
    let folder = chart.path().to_str().unwrap();
    Tool::new("cp").run(&[
        "-R",
        repository("e2e/charts/awkward/.").to_str().unwrap(),
        folder,
    ]);
    fs::remove_dir_all(chart.path().join("templates")).unwrap();
    fs::create_dir(chart.path().join("templates")).unwrap();
    for template in &stored.chart.files.templates {
        fs::write(chart.path().join(&template.name), &template.data).unwrap();
    }
    let values = tempfile::NamedTempFile::new().unwrap();
    fs::write(&values, spec["values"].to_string()).unwrap();
    let values = values.path().to_str().unwrap();
    let rendered =
        split(&Tool::new("helm").run(&["template", &name, folder, "-n", &namespace, "-f", values]));

    let stages: Vec<_> = items(&spec["postRenderers"])
        .iter()
        .map(|stage| kustomize(&stage["kustomize"]))
        .collect();
    let common = |field: &str| -> Labels {
        serde_json::from_value(spec["commonMetadata"][field].clone()).unwrap()
    };
    let chain = PostRenderer::new(
        &stages,
        &common("labels"),
        &common("annotations"),
        &origin_labels(&namespace, &name),
    );
    let rendered: Vec<_> = rendered
        .into_iter()
        .map(|(path, text)| (path, text + "\n"))
        .collect();
    let documents = chain
        .unwrap()
        .run("", rendered.iter().map(|(path, text)| (&**path, &**text)))
        .unwrap();

    for document in &documents {
        let entry = format!("---\n# Source: {}\n{}\n", document.path, document.text);
        let is_hook = stored
            .hooks
            .iter()
            .any(|hook| hook.manifest == document.text);
        assert!(
            is_hook || stored.manifest.contains(&entry),
            "{entry}\nis not in\n{}",
            *stored.manifest
        );
    }
    assert_eq!(
        documents.len(),
        split(&stored.manifest).len() + stored.hooks.len()
    );
}
