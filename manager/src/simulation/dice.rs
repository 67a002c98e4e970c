//! The simulation's chance, and its weather.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use parking_lot::Mutex;
use rand::{RngExt, SeedableRng, rngs::SmallRng};

pub struct Dice {
    source: Mutex<SmallRng>,
    /// Faults happen only in a storm.
    stormy: AtomicBool,
}

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self {
            source: Mutex::new(SmallRng::seed_from_u64(seed)),
            stormy: AtomicBool::default(),
        }
    }

    pub fn set_stormy(&self, stormy: bool) {
        self.stormy.store(stormy, Ordering::Relaxed);
    }

    pub fn pick<T: Copy>(&self, choices: &[T]) -> T {
        choices[self.source.lock().random_range(0..choices.len())]
    }

    /// Whether a fault that is this likely in a storm happens.
    pub fn strikes(&self, percent: u32) -> bool {
        self.stormy.load(Ordering::Relaxed) && self.source.lock().random_ratio(percent, 100)
    }

    /// Sleeps for up to one of these numbers of milliseconds.
    pub async fn delay(&self, limits: &[u64]) {
        let limit = self.pick(limits);
        let millis = self.source.lock().random_range(0..=limit);
        tokio::time::sleep(Duration::from_millis(millis)).await;
    }
}
