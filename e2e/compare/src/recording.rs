//! helm-controller's outcomes on disk. They depend on the history alone, not on Pinnace.

use std::fs;
use std::path::{Path, PathBuf};

use pinnace_e2e::repository;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::history::History;
use crate::observation::Observation;

/// Raise this when the way of playing or observing a history changes, so that no older outcome is used.
const METHOD: u32 = 4;

/// The first line of a recording. Each further line is the observation of one step.
#[derive(Serialize, Deserialize)]
struct Heading {
    digest: String,
    history: History,
}

/// Names a history together with the chart and the method that it runs with.
pub fn digest(history: &History) -> String {
    let templates = [
        include_str!("../chart/templates/objects.yaml"),
        include_str!("../chart/templates/hooks.yaml"),
    ];
    let hash = Sha256::new().chain_update(line(&(METHOD, history, templates)));
    hex::encode(&hash.finalize()[..10])
}

/// The file of a seed that is replayed without the peer.
pub fn committed(seed: u64) -> PathBuf {
    repository(&format!("e2e/compare/recorded/{seed}.jsonl"))
}

pub fn committed_seeds() -> Vec<u64> {
    let files = fs::read_dir(repository("e2e/compare/recorded")).expect("the folder of recordings");
    let seed = |file: fs::DirEntry| file.path().file_stem()?.to_str()?.parse().ok();
    let mut seeds: Vec<_> = files
        .flatten()
        .map(|file| seed(file).expect("a file named after a seed"))
        .collect();
    seeds.sort_unstable();
    seeds
}

/// The recorded outcome of `history`, or why the file does not hold it.
pub fn read(path: &Path, history: &History) -> Result<Vec<Observation>, String> {
    let text = fs::read_to_string(path).map_err(|error| format!("{}: {error}", path.display()))?;
    let mut lines = text.lines();
    let heading: Heading = parse(lines.next().unwrap_or(""))?;
    let observations: Vec<_> = lines.map(parse).collect::<Result<_, _>>()?;
    if heading.digest != digest(history) || observations.len() != history.steps.len() {
        return Err(format!(
            "{} is of another history, chart or method; record it again",
            path.display()
        ));
    }
    Ok(observations)
}

pub fn write(path: &Path, history: &History, observations: &[Observation]) {
    let heading = line(&Heading {
        digest: digest(history),
        history: history.clone(),
    });
    save(
        path,
        &observations
            .iter()
            .map(line)
            .fold(heading, |text, next| text + &next),
    );
}

pub fn save(path: &Path, text: &str) {
    fs::create_dir_all(path.with_file_name("")).expect("a folder for results");
    fs::write(path, text).expect("a writable file");
}

pub fn line(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("plain data") + "\n"
}

pub fn parse<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    serde_json::from_str(text).map_err(|error| format!("unreadable file: {error}"))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::{committed, committed_seeds, read};
    use crate::generate::generate;
    use crate::history::Change;

    /// The settings of a seed's history, and its changes without the objects that they are about.
    fn sorts(seed: u64) -> Vec<String> {
        let history = generate(seed);
        let bare = |text: String| text.split('(').take(1).collect::<String>();
        let mut sorts: Vec<_> = history
            .settings
            .iter()
            .map(|setting| format!("{setting:?}"))
            .collect();
        for (index, step) in history.steps.iter().enumerate() {
            sorts.extend(step.all_changes().map(|change| match change {
                Change::FailByValues(part) => format!("FailByValues {}", bare(format!("{part:?}"))),
                Change::FailOutside(part) => format!("FailOutside {}", bare(format!("{part:?}"))),
                other => bare(format!("{other:?}")),
            }));
            sorts.extend(step.midway.iter().map(|midway| {
                let held = bare(format!("{:?}", midway.held));
                format!(
                    "held {held}, first: {}, passes: {}",
                    index == 0,
                    midway.passes
                )
            }));
        }
        sorts
    }

    #[test]
    fn each_recording_is_of_what_its_seed_generates() {
        assert_ne!(committed_seeds(), [] as [u64; 0]);
        for seed in committed_seeds() {
            read(&committed(seed), &generate(seed)).unwrap();
            assert!(read(&committed(seed), &generate(seed + 1)).is_err());
        }
    }

    #[test]
    fn the_recordings_cover_every_sort_of_step_and_setting() {
        let possible: BTreeSet<_> = (0..5000).flat_map(sorts).collect();
        let recorded: BTreeSet<_> = committed_seeds().into_iter().flat_map(sorts).collect();
        assert_eq!(&possible - &recorded, [].into());
    }
}
