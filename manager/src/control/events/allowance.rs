//! Limits how many Events one object makes, as client-go does.

use std::{collections::HashMap, time::Duration};

use tokio::time::Instant;

const BURST: u32 = 25;
const REFILL: Duration = Duration::from_mins(5);

/// For each account, when its allowance will be whole again.
#[derive(Default)]
pub struct Allowances(HashMap<u64, Instant>);

impl Allowances {
    /// Spends one Event of an account's allowance, if there is any left.
    pub fn spend(&mut self, account: u64) -> bool {
        let now = Instant::now();
        if self.0.len() == self.0.capacity() {
            self.0.retain(|_, whole| *whole > now);
        }
        let whole = self.0.entry(account).or_insert(now);
        let after = now.max(*whole) + REFILL;
        let allowed = after <= now + REFILL * BURST;
        if allowed {
            *whole = after;
        }
        allowed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn an_object_gets_25_events_and_then_one_in_five_minutes() {
        let mut allowances = Allowances::default();
        let mut granted = |account| (0..100).filter(|_| allowances.spend(account)).count();
        assert_eq!([granted(1), granted(1), granted(2)], [25, 0, 25]);
        tokio::time::advance(Duration::from_mins(11)).await;
        assert_eq!(granted(1), 2);
        tokio::time::advance(Duration::from_hours(24)).await;
        assert_eq!(granted(1), 25);
    }
}
