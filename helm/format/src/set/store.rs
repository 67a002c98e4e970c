//! Writes a value at a path, making the maps and lists on the way.

use serde_json::Value;

use super::Problem;
use super::scan::{MAX_INDEX, Step};
use crate::values::Values;

/// The nulls that one line may add before the items it sets: `a[65536]=x` alone costs megabytes.
pub(super) const MAX_PADDING: usize = 4 * MAX_INDEX;

#[derive(Default)]
pub(super) struct Store {
    padding: usize,
}

impl Store {
    /// `cut_short` says that the line ended where Helm expected more. It then changes list items
    /// that exist and adds none, so `a[0].b=` alone gives `a: []`.
    pub fn put(
        &mut self,
        map: &mut Values,
        steps: &[Step],
        value: Option<Value>,
        cut_short: bool,
    ) -> Result<(), Problem> {
        let [Step::Name(name), rest @ ..] = steps else {
            return Ok(());
        };
        let mut fresh = match rest.first() {
            None => {
                map.extend(
                    value
                        .filter(|_| !name.is_empty())
                        .map(|value| (name.clone(), value)),
                );
                return Ok(());
            }
            Some(step) => container_for(step),
        };
        let is_new = !map.contains_key(name);
        let child = map.get_mut(name).unwrap_or(&mut fresh);
        self.descend(child, rest, value, cut_short)?;
        let is_empty = child.as_object().is_some_and(Values::is_empty);
        if is_empty && !cut_short {
            return Err(Problem::NoValue);
        }
        if is_new && !is_empty && !name.is_empty() {
            map.insert(name.clone(), fresh);
        }
        Ok(())
    }

    fn descend(
        &mut self,
        parent: &mut Value,
        steps: &[Step],
        value: Option<Value>,
        cut_short: bool,
    ) -> Result<(), Problem> {
        let [Step::Index(index), rest @ ..] = steps else {
            let map = parent.as_object_mut().ok_or(Problem::NotAMap)?;
            return self.put(map, steps, value, cut_short);
        };
        let list = parent.as_array_mut().ok_or(Problem::NotAList)?;
        let item = match (rest.first(), list.get_mut(*index)) {
            (None, _) => value,
            (Some(next), Some(item)) => {
                if item.is_null() || (matches!(next, Step::Name(_)) && !item.is_object()) {
                    *item = container_for(next);
                }
                return self.descend(item, rest, value, cut_short);
            }
            (Some(next), None) => {
                let mut item = container_for(next);
                self.descend(&mut item, rest, value, cut_short)?;
                (!cut_short).then_some(item)
            }
        };
        if let Some(item) = item {
            self.padding += index.saturating_sub(list.len());
            if self.padding > MAX_PADDING {
                return Err(Problem::TooSparse);
            }
            list.resize(list.len().max(index + 1), Value::Null);
            list[*index] = item;
        }
        Ok(())
    }
}

fn container_for(step: &Step) -> Value {
    match step {
        Step::Name(_) => Value::Object(Values::new()),
        Step::Index(_) => Value::Array(Vec::new()),
    }
}
