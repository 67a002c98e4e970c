//! Collects samples, and sums them up as medians and spreads.

use std::{collections::BTreeMap, fmt::Write};

use crate::contender::Contender;

/// The contenders' names, in the table's order.
pub const COLUMNS: [&str; 4] = ["Pinnace", "helm-controller", "helm", "floor"];

#[derive(Clone, Copy, PartialEq)]
pub enum Unit {
    Seconds,
    Mebibytes,
    Count,
}

#[derive(Default)]
pub struct Samples(Vec<(String, Unit, BTreeMap<Contender, Vec<f64>>)>);

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Summary {
    pub median: f64,
    least: f64,
    most: f64,
}

/// One measure, with each contender at its best concurrency.
pub struct Row<'a> {
    pub title: &'a str,
    pub unit: Unit,
    /// As in [`COLUMNS`].
    pub cells: [Option<Summary>; 4],
}

fn summarise(values: &[f64]) -> Summary {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    let last = sorted.len() - 1;
    Summary {
        median: sorted[last / 2].midpoint(sorted[last.div_ceil(2)]),
        least: sorted[0],
        most: sorted[last],
    }
}

/// About three significant digits.
pub fn figure(value: f64) -> String {
    let decimals = [100.0, 10.0, 1.0]
        .into_iter()
        .take_while(|bound| value < *bound && value != 0.0)
        .count();
    format!("{value:.decimals$}")
}

impl Samples {
    pub fn add(&mut self, title: String, unit: Unit, contender: Contender, value: f64) {
        eprintln!("{title}, {contender:?}: {}", figure(value));
        let index = self
            .0
            .iter()
            .position(|(known, ..)| *known == title)
            .unwrap_or_else(|| {
                self.0.push((title, unit, BTreeMap::new()));
                self.0.len() - 1
            });
        self.0[index].2.entry(contender).or_default().push(value);
    }

    pub fn rows(&self) -> Vec<Row<'_>> {
        let best = |samples: &BTreeMap<Contender, Vec<f64>>, name| {
            let variants = samples
                .iter()
                .filter(|(contender, _)| contender.name() == name);
            variants
                .map(|(_, values)| summarise(values))
                .min_by(|a, b| a.median.total_cmp(&b.median))
        };
        let rows = self.0.iter().map(|(title, unit, samples)| Row {
            title,
            unit: *unit,
            cells: COLUMNS.map(|name| best(samples, name)),
        });
        rows.collect()
    }

    pub fn table(&self) -> String {
        let mut table = format!(
            "| Measure | {} | Baseline ÷ Pinnace | Pinnace ÷ floor |\n{}|\n",
            COLUMNS.join(" | "),
            "|---".repeat(7)
        );
        for Row { title, unit, cells } in self.rows() {
            let suffix = match unit {
                Unit::Seconds => " s",
                Unit::Mebibytes => " MiB",
                Unit::Count => "",
            };
            let cell = |Summary {
                            median,
                            least,
                            most,
                        }| {
                let spread = if least < most {
                    format!(" ({}–{})", figure(least), figure(most))
                } else {
                    String::new()
                };
                format!("{}{suffix}{spread}", figure(median))
            };
            let ratio = |above: Option<Summary>, below: Option<Summary>| {
                let (above, below) = above.zip(below.filter(|below| below.median > 0.0))?;
                Some(format!("{:.1}", above.median / below.median)).filter(|_| above.median > 0.0)
            };
            let [ours, peer, helm, floor] = cells;
            let ratios = [ratio(peer.or(helm), ours), ratio(ours, floor)];
            let texts: Vec<_> = cells
                .map(|summary| summary.map(cell))
                .into_iter()
                .chain(ratios)
                .map(Option::unwrap_or_default)
                .collect();
            writeln!(table, "| {title} | {} |", texts.join(" | ")).expect("a string");
        }
        table
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rival_is_shown_at_its_best_concurrency() {
        let mut samples = Samples::default();
        let trials = [
            (Contender::Pinnace, [1.0, 3.0]),
            (Contender::Peer(4), [9.0, 30.0]),
            (Contender::Peer(10), [10.0, 12.0]),
        ];
        for (contender, values) in trials {
            for value in values {
                samples.add("x".into(), Unit::Seconds, contender, value);
            }
        }
        let row = "| x | 2.00 s (1.00–3.00) | 11.0 s (10.0–12.0) |  |  | 5.5 |  |";
        assert_eq!(samples.table().lines().last(), Some(row));
    }
}
