//! How long unbooked work would last on a node, as it is booked now.

use super::amounts::Amounts;
use crate::model::Timestamp;

/// The least that is left unbooked of a node, from now until each later instant.
#[derive(Debug)]
pub struct Outlook<A> {
    /// Each is less than the one before, in some resource.
    steps: Vec<(Timestamp, A)>,
    /// By then some of it has passed.
    good_until: Timestamp,
}

impl<A: Amounts> Outlook<A> {
    /// `rises` are those of the [calendars](crate::plan::Calendar::rises) that have the node. Where
    /// there are several, it may be too wary.
    pub fn new(nominal: &A, mut rises: Vec<(Timestamp, A)>, good_until: Timestamp) -> Self {
        rises.sort_by_key(|(at, _)| *at);
        let mut left = nominal.clone();
        for (_, step) in &mut rises {
            left -= step;
            *step = left.clone();
        }
        Self { steps: rises, good_until }
    }

    pub fn is_good_at(&self, now: Timestamp) -> bool {
        now < self.good_until
    }

    /// When borrowers that hold this much are first in the way. That may be in the past, where they
    /// have room that its owner does not use.
    pub fn lasts_until(&self, borrowed: &A) -> Timestamp {
        let short = self.steps.iter().find(|(_, left)| !borrowed.fits_in(left));
        short.map_or(Timestamp::MAX, |(at, _)| *at)
    }
}
