//! Finds the shortest history that breaks the same point.

use crate::history::{History, Setting};
use crate::trial::in_parallel;

/// One thing that a history can do without.
#[derive(Clone, Copy, PartialEq)]
enum Cut {
    Step(usize),
    Change(usize, usize),
    Midway(usize),
    Setting(Setting),
}

fn cuts(history: &History) -> Vec<Cut> {
    let mut cuts = Vec::new();
    for (index, step) in history.steps.iter().enumerate() {
        cuts.extend((history.steps.len() > 1).then_some(Cut::Step(index)));
        cuts.extend(step.midway.is_some().then_some(Cut::Midway(index)));
        // The first step creates the release, so it does something even with no change.
        if step.changes.len() > 1 || index == 0 {
            cuts.extend((0..step.changes.len()).map(|change| Cut::Change(index, change)));
        }
    }
    cuts.extend(history.settings.iter().copied().map(Cut::Setting));
    cuts
}

fn without(history: &History, cuts: &[Cut]) -> History {
    let mut smaller = history.clone();
    smaller
        .settings
        .retain(|setting| !cuts.contains(&Cut::Setting(*setting)));
    for (index, step) in smaller.steps.iter_mut().enumerate() {
        step.midway.take_if(|_| cuts.contains(&Cut::Midway(index)));
        let mut positions = 0..;
        step.changes.retain(|_| {
            positions
                .next()
                .is_some_and(|at| !cuts.contains(&Cut::Change(index, at)))
        });
    }
    let mut positions = 0..;
    smaller.steps.retain(|_| {
        positions
            .next()
            .is_some_and(|at| !cuts.contains(&Cut::Step(at)))
    });
    smaller
}

/// Each round tries every cut alone, and then the harmless ones together. `fails` returns its
/// evidence if a history still fails. The result is the smallest such history, if any is smaller.
pub fn shrink<E: Send>(
    history: &History,
    rounds: usize,
    fails: impl Fn(&History) -> Option<E> + Sync,
) -> Option<(History, E)> {
    let mut best: Option<(History, E)> = None;
    for _ in 0..rounds {
        let current = best
            .as_ref()
            .map_or(history, |(smallest, _)| smallest)
            .clone();
        let attempt = |cuts: &[Cut]| {
            let smaller = without(&current, cuts);
            fails(&smaller).map(|evidence| (smaller, evidence))
        };
        let alone = in_parallel(&cuts(&current), |cut| {
            attempt(&[*cut]).map(|found| (*cut, found))
        });
        let (mut harmless, found): (Vec<_>, Vec<_>) = alone.into_iter().flatten().unzip();
        let Some(first) = found.into_iter().next() else {
            break;
        };
        // Settings seldom stand in for each other, as steps do, so they go first.
        harmless.sort_by_key(|cut| !matches!(cut, Cut::Setting(_)));
        let lengths: Vec<_> = (2..=harmless.len()).collect();
        let together = in_parallel(&lengths, |length| attempt(&harmless[..*length]));
        best = together.into_iter().flatten().next_back().or(Some(first));
    }
    best
}

#[cfg(test)]
mod tests {
    use super::shrink;
    use crate::generate::generate;
    use crate::history::{Change, History, Setting, Step};

    #[test]
    fn only_what_the_failure_needs_is_left() {
        let fails = |history: &History| {
            let forces = history
                .steps
                .iter()
                .any(|step| step.changes.contains(&Change::Force));
            (forces && history.settings.contains(&Setting::OneRetry)).then_some(())
        };
        let failing = (0..200)
            .map(generate)
            .filter(|history| fails(history).is_some());
        let shrunk: Vec<_> = failing
            .map(|history| shrink(&history, 20, fails).unwrap().0)
            .collect();
        let shortest = History {
            settings: [Setting::OneRetry].into(),
            steps: vec![Step {
                changes: vec![Change::Force],
                midway: None,
            }],
        };
        assert!(shrunk.len() > 3);
        assert_eq!(shrunk, vec![shortest; shrunk.len()]);
    }
}
