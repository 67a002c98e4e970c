//! The Kubernetes objects in the files that the user names.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use pinnace_api::helm_release::{ConfigKind, HelmRelease, Spec, fold_beta_fields};
use pinnace_decision::values::Data;
use pinnace_format::yaml::{self, Document, Numbers};
use serde_json::{Value, json};

const HELM_GROUP: &str = "helm.toolkit.fluxcd.io/";

#[derive(Default)]
pub struct Documents(Vec<Value>);

impl Documents {
    pub fn read(paths: &[PathBuf]) -> Result<Self> {
        let mut documents = Self(Vec::new());
        for path in paths {
            let added = read(path).and_then(|text| documents.add_stream(&text));
            added.with_context(|| format!("cannot read {}", path.display()))?;
        }
        Ok(documents)
    }

    fn add_stream(&mut self, text: &[u8]) -> Result<()> {
        for document in Document::parse_all(text).map_err(invalid)? {
            self.add(document.root().to_value(Numbers::Exact).map_err(invalid)?);
        }
        Ok(())
    }

    fn add(&mut self, mut object: Value) {
        let is_list = (object["kind"].as_str()).is_some_and(|kind| kind.ends_with("List"));
        match object.get_mut("items") {
            Some(Value::Array(items)) if is_list => items.drain(..).for_each(|it| self.add(it)),
            _ => self.0.push(object),
        }
    }

    /// The HelmRelease of this name, or the only one. `namespace` is for one that names none.
    pub fn release(&self, name: Option<&str>, namespace: &str) -> Result<Option<HelmRelease>> {
        let is_release = |object: &&Value| {
            let api_version = object["apiVersion"].as_str().unwrap_or_default();
            object["kind"] == "HelmRelease" && api_version.starts_with(HELM_GROUP)
        };
        let is_named = |it: &&Value| name.is_none_or(|name| it["metadata"]["name"] == name);
        let mut found: Vec<_> = self.0.iter().filter(is_release).filter(is_named).collect();
        let at_home = |object: &&Value| home(object, namespace) == namespace;
        if name.is_some() && found.iter().any(at_home) {
            found.retain(at_home);
        }
        match found[..] {
            [] => Ok(None),
            [object] => decode(object.clone(), namespace).map(Some),
            _ => {
                let label = |object: &&Value| {
                    let name = object["metadata"]["name"].as_str().unwrap_or_default();
                    format!("{}/{name}", home(object, namespace))
                };
                let all: Vec<_> = found.iter().map(label).collect();
                bail!(
                    "the files hold several HelmReleases ({}); pick one by its name and -n",
                    all.join(", ")
                )
            }
        }
    }

    /// The data of a ConfigMap or Secret. As with `kubectl apply`, the last of a name wins.
    pub fn config(&self, kind: ConfigKind, namespace: &str, name: &str) -> Result<Option<Data>> {
        let word = format!("{kind:?}");
        let found = self.0.iter().rfind(|object| {
            object["kind"] == word
                && object["metadata"]["name"] == name
                && home(object, namespace) == namespace
        });
        let data = found.map(|object| data_of(kind, object)).transpose();
        data.with_context(|| format!("cannot read {word} {name}"))
    }
}

/// What the parser quotes is left out, since it may be a Secret's.
#[expect(clippy::needless_pass_by_value, reason = "for `map_err`")]
fn invalid(error: yaml::Error) -> anyhow::Error {
    let problem = error.problem().split(['\'', '"', '`']).next();
    let cause = error.advice().or(problem).unwrap_or_default().trim_end();
    match error.position() {
        Some(at) => anyhow!(
            "invalid YAML at line {}, column {}: {cause}",
            at.line,
            at.column
        ),
        None => anyhow!("invalid YAML: {cause}"),
    }
}

fn read(path: &Path) -> Result<Vec<u8>> {
    if path != "-" {
        return Ok(std::fs::read(path)?);
    }
    let mut text = Vec::new();
    io::stdin().read_to_end(&mut text)?;
    Ok(text)
}

fn home<'a>(object: &'a Value, default: &'a str) -> &'a str {
    let namespace = object["metadata"]["namespace"].as_str();
    namespace.filter(|it| !it.is_empty()).unwrap_or(default)
}

/// Reads a HelmRelease of any API version, without its status.
pub fn decode(mut object: Value, namespace: &str) -> Result<HelmRelease> {
    let namespace = home(&object, namespace).to_owned();
    let name = object["metadata"]["name"].as_str();
    let name = name
        .context("a HelmRelease has no metadata.name")?
        .to_owned();
    let mut spec = object["spec"].take();
    drop_nulls(&mut spec);
    fold_beta_fields(&mut spec);
    let known: Spec = serde_json::from_value(spec.clone())
        .with_context(|| format!("HelmRelease {name} has an invalid spec"))?;
    if let Some(field) = unknown_field(&spec, &serde_json::to_value(&known)?) {
        bail!("HelmRelease {name} has an unknown field, spec{field}");
    }
    let mut release = HelmRelease::new(&name, known);
    release.metadata.namespace = Some(namespace);
    Ok(release)
}

