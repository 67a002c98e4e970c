//! Objects as they arrive, read so that one object's oddity cannot fail the list that it is in.
//!
//! The API server stores things that our types refuse, such as values nested 130 levels deep or a
//! time in the year 9999.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

use kube::Resource;
use kube::api::{ApiResource, ObjectMeta};
use kube::core::DynamicResourceScope;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::{RawValue, to_raw_value};

/// Only a field this small is searched for the part that spoils it, since that takes a try each.
const MAX_SEARCHED: usize = 4096;
const MAX_CAUSE: usize = 200;

/// An object's namespace and name.
#[derive(Clone, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub struct Key {
    /// Empty for a cluster-scoped object.
    pub namespace: String,
    /// Its name.
    pub name: String,
}

impl Key {
    /// The key with these parts.
    pub fn new(namespace: &str, name: &str) -> Self {
        Self {
            namespace: namespace.to_owned(),
            name: name.to_owned(),
        }
    }

    /// The key of an object.
    pub fn of(metadata: &ObjectMeta) -> Self {
        Self::new(
            metadata.namespace.as_deref().unwrap_or_default(),
            metadata.name.as_deref().unwrap_or_default(),
        )
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

/// An object of any kind, with its spec and status still as JSON.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RawObject<const METADATA_ONLY: bool = false> {
    api_version: String,
    kind: String,
    /// Without any field that cannot be read.
    pub metadata: ObjectMeta,
    #[serde(skip_serializing_if = "Option::is_none")]
    spec: Option<Box<RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<Box<RawValue>>,
}

/// An object of which the server is asked for only the metadata.
pub type RawMetadata = RawObject<true>;

impl<'de, const METADATA_ONLY: bool> Deserialize<'de> for RawObject<METADATA_ONLY> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Fields {
            api_version: String,
            kind: String,
            metadata: Option<Box<RawValue>>,
            spec: Option<Box<RawValue>>,
            status: Option<Box<RawValue>>,
        }
        let fields = Fields::deserialize(from)?;
        Ok(Self {
            api_version: fields.api_version,
            kind: fields.kind,
            metadata: readable(fields.metadata.as_deref().map_or("{}", RawValue::get)),
            spec: fields.spec,
            status: fields.status,
        })
    }
}

fn readable<T: Default + DeserializeOwned>(json: &str) -> T {
    salvage("", json, |json| serde_json::from_str(json)).0
}

impl RawObject {
    /// The spec as JSON.
    pub fn spec(&self) -> &str {
        self.spec.as_deref().map_or("{}", RawValue::get)
    }

    /// The status as JSON.
    pub fn status(&self) -> &str {
        self.status.as_deref().map_or("{}", RawValue::get)
    }

    /// What can be read of the spec and the status.
    pub fn readable_parts<Spec, Status>(&self) -> (Spec, Status)
    where
        Spec: Default + DeserializeOwned,
        Status: Default + DeserializeOwned,
    {
        (readable(self.spec()), readable(self.status()))
    }
}

impl<const METADATA_ONLY: bool> Resource for RawObject<METADATA_ONLY> {
    type DynamicType = ApiResource;
    type Scope = DynamicResourceScope;

    fn kind(resource: &ApiResource) -> Cow<'_, str> {
        resource.kind.as_str().into()
    }

    fn group(resource: &ApiResource) -> Cow<'_, str> {
        resource.group.as_str().into()
    }

    fn version(resource: &ApiResource) -> Cow<'_, str> {
        resource.version.as_str().into()
    }

    fn plural(resource: &ApiResource) -> Cow<'_, str> {
        resource.plural.as_str().into()
    }

    fn metadata_api() -> bool {
        METADATA_ONLY
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}

/// A field that cannot be read.
#[derive(Clone, Debug, PartialEq)]
pub struct Flaw {
    /// Such as `spec.timeout`.
    pub path: String,
    /// What is wrong with it.
    pub cause: String,
}

