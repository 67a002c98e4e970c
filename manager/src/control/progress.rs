//! Paces the status writes that only show progress, so that they never crowd out real work.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};

/// Most jobs end before this, and then cost a single status write.
const FIRST: Duration = Duration::from_millis(500);
const BETWEEN: Duration = Duration::from_secs(1);

/// The least time between progress writes, over all objects.
pub struct Pace {
    gap: Duration,
    next: Mutex<Instant>,
}

pub struct Pacing {
    pub running: Pace,
    pub queued: Pace,
}

impl Default for Pacing {
    fn default() -> Self {
        let pace = |millis| Pace {
            gap: Duration::from_millis(millis),
            next: Mutex::new(Instant::now()),
        };
        Self {
            running: pace(50),
            queued: pace(200),
        }
    }
}

impl Pace {
    fn admit(&self) -> bool {
        let (mut next, now) = (self.next.lock(), Instant::now());
        let free = *next <= now;
        if free {
            *next = now + self.gap;
        }
        free
    }
}

/// Says when one object's newest progress should be written.
pub(super) struct Ticker<'a> {
    pace: &'a Pace,
    not_before: Instant,
    news: bool,
}

impl<'a> Ticker<'a> {
    pub fn new(pace: &'a Pace) -> Self {
        Self {
            pace,
            not_before: Instant::now() + FIRST,
            news: false,
        }
    }

    pub fn note(&mut self) {
        self.news = true;
    }

    /// `spread`, from 0 to 1, keeps objects that were refused together from asking together again.
    /// Cancel-safe.
    pub async fn due(&mut self, spread: f64) {
        while self.news {
            sleep_until(self.not_before).await;
            self.not_before = Instant::now() + BETWEEN.mul_f64(1.0 + spread / 2.0);
            if self.pace.admit() {
                self.news = false;
                return;
            }
        }
        std::future::pending::<()>().await;
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::timeout;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn progress_is_written_late_once_and_in_turn() {
        let (pacing, start) = (Pacing::default(), Instant::now());
        let (mut one, mut other) = (Ticker::new(&pacing.running), Ticker::new(&pacing.running));
        one.note();
        other.note();
        one.due(0.0).await;
        assert!((FIRST..BETWEEN).contains(&start.elapsed()));
        other.due(0.0).await;
        assert!(start.elapsed() >= FIRST + BETWEEN);
        assert!(timeout(Duration::from_mins(1), one.due(0.0)).await.is_err());
    }
}
