//! Has the server judge an upgrade's changed objects before any is written, so that a rejected one
//! does not leave the release half upgraded.
//!
//! A dry run cannot see what the rest of the upgrade would have done first. Only a rejection that
//! cannot depend on that is believed; any other is left for the real write to confirm. So only
//! built-in kinds are tried: the upgrade, or an operator that it brings, may redefine any other.

use std::collections::HashSet;

use futures::future::join_all;
use serde_json::Value;

use super::Applier;
use crate::cluster::ApiError;
use crate::error::Result;
use crate::object::Object;

impl Applier<'_> {
    /// Fails on objects that the server is sure to reject. With `hooks_first`, returns instead
    /// those that a hook could still put right, as by deleting an object with an immutable field.
    pub async fn preflight<'o>(
        &self,
        objects: Vec<&'o Object>,
        hooks_first: bool,
    ) -> Result<Vec<&'o Object>> {
        let mut dry_runs = Vec::new();
        for object in &objects {
            dry_runs.push(self.dry_run(object));
        }
        let results = join_all(dry_runs).await;
        let (mut errors, mut doubtful) = (Vec::new(), Vec::new());
        for (object, result) in objects.into_iter().zip(results) {
            let Err(error) = result else { continue };
            let Some(answer) = error.api().filter(|answer| is_conclusive(answer)) else {
                continue;
            };
            if hooks_first && !is_malformed(answer) {
                doubtful.push(object);
            } else {
                errors.push(self.as_helm_words_it(object, error));
            }
        }
        self.gather(errors).map(|()| doubtful)
    }

    /// The objects worth a dry run.
    pub fn at_risk<'o>(&self, objects: &'o [Object], hooks_first: bool) -> Vec<&'o Object> {
        // What the upgrade's own webhooks and policies would fill in cannot be known yet.
        if objects
            .iter()
            .any(|object| object.address.resource.kind.starts_with("Mutating"))
        {
            return Vec::new();
        }
        let changed: Vec<&Object> = objects
            .iter()
            .filter(|object| self.original(object) != Some(&object.body))
            .collect();
        // If there is only one change, its own write is the check.
        if changed.len() == 1 && !hooks_first {
            return Vec::new();
        }
        let mut relabellings = HashSet::new();
        let mut chosen = Vec::new();
        for object in changed {
            // A new chart version often makes the same change to every object's labels, and no other.
            let relabelling = self
                .original(object)
                .and_then(|original| relabelling(original, &object.body));
            let skipped = !object.address.resource.is_built_in()
                || relabelling.is_some_and(|labels| !relabellings.insert(labels));
            if !skipped {
                chosen.push(object);
            }
        }
        chosen
    }
}

/// The labels that `after` adds or changes, if nothing but labels differs.
fn relabelling<'a>(before: &Value, after: &'a Value) -> Option<Vec<(&'a String, &'a Value)>> {
    let same_but = |before: &Value, after: &Value, exception: &str| {
        let (before, after) = (before.as_object()?, after.as_object()?);
        let same =
            |(key, value): (&String, &Value)| key == exception || before.get(key) == Some(value);
        (before.len() == after.len() && after.iter().all(same)).then_some(())
    };
    same_but(before, after, "metadata")?;
    same_but(&before["metadata"], &after["metadata"], "labels")?;
    let labels = after["metadata"]["labels"].as_object()?.iter();
    Some(
        labels
            .filter(|(key, value)| before["metadata"]["labels"][*key] != **value)
            .collect(),
    )
}

/// Whether the object does not even fit its kind's schema.
pub(crate) fn is_malformed(answer: &ApiError) -> bool {
    [
        "failed to create typed patch object",
        "cannot be handled as a",
        "cannot unmarshal",
        "strict decoding error",
    ]
    .iter()
    .any(|words| answer.message.contains(words))
}

fn is_conclusive(answer: &ApiError) -> bool {
    let depends_on_others = ["admission webhook", "AdmissionPolicy", "already allocated"];
    (answer.code == 422 || is_malformed(answer))
        && !depends_on_others
            .iter()
            .any(|words| answer.message.contains(words))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_change_of_labels_is_a_relabelling() {
        let object = |chart: &str, data: &str| json!({"metadata": {"labels": {"app": "a", "chart": chart}}, "data": data});
        let after = object("2", "x");
        assert_eq!(
            relabelling(&object("1", "x"), &after),
            Some(vec![(&"chart".to_owned(), &json!("2"))])
        );
        assert_eq!(relabelling(&object("1", "y"), &after), None);
        let mut annotated = object("1", "x");
        annotated["metadata"]["annotations"] = json!({"a": "b"});
        assert_eq!(relabelling(&annotated, &after), None);
    }
}
