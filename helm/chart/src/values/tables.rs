//! The maps that coalescing works on.
//!
//! Helm copies whole trees of values many times and shares a few maps between charts, and charts
//! can see that sharing: a subchart's default for `global.a.b.c` reaches its parent. So a table
//! here has an identity, like a Go map, while a copy costs nothing until someone looks inside.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::{RenderError, Values, limits};

/// Names one map in a [`Tables`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Table(usize);

#[derive(Clone, Copy)]
pub(crate) enum Item<'a> {
    Table(Table),
    /// Anything but a map.
    Leaf(&'a Value),
}

pub(super) type Entries<'a> = BTreeMap<&'a str, Item<'a>>;

#[derive(Default)]
pub(crate) struct Tables<'a> {
    states: Vec<State<'a>>,
    items_copied: usize,
}

enum State<'a> {
    Copy { of: Original<'a>, drops_nulls: bool },
    Open(Entries<'a>),
}

#[derive(Clone, Copy)]
enum Original<'a> {
    Loaded(&'a Values),
    /// Always open.
    Table(Table),
}

impl Item<'_> {
    pub fn is_null(self) -> bool {
        matches!(self, Item::Leaf(Value::Null))
    }

    pub fn table(self) -> Option<Table> {
        match self {
            Item::Table(table) => Some(table),
            Item::Leaf(_) => None,
        }
    }
}

impl<'a> Tables<'a> {
    pub fn load(&mut self, values: &'a Values) -> Table {
        self.add(State::Copy {
            of: Original::Loaded(values),
            drops_nulls: false,
        })
    }

    pub fn create(&mut self, entries: impl IntoIterator<Item = (&'a str, Item<'a>)>) -> Table {
        self.add(State::Open(entries.into_iter().collect()))
    }

    /// A deep copy. Neither `table` nor anything in it may be changed afterwards.
    pub fn copy(&mut self, table: Table) -> Table {
        self.copy_dropping(table, false)
    }

    /// Like `copy`, and if `nulls` is set, without null entries at any depth.
    pub(super) fn copy_dropping(&mut self, table: Table, nulls: bool) -> Table {
        self.add(match self.states[table.0] {
            State::Copy { of, drops_nulls } => State::Copy {
                of,
                drops_nulls: drops_nulls || nulls,
            },
            State::Open(_) => State::Copy {
                of: Original::Table(table),
                drops_nulls: nulls,
            },
        })
    }

    pub fn get(&mut self, table: Table, key: &str) -> Result<Option<Item<'a>>, RenderError> {
        Ok(self.open(table)?.get(key).copied())
    }

    /// The item at a path with dots between its keys.
    pub fn find(&mut self, table: Table, path: &str) -> Result<Option<Item<'a>>, RenderError> {
        let mut found = Some(Item::Table(table));
        for key in path.split('.') {
            let Some(Item::Table(parent)) = found else {
                return Ok(None);
            };
            found = self.get(parent, key)?;
        }
        Ok(found)
    }

    /// The entries as they are now, for walking while other tables change.
    pub(super) fn snapshot(
        &mut self,
        table: Table,
    ) -> Result<Vec<(&'a str, Item<'a>)>, RenderError> {
        let entries: Vec<_> = self
            .open(table)?
            .iter()
            .map(|(key, item)| (*key, *item))
            .collect();
        self.count(entries.len())?;
        Ok(entries)
    }

    pub(super) fn open(&mut self, table: Table) -> Result<&mut Entries<'a>, RenderError> {
        if let State::Copy { of, drops_nulls } = self.states[table.0] {
            let entries = self.copy_level(of, drops_nulls)?;
            self.states[table.0] = State::Open(entries);
        }
        match &mut self.states[table.0] {
            State::Open(entries) => Ok(entries),
            State::Copy { .. } => unreachable!("it was opened above"),
        }
    }

    /// The map that `table` is an untouched copy of, and whether the copy drops nulls.
    pub(super) fn untouched(&self, table: Table) -> Option<(&'a Values, bool)> {
        match self.states[table.0] {
            State::Copy {
                of: Original::Loaded(values),
                drops_nulls,
            } => Some((values, drops_nulls)),
            State::Copy { .. } | State::Open(_) => None,
        }
    }

    pub(super) fn count(&mut self, items: usize) -> Result<(), RenderError> {
        self.items_copied += items;
        if self.items_copied > limits::VALUES_COUNT {
            Err(RenderError::TooManyValues)
        } else {
            Ok(())
        }
    }

    fn copy_level(
        &mut self,
        of: Original<'a>,
        drops_nulls: bool,
    ) -> Result<Entries<'a>, RenderError> {
        let mut entries = match of {
            Original::Table(table) => {
                let mut entries = self.snapshot(table)?;
                for (_, item) in &mut entries {
                    if let Item::Table(child) = item {
                        *child = self.copy_dropping(*child, drops_nulls);
                    }
                }
                entries
            }
            Original::Loaded(values) => {
                self.count(values.len())?;
                let mut item = |value: &'a Value| match value {
                    Value::Object(child) => Item::Table(self.add(State::Copy {
                        of: Original::Loaded(child),
                        drops_nulls,
                    })),
                    leaf => Item::Leaf(leaf),
                };
                values
                    .iter()
                    .map(|(key, value)| (key.as_str(), item(value)))
                    .collect()
            }
        };
        entries.retain(|(_, item)| !(drops_nulls && item.is_null()));
        Ok(entries.into_iter().collect())
    }

    fn add(&mut self, state: State<'a>) -> Table {
        self.states.push(state);
        Table(self.states.len() - 1)
    }
}

/// Runs `step` one level below `depth`, unless that is too deep: imports can make a map contain
/// itself.
pub(super) fn deeper<R>(
    depth: usize,
    step: impl FnOnce(usize) -> Result<R, RenderError>,
) -> Result<R, RenderError> {
    if depth >= limits::VALUES_DEPTH {
        return Err(RenderError::ValuesTooDeep);
    }
    // Real values are shallow. Below them, keep room for a list that nests as deep as YAML may.
    if depth < 32 {
        step(depth + 1)
    } else {
        stacker::maybe_grow(2 << 20, 8 << 20, || step(depth + 1))
    }
}
