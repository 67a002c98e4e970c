//! Reading into a struct coerces and complains as Helm does for `Chart.yaml`.

use std::collections::BTreeMap;
use std::fmt::Write;

use pinnace_format::json::{self, Style};
use pinnace_format::yaml::{self, Numbers};
use serde::Deserialize;

use crate::generate::{SCALARS, joined, sample};
use crate::helm::{self, CHART_YAML};

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    app_version: String,
    keywords: Vec<String>,
    deprecated: bool,
    annotations: Option<BTreeMap<String, String>>,
    maintainers: Vec<Maintainer>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Maintainer {
    name: String,
}

#[track_caller]
fn assert_reads_as_helm(fields: &str) {
    let file = format!("{CHART_YAML}{fields}\n");
    let expression = "list .Chart.AppVersion (default list .Chart.Keywords) .Chart.Deprecated \
        .Chart.Annotations (default (list dict) .Chart.Maintainers | first).Name | toJson";
    let helm = helm::evaluate_in(&[("Chart.yaml", file.as_bytes())], expression);
    match (yaml::from_slice::<Metadata>(file.as_bytes()), helm) {
        (Ok(read), Ok(helm)) => {
            let Metadata {
                app_version,
                keywords,
                deprecated,
                annotations,
                maintainers,
            } = read;
            let maintainer = maintainers.first().map(|first| &first.name);
            let ours = (app_version, keywords, deprecated, annotations, maintainer);
            assert_eq!(
                String::from_utf8(json::serialize(&ours, Style::COMPACT).unwrap()).unwrap(),
                helm
            );
        }
        (Err(ours), Err(helm)) => assert!(helm.contains(&ours.to_string()), "{ours} / {helm}"),
        (ours, helm) => panic!("{fields}: {ours:?} / {helm:?}"),
    }
}

#[test]
fn scalars_become_strings() {
    assert_reads_as_helm(
        "appVersion: 1.10\nkeywords: [yes, 0x10, 1e3, 1234567.891, ~]\nmaintainers: [{name: 1}]",
    );
    let mut annotations = "annotations:\n".to_owned();
    for (index, scalar) in sample(2000, joined(SCALARS, 3)).iter().enumerate() {
        let line = format!("  k{index}: {scalar}");
        if yaml::to_map(line.as_bytes(), Numbers::Float).is_ok() {
            writeln!(annotations, "{line}").unwrap();
        }
    }
    assert_reads_as_helm(&annotations);
}

#[test]
fn names_match_in_any_case_and_null_is_absent() {
    assert_reads_as_helm("APPVERSION: a\nDeprecated: on\nkeywords:\nannotations: ~\nunknown: [1]");
    assert_reads_as_helm("appversion: a\nappVersion: b\nAppVersion: c");
    assert_reads_as_helm("x: &x {appVersion: merged}\n<<: *x");
}

#[test]
fn wrong_types_are_worded_as_go_words_them() {
    for fields in [
        "appVersion: [1]",
        "deprecated: 'true'",
        "maintainers: [{name: {}}]",
        "annotations: {a: []}",
    ] {
        assert_reads_as_helm(fields);
    }
}

#[test]
fn unknown_fields_are_still_checked() {
    for fields in [
        "x: [{y: .nan}]",
        "x: {~: 1}",
        "x: {{ y }}",
        "x: !!int y",
        "x: {<<: 1}",
    ] {
        assert!(
            yaml::from_slice::<Metadata>(fields.as_bytes()).is_err(),
            "{fields}"
        );
        assert_reads_as_helm(fields);
    }
}
