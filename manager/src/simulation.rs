//! Runs two shards of the manager on a paused clock, against a scripted API server and scripted
//! runners that drop, delay, reorder and fail, while a tenant edits a HelmRelease at awkward moments.
//!
//! A seed gives one schedule. `PINNACE_SEEDS=FIRST..END` runs others, and a failure prints its story.

mod api_server;
mod dice;
mod rules;
mod runners;
mod schedule;

use std::ops::Range;

fn seeds() -> Range<u64> {
    std::env::var("PINNACE_SEEDS").map_or(0..2000, |range| {
        let (first, end) = range.split_once("..").unwrap();
        first.parse().unwrap()..end.parse().unwrap()
    })
}

fn run_every_other_seed(parity: u64) {
    let mut failures = Vec::new();
    for seed in seeds().filter(|seed| seed % 2 == parity) {
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        let runtime = runtime.enable_time().start_paused(true).build().unwrap();
        if let Err(story) = runtime.block_on(schedule::play(seed)) {
            failures.push((seed, story));
        }
    }
    let headlines: Vec<_> = (failures.iter().take(20))
        .map(|(seed, story)| format!("seed {seed}: {}", story.lines().next().unwrap()))
        .collect();
    if let Some((_, story)) = failures.first() {
        panic!(
            "{} failed\n{}\n\n{story}",
            failures.len(),
            headlines.join("\n")
        );
    }
}

#[test]
fn in_fair_weather_no_stale_work_is_done() {
    run_every_other_seed(0);
}

#[test]
fn faults_spend_nothing_and_every_release_comes_to_rest() {
    run_every_other_seed(1);
}
