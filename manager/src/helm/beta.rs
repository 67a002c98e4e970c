//! Keeps a whole status under the CRD of a beta version, which has no place for some of it.

use std::borrow::Cow;

use kube::api::ApiResource;
use pinnace_api::helm_release::Status;
use pinnace_client::RawObject;
use serde_json::{Map, Value};

/// Annotation: the status fields that an older CRD has no place for.
pub const OVERFLOW: &str = "pinnace.dev/status";

pub fn is_beta(resource: &ApiResource) -> bool {
    resource.version != "v2"
}

pub fn overflow_of(object: &RawObject) -> Option<&str> {
    let annotations = object.metadata.annotations.as_ref()?;
    annotations.get(OVERFLOW).map(String::as_str)
}

/// The object's status as JSON, with the fields that [`OVERFLOW`] keeps.
pub fn with_overflow(object: &RawObject) -> Cow<'_, str> {
    let fields = |json| serde_json::from_str::<Map<_, _>>(json).ok();
    let whole = overflow_of(object).and_then(|overflow| {
        let mut whole = fields(overflow)?;
        whole.extend(fields(object.status())?);
        Some(Value::Object(whole).to_string())
    });
    whole.map_or(object.status().into(), Cow::Owned)
}

/// The status fields that the tools and controllers of a beta version read.
pub fn beta_fields(resource: &ApiResource, status: &Status) -> Map<String, Value> {
    let mut fields = Map::new();
    let latest = status.history.latest().filter(|_| is_beta(resource));
    if let Some(deployed) = latest.filter(|latest| latest.status == "deployed") {
        fields.insert(
            "lastAppliedRevision".to_owned(),
            deployed.chart_version.clone().into(),
        );
    }
    if let Some(latest) = latest.filter(|_| resource.version == "v2beta1") {
        fields.insert("lastReleaseRevision".to_owned(), latest.version.into());
    }
    fields
}

/// The value for [`OVERFLOW`]: what a beta CRD dropped from the status that was sent.
pub fn overflow(
    resource: &ApiResource,
    sent: &Map<String, Value>,
    stored: &Value,
) -> Option<String> {
    let dropped = |(field, value): &(&String, &Value)| {
        // The inventory is only informative, and may be larger than an annotation can be.
        !value.is_null() && *field != "inventory" && stored.get(field).is_none()
    };
    let fields: Map<_, _> = sent
        .iter()
        .filter(dropped)
        .map(|(field, value)| (field.clone(), value.clone()))
        .collect();
    (is_beta(resource) && !fields.is_empty()).then(|| Value::Object(fields).to_string())
}
