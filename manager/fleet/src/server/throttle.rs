//! Limits how fast one runner is read, and so the processor time that it can cost the manager.
//! A runner that is held up skips steps, and loses no result.

use std::time::Duration;

use tokio::time::{Instant, sleep_until};

const BYTES_PER_SECOND: usize = 8 << 20;
/// What a report counts for at least, which allows 512 a second.
const LEAST_BYTES: usize = 16 << 10;

pub(super) struct Throttle {
    second_began: Instant,
    spent: usize,
}

impl Throttle {
    pub fn new() -> Self {
        Self {
            second_began: Instant::now(),
            spent: 0,
        }
    }

    /// Returns once a report of this size may be handled.
    pub async fn admit(&mut self, bytes: usize) {
        if self.spent >= BYTES_PER_SECOND {
            sleep_until(self.second_began + Duration::from_secs(1)).await;
        }
        if self.second_began.elapsed() >= Duration::from_secs(1) {
            *self = Self::new();
        }
        self.spent += bytes.max(LEAST_BYTES);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn many_reports_and_large_ones_are_slowed_down() {
        for (reports, bytes, seconds) in [(512, 10, 0), (5120, 10, 9), (10, 4 << 20, 4)] {
            let (mut throttle, start) = (Throttle::new(), Instant::now());
            for _ in 0..reports {
                throttle.admit(bytes).await;
            }
            assert_eq!(start.elapsed().as_secs(), seconds, "{reports} of {bytes}");
        }
    }
}
