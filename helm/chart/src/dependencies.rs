//! Decides which subcharts a render uses, and under which names.

use pinnace_format::semver::{Constraints, Version};
use pinnace_record::{Dependency, Metadata};
use serde_json::Value;

use crate::chart::Unit;
use crate::values::{Item, Layer, Nulls, Table, Tables};
use crate::{RenderError, Values, limits};

/// One use of a chart. A chart with several aliases has an instance for each.
#[derive(Clone)]
pub(crate) struct Instance {
    pub unit: usize,
    /// The parent's unit and the dependency there that gave the name; None for the chart's own.
    named_by: Option<(usize, usize)>,
    /// The dependencies that are enabled. None if Helm never looks, which is so in every chart
    /// below one that declares no dependencies.
    enabled: Option<Vec<usize>>,
    pub children: Vec<Instance>,
}

/// The charts that instances refer to.
#[derive(Clone, Copy)]
pub(crate) struct Catalog<'a> {
    pub units: &'a [Unit],
    /// Stands for the root chart's values.yaml.
    pub root_defaults: &'a Values,
}

impl<'a> Catalog<'a> {
    /// The root instance, with the subcharts that `values` enable.
    pub fn select(self, values: &'a Values) -> Result<Instance, RenderError> {
        let mut selection = Selection {
            catalog: self,
            tables: Tables::default(),
            bytes: 0,
        };
        let mut root = selection.instantiate(0)?;
        let values = selection.tables.load(values);
        selection.prune(&mut root, values, "")?;
        Ok(root)
    }

    pub fn name(self, instance: &Instance) -> &'a str {
        match instance.named_by {
            Some((parent, index)) => key_of(&self.units[parent].metadata.dependencies[index]),
            None => &self.units[instance.unit].metadata.name,
        }
    }

    /// Chart.yaml as templates and the stored release show it.
    pub fn metadata(self, instance: &Instance) -> Metadata {
        let mut metadata = self.units[instance.unit].metadata.clone();
        self.name(instance).clone_into(&mut metadata.name);
        if instance.enabled.is_some() {
            let processed = self
                .dependencies(instance)
                .map(|(name, dependency)| Dependency {
                    name: name.to_owned(),
                    enabled: true,
                    ..dependency.clone()
                });
            metadata.dependencies = processed.collect();
        }
        metadata
    }

    /// Whether Helm folds the subcharts' defaults and imports into the chart's own.
    pub fn absorbs_subcharts(self, instance: &Instance) -> bool {
        let declares = self.units[instance.unit].declares_dependencies;
        instance
            .enabled
            .as_ref()
            .map_or(declares, |enabled| !enabled.is_empty())
    }

    /// The defaults of `instance` and its subcharts, after `import-values`.
    pub fn defaults(
        self,
        instance: &Instance,
        tables: &mut Tables<'a>,
    ) -> Result<Layer<'a>, RenderError> {
        let mut layer = self.layer(instance, tables, Self::defaults)?;
        if self.absorbs_subcharts(instance) {
            let imports = self.dependencies(instance).flat_map(|(name, dependency)| {
                dependency.import_values.iter().filter_map(move |import| {
                    Some((name, import["child"].as_str()?, import["parent"].as_str()?))
                })
            });
            tables.import(&mut layer, imports)?;
        }
        Ok(layer)
    }

    /// The defaults as written, which is what conditions and tags are read from.
    fn written_defaults(
        self,
        instance: &Instance,
        tables: &mut Tables<'a>,
    ) -> Result<Layer<'a>, RenderError> {
        self.layer(instance, tables, Self::written_defaults)
    }

    fn layer(
        self,
        instance: &Instance,
        tables: &mut Tables<'a>,
        child_layer: fn(Self, &Instance, &mut Tables<'a>) -> Result<Layer<'a>, RenderError>,
    ) -> Result<Layer<'a>, RenderError> {
        let own: &Values = if instance.unit == 0 {
            self.root_defaults
        } else {
            &self.units[instance.unit].values
        };
        let defaults = tables.load(own);
        let children = instance
            .children
            .iter()
            .map(|child| child_layer(self, child, tables));
        Ok(Layer {
            name: self.name(instance),
            defaults,
            children: children.collect::<Result<_, _>>()?,
        })
    }

    /// The dependencies in force, each with the name that it goes by.
    fn dependencies(self, instance: &Instance) -> impl Iterator<Item = (&'a str, &'a Dependency)> {
        let declared = self.units[instance.unit]
            .metadata
            .dependencies
            .iter()
            .enumerate();
        declared.filter_map(|(index, dependency)| match &instance.enabled {
            None => Some((dependency.name.as_str(), dependency)),
            Some(enabled) => enabled
                .binary_search(&index)
                .ok()
                .map(|_| (key_of(dependency), dependency)),
        })
    }
}

