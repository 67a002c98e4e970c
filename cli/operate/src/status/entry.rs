//! What a HelmRelease's status says, reduced to what an operator asks.

use std::collections::HashMap;

use anyhow::Result;
use kube::api::{DynamicObject, ListParams};
use kube::{Api, ResourceExt};
use pinnace_api::activity::Activity;
use pinnace_api::conditions::{
    APPROVED, Conditions, READY, RELEASED, REMEDIATED, STALLED, TEST_SUCCESS, Truth,
};
use pinnace_api::details::Details;
use serde::{Deserialize, Serialize};
use serde_json::Value;

const PAGE: u32 = 500;
const AWAITS_RELEASE: &str = "DependencyNotReady";
const AWAITS_SOURCE: &str = "SourceNotReady";

/// Where a release stands, in one word.
#[derive(Clone, Copy, Debug, Eq, PartialEq, Serialize)]
pub enum State {
    Ready,
    /// Its spec has not been looked at yet.
    Pending,
    /// Its job has no runner yet.
    Queued,
    Running,
    /// For a dependency or a source.
    Waiting,
    /// For approval.
    Held,
    Failed,
    Stalled,
    Suspended,
    Deleting,
    Gone,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    pub namespace: String,
    pub name: String,
    pub state: State,
    pub reason: String,
    pub message: String,
    /// What the conditions leave out because it may quote a value. Read only for a single release.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub details: Vec<String>,
    #[serde(skip)]
    conditions: Conditions,
    /// Of the newest Helm record.
    pub revision: Option<u64>,
    pub chart: Option<String>,
    /// Of the job that is queued or running.
    pub action: Option<String>,
    pub runner: Option<String>,
    /// What further objects of the job wait for.
    pub objects: Vec<String>,
    /// The releases that keep this one waiting.
    pub blocked_by: Vec<String>,
    /// Those of them that a `readyExpr` judges.
    #[serde(skip)]
    judged_by_expression: Vec<String>,
    /// It waits in a cycle of dependencies, or behind one.
    #[serde(skip)]
    pub deadlocked: bool,
    /// The releases that this one keeps waiting.
    pub blocks: Vec<String>,
    /// Whether a change awaits approval, whatever else the release is doing.
    #[serde(skip)]
    pub held: bool,
    #[serde(skip)]
    ready: bool,
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

impl Entry {
    /// A Ready release may have a failed test that is ignored.
    pub fn tells_of_a_failure(&self) -> bool {
        !self.ready || self.conditions.is(TEST_SUCCESS, Truth::False)
    }

    /// Adds the details of the failures that its conditions still tell of.
    pub fn add_details(&mut self, mut all: Vec<Details>) {
        // An older job's failure may read the same. A log starts with its time.
        all.sort_by(|a, b| (&a.summary, &b.log_start).cmp(&(&b.summary, &a.log_start)));
        all.dedup_by(|older, newer| older.summary == newer.summary);
        let is_told = |details: &Details| {
            let mut outcomes = [RELEASED, TEST_SUCCESS, REMEDIATED, READY].iter();
            !details.summary.is_empty()
                && outcomes.any(|kind| self.conditions.message(kind).ends_with(&details.summary))
        };
        self.details = all.into_iter().filter(is_told).map(|it| it.text).collect();
    }

