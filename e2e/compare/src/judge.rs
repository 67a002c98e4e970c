//! The five points of "never worse", as a pure function of what the two sides did.

use std::collections::BTreeSet;
use std::fmt::{self, Display};

use crate::observation::{Observation, State};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Point {
    DeletesNoMore = 1,
    ReadyOnlyIfCurrent,
    ReachesReady,
    RunsNoMore,
    FaultsCostNothing,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Violation {
    pub point: Point,
    pub detail: String,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Ending {
    /// Every step was compared.
    Passed,
    /// The candidate rightly went another way, so later steps cannot be compared.
    Parted(&'static str),
    Failed(Vec<Violation>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Verdict {
    /// How many steps were compared, with the one that parted or failed.
    pub steps: usize,
    pub ending: Ending,
}

/// One step, on both sides.
struct Pair<'a> {
    ours: &'a Observation,
    peer: &'a Observation,
    /// Objects that are not the same thing on both sides, so that their fates say nothing.
    unlike: BTreeSet<String>,
    /// A rollback of the peer's has failed, in this step or the last. A failed hook leaves its
    /// record pending, and the pass that unlocks it uses up any request to force.
    peer_may_be_locked: bool,
}

pub fn judge(candidate: &[Observation], baseline: &[Observation]) -> Verdict {
    let (mut unlike_by_hand, mut on_one_side) = (BTreeSet::new(), BTreeSet::new());
    let mut rollback_failed = false;
    for (steps, (ours, peer)) in (1..).zip(candidate.iter().zip(baseline)) {
        unlike_by_hand.extend(&ours.found_by_hand ^ &peer.found_by_hand);
        let unlike = &unlike_by_hand | &on_one_side;
        let before = std::mem::replace(
            &mut rollback_failed,
            peer.reason.starts_with("RollbackFailed"),
        );
        let peer_may_be_locked = before || rollback_failed;
        let ending = Pair {
            ours,
            peer,
            unlike,
            peer_may_be_locked,
        }
        .ending();
        if ending != Ending::Passed {
            return Verdict { steps, ending };
        }
        on_one_side = &ours.objects ^ &peer.objects;
    }
    Verdict {
        steps: candidate.len().min(baseline.len()),
        ending: Ending::Passed,
    }
}

fn work_done(side: &Observation) -> u32 {
    side.rollbacks + side.uninstalls + side.hook_runs.values().sum::<u32>()
}

impl Pair<'_> {
    fn ending(&self) -> Ending {
        let parting = self.parting();
        let mut found = Vec::new();
        let mut note = |point, details: Vec<String>| {
            found.extend(
                details
                    .into_iter()
                    .map(|detail| Violation { point, detail }),
            );
        };
        note(Point::DeletesNoMore, self.deletions(parting.is_some()));
        note(Point::ReadyOnlyIfCurrent, self.false_readiness());
        if parting.is_none() {
            note(Point::ReachesReady, self.shortfalls());
            note(Point::RunsNoMore, self.extra_runs());
            note(Point::FaultsCostNothing, self.costs_of_a_fault());
        }
        match parting.or_else(|| self.lead()) {
            _ if !found.is_empty() => Ending::Failed(found),
            Some(why) => Ending::Parted(why),
            None => Ending::Passed,
        }
    }

    /// Why the candidate may have done more than the peer in this very step.
    fn parting(&self) -> Option<&'static str> {
        let Self { ours, peer, .. } = self;
        match (ours.state, peer.state) {
            (state, State::Wedged) if state == State::Ready || ours.attempts > peer.attempts => {
                Some("helm-controller is wedged")
            }
            (State::Gone, State::Gone) if peer.wedged_midway && ours.attempts > peer.attempts => {
                Some("helm-controller is wedged")
            }
            (State::Ready, State::NotReady) if ours.current => Some("only helm-controller failed"),
            _ if ours.suspended && work_done(ours) < work_done(peer) => {
                Some("helm-controller worked on after a suspension")
            }
            (State::NotReady, State::Ready) if peer.failing => {
                Some("helm-controller missed a failure")
            }
            (State::NotReady, State::Ready)
                if ours.failing
                    && ours.uninstalls > 0
                    && !peer.still_named.is_subset(&ours.deleted) =>
            {
                Some("helm-controller replaced a failed leftover")
            }
            _ if self.peer_may_be_locked && ours.rollbacks < peer.rollbacks => {
                Some("helm-controller repeated a rollback")
            }
            _ if ours.forced
                && (self.peer_may_be_locked || peer.attempts == 0)
                && ours.attempts > peer.attempts =>
            {
                Some("helm-controller dropped a request to force")
            }
            _ if peer.reason.starts_with("UninstallFailed")
                && ours.deleted.is_subset(&peer.deleted)
                && ours.attempts > peer.attempts =>
            {
                Some("helm-controller failed a finished uninstall")
            }
            _ => None,
        }
    }

    /// Why the sides are out of step from here on, though the candidate did no more.
    fn lead(&self) -> Option<&'static str> {
        let Self { ours, peer, .. } = self;
        if ours.attempts < peer.attempts || ours.rollbacks < peer.rollbacks {
            return Some("helm-controller made more revisions");
        }
        // It takes the failed revision for a good one from here on.
        if ours.reason.starts_with("RollbackSucceeded")
            && peer.reason.starts_with("RollbackFailed")
            && peer.reason.ends_with("must be specified for an update")
        {
            return Some("helm-controller could not roll back");
        }
        (ours.state == State::Gone && peer.state != State::Gone)
            .then_some("helm-controller could not uninstall")
    }

    /// A side that goes on alone may prune, and may remediate its own failed attempt.
    fn deletions(&self, parting: bool) -> Vec<String> {
        let Self {
            ours, peer, unlike, ..
        } = self;
        if parting && ours.uninstalled_own_attempt {
            return Vec::new();
        }
        let deleted = if parting {
            &ours.still_named
        } else {
            &ours.deleted
        };
        let kept = &(&peer.objects - &peer.deleted) - unlike;
        let lost = &(deleted - &ours.disposable) & &kept;
        let mut details = Vec::new();
        if !lost.is_empty() {
            details.push(format!("deleted {lost:?}, which helm-controller kept"));
        }
        details.extend(more("uninstalls", ours.uninstalls, peer.uninstalls));
        details
    }

    fn false_readiness(&self) -> Vec<String> {
        let Self { ours, peer, .. } = self;
        if ours.state != State::Ready {
            Vec::new()
        } else if ours.dropped_field {
            vec!["Ready, though a field that the values set is missing".into()]
        } else if peer.state != State::Ready && !ours.current {
            vec![format!(
                "Ready and not current; helm-controller says {}",
                peer.reason
            )]
        } else {
            Vec::new()
        }
    }

    fn shortfalls(&self) -> Vec<String> {
        let Self { ours, peer, .. } = self;
        match peer.state {
            State::Ready | State::Gone if ours.state != peer.state => {
                vec![format!("not {:?}, but {}", peer.state, ours.reason)]
            }
            State::Ready => Vec::from_iter(more("attempts", ours.attempts, peer.attempts)),
            _ => Vec::new(),
        }
    }

    fn extra_runs(&self) -> Vec<String> {
        let Self { ours, peer, .. } = self;
        let hooks = ours.hook_runs.iter().filter_map(|(hook, runs)| {
            more(
                &format!("runs of {hook}"),
                runs,
                peer.hook_runs.get(hook).unwrap_or(&0),
            )
        });
        let renderings = ours.renderings.difference(&peer.renderings);
        let renderings = renderings.map(|seen| {
            format!(
                "rendered {seen}; helm-controller only {:?}",
                peer.renderings
            )
        });
        hooks.chain(renderings).collect()
    }

    fn costs_of_a_fault(&self) -> Vec<String> {
        let Self { ours, peer, .. } = self;
        let costs = [
            more("retries spent", ours.retries_spent, peer.retries_spent),
            more("rollbacks", ours.rollbacks, peer.rollbacks),
            more("uninstalls", ours.uninstalls, peer.uninstalls),
        ];
        costs
            .into_iter()
            .flatten()
            .filter(|_| ours.runner_killed)
            .collect()
    }
}

fn more<T: Display + PartialOrd + Copy>(what: &str, ours: T, peer: T) -> Option<String> {
    (ours > peer).then(|| format!("{what}: {ours}, against helm-controller's {peer}"))
}

impl Verdict {
    pub fn broken_points(&self) -> BTreeSet<Point> {
        match &self.ending {
            Ending::Failed(violations) => violations.iter().map(|found| found.point).collect(),
            _ => BTreeSet::new(),
        }
    }
}

impl Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.ending {
            Ending::Passed => write!(f, "passed {} steps", self.steps),
            Ending::Parted(why) => write!(f, "parted at step {}: {why}", self.steps),
            Ending::Failed(violations) => {
                write!(f, "FAILED at step {}", self.steps)?;
                violations
                    .iter()
                    .try_for_each(|Violation { point, detail }| {
                        write!(f, "\n  point {} ({point:?}): {detail}", *point as u8)
                    })
            }
        }
    }
}

#[cfg(test)]
mod tests;
