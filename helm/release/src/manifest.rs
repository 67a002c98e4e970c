//! From YAML documents to objects with an address in the cluster.

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use pinnace_format::yaml::{self, Numbers};
use serde_json::Value;

use crate::cluster::{Api, Call, Discovery};
use crate::error::{Error, Result};
use crate::fields::{group_version, items, text};
use crate::object::{Address, CRD, Object, Resource};

/// The objects of a YAML stream, with lists unwrapped and empty documents left out.
pub(crate) fn parse(stream: &[u8]) -> Result<Vec<Value>> {
    let invalid = |error: yaml::Error| {
        Error::Invalid(format!("error parsing: {error}")).summarised_as("error parsing YAML")
    };
    let mut objects = Vec::new();
    for document in yaml::split(stream).map_err(invalid)? {
        let value = yaml::to_value(document.as_bytes(), Numbers::Exact).map_err(invalid)?;
        collect(value, &mut objects).map_err(|error| match source(&document) {
            Some(path) => error.during(path),
            None => error,
        })?;
    }
    Ok(objects)
}

/// The template that a document of a manifest came from.
fn source(document: &str) -> Option<&str> {
    document
        .lines()
        .find_map(|line| line.strip_prefix("# Source: "))
}

/// Adds a parsed document's objects.
pub(crate) fn collect(mut value: Value, objects: &mut Vec<Value>) -> Result<()> {
    if value.is_null() {
        return Ok(());
    }
    let invalid = |problem: String| Error::Invalid(format!("error validating data: {problem}"));
    for field in ["apiVersion", "kind"] {
        if text(&value[field]).is_empty() {
            return Err(invalid(format!("{field} not set")));
        }
    }
    let is_list = text(&value["kind"]).ends_with("List");
    match value.get_mut("items") {
        Some(Value::Array(members)) if is_list => {
            return members
                .drain(..)
                .try_for_each(|member| collect(member, objects));
        }
        Some(Value::Null) if is_list => return Ok(()),
        _ => {}
    }
    if let Some(problem) = metadata_problem(&value["metadata"]) {
        let (kind, name) = (text(&value["kind"]), &value["metadata"]["name"]);
        return Err(invalid(format!("{kind} {name}: {problem}")));
    }
    objects.push(value);
    Ok(())
}

/// Everything later relies on `metadata` having this shape.
fn metadata_problem(metadata: &Value) -> Option<String> {
    let is_text = |value: &Value| value.is_string() || value.is_null();
    if let Some(field) = ["name", "namespace"]
        .iter()
        .find(|field| !is_text(&metadata[**field]))
    {
        return Some(format!("metadata.{field} must be a string"));
    }
    if text(&metadata["name"]).is_empty() && text(&metadata["generateName"]).is_empty() {
        return Some("resource name may not be empty".to_owned());
    }
    ["labels", "annotations"]
        .iter()
        .find_map(|field| match &metadata[*field] {
            Value::Null => None,
            Value::Object(entries) => {
                let (key, _) = entries.iter().find(|(_, value)| !is_text(value))?;
                Some(format!(
                    "metadata.{field}[{key:?}] must be a string; quote it"
                ))
            }
            _ => Some(format!("metadata.{field} must be a map")),
        })
}

/// Sets labels or annotations. As in Helm, a null beside them becomes an empty string.
pub(crate) fn set_metadata<'a>(
    body: &mut Value,
    field: &str,
    entries: impl IntoIterator<Item = (&'a str, &'a str)>,
) {
    let map = &mut body["metadata"][field];
    for (key, value) in entries {
        map[key] = value.into();
    }
    let values = map
        .as_object_mut()
        .into_iter()
        .flat_map(|map| map.values_mut());
    values
        .filter(|value| value.is_null())
        .for_each(|value| *value = "".into());
}

