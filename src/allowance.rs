//! Rationing something that refills with time.

use std::{
    hash::Hash,
    time::{Duration, Instant},
};

use foldhash::HashMap;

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

/// Call it before an insertion. A map that is full first drops what is no longer needed, so its
/// size follows what is in use, at a constant cost for each insertion.
pub fn make_room<K: Eq + Hash, V>(map: &mut HashMap<K, V>, is_needed: impl Fn(&V) -> bool) {
    if map.len() == map.capacity() {
        map.retain(|_, value| is_needed(value));
        map.shrink_to_fit();
        map.reserve(map.len() + 16);
    }
}
