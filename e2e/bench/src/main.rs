//! Times Pinnace beside helm-controller, Helm and bare API writes, on fresh local clusters.

#![expect(
    clippy::panic,
    reason = "a trial that goes wrong must end the run, not yield a figure"
)]

mod charts;
mod contender;
mod fleet;
mod floor;
mod memory;
mod plot;
mod releases;
mod report;
mod stage;

use std::path::PathBuf;

use clap::{Parser, ValueEnum};

use crate::{contender::Contender, fleet::Fleet, report::Samples};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Workload {
    /// The eight install charts, from no pod and on a warm runner.
    Charts,
    /// Many small releases: install, upgrade, restart, rest and memory.
    Fleet,
    /// Ten releases, each depending on the last.
    Chain,
    /// Pinnace alone: ten times the fleet, and the fleet beside 500 more CRDs.
    Scale,
}

/// Needs root, release builds beside this program, and the charts in PINNACE_E2E_CORPUS.
/// PINNACE_E2E_PEER names a helm-controller binary; without it the baseline is the helm program.
#[derive(Parser)]
struct Options {
    /// What to measure.
    #[arg(
        long,
        value_delimiter = ',',
        default_value = "charts,fleet,chain,scale"
    )]
    workloads: Vec<Workload>,
    /// Trials of each contender. Their order is reversed each time.
    #[arg(long, default_value_t = 3)]
    repeats: usize,
    /// The fleet's size.
    #[arg(long, default_value_t = 1000)]
    releases: usize,
    /// Whether the fleet waits for readiness.
    #[arg(long, value_delimiter = ',', default_value = "true,false")]
    wait: Vec<bool>,
    /// The concurrencies from which each rival's best is taken.
    #[arg(long, value_delimiter = ',', default_value = "4,10,20")]
    concurrency: Vec<usize>,
    /// Only the contenders whose name contains one of these.
    #[arg(long, value_delimiter = ',', default_value = "")]
    only: Vec<String>,
    /// The folder for the table and the plot.
    #[arg(long, default_value = "target/bench")]
    out: PathBuf,
}

impl Options {
    /// The contenders of one round, in its order.
    fn contenders(&self, round: usize, concurrencies: &[usize], with_helm: bool) -> Vec<Contender> {
        let peer = std::env::var_os("PINNACE_E2E_PEER").is_some();
        let mut all = vec![Contender::Pinnace];
        for &at_once in concurrencies {
            all.extend(peer.then_some(Contender::Peer(at_once)));
            all.extend((with_helm || !peer).then_some(Contender::Helm(at_once)));
            all.push(Contender::Floor(at_once));
        }
        all.retain(|one| self.only.iter().any(|part| one.name().contains(part)));
        if round % 2 == 1 {
            all.reverse();
        }
        all
    }
}

fn main() -> std::io::Result<()> {
    let options = Options::parse();
    let mut samples = Samples::default();
    let wanted = |workload| options.workloads.contains(&workload);
    let fleet = |releases, wait, extra_crds| Fleet {
        releases,
        wait,
        extra_crds,
    };
    // One release at a time needs no more than the least concurrency.
    let least = &options.concurrency[..1];
    for round in 0..options.repeats {
        if wanted(Workload::Charts) {
            charts::run(&options.contenders(round, least, true), &mut samples);
        }
        for &wait in options.wait.iter().filter(|_| wanted(Workload::Fleet)) {
            for contender in options.contenders(round, &options.concurrency, false) {
                fleet(options.releases, wait, 0).run(contender, &mut samples);
            }
        }
        if wanted(Workload::Chain) {
            let contenders = options.contenders(round, least, false).into_iter();
            contenders
                .filter(|one| one.is_controller())
                .for_each(|one| fleet::chain(one, &mut samples));
        }
        if wanted(Workload::Scale) {
            fleet(options.releases * 10, true, 0).run(Contender::Pinnace, &mut samples);
            fleet(options.releases, true, 500).run(Contender::Pinnace, &mut samples);
        }
        std::fs::create_dir_all(&options.out)?;
        std::fs::write(options.out.join("results.md"), samples.table())?;
        std::fs::write(options.out.join("results.svg"), plot::draw(&samples.rows()))?;
    }
    print!("{}", samples.table());
    Ok(())
}