/// Addresses objects that are to be written, so their API versions must be served, or come with a
/// CRD among them.
pub(crate) fn resolve(
    bodies: Vec<Value>,
    discovery: &Discovery,
    namespace: &str,
) -> Result<Vec<Object>> {
    let find = |discovery: &Discovery, body: &Value| {
        discovery.find(text(&body["apiVersion"]), text(&body["kind"]))
    };
    let mut discovery = Cow::Borrowed(discovery);
    if bodies.iter().any(|body| find(&discovery, body).is_none()) {
        for crd in bodies.iter().filter(|body| is_crd(body)) {
            discovery.to_mut().anticipate(crd);
        }
    }
    let mut objects = Vec::with_capacity(bodies.len());
    let mut errors = Vec::new();
    for body in bodies {
        match find(&discovery, &body) {
            Some(resource) => objects.push(place(body, resource, namespace)),
            None => errors.push(unserved(&body, &discovery)),
        }
    }
    Error::gather(errors, ", ").map(|()| once_each(objects))
}

pub(crate) fn is_crd(body: &Value) -> bool {
    (
        group_version(text(&body["apiVersion"])).0,
        text(&body["kind"]),
    ) == CRD
}

/// Of an object that a chart renders twice the last counts, as when each is applied in turn.
fn once_each(objects: Vec<Object>) -> Vec<Object> {
    let mut seen = HashSet::with_capacity(objects.len());
    let addresses = objects.iter().rev().map(|object| &object.address);
    let mut is_last: Vec<bool> = addresses
        .map(|address| !address.is_named() || seen.insert(address.identity()))
        .collect();
    (objects.into_iter())
        .filter(|_| is_last.pop() == Some(true))
        .collect()
}

/// Addresses objects that were written in the past, perhaps with an API version since removed.
/// Those of a kind that no longer exists went with it, and are left out.
pub(crate) async fn resolve_stored(
    bodies: Vec<Value>,
    api: &Api,
    discovery: &Discovery,
    namespace: &str,
) -> Result<Vec<Object>> {
    let mut objects = Vec::with_capacity(bodies.len());
    let mut removed = HashSet::new();
    for mut body in bodies {
        let (api_version, kind) = (text(&body["apiVersion"]), text(&body["kind"]));
        if let Some(resource) = discovery.find_successor(api_version, kind) {
            body["apiVersion"] = resource.api_version().into();
            objects.push(place(body, resource, namespace));
        } else if removed.insert((api_version.to_owned(), kind.to_owned()))
            && (discovery.is_down(api_version) || !denies(api, api_version, kind).await)
        {
            return Err(unreachable(&body));
        }
    }
    Ok(once_each(objects))
}

/// Whether the server itself says that it has no such kind. One that is still starting publishes
/// an incomplete discovery document, but does not answer "not found".
async fn denies(api: &Api, api_version: &str, kind: &str) -> bool {
    let (group, version) = group_version(api_version);
    let root = Resource::new(group, version, "");
    let list = api
        .find::<Value>(Call::get(&Address::new(Arc::new(root), "", "")))
        .await;
    list.is_ok_and(|list| {
        !items(&list.unwrap_or_default()["resources"])
            .iter()
            .any(|entry| entry["kind"] == kind)
    })
}

fn place(mut body: Value, resource: Arc<Resource>, default: &str) -> Object {
    let metadata = &mut body["metadata"];
    let namespace = Some(text(&metadata["namespace"])).filter(|name| !name.is_empty());
    let placed_by_default = namespace.is_none() && resource.namespaced;
    let address = Address::new(
        resource,
        namespace.unwrap_or(default),
        text(&metadata["name"]),
    );
    if address.resource.namespaced {
        metadata["namespace"] = address.namespace.as_str().into();
    } else if let Some(metadata) = metadata.as_object_mut() {
        metadata.remove("namespace");
    }
    Object {
        address,
        body,
        placed_by_default,
    }
}

