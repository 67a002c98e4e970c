//! What an install, upgrade or uninstall would do, object by object.
//!
//! The data of Secret objects is always masked here. The caller says what else to hide, and redacts
//! the secrets that it knows.

use std::collections::HashSet;

use pinnace_proto::plan::Change as Planned;
use pinnace_proto::{Effect, Failure, FailureKind, MAX_TEXT_BYTES, Outline, Plan, Verb};
use pinnace_release::{Change, Derived, Desired, Error, Preview, Session, Upgrade};
use serde_json::{Value, json};

use crate::{compare, failure, object_id, of_error, request};

/// How the API server words its refusal to change a field.
const IMMUTABLE: [&str; 5] = [
    "immutable",
    "updates to statefulset spec",
    "may not change",
    "cannot change",
    "may not be changed",
];
/// The diffs of one job's result, together.
const DIFF_BUDGET: usize = 1 << 20;

/// Previews the change. `desired` is what [`Plan::desired`] names, and `secrets` are the job's.
/// `tell` hears of further text that must be redacted.
pub async fn preview(
    session: &Session,
    plan: &Plan,
    desired: Option<Desired>,
    secrets: &[String],
    tell: &(dyn Fn(Vec<String>) + Sync),
) -> Result<Preview, Failure> {
    let preview = match (&plan.change, desired) {
        (Some(Planned::Install(install)), Some(desired)) => {
            let execution = request::execution(install.execution.as_ref())?;
            session.preview_install(desired, &execution).await
        }
        (Some(Planned::Upgrade(upgrade)), Some(desired)) => {
            let execution = request::execution(upgrade.execution.as_ref())?;
            let options = Upgrade {
                preserve_values: upgrade.preserve_values,
            };
            session.preview(desired, &execution, options).await
        }
        (Some(Planned::Uninstall(uninstall)), _) => {
            let execution = request::execution(uninstall.execution.as_ref())?;
            session
                .preview_uninstall(&execution, request::uninstall(uninstall))
                .await
        }
        _ => return Err(failure(FailureKind::Action, "the plan names no change")),
    };
    let preview = preview.map_err(of_error)?;
    if let Some(previous) = preview.previous.as_ref().filter(|_| !secrets.is_empty()) {
        let secrets = secrets.iter().map(String::as_str).collect();
        let (old, new) = (
            json!(*previous.release.config),
            json!(*preview.release.config),
        );
        let mut found = Vec::new();
        former_secrets(&old, &new, &secrets, &mut found);
        tell(found);
    }
    Ok(preview)
}

/// The effects of a preview, without what is `hidden`.
pub fn outline(Preview { changes, hooks, .. }: Preview, hidden: &Derived) -> Outline {
    let objects = changes
        .into_iter()
        .map(|change| effect(change, None, hidden));
    let hooks = hooks
        .into_iter()
        .map(|(event, change)| effect(change, json!(event).as_str(), hidden));
    let effects = objects.chain(hooks).flatten().collect();
    Outline { effects }
}

/// A Secret's last values are gone from the cluster, but not from the objects that they went
/// into. They are where its values are now, or where there is nothing any more.
fn former_secrets(old: &Value, new: &Value, secrets: &HashSet<&str>, found: &mut Vec<String>) {
    let text = |value: &Value| match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(number) => number.as_f64().map(pinnace_format::float::json),
        _ => None,
    };
    match old {
        Value::Object(fields) => {
            for (key, old) in fields {
                former_secrets(old, &new[key], secrets, found);
            }
        }
        Value::Array(items) => {
            for (index, old) in items.iter().enumerate() {
                former_secrets(old, &new[index], secrets, found);
            }
        }
        _ if old != new && text(new).is_none_or(|new| secrets.contains(new.as_str())) => {
            found.extend(text(old));
        }
        _ => {}
    }
}

/// Nothing for an object that stays as it is.
fn effect(mut change: Change, hook: Option<&str>, hidden: &Derived) -> Option<Effect> {
    let verb = match (&change.before, &change.after) {
        _ if hook.is_some() => Verb::Run,
        (_, None) => Verb::Delete,
        (None, Some(_)) => Verb::Create,
        (Some(_), Some(_)) => Verb::Update,
    };
    // A hook's object is deleted before the hook runs again.
    let destructive = matches!(verb, Verb::Delete | Verb::Run) && holds_data(&change);
    let whole_refusal = change.refusal.as_ref().map_or_default(Error::to_string);
    let immutable = IMMUTABLE.iter().any(|words| whole_refusal.contains(words));
    let refusal = hidden.hide(&mut change).unwrap_or_default();
    let diff = compare::diff(&change.id.kind, change.before, change.after);
    if verb == Verb::Update
        && diff.is_empty()
        && refusal.is_empty()
        && change.leftover_keys.is_empty()
    {
        return None;
    }
    Some(Effect {
        object: Some(object_id(change.id)),
        verb: verb.into(),
        hook: hook.unwrap_or_default().to_owned(),
        destructive,
        immutable,
        refusal,
        diff,
        leftover_keys: change.leftover_keys,
    })
}

/// Whether deleting the object deletes a volume claim, a namespace or a CRD.
fn holds_data(Change { id, before, .. }: &Change) -> bool {
    match (id.group.as_str(), id.kind.as_str()) {
        ("", "PersistentVolumeClaim" | "Namespace")
        | ("apiextensions.k8s.io", "CustomResourceDefinition") => true,
        ("apps", "StatefulSet") => before.as_ref().is_some_and(|set| {
            set["spec"]["persistentVolumeClaimRetentionPolicy"]["whenDeleted"] == "Delete"
        }),
        _ => false,
    }
}

/// Cuts the diffs to fit a job's result. Only whole lines go: half a secret is not recognised.
pub fn abridge(outline: &mut Outline) {
    const NOTE: &str = "... the rest is left out; `pinnace diff` shows it\n";
    let mut left = DIFF_BUDGET;
    for Effect { diff, .. } in &mut outline.effects {
        let room = left.min(MAX_TEXT_BYTES - NOTE.len());
        if diff.len() > room {
            let lines = diff[..diff.floor_char_boundary(room)].rfind('\n');
            diff.truncate(lines.map_or(0, |end| end + 1));
            diff.push_str(NOTE);
        }
        left = left.saturating_sub(diff.len());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn replaced_and_removed_values_may_have_been_secret() {
        let old = json!({"password": "old", "tag": "v1", "gone": ["token"], "same": "kept"});
        let new = json!({"password": "new", "tag": "v2", "same": "kept"});
        let mut found = Vec::new();
        former_secrets(&old, &new, &HashSet::from(["new"]), &mut found);
        assert_eq!(found, ["token", "old"]);
    }

    #[test]
    fn long_diffs_are_cut_between_lines() {
        let effect = Effect {
            diff: "+a line\n".repeat(10_000),
            ..Effect::default()
        };
        let effects = vec![effect; 100];
        let mut outline = Outline { effects };
        abridge(&mut outline);
        let diffs = outline.effects.iter().map(|effect| &effect.diff);
        assert!(diffs.clone().all(|diff| diff.len() <= MAX_TEXT_BYTES));
        assert!(diffs.clone().map(String::len).sum::<usize>() < DIFF_BUDGET + 10_000);
        let mut lines = diffs.flat_map(|diff| diff.lines());
        assert!(lines.all(|line| line == "+a line" || line.starts_with("... ")));
    }
}
