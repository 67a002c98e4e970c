//! Tells from a read that writing a CRD would change nothing.
//!
//! To apply a large CRD costs the server more than the rest of an upgrade, even when nothing
//! changes, and to read it costs little. In doubt the answer is "changed".

use serde_json::{Value, json};

use crate::fields::text;

pub(crate) fn is_unchanged_crd(wanted: &Value, live: &Value) -> bool {
    let stored = |field: &str| &live["metadata"][field];
    let same_metadata = ["labels", "annotations"]
        .iter()
        .all(|field| wanted["metadata"][*field] == *stored(field))
        && fields(&wanted["metadata"])
            .all(|(field, value)| value.is_null() || value == stored(field))
        && stored("deletionTimestamp").is_null();
    let (wanted, live) = (&wanted["spec"], &live["spec"]);
    same_metadata
        && fields(wanted)
            .chain(fields(live))
            .all(|(field, _)| match field.as_str() {
                "names" => with_default_names(&wanted[field]) == live[field],
                "conversion" if wanted[field].is_null() => {
                    live[field] == json!({"strategy": "None"})
                }
                "preserveUnknownFields" => (wanted[field] == true) == (live[field] == true),
                _ => wanted[field] == live[field],
            })
}

fn fields(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

fn with_default_names(names: &Value) -> Value {
    let kind = text(&names["kind"]);
    let mut defaulted = json!({"listKind": format!("{kind}List"), "singular": kind.to_lowercase()});
    json_patch::merge(&mut defaulted, names);
    defaulted
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_servers_defaults_may_differ() {
        let wanted = json!({"metadata": {"name": "w", "creationTimestamp": null, "labels": {"a": "b"}},
            "spec": {"names": {"kind": "Widget"}, "preserveUnknownFields": false, "versions": [{"name": "v1"}]}});
        let live = json!({"metadata": {"name": "w", "uid": "1", "labels": {"a": "b"}},
            "spec": {"names": {"kind": "Widget", "listKind": "WidgetList", "singular": "widget"},
                "conversion": {"strategy": "None"}, "versions": [{"name": "v1"}]}});
        assert!(is_unchanged_crd(&wanted, &live));
        for change in [
            json!({"metadata": {"labels": null}}),
            json!({"metadata": {"finalizers": ["x"]}, "spec": {"scope": "Cluster"}}),
            json!({"spec": {"names": {"shortNames": ["w"]}}}),
            json!({"spec": {"conversion": {"strategy": "Webhook"}}}),
            json!({"spec": {"versions": [{"name": "v1", "default": false}]}}),
        ] {
            let [changed_wanted, changed_live] = [&wanted, &live].map(|crd| {
                let mut crd = crd.clone();
                json_patch::merge(&mut crd, &change);
                crd
            });
            assert!(!is_unchanged_crd(&changed_wanted, &live), "{change}");
            assert!(!is_unchanged_crd(&wanted, &changed_live), "{change}");
        }
    }
}
