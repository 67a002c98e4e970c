//! Times Pinnace beside helm-controller, Helm and bare API writes, on fresh local clusters.

#![expect(
    clippy::panic,
    reason = "a trial that goes wrong must end the run, not yield a figure"
)]

mod actions;
mod charts;
mod contender;
mod fleet;
mod floor;
mod plot;
mod releases;
mod report;
mod stage;
mod usage;

use std::{
    path::PathBuf,
    time::{Duration, Instant},
};

use clap::{Parser, ValueEnum};

use crate::{
    contender::{Contender, Entrant},
    fleet::Fleet,
    report::{Samples, Sheet},
};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Workload {
    /// The eight install charts, from no pod and on a warm runner.
    Charts,
    /// Drift checks, tests, rollbacks and remote clusters, on two other charts.
    Actions,
    /// Many small releases: install, upgrade, restart, rest and memory.
    Fleet,
    /// Ten releases, each depending on the last.
    Chain,
    /// Pinnace and the floor: the fleet, and ten times the fleet.
    Scale,
    /// Pinnace and the floor: the fleet beside 500 more CRDs, to compare with `scale`.
    Crds,
}

/// Needs root, release builds beside this program, and the charts in PINNACE_E2E_CORPUS.
/// PINNACE_E2E_PEER names a helm-controller binary; without it the baseline is the helm program.
#[derive(Parser)]
struct Options {
    /// What to measure.
    #[arg(
        long,
        value_delimiter = ',',
        default_value = "charts,actions,fleet,chain,scale,crds"
    )]
    workloads: Vec<Workload>,
    /// Trials of each contender. Their order is reversed each time.
    #[arg(long, default_value_t = 3)]
    repeats: usize,
    /// Do not repeat a trial that took longer than this.
    #[arg(long, value_name = "SECONDS")]
    repeat_under: Option<u64>,
    /// The fleet's size.
    #[arg(long, default_value_t = 1000)]
    releases: usize,
    /// Whether the fleet waits for readiness.
    #[arg(long, value_delimiter = ',', default_value = "true,false")]
    wait: Vec<bool>,
    /// The concurrencies from which a small fleet picks each rival's best.
    #[arg(long, value_delimiter = ',', default_value = "4,10,20")]
    concurrency: Vec<usize>,
    /// The contenders [default: Pinnace, the baseline and the floor]
    #[arg(long, value_delimiter = ',')]
    only: Vec<Entrant>,
    /// The folder for the table and the plot.
    #[arg(long, default_value = "target/bench")]
    out: PathBuf,
}

/// One contender's turn at one workload, on a cluster of its own.
struct Trial {
    contender: Contender,
    run: Box<dyn Fn(Sheet)>,
}

impl Options {
    fn entrants(&self) -> Vec<Entrant> {
        if !self.only.is_empty() {
            return self.only.clone();
        }
        let baseline = match std::env::var_os("PINNACE_E2E_PEER") {
            Some(_) => Entrant::Peer,
            None => Entrant::Helm,
        };
        vec![Entrant::Pinnace, baseline, Entrant::Floor]
    }

    fn trials(&self, workload: Workload, entrant: Entrant) -> Vec<Trial> {
        // One release at a time needs no more than the least concurrency.
        let alone = |run: fn(Sheet)| Trial {
            contender: entrant.at(self.concurrency[0]),
            run: Box::new(run),
        };
        let fleet = |releases, wait, extra_crds| Fleet {
            releases,
            wait,
            extra_crds,
        };
        let scales = matches!(entrant, Entrant::Pinnace | Entrant::Floor);
        let scale = |times: usize, extra_crds| {
            let fleet = fleet(self.releases * times, true, extra_crds);
            Trial {
                contender: entrant.at(self.concurrency[0]),
                run: Box::new(move |sheet| fleet.scale(sheet)),
            }
        };
        match workload {
            Workload::Charts => vec![alone(charts::run)],
            Workload::Actions if entrant.is_controller() => vec![alone(actions::run)],
            Workload::Chain if entrant.is_controller() => vec![alone(fleet::chain)],
            Workload::Fleet => (self.wait.iter())
                .map(|&wait| fleet(self.releases, wait, 0))
                .map(|fleet| Trial {
                    contender: fleet.at_its_best(entrant, &self.concurrency),
                    run: Box::new(move |sheet| fleet.run(sheet)),
                })
                .collect(),
            Workload::Scale if scales => vec![scale(1, 0), scale(10, 0)],
            Workload::Crds if scales => vec![scale(1, 500)],
            _ => Vec::new(),
        }
    }
}

fn main() -> std::io::Result<()> {
    let options = Options::parse();
    std::fs::create_dir_all(&options.out)?;
    let mut trials = Vec::new();
    for &workload in &options.workloads {
        for entrant in options.entrants() {
            trials.extend(options.trials(workload, entrant));
        }
    }
    let limit = (options.repeat_under).map_or(Duration::MAX, Duration::from_secs);
    let mut samples = Samples::default();
    for _ in 0..options.repeats {
        for trial in std::mem::take(&mut trials) {
            let start = Instant::now();
            (trial.run)(samples.sheet(trial.contender));
            std::fs::write(options.out.join("results.md"), samples.table())?;
            std::fs::write(options.out.join("results.svg"), plot::draw(&samples.rows()))?;
            if start.elapsed() < limit {
                trials.insert(0, trial);
            }
        }
    }
    print!("{}", samples.table());
    Ok(())
}
