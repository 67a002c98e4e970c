//! Collects samples, and sums them up as medians and spreads.

use std::fmt::Write;

use crate::{
    contender::Contender,
    usage::{Peaks, Work},
};

/// The contenders' names, in the table's order.
pub const COLUMNS: [&str; 4] = ["Pinnace", "helm-controller", "helm", "floor"];

#[derive(Clone, Copy, PartialEq)]
pub enum Unit {
    Seconds,
    Mebibytes,
    Count,
}

#[derive(Default)]
pub struct Samples(Vec<(String, Unit, [Vec<f64>; 4])>);

/// Where one trial enters its samples.
pub struct Sheet<'a> {
    pub contender: Contender,
    samples: &'a mut Samples,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Summary {
    pub median: f64,
    least: f64,
    most: f64,
}

/// One measure.
pub struct Row<'a> {
    pub title: &'a str,
    pub unit: Unit,
    /// As in [`COLUMNS`].
    pub cells: [Option<Summary>; 4],
}

fn summarise(values: &[f64]) -> Option<Summary> {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    let last = sorted.len().checked_sub(1)?;
    Some(Summary {
        median: sorted[last / 2].midpoint(sorted[last.div_ceil(2)]),
        least: sorted[0],
        most: sorted[last],
    })
}

/// About three significant digits.
pub fn figure(value: f64) -> String {
    let decimals = [100.0, 10.0, 1.0]
        .into_iter()
        .take_while(|bound| value < *bound && value != 0.0)
        .count();
    format!("{value:.decimals$}")
}

impl Sheet<'_> {
    pub fn add(&mut self, title: String, unit: Unit, value: f64) {
        let (entrant, rows) = (self.contender.entrant, &mut self.samples.0);
        eprintln!("{title}, {entrant:?}: {}", figure(value));
        let known = rows.iter().position(|(known, ..)| *known == title);
        let index = known.unwrap_or_else(|| {
            rows.push((title, unit, Default::default()));
            rows.len() - 1
        });
        rows[index].2[entrant as usize].push(value);
    }

    /// Enters a controller's memory. The other contenders have none to show.
    pub fn add_peaks(&mut self, title: impl Fn(&str) -> String, peaks: Peaks) {
        if self.contender.entrant.is_controller() {
            self.add(
                title("controller's peak memory"),
                Unit::Mebibytes,
                peaks.controller,
            );
            self.add(
                title("peak memory with runners"),
                Unit::Mebibytes,
                peaks.together,
            );
        }
    }

    /// Enters who did the work, for one of `count` things.
    pub fn add_work(&mut self, title: &str, work: Work, count: f64) {
        // A `helm` process has ended by the time it would be counted.
        let own = (self.contender.entrant.is_controller()).then_some(("own", work.contender));
        let others = [
            ("API server and etcd", work.api_server),
            ("rest of Kubernetes", work.bystanders),
        ];
        for (whose, seconds) in own.into_iter().chain(others) {
            self.add(format!("{title}, {whose}"), Unit::Seconds, seconds / count);
        }
    }
}

impl Summary {
    fn show(self, unit: Unit) -> String {
        let (factor, suffix) = match unit {
            Unit::Seconds if self.median < 1.0 => (1000.0, " ms"),
            Unit::Seconds => (1.0, " s"),
            Unit::Mebibytes => (1.0, " MiB"),
            Unit::Count => (1.0, ""),
        };
        let [median, least, most] =
            [self.median, self.least, self.most].map(|it| figure(it * factor));
        if least == most {
            format!("{median}{suffix}")
        } else {
            format!("{median}{suffix} ({least}–{most})")
        }
    }
}

impl Samples {
    pub fn sheet(&mut self, contender: Contender) -> Sheet<'_> {
        Sheet {
            contender,
            samples: self,
        }
    }

    pub fn rows(&self) -> Vec<Row<'_>> {
        let rows = self.0.iter().map(|(title, unit, samples)| Row {
            title,
            unit: *unit,
            cells: samples.each_ref().map(|values| summarise(values)),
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
            let ratio = |above: Option<Summary>, below: Option<Summary>| {
                let (above, below) = above.zip(below.filter(|below| below.median > 0.0))?;
                (above.median > 0.0).then(|| format!("{:.1}", above.median / below.median))
            };
            let [ours, peer, helm, floor] = cells;
            let ratios = [ratio(peer.or(helm), ours), ratio(ours, floor)];
            let texts: Vec<_> = cells
                .map(|summary| summary.map(|summary| summary.show(unit)))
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
    use crate::contender::Entrant;

    #[test]
    fn a_row_has_medians_spreads_and_ratios() {
        let mut samples = Samples::default();
        let trials: [(_, &[f64]); 3] = [
            (Entrant::Pinnace, &[1.0, 3.0]),
            (Entrant::Peer, &[30.0, 9.0, 11.0]),
            (Entrant::Floor, &[0.5]),
        ];
        for (entrant, values) in trials {
            for &value in values {
                (samples.sheet(entrant.at(1))).add("x".into(), Unit::Seconds, value);
            }
        }
        let row = "| x | 2.00 s (1.00–3.00) | 11.0 s (9.00–30.0) |  | 500 ms | 5.5 | 4.0 |";
        assert_eq!(samples.table().lines().last(), Some(row));
    }
}
