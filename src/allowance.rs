//! Rationing something that refills with time.

use std::{
    hash::Hash,
    time::{Duration, Instant},
};

use foldhash::HashMap;
use parking_lot::Mutex;

/// Each use costs the time that it takes to earn it back. Up to `burst` may be owed.
#[derive(Debug)]
pub struct Allowance {
    burst: Duration,
    repaid_at: Instant,
}

impl Allowance {
    pub fn new(burst: Duration, now: Instant) -> Self {
        Self { burst, repaid_at: now }
    }

    pub fn spend(&mut self, cost: Duration, now: Instant) {
        self.repaid_at = self.repaid_at.max(now) + cost;
    }

    /// How long until more may be spent.
    pub fn wait(&self, now: Instant) -> Duration {
        self.repaid_at.saturating_duration_since(now + self.burst)
    }

    pub fn is_repaid(&self, now: Instant) -> bool {
        self.repaid_at <= now
    }
}

/// An allowance of so many uses for each key.
pub struct Rations<K> {
    cost: Duration,
    burst: Duration,
    owed: Mutex<HashMap<K, Allowance>>,
}

impl<K: Eq + Hash> Rations<K> {
    pub fn new(at_once: u32, each_minute: u32) -> Self {
        let cost = Duration::from_secs(60) / each_minute;
        Self { cost, burst: cost * (at_once - 1), owed: Mutex::default() }
    }

    /// Returns false if there was none left.
    pub fn take(&self, key: K) -> bool {
        let now = Instant::now();
        let mut owed = self.owed.lock();
        make_room(&mut owed, |allowance| !allowance.is_repaid(now));
        let allowance = owed.entry(key).or_insert_with(|| Allowance::new(self.burst, now));
        let has_left = allowance.wait(now).is_zero();
        if has_left {
            allowance.spend(self.cost, now);
        }
        has_left
    }
}

/// Call it before an insertion. A map that is full first drops what is no longer needed, so its
/// size follows what is in use, at a constant cost for each insertion.
pub fn make_room<K: Eq + Hash, V>(map: &mut HashMap<K, V>, is_needed: impl Fn(&V) -> bool) {
    if map.len() == map.capacity() {
        map.retain(|_, value| is_needed(value));
        map.shrink_to_fit();
        map.reserve(map.len() + 16);
    }
}