    /// Reads any version of the API. Tenants may edit a status, so no shape is an error.
    pub fn of(object: &DynamicObject) -> Self {
        let (spec, status) = (&object.data["spec"], &object.data["status"]);
        let namespace = object.namespace().unwrap_or_default();
        let conditions = Conditions::deserialize(&status["conditions"]).unwrap_or_default();
        let activity = Activity::of(&conditions);
        let ready = conditions.is(READY, Truth::True)
            && status["observedGeneration"].as_i64() == object.metadata.generation;
        let held = conditions.is(APPROVED, Truth::False);
        let state = match &activity {
            Some(job) if job.runner.is_some() => State::Running,
            _ if spec["suspend"] == true => State::Suspended,
            Some(job) if job.queued => State::Queued,
            Some(_) => State::Running,
            None if held => State::Held,
            None if object.metadata.deletion_timestamp.is_some() => State::Deleting,
            None if ready => State::Ready,
            None if conditions.is(STALLED, Truth::True) => State::Stalled,
            None if !conditions.is(READY, Truth::False) => State::Pending,
            None if [AWAITS_RELEASE, AWAITS_SOURCE].contains(&conditions.reason(READY)) => {
                State::Waiting
            }
            None => State::Failed,
        };
        let activity = activity.as_ref().filter(|_| state != State::Suspended);
        let cause = if state == State::Held {
            APPROVED
        } else {
            READY
        };
        let dependencies = spec["dependsOn"].as_array().into_iter().flatten();
        let key_of = |dependency: &Value| {
            let home = dependency["namespace"].as_str().filter(|it| !it.is_empty());
            let name = text(&dependency["name"]);
            format!("{}/{name}", home.unwrap_or(&namespace))
        };
        let awaits = state == State::Waiting && conditions.reason(READY) == AWAITS_RELEASE;
        let dependencies = dependencies.filter(|_| awaits);
        let with_expression =
            (dependencies.clone()).filter(|it| !text(&it["readyExpr"]).is_empty());
        let history = status["history"].as_array().into_iter().flatten();
        let latest = history.max_by_key(|snapshot| snapshot["version"].as_u64());
        Self {
            blocked_by: dependencies.map(key_of).collect(),
            judged_by_expression: with_expression.map(key_of).collect(),
            deadlocked: false,
            blocks: Vec::new(),
            details: Vec::new(),
            conditions: conditions.clone(),
            name: object.name_any(),
            namespace,
            state,
            reason: conditions.reason(cause).to_owned(),
            message: (activity.map_or(conditions.message(cause), |job| job.brief().detail)).into(),
            revision: latest.and_then(|latest| latest["version"].as_u64()),
            chart: latest
                .map(|it| format!("{}@{}", text(&it["chartName"]), text(&it["chartVersion"]))),
            action: activity.map(|job| job.action.clone()),
            runner: activity.and_then(|job| job.runner).map(str::to_owned),
            objects: (activity.into_iter().flat_map(Activity::objects))
                .map(str::to_owned)
                .collect(),
            held,
            ready,
        }
    }