/// The path of a field that did not survive being read. Empty ones may simply have been left out.
fn unknown_field(given: &Value, known: &Value) -> Option<String> {
    let empty = [json!(""), json!(false), json!([]), json!({})];
    match given {
        Value::Object(fields) => fields.iter().find_map(|(key, field)| match known.get(key) {
            Some(known) => Some(format!(".{key}{}", unknown_field(field, known)?)),
            None => (!empty.contains(field)).then(|| format!(".{key}")),
        }),
        Value::Array(items) => (items.iter().enumerate()).find_map(|(index, item)| {
            Some(format!("[{index}]{}", unknown_field(item, &known[index])?))
        }),
        _ => None,
    }
}

/// The API server drops a field that is left empty, except among the values.
fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            let typed = fields.iter_mut().filter(|(key, _)| *key != "values");
            typed.for_each(|(_, field)| drop_nulls(field));
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

/// The data as the API server would store it.
pub fn data_of(kind: ConfigKind, object: &Value) -> Result<Data> {
    if !object["sops"].is_null() {
        bail!("it is encrypted; pass what `sops --decrypt` prints");
    }
    let fields: &[(&str, bool)] = match kind {
        ConfigKind::ConfigMap => &[("data", false)],
        ConfigKind::Secret => &[("data", true), ("stringData", false)],
    };
    let mut data = Data::new();
    for (field, encoded) in fields {
        for (key, value) in object[*field].as_object().into_iter().flatten() {
            let text = value.as_str().or(value.is_null().then_some(""));
            let text = text.with_context(|| format!("{field}.{key} is no string; quote it"))?;
            let bytes = if *encoded {
                let decoded = BASE64_STANDARD.decode(text.replace(['\r', '\n'], "")).ok();
                decoded.with_context(|| format!("data.{key} is not base64; use stringData"))?
            } else {
                text.into()
            };
            data.insert(key.clone(), bytes);
        }
    }
    Ok(data)
}

#[cfg(test)]
mod tests {
    use super::*;

    const RELEASE: &str = "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\n\
        metadata: {name: web}\nspec:\n  interval: 1m\n  install:\n  values: {gone: null}\n";

    fn parse(text: &str) -> Documents {
        let mut documents = Documents(Vec::new());
        documents.add_stream(text.as_bytes()).unwrap();
        documents
    }

    #[test]
    fn files_read_as_people_save_them() {
        let list = "kind: List\nitems:\n- kind: Secret\n  metadata: {name: s}\n  \
            data: {a: eA==, b: eA==}\n  stringData:\n    b: |\n      y: 1\n";
        let clean = format!("# heading\n---\n{RELEASE}---\n---\n{list}");
        let windows = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
        for documents in [clean, windows].map(|text| parse(&text)) {
            let release = documents.release(None, "apps").unwrap().unwrap();
            assert_eq!(release.home(), "apps");
            assert_eq!(release.spec.values.unwrap().as_json(), r#"{"gone":null}"#);
            let data = documents.config(ConfigKind::Secret, "apps", "s");
            let expected = [("a".into(), "x".into()), ("b".into(), "y: 1\n".into())];
            assert_eq!(data.unwrap(), Some(Data::from(expected)));
        }
    }

    #[test]
    fn a_syntax_error_names_its_place_and_quotes_nothing() {
        let error = Documents(Vec::new()).add_stream(b"a: 1\npassword: *hunter2\n");
        let error = error.unwrap_err().to_string();
        assert!(
            error.contains("line 2") && !error.contains("hunter2"),
            "{error}"
        );
    }

    #[test]
    fn a_misspelt_field_is_named() {
        let documents = parse(&format!(
            "{RELEASE}  dependsOn: [{{name: db, namspace: data}}]\n"
        ));
        let error = format!("{:#}", documents.release(None, "apps").unwrap_err());
        assert!(error.contains("spec.dependsOn[0].namspace"), "{error}");
    }

    #[test]
    fn several_releases_need_a_name() {
        let documents = parse(&format!("{RELEASE}---\n{}", RELEASE.replace("web", "db")));
        let error = documents.release(None, "apps").unwrap_err().to_string();
        assert!(error.contains("apps/web, apps/db"), "{error}");
        let release = documents.release(Some("db"), "apps").unwrap();
        assert_eq!(release.unwrap().name(), "db");
    }
}