/// Reads the JSON object at `path`, leaving out and naming the fields that `read` refuses.
pub fn salvage<T: Default>(
    path: &str,
    json: &str,
    read: impl Fn(&str) -> serde_json::Result<T>,
) -> (T, Vec<Flaw>) {
    let flaw = |path: String, error: &serde_json::Error| {
        let mut cause = error.to_string();
        cause.truncate(cause.floor_char_boundary(MAX_CAUSE));
        Flaw { path, cause }
    };
    let whole = match read(json) {
        Ok(whole) => return (whole, Vec::new()),
        Err(error) => flaw(path.to_owned(), &error),
    };
    let mut flaws = Vec::new();
    let mut fields = fields_of(json);
    fields.retain(|name, value| {
        let alone = |value: &RawValue| read(to_raw_value(&BTreeMap::from([(name, value)]))?.get());
        let Err(error) = alone(value) else {
            return true;
        };
        let Some((part, rest)) = without_culprit(value, |rest| alone(rest).is_ok()) else {
            flaws.push(flaw(format!("{path}.{name}"), &error));
            return false;
        };
        flaws.push(flaw(format!("{path}.{name}.{part}"), &error));
        *value = rest;
        true
    });
    match to_raw_value(&fields).and_then(|rest| read(rest.get())) {
        Ok(rest) if !flaws.is_empty() => (rest, flaws),
        _ => (T::default(), vec![whole]),
    }
}

fn fields_of(json: &str) -> BTreeMap<String, Box<RawValue>> {
    serde_json::from_str(json).unwrap_or_default()
}

/// The one part of an object without which it is readable, and the rest.
fn without_culprit(
    object: &RawValue,
    is_readable: impl Fn(&RawValue) -> bool,
) -> Option<(String, Box<RawValue>)> {
    let parts = fields_of(Some(object.get()).filter(|json| json.len() <= MAX_SEARCHED)?);
    parts.keys().find_map(|name| {
        let rest: BTreeMap<_, _> = parts.iter().filter(|(other, _)| *other != name).collect();
        let rest = to_raw_value(&rest).ok()?;
        is_readable(&rest).then(|| (name.clone(), rest))
    })
}

#[cfg(test)]
mod tests {
    use kube::core::{ObjectList, WatchEvent};

    use super::*;

    #[test]
    fn no_object_fails_its_list_or_its_watch() {
        let deep = format!("{}1{}", "{\"a\":".repeat(5000), "}".repeat(5000));
        let metadata = r#"{"name": "odd", "managedFields": [{"time": "9999-12-31T23:59:59Z"}]}"#;
        let odd = format!(r#"{{"metadata": {metadata}, "spec": {deep}, "data": {deep}}}"#);
        let list =
            format!(r#"{{"metadata": {{}}, "items": [{odd}, {{"metadata": {{"name": "b"}}}}]}}"#);
        let list: ObjectList<RawObject> = serde_json::from_str(&list).unwrap();
        let names: Vec<_> = list.iter().map(|it| Key::of(&it.metadata).name).collect();
        assert_eq!(names, ["odd", "b"]);

        let event = format!(r#"{{"type": "ADDED", "object": {odd}}}"#);
        let event: WatchEvent<RawObject> = serde_json::from_str(&event).unwrap();
        assert!(matches!(event, WatchEvent::Added(object) if object.spec() == deep));
    }

    #[test]
    fn only_what_cannot_be_read_is_left_out() {
        type Spec = BTreeMap<String, BTreeMap<String, u8>>;
        let json = r#"{"a": {"x": 1}, "b": {"x": 2, "y": -1}, "c": {"x": -1, "y": -1}, "d": 4}"#;
        let (spec, flaws) = salvage("spec", json, |json| serde_json::from_str::<Spec>(json));
        assert_eq!(
            serde_json::to_string(&spec).unwrap(),
            r#"{"a":{"x":1},"b":{"x":2}}"#
        );
        let paths: Vec<_> = flaws.iter().map(|flaw| &flaw.path).collect();
        assert_eq!(paths, ["spec.b.y", "spec.c", "spec.d"]);
    }
}
