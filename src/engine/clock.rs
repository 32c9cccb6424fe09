//! The wall clock, except that it never runs backwards.

use std::sync::{
    Arc,
    atomic::{AtomicI64, Ordering::Relaxed},
};

use crate::model::Timestamp;

#[derive(Debug, Clone, Default)]
pub struct Clock(Arc<AtomicI64>);

impl Clock {
    pub fn now(&self) -> Timestamp {
        self.not_before(chrono::Utc::now().into())
    }

    /// Returns the later of `instant` and every time told so far.
    pub fn not_before(&self, instant: Timestamp) -> Timestamp {
        Timestamp::from_millis(self.0.fetch_max(instant.millis(), Relaxed)).max(instant)
    }
}
