//! Runs a history on both sides, and judges it.

use std::fmt::{self, Display};
use std::path::PathBuf;

use crate::history::History;
use crate::judge::{Ending, Point, Verdict, judge};
use crate::observation::Observation;
use crate::play::play;
use crate::recording;
use crate::stage::{Route, Stage};

pub struct Court {
    pub stage: Stage,
    /// The controller under test, and the one to which a history switches it.
    pub candidate: [Route; 2],
    /// Holds the cached baselines and the failures.
    pub folder: PathBuf,
}

pub struct Trial {
    pub history: History,
    pub verdict: Verdict,
    candidate: Vec<Observation>,
    baseline: Vec<Observation>,
}

impl Court {
    pub fn has_peer(&self) -> bool {
        self.stage.controller(Route::Peer).is_some()
    }

    fn cache(&self, history: &History) -> PathBuf {
        self.folder
            .join(format!("baselines/{}.jsonl", recording::digest(history)))
    }

    /// helm-controller's outcome: from the cache, or else from a run.
    pub fn baseline(&self, history: &History) -> Result<Vec<Observation>, String> {
        recording::read(&self.cache(history), history).or_else(|_| self.record(history))
    }

    /// Runs helm-controller, and caches the outcome.
    pub fn record(&self, history: &History) -> Result<Vec<Observation>, String> {
        if !self.has_peer() {
            return Err("there is no recording, and PINNACE_E2E_PEER is not set".into());
        }
        let observations = play(&self.stage, history, [Route::Peer; 2], |_| false)?;
        recording::write(&self.cache(history), history, &observations);
        Ok(observations)
    }

    /// Runs the candidate until its history ends, fails or parts from `baseline`.
    pub fn against(&self, history: &History, baseline: Vec<Observation>) -> Result<Trial, String> {
        let is_decided = |so_far: &[Observation]| judge(so_far, &baseline).ending != Ending::Passed;
        let candidate = play(&self.stage, history, self.candidate, is_decided)?;
        Ok(Trial::new(history, candidate, baseline))
    }

    /// Runs both sides at once, which is quicker when few histories are under way.
    pub fn side_by_side(
        &self,
        history: &History,
        baseline: impl FnOnce() -> Result<Vec<Observation>, String> + Send,
    ) -> Result<Trial, String> {
        std::thread::scope(|scope| {
            let baseline = scope.spawn(baseline);
            let candidate = play(&self.stage, history, self.candidate, |_| false);
            Ok(Trial::new(
                history,
                candidate?,
                baseline.join().expect("a run that returns")?,
            ))
        })
    }

    /// Runs a trial again as far as its verdict, with a new baseline if there is a peer.
    pub fn repeat(&self, trial: &Trial) -> Result<Trial, String> {
        let mut history = trial.history.clone();
        history.steps.truncate(trial.verdict.steps);
        if self.has_peer() {
            self.side_by_side(&history, || self.record(&history))
        } else {
            self.against(&history, trial.baseline.clone())
        }
    }
}

impl Trial {
    fn new(history: &History, candidate: Vec<Observation>, baseline: Vec<Observation>) -> Self {
        let verdict = judge(&candidate, &baseline);
        Self {
            history: history.clone(),
            verdict,
            candidate,
            baseline,
        }
    }

    /// Whether this shows the first fault of `original`, and not another that shrinking led to.
    pub fn fails_like(&self, original: &Self) -> bool {
        // Many faults keep a release from Ready. The last word of its message tells them apart.
        let last_word = |trial: &Self| {
            let last = &trial.candidate[trial.verdict.steps - 1];
            last.reason
                .rsplit_once(' ')
                .map(|(_, word)| word.to_owned())
        };
        original
            .verdict
            .broken_points()
            .first()
            .is_some_and(|point| {
                self.verdict.broken_points().contains(point)
                    && (*point != Point::ReachesReady || last_word(self) == last_word(original))
            })
    }
}

/// Both sides' observations, step by step.
impl Display for Trial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "settings: {:?}", self.history.settings)?;
        let sides = self.candidate.iter().zip(&self.baseline);
        for (number, (step, (ours, peer))) in (1..).zip(self.history.steps.iter().zip(sides)) {
            writeln!(
                f,
                "{number}. {step}\n   candidate {ours}\n   baseline  {peer}"
            )?;
        }
        write!(f, "{}", self.verdict)
    }
}

/// Calls `work` on all items at once. The stage limits how many runs are under way.
pub fn in_parallel<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    std::thread::scope(|scope| {
        let threads: Vec<_> = items
            .iter()
            .map(|item| scope.spawn(|| work(item)))
            .collect();
        threads
            .into_iter()
            .map(|thread| thread.join().expect("a run that returns"))
            .collect()
    })
}
