//! Tries a policy on a real load: a job log goes through the production code, on its own clock.

pub mod booked;
pub mod lab;
pub mod log;
pub mod mixed;

use crate::model::{ResourceName, Resources};

/// So many processors, as resources.
pub fn processors(count: u32) -> Resources {
    [(ResourceName::CPU, i64::from(count) * 1000)].into_iter().collect()
}
