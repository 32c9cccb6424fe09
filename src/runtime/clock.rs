//! The wall clock, except that it does not follow a small step back, and stands still instead.

use std::sync::{
    Arc,
    atomic::{AtomicI64, Ordering::Relaxed},
};

use crate::model::{Duration, Timestamp};

/// Covers a leap second, and how far two servers disagree. After a longer step back, the time
/// told before it must have been wrong.
const LONGEST_STANDSTILL: Duration = Duration::SECOND.times(5);
/// The wall clock may jump, so no wait trusts it for longer.
const LONGEST_SLEEP: Duration = Duration::SECOND;

#[derive(Clone)]
pub struct Clock {
    wall: Arc<dyn Fn() -> Timestamp + Send + Sync>,
    latest_told: Arc<AtomicI64>,
}

impl Clock {
    pub fn following(wall: impl Fn() -> Timestamp + Send + Sync + 'static) -> Self {
        Self { wall: Arc::new(wall), latest_told: Arc::default() }
    }

    /// It goes back only by a long step.
    pub fn now(&self) -> Timestamp {
        let told = Timestamp::from_millis(self.latest_told.load(Relaxed));
        let wall = (self.wall)();
        if told > wall + LONGEST_STANDSTILL {
            tracing::warn!("the clock says {wall}, but has said {told}; it is believed now");
            self.latest_told.store(wall.millis(), Relaxed);
            return wall;
        }
        Timestamp::from_millis(self.latest_told.fetch_max(wall.millis(), Relaxed)).max(wall)
    }

    /// Takes account of a time that another server has told.
    pub fn go_on_from(&self, told: Timestamp) {
        self.latest_told.fetch_max(told.millis(), Relaxed);
    }

    /// Completes once it is `due`, or the clock has been set back to before `since`.
    pub async fn reaches(&self, due: Timestamp, since: Timestamp) {
        loop {
            let now = self.now();
            if now >= due || now < since {
                return;
            }
            tokio::time::sleep((due.min(now + LONGEST_SLEEP) - now).into()).await;
        }
    }
}
