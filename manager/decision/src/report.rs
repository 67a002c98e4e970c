//! What a change would do, as a plan's Secret stores it and the command line prints it.

use std::{collections::BTreeMap, fmt};

use pinnace_proto::{Effect, Outline, Verb};
use serde::{Deserialize, Serialize};

use crate::{ChartIdentity, approval::Change};

/// The key of a plan's Secret that holds the [`Report`].
pub const REPORT_KEY: &str = "plan.json";
/// A Secret holds 1 MiB, and the report goes in twice: as JSON and as text.
const STORED_BYTES: usize = 480 << 10;
/// Objects that a summary names.
const NAMED: usize = 5;

/// A change to a release.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default)]
pub struct Report {
    /// The ID that approves it; empty unless it is held.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub id: String,
    /// One line for people.
    pub summary: String,
    /// The objects that would change, then the hooks that would run.
    pub changes: Vec<Entry>,
}

/// What would happen to one object.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Entry {
    /// `create`, `update`, `delete` or, for a hook, `run`.
    pub action: String,
    /// Such as `apps/v1`.
    pub api_version: String,
    /// Such as `Deployment`.
    pub kind: String,
    /// Empty for a cluster-scoped object, and for a hook that names none.
    pub namespace: String,
    /// The object's name.
    pub name: String,
    /// When a hook runs, such as `pre-upgrade`.
    pub hook: String,
    /// A volume claim, namespace or CRD would be deleted.
    pub destructive: bool,
    /// The server refuses because a field cannot change.
    pub immutable: bool,
    /// Why the server refused the dry run.
    pub refusal: String,
    /// A unified diff, with secrets masked.
    pub diff: String,
    /// Keys that leave a Secret's `stringData`, but stay in the Secret.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub leftover_keys: Vec<String>,
}

impl From<Effect> for Entry {
    fn from(effect: Effect) -> Self {
        let action = match effect.verb() {
            Verb::Create => "create",
            Verb::Update => "update",
            Verb::Delete => "delete",
            Verb::Run => "run",
        };
        let object = effect.object.unwrap_or_default();
        let api_version = format!("{}/{}", object.group, object.version);
        Self {
            action: action.to_owned(),
            api_version: api_version.trim_start_matches('/').to_owned(),
            kind: object.kind,
            namespace: object.namespace,
            name: object.name,
            hook: effect.hook,
            destructive: effect.destructive,
            immutable: effect.immutable,
            refusal: effect.refusal,
            diff: effect.diff,
            leftover_keys: effect.leftover_keys,
        }
    }
}

impl Entry {
    /// Whether the object would be pruned or uninstalled.
    pub fn is_deletion(&self) -> bool {
        self.action == "delete"
    }

    /// As `Kind/namespace/name`.
    pub fn object(&self) -> String {
        let mut parts = vec![self.kind.as_str(), &self.namespace, &self.name];
        parts.retain(|part| !part.is_empty());
        parts.join("/")
    }

    /// The server's refusal and any leftover key, then the diff.
    pub fn body(&self) -> String {
        let refusal = self.refusal.lines().flat_map(|line| ["! ", line, "\n"]);
        let leftovers = (self.leftover_keys.iter()).flat_map(|key| {
            [
                "! the key ",
                key,
                " leaves stringData but stays in the Secret; remove it by hand if it should go\n",
            ]
        });
        refusal
            .chain(leftovers)
            .chain([self.diff.as_str()])
            .collect()
    }

    /// The action, the object and whatever deserves a second look.
    pub fn heading(&self) -> String {
        let hook = format!("{} hook", self.hook);
        let notes = [
            (!self.hook.is_empty(), hook.as_str()),
            (self.kind == "CustomResourceDefinition", "CRD"),
            (self.destructive, "DELETES DATA"),
            (self.immutable, "IMMUTABLE FIELD"),
            (!self.immutable && !self.refusal.is_empty(), "REFUSED"),
            (!self.leftover_keys.is_empty(), "LEFTOVER KEY"),
        ];
        let notes = notes.iter().filter(|(applies, _)| *applies);
        let start = format!("{} {}", self.action, self.object());
        notes.fold(start, |heading, (_, note)| format!("{heading} [{note}]"))
    }
}

