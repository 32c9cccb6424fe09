//! The two ways through a window, so that every search is written once.

use crate::model::{Duration, Interval};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Forward,
    Backward,
}

impl Direction {
    pub fn reversed(self) -> Self {
        match self {
            Self::Forward => Self::Backward,
            Self::Backward => Self::Forward,
        }
    }

    /// The slot at which a search of the window begins, if the window is long enough.
    #[inline]
    pub fn first_slot(self, window: Interval, length: Duration) -> Option<Interval> {
        (length <= window.length()).then(|| match self {
            Self::Forward => Interval::starting(window.start, length),
            Self::Backward => Interval::ending(window.end, length),
        })
    }

    /// What is left of the window once the search has come to `slot`.
    #[inline]
    pub fn from(self, slot: Interval, window: Interval) -> Interval {
        match self {
            Self::Forward => window.since(slot.start),
            Self::Backward => window.until(slot.end),
        }
    }

    /// What is left of the window once the search has passed `obstacle`.
    #[inline]
    pub fn past(self, obstacle: Interval, window: Interval) -> Interval {
        match self {
            Self::Forward => window.since(obstacle.end),
            Self::Backward => window.until(obstacle.start),
        }
    }

    /// The window without its first `length`.
    pub fn skip(self, length: Duration, window: Interval) -> Interval {
        match self {
            Self::Forward => window.since(window.start + length),
            Self::Backward => window.until(window.end - length),
        }
    }

    /// Smaller for the slot that the search meets first.
    pub fn rank(self, slot: Interval) -> i64 {
        match self {
            Self::Forward => slot.start.millis(),
            Self::Backward => -slot.end.millis(),
        }
    }
}
