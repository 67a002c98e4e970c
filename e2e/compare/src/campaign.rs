//! Works through many seeds, and reports on them.

use std::collections::BTreeMap;
use std::time::Instant;

use parking_lot::Mutex;

use crate::generate::generate;
use crate::history::History;
use crate::judge::Ending;
use crate::recording;
use crate::shrink::shrink;
use crate::trial::{Court, Trial, in_parallel};

/// A history that parts before so many steps were compared does not count.
const ENOUGH_STEPS: usize = 6;

pub struct Campaign<'a> {
    pub court: &'a Court,
    pub parallel: usize,
    /// Whether baselines are the committed recordings, rather than the cache.
    pub committed: bool,
    /// Whether to run helm-controller alone.
    pub record_only: bool,
    pub shrink_rounds: usize,
}

enum Outcome {
    Recorded,
    Judged(Trial),
    /// It failed once, and not when it was run again.
    Flaked,
    Restless,
}

#[derive(Default)]
struct Tally {
    /// Histories that are under way or have counted.
    claimed: usize,
    drawn: usize,
    counted: usize,
    steps: usize,
    /// By cause, the steps that were compared in each such history.
    parted: BTreeMap<&'static str, Vec<usize>>,
    flaked: Vec<u64>,
    restless: Vec<u64>,
    failed: Vec<u64>,
}

impl Campaign<'_> {
    /// Draws seeds until `histories` have counted or none is left. Returns whether all went well.
    pub fn run(&self, seeds: impl Iterator<Item = u64> + Send, histories: usize) -> bool {
        let (start, seeds, tally) = (
            Instant::now(),
            Mutex::new(seeds),
            Mutex::new(Tally::default()),
        );
        let draw = || {
            let mut tally = tally.lock();
            let seed = (tally.claimed < histories)
                .then(|| seeds.lock().next())
                .flatten()?;
            tally.claimed += 1;
            Some(seed)
        };
        in_parallel(&vec![(); self.parallel], |()| {
            while let Some(seed) = draw() {
                let outcome = self.try_seed(seed).unwrap_or_else(|why| {
                    println!("seed {seed}: NOT COMPARED: {why}\n{}", generate(seed));
                    Outcome::Restless
                });
                tally.lock().enter(seed, &outcome);
            }
        });
        let tally = tally.into_inner();
        tally.print(start.elapsed().as_secs());
        tally.drawn > 0 && tally.failed.is_empty() && tally.restless.is_empty()
    }

    fn try_seed(&self, seed: u64) -> Result<Outcome, String> {
        let (court, history, start) = (self.court, generate(seed), Instant::now());
        let baseline = match (self.committed, self.record_only) {
            (false, _) => court.baseline(&history)?,
            (true, false) => recording::read(&recording::committed(seed), &history)?,
            (true, true) => court.record(&history)?,
        };
        if self.record_only {
            if self.committed {
                recording::write(&recording::committed(seed), &history, &baseline);
            }
            println!("seed {seed}: recorded in {} s", start.elapsed().as_secs());
            return Ok(Outcome::Recorded);
        }
        let first = court.against(&history, baseline)?;
        println!(
            "seed {seed} ({} s): {}",
            start.elapsed().as_secs(),
            first.verdict
        );
        if first.verdict.broken_points().is_empty() {
            return Ok(Outcome::Judged(first));
        }
        let mut second = court.repeat(&first)?;
        // A race in Pinnace is a fault too, and does not show every time.
        if second.verdict.broken_points().is_empty() {
            second = court.repeat(&first)?;
        }
        if second.verdict.broken_points().is_empty() {
            println!(
                "seed {seed}: the failure did not repeat; see {}",
                self.save(&format!("{seed}-flake"), &first)
            );
            return Ok(Outcome::Flaked);
        }
        let shortest = self.shortest(second);
        let saved = self.save(&seed.to_string(), &shortest);
        println!(
            "seed {seed} fails again: {}\n{}\n  replay it with --replay {saved}",
            shortest.verdict, shortest.history
        );
        Ok(Outcome::Judged(shortest))
    }

    fn shortest(&self, failure: Trial) -> Trial {
        let court = self.court;
        // A smaller history needs a baseline of its own.
        let rounds = if court.has_peer() {
            self.shrink_rounds
        } else {
            0
        };

        let fails = |history: &History| {
            let trial = court
                .side_by_side(history, || court.baseline(history))
                .ok()?;
            trial.fails_like(&failure).then_some(trial)
        };
        shrink(&failure.history, rounds, fails).map_or(failure, |(_, trial)| trial)
    }

    /// Writes the history and, beside it, what both sides did. Returns the history's path.
    fn save(&self, name: &str, trial: &Trial) -> String {
        let path = self.court.folder.join(format!("failures/{name}.json"));
        recording::save(&path, &recording::line(&trial.history));
        recording::save(&path.with_extension("txt"), &format!("{trial}\n"));
        path.display().to_string()
    }
}

impl Tally {
    fn enter(&mut self, seed: u64, outcome: &Outcome) {
        self.drawn += 1;
        match outcome {
            Outcome::Recorded => self.counted += 1,
            Outcome::Restless => self.restless.push(seed),
            Outcome::Flaked => {
                self.flaked.push(seed);
                self.claimed -= 1;
            }
            Outcome::Judged(Trial { verdict, .. }) => {
                match verdict.ending {
                    Ending::Failed(_) => return self.failed.push(seed),
                    Ending::Parted(why) => self.parted.entry(why).or_default().push(verdict.steps),
                    Ending::Passed => {}
                }
                self.steps += verdict.steps;
                if verdict.steps >= ENOUGH_STEPS {
                    self.counted += 1;
                } else {
                    self.claimed -= 1;
                }
            }
        }
    }

    fn print(&self, seconds: u64) {
        println!(
            "\n{} seeds in {seconds} s; {} count, with {ENOUGH_STEPS} or more steps and no failure",
            self.drawn, self.counted
        );
        println!("steps compared without a failure: {}", self.steps);
        for (why, steps) in &self.parted {
            println!(
                "parted because {why}: {}, after these numbers of steps: {steps:?}",
                steps.len()
            );
        }
        let lists = [
            ("failed once but not again", &self.flaked),
            ("not compared", &self.restless),
            ("failed", &self.failed),
        ];
        for (what, seeds) in lists {
            println!("{what}: {} {seeds:?}", seeds.len());
        }
    }
}
