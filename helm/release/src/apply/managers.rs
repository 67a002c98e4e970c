//! Moves fields that other managers own into our own server-side apply entry, so that the next
//! apply removes those that the chart does not have.

use serde_json::{Map, Value, json};

use super::CONFLICT_ATTEMPTS;
use crate::cluster::{Api, Call, PatchType};
use crate::error::{During, Result};
use crate::fields::{items, text};
use crate::object::Address;

/// Picks entries by manager and operation.
pub(crate) type Pick<'a> = dyn Fn(&str, &str) -> bool + Sync + 'a;

fn is_picked(entry: &Value, pick: &Pick<'_>) -> bool {
    text(&entry["subresource"]).is_empty()
        && pick(text(&entry["manager"]), text(&entry["operation"]))
}

pub(crate) fn any(live: &Value, pick: &Pick<'_>) -> bool {
    items(&live["metadata"]["managedFields"])
        .iter()
        .any(|entry| is_picked(entry, pick))
}

/// Returns whether there was anything to take.
pub(crate) async fn take_over(api: &Api, address: &Address, pick: &Pick<'_>) -> Result<bool> {
    let step = || {
        format!(
            "failed to upgrade managed fields for object {}",
            address.with_version()
        )
    };
    let mut attempt = 1;
    loop {
        let live = api
            .find::<Value>(Call::get(address).metadata_only())
            .await
            .during(step)?;
        let metadata = &live.unwrap_or_default()["metadata"];
        let Some(entries) = merged(items(&metadata["managedFields"]), &api.field_manager, pick)
        else {
            return Ok(false);
        };
        let patch = json!({"metadata": {
            "managedFields": entries,
            "resourceVersion": metadata["resourceVersion"],
        }});
        match api
            .send(Call::patch(address, PatchType::Merge, &patch).metadata_only())
            .await
        {
            Err(error) if error.is_conflict() && attempt < CONFLICT_ATTEMPTS => attempt += 1,
            result => return result.map(|_| true).during(step),
        }
    }
}

fn merged(entries: &[Value], own: &str, pick: &Pick<'_>) -> Option<Vec<Value>> {
    let is_own = |manager: &str, operation: &str| manager == own && operation == "Apply";
    let (mut ours, rest): (Vec<Value>, Vec<Value>) = entries
        .iter()
        .cloned()
        .partition(|entry| is_picked(entry, &is_own));
    let (taken, mut rest): (Vec<Value>, Vec<Value>) =
        rest.into_iter().partition(|entry| is_picked(entry, pick));
    let first = taken.first()?;
    let mut ours = ours.pop().unwrap_or_else(|| first.clone());
    ours["manager"] = own.into();
    ours["operation"] = "Apply".into();
    for entry in &taken {
        // Field paths of another API version may mean other fields.
        if entry["apiVersion"] == ours["apiVersion"]
            && let (Some(into), Some(from)) = (
                ours["fieldsV1"].as_object_mut(),
                entry["fieldsV1"].as_object(),
            )
        {
            unite(into, from);
        }
    }
    rest.push(ours);
    Some(rest)
}

fn unite(into: &mut Map<String, Value>, from: &Map<String, Value>) {
    for (key, theirs) in from {
        let ours = into.entry(key).or_insert_with(|| theirs.clone());
        if let (Some(ours), Some(theirs)) = (ours.as_object_mut(), theirs.as_object()) {
            // An empty set owns the field itself, which a set with children says with ".".
            if ours.is_empty() != theirs.is_empty() {
                ours.insert(".".to_owned(), json!({}));
            }
            unite(ours, theirs);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(manager: &str, operation: &str, fields: &Value) -> Value {
        json!({"manager": manager, "operation": operation, "apiVersion": "v1", "fieldsV1": fields})
    }

    #[test]
    fn picked_entries_join_ours_and_others_stay() {
        let mut status = entry("us", "Update", &json!({"f:status": {}}));
        status["subresource"] = "status".into();
        let other = entry("autoscaler", "Update", &json!({"f:replicas": {}}));
        let entries = [
            entry("us", "Apply", &json!({"f:data": {"f:a": {}}})),
            entry("us", "Update", &json!({"f:data": {}, "f:type": {}})),
            other.clone(),
            status.clone(),
        ];
        let pick = |manager: &str, _: &str| manager == "us";
        let united = entry(
            "us",
            "Apply",
            &json!({"f:data": {".": {}, "f:a": {}}, "f:type": {}}),
        );
        let after = merged(&entries, "us", &pick).unwrap();
        assert_eq!(after, [other, status, united]);
        assert_eq!(merged(&after, "us", &pick), None);
    }
}