impl Report {
    /// Sums up a runner's outline.
    pub fn new(change: Change, chart: &ChartIdentity, outline: Outline) -> Self {
        let changes: Vec<Entry> = outline.effects.into_iter().map(Entry::from).collect();
        let what = match change {
            Change::Install => format!("install {}@{}", chart.name, chart.version),
            Change::Upgrade => format!("upgrade to {}@{}", chart.name, chart.version),
            Change::Uninstall => "uninstall".to_owned(),
        };
        let mut counts = Vec::new();
        for action in ["create", "update", "delete", "run"] {
            let noun = if action == "run" { " hook(s)" } else { "" };
            match changes.iter().filter(|it| it.action == action).count() {
                0 => {}
                count => counts.push(format!("{count}{noun} to {action}")),
            }
        }
        if counts.is_empty() {
            counts.push("no object changes".to_owned());
        }
        let mut parts = vec![format!("{what} ({})", counts.join(", "))];
        let mut call_out = |label: &str, applies: fn(&Entry) -> bool| {
            let matching = changes.iter().filter(|entry| applies(entry));
            let mut names: Vec<_> = matching.map(Entry::object).collect();
            if names.len() > NAMED {
                let more = names.split_off(NAMED).len();
                names.push(format!("{more} more"));
            }
            if !names.is_empty() {
                parts.push(format!("{label} {}", names.join(", ")));
            }
        };
        call_out("deletes data in", |entry| entry.destructive);
        call_out("the server refuses", |entry| !entry.refusal.is_empty());
        call_out("a dropped key stays in", |entry| {
            !entry.leftover_keys.is_empty()
        });
        Self {
            id: String::new(),
            summary: parts.join("; "),
            changes,
        }
    }

    /// The summary, after the ID if there is one.
    pub fn conclusion(&self) -> String {
        match self.id.as_str() {
            "" => format!("Would {}", self.summary),
            id => format!("Plan {id}: {}", self.summary),
        }
    }

    /// Whether anything would be different. A hook that runs as it did before is no difference.
    pub fn differs(&self) -> bool {
        let differs = |entry: &Entry| entry.hook.is_empty() || !entry.diff.is_empty();
        self.changes.iter().any(differs)
    }

    /// The data of a plan's Secret. What does not fit is left out: diffs first, deletions last.
    pub fn into_data(mut self) -> BTreeMap<String, String> {
        const NOTE: &str = "... left out; `pinnace diff` shows it\n";
        let size = |entry: &Entry| serde_json::to_string(entry).map_or(0, |json| json.len() + 1);
        let mut total: usize = self.changes.iter().map(size).sum();
        for entry in self.changes.iter_mut().rev() {
            if total > STORED_BYTES && entry.diff.len() > NOTE.len() {
                total -= size(entry);
                NOTE.clone_into(&mut entry.diff);
                total += size(entry);
            }
        }
        if total > STORED_BYTES {
            (self.changes).sort_by_key(|entry| (!entry.destructive, !entry.is_deletion()));
            let mut used = 0;
            self.changes.retain(|entry| {
                used += size(entry);
                used <= STORED_BYTES
            });
            self.summary += "; too many objects to list them all";
        }
        let json = serde_json::to_string(&self).unwrap_or_default();
        BTreeMap::from([
            ("diff".to_owned(), self.to_string()),
            (REPORT_KEY.to_owned(), json),
            ("id".to_owned(), self.id),
        ])
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for entry in &self.changes {
            writeln!(out, "# {}\n{}", entry.heading(), entry.body())?;
        }
        writeln!(out, "{}", self.conclusion())
    }
}