    pub fn key(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }
}

/// Lists releases in pages, and relates them.
pub async fn read_all(releases: &Api<DynamicObject>, which: &ListParams) -> Result<Vec<Entry>> {
    let (mut entries, mut page) = (Vec::new(), which.clone().limit(PAGE));
    loop {
        let list = releases.list(&page).await?;
        entries.extend(list.iter().map(Entry::of));
        page.continue_token = list.metadata.continue_.filter(|token| !token.is_empty());
        if page.continue_token.is_none() {
            return Ok(relate(entries));
        }
    }
}

/// Works out what blocks what. A dependency that is not among the entries counts as blocking.
pub fn relate(mut entries: Vec<Entry>) -> Vec<Entry> {
    entries.sort_by(|a, b| (&a.namespace, &a.name).cmp(&(&b.namespace, &b.name)));
    let places: HashMap<_, _> = entries.iter().map(Entry::key).zip(0_usize..).collect();
    for place in 0..entries.len() {
        let mut blockers = std::mem::take(&mut entries[place].blocked_by);
        blockers.retain(|key| places.get(key).is_none_or(|other| !entries[*other].ready));
        // A readyExpr may find fault with a Ready release.
        if blockers.is_empty() {
            blockers.clone_from(&entries[place].judged_by_expression);
        }
        let key = entries[place].key();
        for other in blockers.iter().filter_map(|key| places.get(key)) {
            entries[*other].blocks.push(key.clone());
        }
        entries[place].blocked_by = blockers;
    }
    mark_deadlocks(&mut entries, &places);
    entries
}

/// Lets each release go on once all that block it have. Those that are left never can.
fn mark_deadlocks(entries: &mut [Entry], places: &HashMap<String, usize>) {
    let is_listed = |key: &&String| places.contains_key(*key);
    let mut blockers: Vec<_> = (entries.iter())
        .map(|entry| entry.blocked_by.iter().filter(is_listed).count())
        .collect();
    let mut free: Vec<_> = (0..entries.len()).filter(|it| blockers[*it] == 0).collect();
    while let Some(place) = free.pop() {
        for &waiting in entries[place]
            .blocks
            .iter()
            .filter_map(|key| places.get(key))
        {
            blockers[waiting] -= 1;
            free.extend((blockers[waiting] == 0).then_some(waiting));
        }
    }
    for (entry, left) in entries.iter_mut().zip(blockers) {
        entry.deadlocked = left > 0;
    }
}

/// The entries that are new or differ, then those that have gone.
pub fn changes(before: &[Entry], now: &[Entry]) -> Vec<Entry> {
    let mut old: HashMap<_, _> = before.iter().map(|entry| (entry.key(), entry)).collect();
    let differing = (now.iter()).filter(|entry| old.remove(&entry.key()) != Some(*entry));
    let mut changes: Vec<_> = differing.cloned().collect();
    changes.extend(old.into_values().map(|entry| Entry {
        state: State::Gone,
        action: None,
        runner: None,
        message: String::new(),
        ..entry.clone()
    }));
    changes
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn entry(name: &str, spec: &Value, conditions: &[[&str; 4]]) -> Entry {
        let condition = |[kind, status, reason, message]: &[&str; 4]| {
            json!({"type": kind, "status": status, "reason": reason, "message": message,
                "lastTransitionTime": "2020-01-01T00:00:00Z"})
        };
        let conditions: Vec<_> = conditions.iter().map(condition).collect();
        let object = json!({
            "metadata": {"name": name, "namespace": "a", "generation": 1},
            "spec": spec, "status": {"observedGeneration": 1, "conditions": conditions},
        });
        Entry::of(&serde_json::from_value(object).unwrap())
    }

    #[test]
    fn each_status_has_its_word() {
        for (condition, state) in [
            (["Ready", "True", "", ""], State::Ready),
            (["Ready", "Unknown", "", ""], State::Pending),
            (["Ready", "False", "UpgradeFailed", ""], State::Failed),
            (["Ready", "False", "SourceNotReady", ""], State::Waiting),
            (["Stalled", "True", "", ""], State::Stalled),
            (["Approved", "False", "", ""], State::Held),
        ] {
            let found = entry("x", &json!({}), &[condition]).state;
            assert_eq!(found, state, "{condition:?}");
        }
        for (truth, state) in [("False", State::Queued), ("True", State::Running)] {
            let job = [
                ["Reconciling", "True", "", ""],
                ["Job", truth, "Install", ""],
            ];
            assert_eq!(entry("x", &json!({}), &job).state, state);
        }
    }

    #[test]
    fn a_cycle_deadlocks_its_members_and_a_chain_does_not() {
        let waits = |name, other: &str| {
            let needs = json!({"dependsOn": [{"name": other}]});
            entry(name, &needs, &[["Ready", "False", AWAITS_RELEASE, ""]])
        };
        let pairs = [("a", "b"), ("b", "a"), ("c", "d"), ("d", "absent")];
        let entries = relate(pairs.map(|(name, other)| waits(name, other)).into());
        let deadlocked: Vec<_> = entries.iter().map(|entry| entry.deadlocked).collect();
        assert_eq!(deadlocked, [true, true, false, false]);
    }

    #[test]
    fn only_dependencies_that_are_not_ready_block() {
        let needs = json!({"dependsOn": [
            {"name": "up"}, {"name": "down"}, {"name": "far", "namespace": "b"},
        ]});
        let [app, down, up] = &relate(vec![
            entry("up", &json!({}), &[["Ready", "True", "", ""]]),
            entry("down", &json!({}), &[]),
            entry("app", &needs, &[["Ready", "False", AWAITS_RELEASE, ""]]),
        ])[..] else {
            unreachable!("three went in");
        };
        assert_eq!(app.blocked_by, ["a/down", "b/far"]);
        assert_eq!(down.blocks, ["a/app"]);
        assert_eq!(up.blocks, [] as [String; 0]);
    }

    #[test]
    fn of_failures_that_read_the_same_only_the_newest_has_its_details_shown() {
        let mut failed = entry(
            "a",
            &json!({}),
            &[["Ready", "False", "UpgradeFailed", "failed: same"]],
        );
        let details = |summary: &str, log_start: &str| Details {
            summary: summary.into(),
            log_start: log_start.into(),
            text: log_start.into(),
        };
        failed.add_details(vec![
            details("same", "2025"),
            details("same", "2026"),
            details("other", "2027"),
        ]);
        assert_eq!(failed.details, ["2026"]);
    }
}
