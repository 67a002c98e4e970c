//! Reads and checks Chart.yaml, and the requirements.yaml of a v1 chart.

use std::collections::{BTreeMap, BTreeSet};

use pinnace_format::semver::Version;
use pinnace_format::unicode::is_printable;
use pinnace_record::{Dependency, Maintainer, Metadata};
use serde::Deserialize;
use serde_json::{Value, json};

use super::read_yaml;
use crate::LoadError;
use crate::entry::Entry;

/// Unlike the stored metadata, this tells a null list or item from an empty one.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ChartFile {
    name: String,
    home: String,
    sources: Vec<String>,
    version: String,
    description: String,
    keywords: Vec<String>,
    maintainers: Vec<Option<Maintainer>>,
    icon: String,
    api_version: String,
    condition: String,
    tags: String,
    app_version: String,
    deprecated: bool,
    annotations: BTreeMap<String, String>,
    kube_version: String,
    dependencies: Option<Vec<Option<Dependency>>>,
    r#type: String,
}

/// The metadata, and whether it has a list of dependencies at all.
pub(super) fn read(
    files: &[Entry],
    folder: &str,
    is_root: bool,
) -> Result<(Metadata, bool), LoadError> {
    let find = |name: &str| files.iter().rfind(|file| file.name == name);
    let file = find("Chart.yaml").ok_or_else(|| LoadError::NoChartFile {
        folder: folder.to_owned(),
    })?;
    let mut chart: ChartFile = read_yaml(file, folder)?;
    if let Some(file) = find("requirements.yaml") {
        chart.dependencies = read_yaml::<ChartFile>(file, folder)?
            .dependencies
            .or(chart.dependencies);
    }
    let declares_dependencies = chart.dependencies.is_some();
    let checked = tidy(chart).and_then(|metadata| check(&metadata, is_root).map(|()| metadata));
    match checked {
        Ok(metadata) => Ok((metadata, declares_dependencies)),
        Err(problem) => Err(LoadError::Metadata {
            path: format!("{folder}Chart.yaml"),
            problem,
        }),
    }
}

fn tidy(chart: ChartFile) -> Result<Metadata, String> {
    let maintainers = chart.maintainers.into_iter().map(|maintainer| {
        maintainer.map(|Maintainer { name, email, url }| Maintainer {
            name: printable(name),
            email: printable(email),
            url: printable(url),
        })
    });
    let dependencies = chart
        .dependencies
        .into_iter()
        .flatten()
        .map(|d| d.map(tidy_dependency));
    Ok(Metadata {
        name: printable(chart.name),
        home: printable(chart.home),
        sources: chart.sources.into_iter().map(printable).collect(),
        version: chart.version,
        description: printable(chart.description),
        keywords: chart.keywords.into_iter().map(printable).collect(),
        maintainers: maintainers
            .collect::<Option<_>>()
            .ok_or("maintainers must not contain empty or null nodes")?,
        icon: printable(chart.icon),
        api_version: if chart.api_version.is_empty() {
            "v1".to_owned()
        } else {
            chart.api_version
        },
        condition: printable(chart.condition),
        tags: printable(chart.tags),
        app_version: printable(chart.app_version),
        deprecated: chart.deprecated,
        annotations: chart.annotations,
        kube_version: printable(chart.kube_version),
        dependencies: dependencies
            .collect::<Option<_>>()
            .ok_or("dependencies must not contain empty or null nodes")?,
        chart_type: chart.r#type,
        ..Metadata::default()
    })
}

fn tidy_dependency(dependency: Dependency) -> Dependency {
    Dependency {
        name: printable(dependency.name),
        version: printable(dependency.version),
        repository: printable(dependency.repository),
        condition: printable(dependency.condition),
        tags: dependency.tags.into_iter().map(printable).collect(),
        import_values: dependency
            .import_values
            .iter()
            .filter_map(long_import)
            .collect(),
        ..dependency
    }
}

/// An item of `import-values` as `{child, parent}`, which is how Helm stores and shows both forms.
fn long_import(import: &Value) -> Option<Value> {
    let path = |end: &str| match &import[end] {
        Value::Null => "<nil>".to_owned(),
        Value::String(path) => path.clone(),
        other => other
            .as_f64()
            .map_or_else(|| other.to_string(), pinnace_format::float::shortest),
    };
    match import {
        Value::String(name) => Some(json!({"child": format!("exports.{name}"), "parent": "."})),
        Value::Object(_) => Some(json!({"child": path("child"), "parent": path("parent")})),
        _ => None,
    }
}

/// Each kind of white space becomes a space, and what cannot be printed is dropped.
fn printable(text: String) -> String {
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
        return text;
    }
    let kept = |c: char| {
        if c.is_whitespace() {
            Some(' ')
        } else {
            is_printable(c).then_some(c)
        }
    };
    text.chars().filter_map(kept).collect()
}

fn check(metadata: &Metadata, is_root: bool) -> Result<(), String> {
    let Metadata {
        name,
        version,
        api_version,
        ..
    } = metadata;
    if is_root && !matches!(api_version.as_str(), "v1" | "v2") {
        return Err(format!(
            "apiVersion {api_version:?} is not supported; use v1 or v2"
        ));
    }
    for (field, value) in [("name", name), ("version", version)] {
        if value.is_empty() {
            return Err(format!("chart.metadata.{field} is required"));
        }
    }
    if matches!(name.as_str(), "." | "..") || name.contains('/') {
        return Err(format!("chart.metadata.name {name:?} is invalid"));
    }
    if Version::parse(version).is_err() {
        return Err(format!("chart.metadata.version {version:?} is invalid"));
    }
    if !matches!(metadata.chart_type.as_str(), "" | "application" | "library") {
        return Err("chart.metadata.type must be application or library".to_owned());
    }
    let mut seen = BTreeSet::new();
    for Dependency { name, alias, .. } in &metadata.dependencies {
        if !alias
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
        {
            return Err(format!(
                "dependency {name:?} has disallowed characters in the alias"
            ));
        }
        let key = if alias.is_empty() { name } else { alias };
        if !seen.insert(key) {
            return Err(format!(
                "more than one dependency with name or alias {key:?}"
            ));
        }
    }
    Ok(())
}
