//! Bounds on what a render may consume, and the running account of them.

use pinnace_format::MAX_DEPTH;

use crate::value::Value;

/// Copying or scanning this many bytes counts as one step.
const BYTES_PER_STEP: usize = 64;

/// What one render may consume. The defaults are far above what real charts need.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The longest string, and the most output of all files together.
    pub text_bytes: usize,
    /// The longest list.
    pub list_items: usize,
    /// Evaluation work. A call, a block, a turn of a loop and 64 bytes of data are a step each.
    pub steps: u64,
    /// How deep blocks, parentheses and includes may nest while running, all counted together.
    pub nesting: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            text_bytes: 128 << 20,
            list_items: 10_000_000,
            steps: 50_000_000,
            nesting: 50_000,
        }
    }
}

/// Runs one level of a recursion whose depth the input decides, on a new stack segment if need be.
///
/// The margin leaves room for the functions that recurse through a value up to [`MAX_DEPTH`].
#[inline]
pub(crate) fn with_stack<R>(level: impl FnOnce() -> R) -> R {
    const MARGIN: usize = if cfg!(debug_assertions) {
        4 << 20
    } else {
        1 << 20
    };
    stacker::maybe_grow(MARGIN, 8 * MARGIN, level)
}

/// Like [`with_stack`], for a recursion that calls nothing deep.
#[inline]
pub(crate) fn with_small_stack<R>(level: impl FnOnce() -> R) -> R {
    stacker::maybe_grow(64 << 10, 2 << 20, level)
}

pub(crate) struct Budget {
    pub limits: Limits,
    steps_left: u64,
}

impl Budget {
    pub fn new(limits: Limits) -> Self {
        Self {
            limits,
            steps_left: limits.steps,
        }
    }

    #[inline]
    pub fn spend(&mut self, steps: usize) -> Result<(), String> {
        self.steps_left = self
            .steps_left
            .checked_sub(steps as u64)
            .ok_or_else(|| self.exhausted())?;
        Ok(())
    }

    #[cold]
    fn exhausted(&self) -> String {
        format!(
            "rendering takes more than the limit of {} evaluation steps",
            self.limits.steps
        )
    }

    #[inline]
    pub fn spend_bytes(&mut self, bytes: usize) -> Result<(), String> {
        self.spend(bytes / BYTES_PER_STEP)
    }

    pub fn spend_items(&mut self, items: usize) -> Result<(), String> {
        self.spend_bytes(items.saturating_mul(size_of::<Value>()))
    }

    /// Refuses a string of this length. Call it before building one that may dwarf its inputs.
    #[inline]
    pub fn allow_text(&self, bytes: usize) -> Result<(), String> {
        let limit = self.limits.text_bytes;
        if bytes > limit {
            Err(too_large("text", limit, "bytes"))
        } else {
            Ok(())
        }
    }

    pub fn allow_list(&self, items: usize) -> Result<(), String> {
        let limit = self.limits.list_items;
        if items > limit {
            Err(too_large("list", limit, "items"))
        } else {
            Ok(())
        }
    }

    /// Pays for a function's result, unless it is something that already existed.
    #[inline]
    pub fn admit(&mut self, result: &Value) -> Result<(), String> {
        match result {
            Value::String(text) if text.is_sole_owner() => {
                self.allow_text(text.len())?;
                self.spend_bytes(text.len())
            }
            Value::List(list) if list.is_sole_owner() => {
                self.allow_list(list.len())?;
                self.spend_items(list.len())
            }
            Value::Map(map) if map.is_sole_owner() => self.spend(map.len() + 8),
            _ => Ok(()),
        }
    }

    /// Pays for a walk through all of `value`, and returns roughly the length of its printed form.
    ///
    /// Sharing lets a small value be endless or immense when unfolded. Once this succeeds, plain
    /// recursion through the value is safe.
    #[inline]
    pub fn weigh(&mut self, value: &Value) -> Result<usize, String> {
        if let Value::String(text) = value {
            return self.spend_bytes(text.len()).map(|()| text.len());
        }
        let mut bytes = 0;
        self.weigh_at(value, 0, &mut bytes)?;
        self.spend_bytes(bytes)?;
        Ok(bytes)
    }

    fn weigh_at(&mut self, value: &Value, depth: usize, bytes: &mut usize) -> Result<(), String> {
        self.descend(depth)?;
        *bytes += 2 + value.as_bytes().len();
        self.allow_text(*bytes)?;
        match value {
            Value::List(list) => list
                .iter()
                .try_for_each(|item| self.weigh_at(item, depth + 1, bytes)),
            Value::Map(map) => map.read().iter().try_for_each(|(key, item)| {
                *bytes += key.len();
                self.weigh_at(item, depth + 1, bytes)
            }),
            Value::Object(object) => object
                .contents()
                .map_or(Ok(()), |all| self.weigh_at(&all, depth, bytes)),
            _ => Ok(()),
        }
    }

    /// Pays for a visit to one part of a value, `depth` levels into it.
    #[inline]
    pub fn descend(&mut self, depth: usize) -> Result<(), String> {
        if depth > MAX_DEPTH {
            return Err(format!(
                "value contains itself or nests deeper than the limit of {MAX_DEPTH} levels"
            ));
        }
        self.spend(1)
    }
}

#[cold]
fn too_large(what: &str, limit: usize, unit: &str) -> String {
    format!("{what} is longer than the limit of {limit} {unit}")
}