struct Selection<'a> {
    catalog: Catalog<'a>,
    tables: Tables<'a>,
    /// What the instances made so far would cost to render.
    bytes: u64,
}

impl<'a> Selection<'a> {
    /// A chart with all of its subcharts, under their own names.
    fn instantiate(&mut self, unit: usize) -> Result<Instance, RenderError> {
        let chart = &self.catalog.units[unit];
        let templates = chart
            .templates
            .iter()
            .map(|source| (source.file.name.len() + source.file.size) as u64);
        let entries = 1 + chart.templates.len() + chart.metadata.dependencies.len();
        self.bytes += templates.sum::<u64>() + entries as u64 * limits::ENTRY_BYTES;
        if self.bytes > limits::CHART_BYTES {
            return Err(RenderError::TooManyAliases);
        }
        let children = chart
            .subcharts
            .iter()
            .map(|&subchart| self.instantiate(subchart));
        Ok(Instance {
            unit,
            named_by: None,
            enabled: None,
            children: children.collect::<Result<_, _>>()?,
        })
    }

    /// `path` leads from the root's values to this chart's: empty, or ending in a dot.
    fn prune(
        &mut self,
        instance: &mut Instance,
        values: Table,
        path: &str,
    ) -> Result<(), RenderError> {
        let catalog = self.catalog;
        let chart = &catalog.units[instance.unit];
        if !chart.declares_dependencies {
            return Ok(());
        }
        self.apply_aliases(instance)?;
        // Helm lays even a subchart's defaults under the top level here, so its `tags` count.
        let defaults = catalog.written_defaults(instance, &mut self.tables)?;
        let values = self.tables.coalesce(&defaults, values, Nulls::Delete)?;
        let mut enabled = Vec::new();
        for (index, dependency) in chart.metadata.dependencies.iter().enumerate() {
            if self.is_enabled(dependency, values, path)? {
                enabled.push(index);
            } else {
                instance
                    .children
                    .retain(|child| catalog.name(child) != key_of(dependency));
            }
        }
        instance.enabled = Some(enabled);
        for child in &mut instance.children {
            self.prune(child, values, &format!("{path}{}.", catalog.name(child)))?;
        }
        Ok(())
    }

    /// Puts an instance for each dependency in place of the subcharts that any of them matches.
    fn apply_aliases(&mut self, instance: &mut Instance) -> Result<(), RenderError> {
        let units = self.catalog.units;
        let chart = &units[instance.unit];
        let provides = |unit: usize, dependency: &Dependency| {
            let found = &units[unit].metadata;
            found.name == dependency.name && satisfies(&found.version, &dependency.version)
        };
        let declared = &chart.metadata.dependencies;
        instance
            .children
            .retain(|child| !declared.iter().any(|wanted| provides(child.unit, wanted)));
        for (index, dependency) in declared.iter().enumerate() {
            if let Some(&unit) = chart
                .subcharts
                .iter()
                .find(|&&unit| provides(unit, dependency))
            {
                let named_by = Some((instance.unit, index));
                instance.children.push(Instance {
                    named_by,
                    ..self.instantiate(unit)?
                });
            }
        }
        Ok(())
    }

    /// The first condition that is a boolean decides. Failing that, any true tag beats false ones.
    fn is_enabled(
        &mut self,
        dependency: &'a Dependency,
        values: Table,
        path: &str,
    ) -> Result<bool, RenderError> {
        for condition in dependency
            .condition
            .trim()
            .split(',')
            .filter(|c| !c.is_empty())
        {
            if let Some(Item::Leaf(Value::Bool(on))) =
                self.tables.find(values, &format!("{path}{condition}"))?
            {
                return Ok(*on);
            }
        }
        let mut verdict = None;
        if let Some(Item::Table(tags)) = self.tables.get(values, "tags")? {
            for tag in &dependency.tags {
                if let Some(Item::Leaf(Value::Bool(on))) = self.tables.get(tags, tag)? {
                    verdict = verdict.max(Some(*on));
                }
            }
        }
        Ok(verdict.unwrap_or(true))
    }
}

/// False too if either is malformed.
pub(crate) fn satisfies(version: &str, range: &str) -> bool {
    Version::parse(version)
        .is_ok_and(|version| Constraints::parse(range).is_ok_and(|range| range.matches(&version)))
}

fn key_of(dependency: &Dependency) -> &str {
    if dependency.alias.is_empty() {
        &dependency.name
    } else {
        &dependency.alias
    }
}
