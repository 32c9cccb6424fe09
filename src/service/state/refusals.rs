//! How many refusals are recorded. A client that retries in a loop must not fill the disk.

use foldhash::HashMap;

use crate::model::{Duration, Timestamp, UserName};

const RECORDED_PER_HOUR: u32 = 1000;

/// Counts each owner's refusals in this hour.
#[derive(Default)]
pub struct RefusalCap {
    hour: Option<Timestamp>,
    counts: HashMap<UserName, u32>,
}

impl RefusalCap {
    /// Counts one more, and returns whether it is to be recorded.
    pub fn admits(&mut self, owner: &UserName, now: Timestamp) -> bool {
        let hour = now.round_down(Duration::HOUR);
        if self.hour.replace(hour) != Some(hour) {
            self.counts = HashMap::default();
        }
        let count = self.counts.entry(owner.clone()).or_default();
        *count = count.saturating_add(1);
        *count <= RECORDED_PER_HOUR
    }
}
