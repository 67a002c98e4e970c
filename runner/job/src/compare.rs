//! One object before and after, as a unified diff without the server's bookkeeping or Secret data.

use std::time::Duration;

use pinnace_format::yaml;
use serde_json::{Map, Value};
use similar::TextDiff;

const BOOKKEEPING: [&str; 6] = [
    "creationTimestamp",
    "generation",
    "managedFields",
    "resourceVersion",
    "selfLink",
    "uid",
];
/// Holds a copy of the object, a Secret's data included.
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
/// After this long the diff is still right, but no longer the shortest.
const PATIENCE: Duration = Duration::from_secs(1);

/// Empty if the two are alike.
pub fn diff(kind: &str, mut before: Option<Value>, mut after: Option<Value>) -> String {
    before.iter_mut().chain(&mut after).for_each(tidy);
    if before == after {
        return String::new();
    }
    if kind == "Secret" {
        let originals = (before.clone(), after.clone());
        mask(before.as_mut(), originals.1.as_ref(), "before");
        mask(after.as_mut(), originals.0.as_ref(), "after");
    }
    // Folded lines would hide a secret from the redactor.
    let [before, after] = [before, after].map(|side| {
        side.map_or_default(|object| {
            yaml::to_string_kustomized(&object).unwrap_or_else(|it| it.to_string())
        })
    });
    let mut configuration = TextDiff::configure();
    let lines = configuration
        .timeout(PATIENCE)
        .diff_lines(before.as_str(), after.as_str());
    lines.unified_diff().to_string()
}

fn tidy(object: &mut Value) {
    if let Some(fields) = object.as_object_mut() {
        fields.remove("status");
    }
    let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) else {
        return;
    };
    metadata.retain(|field, _| !BOOKKEEPING.contains(&field.as_str()));
    if let Some(Value::Object(annotations)) = metadata.get_mut("annotations") {
        annotations.remove(LAST_APPLIED);
    }
}

/// As kubectl does: a value that differs from the other side's says which side it is on.
fn mask(secret: Option<&mut Value>, other: Option<&Value>, side: &str) {
    let Some(secret) = secret else { return };
    for field in ["data", "stringData"] {
        let hide = |(key, value): (&String, &Value)| {
            let mask = match other.and_then(|other| other[field].get(key)) {
                Some(other) if other != value => format!("*** ({side})"),
                _ => "***".to_owned(),
            };
            (key.clone(), Value::from(mask))
        };
        if let Some(data) = secret.get_mut(field) {
            *data = match data.as_object() {
                Some(entries) => entries.iter().map(hide).collect::<Map<_, _>>().into(),
                None => "***".into(),
            };
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_servers_bookkeeping_is_no_difference() {
        let [before, after] = ["1", "2"].map(|version| {
            json!({"metadata": {"name": "a", "resourceVersion": version, "managedFields": [version]}, "status": version})
        });
        assert_eq!(diff("Pod", Some(before), Some(after)), "");
    }

    #[test]
    fn a_secret_shows_which_keys_change_and_no_value() {
        let before = json!({"metadata": {"annotations": {LAST_APPLIED: "hidden"}},
            "data": {"same": "hidden", "changed": "hidden1"}});
        let after =
            json!({"data": {"same": "hidden", "changed": "hidden2"}, "stringData": "hidden"});
        let text = diff("Secret", Some(before), Some(after));
        assert!(!text.contains("hidden"), "{text}");
        for line in [
            "-  changed: '*** (before)'",
            "+  changed: '*** (after)'",
            "   same: '***'",
        ] {
            assert!(text.lines().any(|shown| shown == line), "{text}");
        }
    }
}
