//! Builds plain values from tables: JSON for schemas and records, template values for rendering.

use foldhash::HashMap;
use serde_json::Value;

use super::tables::{Item, Table, Tables, deeper};
use crate::{RenderError, Values};

/// A string counts as one item for each of these.
const BYTES_PER_ITEM: usize = 64;

/// A kind of value that tables can become.
pub(crate) trait Export: Clone {
    /// Whether clones are the same map, so that what tables share stays shared.
    const SHARES_MAPS: bool;

    fn leaf(value: &Value) -> Self;
    fn map(entries: Vec<(&str, Self)>) -> Self;
}

impl Export for Value {
    const SHARES_MAPS: bool = false;

    fn leaf(value: &Value) -> Self {
        value.clone()
    }

    fn map(entries: Vec<(&str, Self)>) -> Self {
        entries.into_iter().collect()
    }
}

impl Export for pinnace_template::Value {
    const SHARES_MAPS: bool = true;

    fn leaf(value: &Value) -> Self {
        Self::from_json(value)
    }

    fn map(entries: Vec<(&str, Self)>) -> Self {
        Self::Map(entries.into_iter().collect())
    }
}

pub(crate) struct Exporter<'t, 'a, T> {
    tables: &'t mut Tables<'a>,
    shared: HashMap<Table, T>,
}

impl<'t, 'a, T: Export> Exporter<'t, 'a, T> {
    pub fn run(tables: &'t mut Tables<'a>, table: Table) -> Result<T, RenderError> {
        Self {
            tables,
            shared: HashMap::default(),
        }
        .table(table, 0)
    }

    fn table(&mut self, table: Table, depth: usize) -> Result<T, RenderError> {
        if let Some(known) = self.shared.get(&table) {
            return Ok(known.clone());
        }
        let value = if let Some((values, drops_nulls)) = self.tables.untouched(table) {
            self.loaded(values, drops_nulls, depth)?
        } else {
            let items = self.tables.snapshot(table)?;
            let mut entries = Vec::with_capacity(items.len());
            for (key, item) in items {
                self.tables.count(key.len() / BYTES_PER_ITEM)?;
                let value = match item {
                    Item::Table(child) => deeper(depth, |depth| self.table(child, depth))?,
                    Item::Leaf(leaf) => self.leaf(leaf)?,
                };
                entries.push((key, value));
            }
            T::map(entries)
        };
        if T::SHARES_MAPS {
            self.shared.insert(table, value.clone());
        }
        Ok(value)
    }

    fn loaded(
        &mut self,
        values: &Values,
        drops_nulls: bool,
        depth: usize,
    ) -> Result<T, RenderError> {
        let mut entries = Vec::with_capacity(values.len());
        for (key, value) in values {
            self.tables.count(1 + key.len() / BYTES_PER_ITEM)?;
            let value = match value {
                Value::Null if drops_nulls => continue,
                Value::Object(child) => {
                    deeper(depth, |depth| self.loaded(child, drops_nulls, depth))?
                }
                leaf => self.leaf(leaf)?,
            };
            entries.push((key.as_str(), value));
        }
        Ok(T::map(entries))
    }

    fn leaf(&mut self, value: &Value) -> Result<T, RenderError> {
        self.tables.count(items_inside(value))?;
        Ok(T::leaf(value))
    }
}

impl Tables<'_> {
    pub fn export_json(&mut self, table: Table) -> Result<Values, RenderError> {
        match Exporter::run(self, table)? {
            Value::Object(values) => Ok(values),
            _ => unreachable!("a table becomes a map"),
        }
    }
}

fn items_inside(value: &Value) -> usize {
    match value {
        Value::String(text) => text.len() / BYTES_PER_ITEM,
        Value::Array(items) => items.iter().map(|item| 1 + items_inside(item)).sum(),
        Value::Object(map) => map
            .iter()
            .map(|(key, item)| 1 + key.len() / BYTES_PER_ITEM + items_inside(item))
            .sum(),
        Value::Null | Value::Bool(_) | Value::Number(_) => 0,
    }
}
