//! Helm's rules for filling values in from defaults, and for globals and imports.

use super::tables::{Item, Table, Tables, deeper};
use crate::RenderError;

const GLOBAL: &str = "global";

/// One chart's part in the values.
pub(crate) struct Layer<'a> {
    /// Its key in the values of its parent.
    pub name: &'a str,
    /// Only ever copied.
    pub defaults: Table,
    pub children: Vec<Layer<'a>>,
}

/// What a null does to the default below it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Nulls {
    /// Both go, and so do nulls among the defaults.
    Delete,
    /// It stays, for a later pass to act on.
    Keep,
}

impl<'a> Tables<'a> {
    /// A copy of `values`, completed with the defaults of a chart and its subcharts.
    pub fn coalesce(
        &mut self,
        chart: &Layer<'a>,
        values: Table,
        nulls: Nulls,
    ) -> Result<Table, RenderError> {
        let result = self.copy(values);
        self.complete(chart, result, nulls)?;
        Ok(result)
    }

    /// Adds what `values` lacks from `defaults`, at every depth. The two then share maps.
    pub fn fill(
        &mut self,
        values: Table,
        defaults: Table,
        nulls: Nulls,
    ) -> Result<(), RenderError> {
        self.fill_at(values, defaults, nulls, 0)
    }

    /// Gives `chart` defaults that include those of its subcharts and then its imports. Each import
    /// is a subchart's name, a path in its values and a path in the chart's.
    pub fn import(
        &mut self,
        chart: &mut Layer<'a>,
        imports: impl Iterator<Item = (&'a str, &'a str, &'a str)>,
    ) -> Result<(), RenderError> {
        let (all, imported) = (self.create([]), self.create([]));
        self.complete(chart, all, Nulls::Keep)?;
        for (subchart, from, to) in imports {
            if let Some(Item::Table(mut table)) = self.find(all, &format!("{subchart}.{from}"))? {
                // Later imports to the same place reach back into this table, unless it is empty.
                if self.open(table)?.is_empty() {
                    table = self.create([]);
                }
                for key in to.rsplit('.').filter(|_| to != ".") {
                    table = self.create([(key, Item::Table(table))]);
                }
                self.fill(imported, table, Nulls::Keep)?;
            }
        }
        let (all, imported) = (self.copy(all), self.copy(imported));
        chart.defaults = all;
        self.fill(all, imported, Nulls::Keep)
    }

    fn complete(
        &mut self,
        chart: &Layer<'a>,
        values: Table,
        nulls: Nulls,
    ) -> Result<(), RenderError> {
        self.apply_defaults(chart, values, nulls)?;
        for child in &chart.children {
            let section = match self.get(values, child.name)? {
                Some(Item::Table(section)) => section,
                Some(Item::Leaf(other)) => {
                    let (chart, found) = (child.name.to_owned(), super::type_name(other));
                    return Err(RenderError::SubchartValues { chart, found });
                }
                None => self.create([]),
            };
            self.open(values)?.insert(child.name, Item::Table(section));
            self.pass_globals(values, section)?;
            self.complete(child, section, nulls)?;
        }
        Ok(())
    }

    /// The top level of a chart's values, where a null deletes any default, even a null one.
    fn apply_defaults(
        &mut self,
        chart: &Layer<'a>,
        values: Table,
        nulls: Nulls,
    ) -> Result<(), RenderError> {
        let deletes = nulls == Nulls::Delete;
        for (key, default) in self.snapshot(chart.defaults)? {
            match (self.get(values, key)?, default) {
                (None, Item::Table(default)) => {
                    let copy = self.copy_dropping(default, deletes);
                    self.open(values)?.insert(key, Item::Table(copy));
                }
                (None, _) if !(deletes && default.is_null()) => {
                    self.open(values)?.insert(key, default);
                }
                (Some(value), _) if deletes && value.is_null() => {
                    self.open(values)?.remove(key);
                }
                (Some(Item::Table(value)), Item::Table(default)) => {
                    // A subchart's nulls must last until they meet its own defaults.
                    let is_subchart = chart.children.iter().any(|child| child.name == key);
                    let nulls = if is_subchart { Nulls::Keep } else { nulls };
                    let copy = self.copy_dropping(default, nulls == Nulls::Delete);
                    self.fill(value, copy, nulls)?;
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn fill_at(
        &mut self,
        values: Table,
        defaults: Table,
        nulls: Nulls,
        depth: usize,
    ) -> Result<(), RenderError> {
        if let (Some((a, a_drops)), Some((b, b_drops))) =
            (self.untouched(values), self.untouched(defaults))
            && std::ptr::eq(a, b)
            && (b_drops || !a_drops)
        {
            return Ok(());
        }
        if nulls == Nulls::Keep {
            // Helm writes nulls back too, which shows when `defaults` is a subchart's export.
            let mut entries = self.snapshot(values)?;
            entries.retain(|(_, value)| value.is_null());
            self.open(defaults)?.extend(entries);
        }
        for (key, default) in self.snapshot(defaults)? {
            let entries = self.open(values)?;
            match (entries.get(key).copied(), default) {
                (None, _) => {
                    entries.insert(key, default);
                }
                (Some(value), _)
                    if nulls == Nulls::Delete && value.is_null() && !default.is_null() =>
                {
                    entries.remove(key);
                }
                (Some(Item::Table(value)), Item::Table(default)) => {
                    deeper(depth, |depth| self.fill_at(value, default, nulls, depth))?;
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// The parent's globals win. Their first level of maps is copied, and deeper ones are shared.
    fn pass_globals(&mut self, parent: Table, child: Table) -> Result<(), RenderError> {
        let (Some(from), Some(to)) = (self.globals(parent)?, self.globals(child)?) else {
            return Ok(());
        };
        for (key, global) in self.snapshot(from)? {
            let passed = match (global, self.get(to, key)?) {
                (Item::Table(_), Some(Item::Leaf(_))) | (Item::Leaf(_), Some(Item::Table(_))) => {
                    continue;
                }
                (Item::Leaf(_), _) => global,
                (Item::Table(global), own) => {
                    let entries = self.snapshot(global)?;
                    let copy = self.create(entries);
                    if let Some(Item::Table(own)) = own {
                        self.fill(copy, own, Nulls::Keep)?;
                    }
                    Item::Table(copy)
                }
            };
            self.open(to)?.insert(key, passed);
        }
        self.open(child)?.insert(GLOBAL, Item::Table(to));
        Ok(())
    }

    /// None if `global` is set to something other than a map.
    fn globals(&mut self, values: Table) -> Result<Option<Table>, RenderError> {
        Ok(self
            .get(values, GLOBAL)?
            .map_or_else(|| Some(self.create([])), Item::table))
    }
}