fn unserved(body: &Value, discovery: &Discovery) -> Error {
    let (api_version, kind) = (text(&body["apiVersion"]), text(&body["kind"]));
    if discovery.is_down(api_version) {
        return unreachable(body);
    }
    let [name, namespace] = ["name", "namespace"].map(|field| text(&body["metadata"][field]));
    Error::Invalid(format!(
        "resource mapping not found for name: {name:?} namespace: {namespace:?} from \"\": \
         no matches for kind {kind:?} in version {api_version:?}\nensure CRDs are installed first"
    ))
}

fn unreachable(body: &Value) -> Error {
    let (api_version, kind) = (text(&body["apiVersion"]), text(&body["kind"]));
    Error::Invalid(format!(
        "unable to retrieve the complete list of server APIs: {api_version} is registered but does \
         not answer, so {kind} {} cannot be reached; check its APIService",
        body["metadata"]["name"]
    ))
}

/// The data of the Secrets among these objects, as text.
pub(crate) fn secret_values<'a>(bodies: impl IntoIterator<Item = &'a Value>) -> Vec<String> {
    let mut found = Vec::new();
    for secret in bodies.into_iter().filter(|body| body["kind"] == "Secret") {
        for field in ["data", "stringData"] {
            for value in secret[field]
                .as_object()
                .into_iter()
                .flat_map(|map| map.values())
            {
                // A rejected Secret is quoted as it was written, which may not be base64 or text.
                let written = value
                    .as_str()
                    .map_or_else(|| value.to_string(), str::to_owned);
                let decoded = (field == "data").then(|| BASE64_STANDARD.decode(&written).ok());
                let decoded = decoded
                    .flatten()
                    .and_then(|bytes| String::from_utf8(bytes).ok());
                if !value.is_null() && !written.is_empty() {
                    found.push(decoded.unwrap_or(written));
                }
            }
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn lists_are_unwrapped_and_empty_documents_dropped() {
        let stream = "---\n# only a comment\n---\napiVersion: v1\nkind: List\nitems:\n\
            - {apiVersion: v1, kind: Secret, metadata: {name: a}}\n\
            ---\n{apiVersion: v1, kind: ConfigMapList, items: null}\n\
            ---\n{apiVersion: x/v1, kind: AllowList, metadata: {name: b}}\n";
        let objects = parse(stream.as_bytes()).unwrap();
        let names: Vec<_> = objects
            .iter()
            .map(|body| text(&body["metadata"]["name"]))
            .collect();
        assert_eq!(names, ["a", "b"]);
    }

    #[test]
    fn malformed_objects_name_their_template_and_fault() {
        for (document, fault) in [
            ("kind: Pod", "apiVersion not set"),
            ("[1]", "apiVersion not set"),
            (
                "{apiVersion: v1, kind: Pod, metadata: 3}",
                "name may not be empty",
            ),
            (
                "{apiVersion: v1, kind: Pod, metadata: {name: 1}}",
                "name must be a string",
            ),
            (
                "{apiVersion: v1, kind: Pod, metadata: {name: a, labels: [b]}}",
                "must be a map",
            ),
            (
                "{apiVersion: v1, kind: Pod, metadata: {name: a, labels: {b: 1}}}",
                "quote it",
            ),
        ] {
            let stream = format!("---\n# Source: app/templates/pod.yaml\n{document}\n");
            let error = parse(stream.as_bytes()).unwrap_err().to_string();
            assert!(
                error.starts_with("app/templates/pod.yaml: ") && error.contains(fault),
                "{error}"
            );
        }
    }

    #[test]
    fn secret_data_is_found_however_it_is_written() {
        let secret = json!({"kind": "Secret",
            "data": {"a": "aHVudGVyMg==", "b": "not base64!", "c": null}, "stringData": {"d": 123_456}});
        let other = json!({"kind": "ConfigMap", "data": {"a": "public"}});
        assert_eq!(
            secret_values([&secret, &other]),
            ["hunter2", "not base64!", "123456"]
        );
    }
}
