//! Checks values against the `values.schema.json` of each chart that has one.

mod compile;
mod dialect;
mod message;
mod meter;

use std::sync::OnceLock;
use std::thread::{self, Scope, ScopedJoinHandle};

use jsonschema::Validator;
use serde_json::Value;

use crate::dependencies::{Catalog, Instance};
use crate::entry::Entry;
use crate::values::{Exporter, Item, Table, Tables};
use crate::{BoxError, RenderError, limits};

/// The validator recurses once for each `$ref` in a chain. Pages that it does not reach are free.
const STACK_BYTES: usize = 256 << 20;
const MAX_LINES_PER_CHART: usize = 100;

/// Fetches the documents that a schema's `$ref`s name.
pub trait SchemaResolver: Sync {
    /// The body at `url`, whose scheme is `http` or `https`.
    fn fetch(&self, url: &str) -> Result<Vec<u8>, BoxError>;
}

pub(crate) struct Schema {
    pub file: Entry,
    /// Never set for a schema with remote parts: the next caller may not be allowed to fetch them.
    validator: OnceLock<Validator>,
}

/// One chart's schema and the values that it must accept.
pub(crate) struct Check<'a> {
    chart: &'a str,
    schema: &'a Schema,
    values: Value,
}

/// The checks for `instance` and its subcharts.
pub(crate) fn checks<'a>(
    catalog: Catalog<'a>,
    instance: &Instance,
    tables: &mut Tables<'a>,
    values: Table,
) -> Result<Vec<Check<'a>>, RenderError> {
    let mut found = Vec::new();
    if let Some(schema) = &catalog.units[instance.unit].schema {
        found.push(Check {
            chart: catalog.name(instance),
            schema,
            values: Exporter::run(tables, values)?,
        });
    }
    for child in &instance.children {
        if let Some(Item::Table(section)) = tables.get(values, catalog.name(child))? {
            found.extend(checks(catalog, child, tables, section)?);
        }
    }
    Ok(found)
}

/// Runs the checks on a thread of their own.
pub(crate) fn start<'scope>(
    scope: &'scope Scope<'scope, '_>,
    checks: Vec<Check<'scope>>,
    resolver: &'scope dyn SchemaResolver,
) -> Result<ScopedJoinHandle<'scope, Result<(), RenderError>>, RenderError> {
    let run = move || {
        let mut report = Vec::new();
        for mut check in checks {
            whole_numbers(&mut check.values);
            let faults = check
                .schema
                .faults(&check.values, resolver)
                .unwrap_or_else(|fault| vec![fault]);
            if !faults.is_empty() {
                report.push(format!("{}:\n{}", check.chart, faults.join("\n")));
            }
        }
        if report.is_empty() {
            Ok(())
        } else {
            Err(RenderError::Schema(report.join("\n")))
        }
    };
    thread::Builder::new()
        .stack_size(STACK_BYTES)
        .spawn_scoped(scope, run)
        .map_err(RenderError::Thread)
}

impl Schema {
    pub fn new(file: Entry) -> Self {
        Self {
            file,
            validator: OnceLock::new(),
        }
    }

    /// A line for each thing that is wrong with `values`, or else what is wrong with the schema.
    fn faults(&self, values: &Value, resolver: &dyn SchemaResolver) -> Result<Vec<String>, String> {
        if let Some(validator) = self.validator.get() {
            return judge(validator, values);
        }
        let compiled = compile::compile(&self.file.read(), resolver)?;
        if compiled.has_remote_parts {
            return judge(&compiled.validator, values);
        }
        judge(self.validator.get_or_init(|| compiled.validator), values)
    }
}

fn judge(validator: &Validator, values: &Value) -> Result<Vec<String>, String> {
    let (to_check, to_explain) = (limits::SCHEMA_STEPS, limits::SCHEMA_EXPLANATION_STEPS);
    let is_valid = meter::within(to_check, || validator.is_valid(values)).ok_or_else(|| {
        format!(
            "checking the values against values.schema.json exceeds the limit of {to_check} steps"
        )
    })?;
    if is_valid {
        return Ok(Vec::new());
    }
    let explain = || {
        let errors = validator.iter_errors(values).take(MAX_LINES_PER_CHART);
        errors.map(|error| message::describe(&error, 0)).collect()
    };
    meter::within(to_explain, explain).ok_or_else(|| {
        format!("the values do not match values.schema.json, and saying how exceeds the limit of {to_explain} steps")
    })
}

/// Helm's values hold 3 as a float, and its validator calls that an integer under every draft.
fn whole_numbers(value: &mut Value) {
    const EXACT: f64 = 9_007_199_254_740_992.0;
    match value {
        Value::Number(number) => {
            #[expect(clippy::cast_possible_truncation, reason = "it is whole and in range")]
            if let Some(whole) = number
                .as_f64()
                .filter(|n| n.fract() == 0.0 && n.abs() < EXACT)
            {
                *number = (whole as i64).into();
            }
        }
        Value::Array(items) => items.iter_mut().for_each(whole_numbers),
        Value::Object(map) => map.values_mut().for_each(whole_numbers),
        Value::Null | Value::Bool(_) | Value::String(_) => {}
    }
}
