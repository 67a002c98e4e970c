//! Bounds the work of checking values. Through references, a small schema can ask for exponentially
//! many errors.
//!
//! The validator has no limit and cannot be stopped. So each subschema gets a keyword that counts,
//! and the check is unwound when the count is spent.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};

use jsonschema::{Keyword, ValidationError};
use serde_json::{Map, Value};

pub(super) const KEYWORD: &str = "pinnace:steps";

thread_local! {
    static STEPS_LEFT: Cell<usize> = const { Cell::new(usize::MAX) };
}

struct Spent;

/// The steps that applying one subschema takes, besides one for each member of the value.
pub(super) struct Steps(usize);

/// Adds the keyword to a subschema, unless it holds only scalars.
pub(super) fn attach(keywords: &mut Map<String, Value>) {
    if !keywords.values().any(|it| it.is_array() || it.is_object()) {
        return;
    }
    let lists = keywords.values().filter_map(Value::as_array);
    let steps = 1 + lists.map(Vec::len).sum::<usize>();
    keywords.insert(KEYWORD.to_owned(), steps.into());
}

/// The result of `check`, if it takes no more than `steps`.
pub(super) fn within<T>(steps: usize, check: impl FnOnce() -> T) -> Option<T> {
    STEPS_LEFT.set(steps);
    let outcome = panic::catch_unwind(AssertUnwindSafe(check));
    STEPS_LEFT.set(usize::MAX);
    match outcome {
        Err(payload) if !payload.is::<Spent>() => panic::resume_unwind(payload),
        outcome => outcome.ok(),
    }
}

impl Steps {
    pub fn new(count: &Value) -> Self {
        let count = count.as_u64().and_then(|count| count.try_into().ok());
        Self(count.unwrap_or(1))
    }
}

impl<'i> Keyword<'i> for Steps {
    fn validate(&self, value: &'i Value) -> Result<(), ValidationError<'i>> {
        self.is_valid(value);
        Ok(())
    }

    fn is_valid(&self, value: &'i Value) -> bool {
        let members = match value {
            Value::Array(items) => items.len(),
            Value::Object(entries) => entries.len(),
            _ => 0,
        };
        match STEPS_LEFT.get().checked_sub(self.0.saturating_add(members)) {
            Some(left) => STEPS_LEFT.set(left),
            None => panic::resume_unwind(Box::new(Spent)),
        }
        true
    }
}
