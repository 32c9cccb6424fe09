//! The reservations that hold a YARN id: from their booking until they are cancelled, or for as
//! long after their end as a repeated call is recognised.

use std::sync::Arc;

use foldhash::HashMap;

use super::Turn;
use crate::model::{Duration, Event, Idempotency, Reservation, Timestamp, YarnId};

pub struct YarnIds {
    holders: HashMap<YarnId, Arc<Reservation>>,
    /// How many of this turn's changes have been taken in.
    seen: usize,
    next_sweep: Timestamp,
}

fn holds_its_id(reservation: &Reservation, now: Timestamp) -> bool {
    !reservation.status.is_cancelled() && now < reservation.span.end + Idempotency::LIFETIME
}

impl YarnIds {
    pub fn of<'a>(stored: impl Iterator<Item = &'a Arc<Reservation>>, now: Timestamp) -> Self {
        let holding = stored.filter(|one| holds_its_id(one, now));
        let holders = holding.filter_map(|one| Some((one.terms.yarn_id?, one.clone())));
        Self { holders: holders.collect(), seen: 0, next_sweep: now }
    }

    /// It follows the recorded changes, so it misses none, whatever call or timer made them.
    pub fn holders(&mut self, turn: &Turn) -> &mut HashMap<YarnId, Arc<Reservation>> {
        for change in &turn.recorded()[self.seen..] {
            if let Event::Reservation { after: changed, .. } = &change.event
                && let Some(id) = changed.terms.yarn_id
            {
                if changed.status.is_cancelled() {
                    self.holders.remove(&id);
                } else {
                    self.holders.insert(id, changed.clone());
                }
            }
        }
        self.seen = turn.recorded().len();
        &mut self.holders
    }

    /// Must be the last thing in each turn.
    pub fn end_turn(&mut self, turn: &Turn) {
        self.holders(turn);
        self.seen = 0;
        if self.next_sweep <= turn.now {
            self.next_sweep = turn.now + Duration::HOUR;
            self.holders.retain(|_, holder| holds_its_id(holder, turn.now));
        }
    }
}
