//! Runs random histories of a release on Pinnace and on helm-controller, and checks after every
//! step that Pinnace has done no worse. `docs/comparing.md` describes the method.

mod by_hand;
mod campaign;
mod generate;
mod history;
mod judge;
mod observation;
mod play;
mod recording;
mod shrink;
mod site;
mod stage;
mod trial;
mod wanted;
mod witness;
mod world;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Parser;

use crate::campaign::Campaign;
use crate::stage::{Route, Stage};
use crate::trial::Court;

/// Checks on random histories that Pinnace is never worse than helm-controller.
#[derive(Parser)]
struct Options {
    /// How many histories to run. One that is compared for fewer than six steps is replaced.
    #[arg(long, default_value_t = 50)]
    histories: usize,
    /// The first seed. The others follow it.
    #[arg(long, default_value_t = 1)]
    first_seed: u64,
    /// Run exactly these seeds.
    #[arg(long, value_delimiter = ',', conflicts_with_all = ["histories", "first_seed"])]
    seeds: Vec<u64>,
    /// Use the recordings in e2e/compare/recorded: their seeds, and their outcomes as the baseline.
    #[arg(long, conflicts_with_all = ["histories", "first_seed"])]
    committed: bool,
    /// Run helm-controller alone, to fill the cache or, with --committed, to rewrite the recordings.
    #[arg(long, requires = "peer")]
    record_only: bool,
    /// Compare helm-controller with itself, which shows whether outcomes depend on timing.
    #[arg(long, requires = "peer", conflicts_with = "record_only")]
    peer_against_itself: bool,
    /// Run a saved history, and show what both sides did at each step.
    #[arg(long, value_name = "FILE", conflicts_with_all = ["histories", "seeds", "committed", "record_only"])]
    replay: Option<PathBuf>,
    /// Print the histories, and run nothing.
    #[arg(long, conflicts_with = "replay")]
    list: bool,
    /// The most rounds of shrinking for each failure; 0 for none.
    #[arg(long, default_value_t = 6)]
    shrink_rounds: usize,
    /// How many runs may be under way at once.
    #[arg(long, default_value_t = 48, value_parser = clap::value_parser!(u16).range(1..))]
    parallel: u16,
    /// A helm-controller binary. Without one, only recorded histories can be run.
    #[arg(long, env = "PINNACE_E2E_PEER")]
    peer: Option<PathBuf>,
    /// The manager to test, with its runner beside it [default: the one beside this program]
    #[arg(long)]
    manager: Option<PathBuf>,
    /// Where baselines are cached and failures are saved [default: target/compare]
    #[arg(long)]
    folder: Option<PathBuf>,
}

impl Options {
    /// The seeds to draw from, and how many histories must count.
    fn seeds(&self) -> (Box<dyn Iterator<Item = u64> + Send>, usize) {
        if !self.seeds.is_empty() {
            (Box::new(self.seeds.clone().into_iter()), usize::MAX)
        } else if self.committed {
            (
                Box::new(recording::committed_seeds().into_iter()),
                usize::MAX,
            )
        } else {
            (Box::new(self.first_seed..), self.histories)
        }
    }

    fn court(&self) -> Court {
        let this = std::env::current_exe().expect("this program's path");
        let manager = self
            .manager
            .clone()
            .unwrap_or_else(|| this.with_file_name("pinnace-manager"));
        let mut programs = Vec::from_iter(self.peer.clone().map(|peer| (Route::Peer, peer)));
        let candidate = if self.record_only || self.peer_against_itself {
            [Route::Peer; 2]
        } else if self.peer.is_some() {
            programs.push((Route::Pinnace, manager));
            [Route::Pinnace, Route::Peer]
        } else {
            programs.extend([
                (Route::Pinnace, manager.clone()),
                (Route::SecondPinnace, manager),
            ]);
            [Route::Pinnace, Route::SecondPinnace]
        };
        Court {
            stage: Stage::start(&programs, self.parallel.into()),
            folder: self
                .folder
                .clone()
                .unwrap_or_else(|| this.with_file_name("").with_file_name("compare")),
            candidate,
        }
    }

    fn replay(&self, file: &Path) -> Result<bool, String> {
        let history =
            recording::parse(&std::fs::read_to_string(file).map_err(|error| error.to_string())?)?;
        let court = self.court();
        let trial = court.side_by_side(&history, || court.baseline(&history))?;
        println!("{trial}");
        Ok(trial.verdict.broken_points().is_empty())
    }
}

fn main() -> ExitCode {
    let options = Options::parse();
    let (seeds, histories) = options.seeds();
    let passed = if options.list {
        for seed in seeds.take(histories) {
            println!("seed {seed}\n{}", generate::generate(seed));
        }
        true
    } else if let Some(file) = &options.replay {
        let replayed = options.replay(file);
        replayed.inspect_err(|why| eprintln!("{}: {why}", file.display())) == Ok(true)
    } else {
        let campaign = Campaign {
            court: &options.court(),
            parallel: options.parallel.into(),
            committed: options.committed,
            record_only: options.record_only,
            shrink_rounds: options.shrink_rounds,
        };
        campaign.run(seeds, histories)
    };
    if passed {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}
