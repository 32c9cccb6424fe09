//! Keeping series counted as far as the horizon, which moves on with the clock.

use crate::{
    model::{Duration, Interval, Reservation, ReservationId, Terms, Timestamp},
    plan::{
        Plan,
        agenda::rank,
        decision::Decision,
        repair::{Diligence, Loss},
        resident::Resident,
        shared_map::{SharedMap, SharedSet},
    },
};

/// For each series, the key of its first occurrence that the timelines do not count yet.
#[derive(Debug, Clone, Default)]
pub struct Rolling {
    next: SharedMap<ReservationId, Timestamp>,
    queue: SharedSet<(Timestamp, ReservationId)>,
}

impl Rolling {
    /// The keys that are counted.
    pub fn keys(&self, id: ReservationId) -> Interval {
        Interval::ALWAYS.until(self.next.get(&id).copied().unwrap_or(Timestamp::MIN))
    }

    pub fn series(&self) -> impl Iterator<Item = (ReservationId, Interval)> {
        self.next.iter().map(|(id, next)| (*id, Interval::ALWAYS.until(*next)))
    }

    pub fn count(&self) -> usize {
        self.next.len()
    }

    /// The first key that is not counted, if there are any series.
    #[inline]
    pub fn next_key(&self) -> Option<Timestamp> {
        self.queue.first_key().map(|(key, _)| key)
    }

    pub fn set(&mut self, id: ReservationId, next: Timestamp) {
        self.remove(id);
        self.next.insert(id, next);
        self.queue.insert((next, id), ());
    }

    pub fn remove(&mut self, id: ReservationId) {
        if let Some(old) = self.next.remove(&id) {
            self.queue.remove(&(old, id));
        }
    }
}

impl Plan {
    /// The key up to which occurrences must be counted.
    pub(super) fn bound(&self, terms: &Terms, now: Timestamp) -> Timestamp {
        let moved = terms.moves().last().map(|(key, _)| key + Duration::TICK);
        (now + self.settings().horizon).max(moved.unwrap_or(Timestamp::MIN))
    }

    /// Notes that the caller counts a series as far as the horizon.
    pub(in crate::plan) fn roll_to_horizon(&mut self, reservation: &Reservation, now: Timestamp) {
        let Some(series) = &reservation.series else { return };
        let mut next = None;
        if !reservation.status.is_cancelled() {
            let beyond = Interval::ALWAYS.since(self.bound(&reservation.terms, now));
            next = series.schedule.keys(beyond).next();
        }
        self.rolling.set(reservation.id, next.unwrap_or(Timestamp::MAX));
    }
}

impl Decision<'_> {
    /// Counts the occurrences that the horizon has reached. Nothing but other series can be there.
    #[cold]
    pub(in crate::plan) fn roll(&mut self) {
        let now = self.now;
        let mut reached = Vec::new();
        while let Some((next, id)) = self.rolling.queue.first_key()
            && next < now + self.settings().horizon
        {
            let series = self.agenda.listed(id).clone();
            self.plan.roll_to_horizon(&series, now);
            reached.push((self.rolling.keys(id).since(next), series));
        }
        // Seniors first, and one occurrence at a time: after a load these are all that there are.
        reached.sort_by_key(|(_, series)| rank(series));
        let mut unseated = Vec::new();
        for (keys, series) in reached {
            for one in series.occurrences_among(keys, self.remembered(now)) {
                let resident = Resident::of(&series, one);
                self.plan.charge(&resident.terms, &resident.allocation);
                let needs_room = resident.is_live(now) && !resident.status.is_at_risk();
                if needs_room && !self.seat_where_it_was(&resident) {
                    unseated.push(resident);
                }
            }
        }
        self.repair(unseated, Loss::Clash, Diligence::FULL);
    }
}
