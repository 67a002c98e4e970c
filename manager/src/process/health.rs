//! Knows whether the manager's work has stopped, for the probes.

use std::{collections::HashMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::time::Instant;

/// controller-runtime gives its caches as long.
const TOLERANCE: Duration = Duration::from_mins(2);
/// Longer than a try and the wait after it. A quiet watch shows no other sign of having recovered.
const LONGEST_GAP: Duration = Duration::from_secs(100);

/// What keeps failing, with the time of its first and its last failure.
#[derive(Clone, Default)]
pub struct Health(Arc<Mutex<HashMap<String, (Instant, Instant)>>>);

impl Health {
    /// `what` completes the words "cannot ...".
    pub fn failed(&self, what: &str) {
        let (mut failing, now) = (self.0.lock(), Instant::now());
        failing.retain(|_, (_, last)| last.elapsed() <= LONGEST_GAP);
        failing.entry(what.to_owned()).or_insert((now, now)).1 = now;
    }

    pub fn succeeded(&self, what: &str) {
        self.0.lock().remove(what);
    }

    /// Why the work has stopped, if it has.
    pub fn problem(&self) -> Option<String> {
        self.0.lock().iter().find_map(|(what, (first, last))| {
            let stopped = *last - *first >= TOLERANCE && last.elapsed() <= LONGEST_GAP;
            stopped.then(|| format!("cannot {what}, for {}s now", first.elapsed().as_secs()))
        })
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::advance;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn only_a_failure_that_goes_on_is_a_problem() {
        let health = Health::default();
        let fail_every = async |seconds, times| {
            for _ in 0..times {
                advance(Duration::from_secs(seconds)).await;
                health.failed("watch pods");
            }
            health.problem()
        };
        assert_eq!(fail_every(200, 5).await, None);
        assert_eq!(fail_every(10, 11).await, None);
        let problem = fail_every(10, 1).await;
        assert_eq!(problem.as_deref(), Some("cannot watch pods, for 120s now"));
        health.succeeded("watch pods");
        assert_eq!(fail_every(10, 1).await, None);
    }
}
