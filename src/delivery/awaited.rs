//! The reservations that applications wait for. One may end without ever having been near: by a
//! cancellation, or while the server stood still.

use std::collections::BTreeSet;

use crate::model::{ReservationId, Timestamp};

#[derive(Debug, Default)]
pub struct Awaited {
    ids: BTreeSet<ReservationId>,
    checks: BTreeSet<(Timestamp, ReservationId)>,
}

impl Awaited {
    pub fn add(&mut self, id: ReservationId) {
        self.ids.insert(id);
        self.changed(id);
    }

    /// Returns whether it is one of them.
    pub fn changed(&mut self, id: ReservationId) -> bool {
        let is_awaited = self.ids.contains(&id);
        if is_awaited {
            self.checks.insert((Timestamp::MIN, id));
        }
        is_awaited
    }

    pub fn next_due(&self) -> Timestamp {
        self.checks.first().map_or(Timestamp::MAX, |(due, _)| *due)
    }

    /// Those that will never be owed anything again. `live_until` says until when one is sure not
    /// to be among them, unless it changes.
    pub fn take_over(
        &mut self,
        now: Timestamp,
        live_until: impl Fn(ReservationId) -> Timestamp,
    ) -> Vec<ReservationId> {
        let mut over = Vec::new();
        while self.next_due() <= now
            && let Some((_, id)) = self.checks.pop_first()
        {
            match live_until(id) {
                // Only a change can end it.
                Timestamp::MAX => {}
                end if now < end => {
                    self.checks.insert((end, id));
                }
                _ => over.extend(self.ids.take(&id)),
            }
        }
        over
    }
}
