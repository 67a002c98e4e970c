//! Status conditions, kept as Flux keeps them.

use std::cmp::Reverse;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::is_default;

/// The release is as specified.
pub const READY: &str = "Ready";
/// Work is under way or will be retried. Evicts [`STALLED`].
pub const RECONCILING: &str = "Reconciling";
/// Nothing more will be tried until an input changes. Evicts [`RECONCILING`].
pub const STALLED: &str = "Stalled";
/// The outcome of the last install, upgrade or uninstall.
pub const RELEASED: &str = "Released";
/// The outcome of the last Helm test.
pub const TEST_SUCCESS: &str = "TestSuccess";
/// The outcome of the last rollback or remediating uninstall.
pub const REMEDIATED: &str = "Remediated";
/// The cluster differs from the manifest.
pub const DRIFTED: &str = "Drifted";
/// False while a change is held for approval.
pub const APPROVED: &str = "Approved";
/// The plan that [`APPROVED`] is about. Its message is the ID, and its reason the approval mode.
pub const PLAN: &str = "Plan";
/// The release's job: true once a runner has it, false while it is queued. Its reason is the
/// action, and its message the runner.
pub const JOB: &str = "Job";
/// A forced release or a remediation is due and has yet to finish.
pub const DEFERRED: &str = "Deferred";
/// The outcome of the check that [`CHECK`](crate::names::CHECK) asks for.
pub const CHECKED: &str = "Checked";
/// The reason of [`CHECKED`] when a runner works, but its account may not read Helm's storage.
pub const FORBIDDEN: &str = "Forbidden";

/// The CRD's limit on a message.
const MAX_MESSAGE: usize = 32_768;

/// Whether a condition holds.
#[derive(Clone, Copy, Debug, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
pub enum Truth {
    /// It holds.
    True,
    /// It does not hold.
    False,
    /// It is being worked out.
    Unknown,
}

/// One aspect of an object's state.
#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    /// The aspect, such as Ready.
    #[serde(rename = "type")]
    pub kind: String,
    /// Whether it holds.
    pub status: Truth,
    /// The cause, as one word.
    pub reason: String,
    /// The cause, for people.
    #[schemars(length(max = MAX_MESSAGE))]
    pub message: String,
    /// The generation that this was judged for.
    #[serde(default, skip_serializing_if = "is_default")]
    pub observed_generation: i64,
    /// When the status, reason or message last changed.
    pub last_transition_time: Time,
}

/// When, and for which generation, a condition is set.
#[derive(Clone, Copy, Debug)]
pub struct Stamp {
    /// The object's generation.
    pub generation: i64,
    /// The time.
    pub now: Timestamp,
}

/// An object's conditions: Stalled, Reconciling and Ready first, then the newest.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(transparent)]
pub struct Conditions(Vec<Condition>);

impl Conditions {
    /// The condition of this type.
    pub fn get(&self, kind: &str) -> Option<&Condition> {
        self.0.iter().find(|condition| condition.kind == kind)
    }

    /// Whether the condition is present with this status.
    pub fn is(&self, kind: &str, status: Truth) -> bool {
        self.get(kind)
            .is_some_and(|condition| condition.status == status)
    }

    /// The condition's reason, or nothing.
    pub fn reason(&self, kind: &str) -> &str {
        self.get(kind).map_or("", |condition| &condition.reason)
    }

    /// The condition's message, or nothing.
    pub fn message(&self, kind: &str) -> &str {
        self.get(kind).map_or("", |condition| &condition.message)
    }

    /// Sets a condition. Its time moves only if its status, reason or message does.
    pub fn set(&mut self, kind: &str, status: Truth, reason: &str, message: &str, stamp: Stamp) {
        let message = shorten(message, MAX_MESSAGE);
        let last_transition_time = match self.get(kind) {
            Some(old) if old.status == status && old.reason == reason && old.message == message => {
                old.last_transition_time.clone()
            }
            _ => Time(Timestamp::from_second(stamp.now.as_second()).unwrap_or(stamp.now)),
        };
        self.remove(kind);
        match kind {
            RECONCILING => self.remove(STALLED),
            STALLED => self.remove(RECONCILING),
            _ => {}
        }
        self.0.push(Condition {
            kind: kind.to_owned(),
            status,
            reason: reason.to_owned(),
            message,
            observed_generation: stamp.generation,
            last_transition_time,
        });
        self.0.sort_by(|a, b| order(a).cmp(&order(b)));
    }

    /// Removes the condition of this type.
    pub fn remove(&mut self, kind: &str) {
        self.0.retain(|condition| condition.kind != kind);
    }
}

fn order(condition: &Condition) -> (usize, Reverse<i64>, &str) {
    let leading = [STALLED, RECONCILING, READY];
    let rank = leading.iter().position(|kind| *kind == condition.kind);
    (
        rank.unwrap_or(leading.len()),
        Reverse(condition.observed_generation),
        &condition.kind,
    )
}

/// Cuts a message to at most `limit` bytes, marking the cut.
pub fn shorten(message: &str, limit: usize) -> String {
    if message.len() <= limit {
        return message.to_owned();
    }
    format!(
        "{}...",
        &message[..message.floor_char_boundary(limit.saturating_sub(3))]
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stamp(generation: i64, second: i64) -> Stamp {
        Stamp {
            generation,
            now: Timestamp::from_second(second).unwrap(),
        }
    }

    #[test]
    fn time_moves_only_with_the_state() {
        let mut conditions = Conditions::default();
        conditions.set(READY, Truth::True, "A", "m", stamp(1, 10));
        conditions.set(READY, Truth::True, "A", "m", stamp(2, 20));
        let ready = conditions.get(READY).unwrap();
        assert_eq!(
            (
                ready.observed_generation,
                ready.last_transition_time.0.as_second()
            ),
            (2, 10)
        );

        conditions.set(READY, Truth::True, "A", "other", stamp(2, 30));
        assert_eq!(
            conditions
                .get(READY)
                .unwrap()
                .last_transition_time
                .0
                .as_second(),
            30
        );
    }

    #[test]
    fn stalled_and_reconciling_evict_each_other() {
        let mut conditions = Conditions::default();
        conditions.set(RECONCILING, Truth::True, "A", "", stamp(1, 0));
        conditions.set(STALLED, Truth::True, "B", "", stamp(1, 0));
        assert!(conditions.get(RECONCILING).is_none());
        conditions.set(RECONCILING, Truth::True, "A", "", stamp(1, 0));
        assert!(conditions.get(STALLED).is_none());
    }

    #[test]
    fn a_long_message_is_cut_between_characters() {
        assert_eq!(shorten("ééééé", 8), "éé...");
        assert_eq!(shorten("éééé", 8), "éééé");
    }
}
