//! The wall clock, except that it does not follow a small step back, and stands still instead.

use std::sync::{
    Arc,
    atomic::{AtomicI64, Ordering::Relaxed},
};

use crate::model::{Duration, Timestamp};

/// Covers a leap second, and how far two servers disagree. After a longer step back, the time
/// told before it must have been wrong.
const LONGEST_STANDSTILL: Duration = Duration::SECOND.times(5);

/// It holds the latest time that it has told.
#[derive(Debug, Clone, Default)]
pub struct Clock(Arc<AtomicI64>);

fn wall() -> Timestamp {
    chrono::Utc::now().into()
}

impl Clock {
    pub fn now(&self) -> Timestamp {
        let wall = wall();
        Timestamp::from_millis(self.0.fetch_max(wall.millis(), Relaxed)).max(wall)
    }

    /// Goes on from a time that was told before, unless that is far ahead. As time may then step
    /// back, no owner must be at work.
    pub fn go_on_from(&self, told: Timestamp) {
        let wall = wall();
        if told > wall + LONGEST_STANDSTILL {
            tracing::warn!("the clock says {wall}, but has said {told}; it is believed now");
            self.0.store(wall.millis(), Relaxed);
        } else {
            self.0.fetch_max(told.millis(), Relaxed);
        }
    }

    /// Completes once the wall clock is too far behind to wait for it.
    pub async fn was_set_back(&self) {
        while self.now() <= wall() + LONGEST_STANDSTILL {
            tokio::time::sleep(Duration::SECOND.into()).await;
        }
    }

    /// As if the wall clock had said so, for an instant.
    #[cfg(test)]
    pub fn jump_to(&self, instant: Timestamp) {
        self.0.store(instant.millis(), Relaxed);
    }
}
