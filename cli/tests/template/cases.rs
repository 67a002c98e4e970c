//! The charts in `tests/cases`; `index.tsv` there says what each is for.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::compare::{Case, HELM, PINNACE};
use crate::scratch::{assert_none, fault};

fn cases() -> Vec<Case> {
    Case::find(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases"))
}

#[test]
fn folders_render_as_in_helm() {
    assert_none(cases().iter().map(|case| {
        let error = fs::read_to_string(case.folder.join("fails")).ok();
        fault(case, error.as_deref().map(str::trim))
    }));
}

#[test]
fn archives_render_as_in_helm() {
    let folder = tempfile::tempdir().unwrap();
    let archive = folder.path().join("chart.tgz");
    assert_none(cases().into_iter().map(|mut case| {
        let mut tar = Command::new("tar");
        assert!(
            tar.arg("-czf")
                .arg(&archive)
                .arg("chart")
                .current_dir(&case.folder)
                .status()
                .unwrap()
                .success()
        );
        case.arguments[1] = archive.clone().into();
        let difference = case.difference(&case.run(&[HELM]), &case.run(&[PINNACE]));
        difference.map(|difference| format!("{}: {difference}", case.name))
    }));
}
