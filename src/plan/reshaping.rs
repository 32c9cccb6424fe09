//! A plan under new settings, prepared on a snapshot while the old one goes on booking.
//!
//! Until it is finished, its repairs are only provisional. So whatever has changed or begun in the old
//! plan meanwhile is simply erased from the new one, and entered again as the old plan has it.

use std::{
    collections::{BTreeMap, BTreeSet, btree_map::Entry},
    sync::Arc,
};

use itertools::EitherOrBoth;
use smallvec::smallvec;

use super::{
    Plan,
    agenda::{FIRST_RANK, rank},
    decision::{Decision, Moment, Repair},
    repair::{Diligence, Loss, ON_OTHER_NODES},
    resident::{Resident, has_same_times},
    timeline::Timeline,
};
use crate::model::{
    Duration, Interval, Reservation, ReservationEvent, ReservationId, Status, Timestamp,
};

/// What the old plan has of some reservations: a version, or nothing.
type Versions = BTreeMap<ReservationId, Option<Arc<Reservation>>>;

#[derive(Debug)]
pub struct Reshaping {
    /// The old plan when it was last looked at.
    seen: Plan,
    next: Plan,
    provisional: BTreeMap<ReservationId, Provisional>,
}

/// All that the new settings do to one reservation.
#[derive(Debug)]
struct Provisional {
    repair: Repair,
    /// After that it would change what has been delivered, or what is over.
    good_until: Timestamp,
    /// It gives room to one that waited or was at risk.
    is_gift: bool,
}

impl Reshaping {
    /// The `unseated` are charged in the next plan, but hold no room.
    pub(super) fn new(old: &Plan, next: Plan, unseated: Vec<Resident>, now: Timestamp) -> Self {
        let mut reshaping = Self { seen: old.clone(), next, provisional: BTreeMap::new() };
        reshaping.follow_seen();
        let homeless = reshaping.seat_where_they_were(unseated, now);
        reshaping.repair(homeless, Diligence::FULL, now);
        reshaping.stamp(now);
        reshaping
    }

    /// What the new settings would do, by id: at most one new version of each reservation.
    pub fn repairs(&self) -> Vec<Repair> {
        self.provisional.values().map(|one| one.repair.clone()).collect()
    }

    pub fn count_repairs(&self) -> usize {
        self.provisional.len()
    }

    /// Makes the repairs so far final, and returns them. From here on the old plan may only take new
    /// bookings, and later repairs are further versions.
    pub fn take_repairs(&mut self) -> Vec<Repair> {
        std::mem::take(&mut self.provisional).into_values().map(|one| one.repair).collect()
    }

    /// Takes in all that has been booked, changed or cancelled in the old plan since it was last
    /// seen, and all that has begun. The cost follows that difference.
    pub fn catch_up(mut self, current: &Plan, now: Timestamp) -> Self {
        let clashes = self.next.count_series(now);
        self.propose(clashes, now);
        let outdated = self.outdated(current, now);
        self.seen = current.clone();
        self.follow_seen();

        let mut homeless = self.start_over(outdated, now);
        let gifts = self.gifts_in_the_way(&homeless, now);
        homeless.extend(self.start_over(gifts, now));
        if !self.next.free.has_nodes() {
            homeless = self.seat_before_juniors(homeless, now);
        }
        self.repair(homeless, Diligence::BRIEF, now);
        // Room may have been freed, and the waitlist may have more for which there was no time.
        self.next.retries.no_later_than(now, now);
        self.stamp(now);
        self
    }

    /// The new plan, and the repairs that lead to it from the old one as it was last seen.
    pub fn finish(self) -> (Plan, Vec<Repair>) {
        (self.next, self.provisional.into_values().map(|one| one.repair).collect())
    }

    fn follow_seen(&mut self) {
        self.next.agenda.supersede(&self.seen.agenda);
        if self.next.settings().target.kind() == self.seen.settings().target.kind() {
            self.next.running = self.seen.running.clone();
        }
    }

    /// Those that the old plan has changed, and those whose repairs time has overtaken.
    fn outdated(&self, current: &Plan, now: Timestamp) -> Versions {
        let soonest = self.next.soonest(now);
        let mut outdated = self.versions_before(|one| one.good_until < soonest);
        self.add_those_packed_behind(&mut outdated, soonest);
        for change in current.agenda.changes_since(&self.seen.agenda) {
            match change {
                EitherOrBoth::Both(_, is) | EitherOrBoth::Right(is) => {
                    outdated.insert(is.id, Some(is.clone()));
                }
                // The new rules may look further back.
                EitherOrBoth::Left(was) if current.agenda.retires_at(was) <= now => {}
                EitherOrBoth::Left(cancelled) => {
                    outdated.insert(cancelled.id, None);
                }
            }
        }
        outdated
    }

    /// One that was given the soonest time now has to start later. Whoever was given the time just
    /// after it starts over too, or it would lose its place to them.
    fn add_those_packed_behind(&self, overtaken: &mut Versions, soonest: Timestamp) {
        let late = overtaken.keys().filter_map(|id| self.provisional[id].retimed());
        let delay = |one: &Reservation| self.next.grid.round_up(soonest) - one.span.start;
        let mut delayed: Vec<_> = late.map(|one| (one, delay(one))).collect();
        if delayed.is_empty() {
            return;
        }
        let retimed = self.provisional.values().filter_map(Provisional::retimed);
        let mut by_start: Vec<_> = retimed
            .flat_map(|one| one.allocation.iter().map(move |piece| (piece.start, piece, one)))
            .collect();
        by_start.sort_by_key(|(start, ..)| *start);
        while let Some((ahead, by)) = delayed.pop() {
            for placement in &ahead.allocation {
                let first = by_start.partition_point(|(start, ..)| *start < placement.end);
                let in_reach =
                    by_start[first..].iter().take_while(|(start, ..)| *start < placement.end + by);
                for &(_, _, behind) in in_reach.filter(|(_, other, _)| other.node == placement.node)
                {
                    let before = self.provisional[&behind.id].repair.before.clone();
                    if overtaken.insert(behind.id, Some(before)).is_none() {
                        delayed.push((behind, by));
                    }
                }
            }
        }
    }

    /// On a total, repairs count on everyone having been seated by seniority. So the juniors at the
    /// times of these promises are seated again, after them. Returns who is then left without room.
    fn seat_before_juniors(
        &mut self,
        mut homeless: Vec<Resident>,
        now: Timestamp,
    ) -> Vec<Resident> {
        let promises = || homeless.iter().filter(|one| !one.status.is_at_risk());
        let Some(first) = promises().map(|one| rank(one)).min() else { return homeless };
        let needed = Times::of(promises().map(|one| one.span));
        let unseated: BTreeSet<_> = homeless.iter().map(Resident::name).collect();
        let juniors =
            self.next.reservations().filter(|one| rank(one) > first && needed.overlap(one.span));
        let in_the_way: Vec<_> = juniors
            .flat_map(|one| self.next.residents_of(one, Interval::ALWAYS.since(now)))
            .filter(|one| one.status == Status::Granted && needed.overlap(one.span))
            .filter(|one| !unseated.contains(&one.name()))
            .collect();
        for junior in &in_the_way {
            self.next.free_room(&junior.terms, &junior.allocation, now);
        }
        homeless.extend(in_the_way);
        self.seat_where_they_were(homeless, now)
    }

    fn versions_before(&self, is_wanted: impl Fn(&Provisional) -> bool) -> Versions {
        let wanted = self.provisional.iter().filter(|(_, one)| is_wanted(one));
        wanted.map(|(id, one)| (*id, Some(one.repair.before.clone()))).collect()
    }

    /// Puts these versions in place of what the new plan has. Returns who is left without room.
    fn start_over(&mut self, versions: Versions, now: Timestamp) -> Vec<Resident> {
        let mut unseated = Vec::new();
        for (id, version) in versions {
            self.provisional.remove(&id);
            self.next.erase(id, now);
            if let Some(version) = version {
                unseated.extend(self.next.enter(&version, now));
            }
        }
        self.seat_where_they_were(unseated, now)
    }

    /// By seniority. Returns the live ones that are left without room.
    fn seat_where_they_were(
        &mut self,
        mut residents: Vec<Resident>,
        now: Timestamp,
    ) -> Vec<Resident> {
        let mut decision = Decision::new(&mut self.next, Moment::at(now));
        residents.sort_by_cached_key(Resident::seniority);
        residents.retain(|one| {
            one.is_live(now) && (one.status.is_at_risk() || !decision.seat_where_it_was(one))
        });
        residents
    }

    /// A promise that has been made comes before a gift that is only proposed. These are the gifts
    /// at times for which a promise finds no nodes.
    fn gifts_in_the_way(&mut self, homeless: &[Resident], now: Timestamp) -> Versions {
        if !self.provisional.values().any(|one| one.is_gift) {
            return Versions::new();
        }
        let mut decision = Decision::new(&mut self.next, Moment::at(now));
        let mut needed = Vec::new();
        let mut seated = Vec::new();
        for promise in homeless.iter().filter(|one| !one.status.is_at_risk()) {
            match decision.seat_on_any_nodes(promise) {
                Some(allocation) => seated.push((&promise.terms, allocation)),
                None => needed.push(promise.span),
            }
        }
        for (terms, allocation) in seated {
            self.next.free_room(terms, &allocation, now);
        }
        let needed = Times::of(needed);
        self.versions_before(|one| one.is_gift && needed.overlap(one.repair.reservation.span))
    }

    fn repair(&mut self, homeless: Vec<Resident>, diligence: Diligence, now: Timestamp) {
        let mut decision = Decision::new(&mut self.next, Moment::at(now));
        decision.repair(homeless, Loss::Capacity, diligence);
        let stop_at = decision.work + diligence.moving_until;
        if decision.serve_waitlist(FIRST_RANK, diligence.effort, stop_at).is_some() {
            decision.plan.retries.no_later_than(now, now);
        }
        let repairs = decision.repairs;
        self.propose(repairs, now);
    }

    /// Joins each repair with the provisional one that there is for its reservation, if there is one.
    fn propose(&mut self, repairs: Vec<Repair>, now: Timestamp) {
        let mut taken_back = Versions::new();
        for repair in repairs {
            let id = repair.before.id;
            let one = match self.provisional.entry(id) {
                Entry::Vacant(entry) => entry.insert(Provisional::of(repair, now)),
                Entry::Occupied(entry) => entry.into_mut().followed_by(repair, now),
            };
            let Repair { before, reservation, .. } = &one.repair;
            let is_lost_again = one.is_gift && reservation.status.is_at_risk();
            let is_back_in_place =
                reservation.status == before.status && reservation.allocation == before.allocation;
            if reservation.series.is_none() && (is_lost_again || is_back_in_place) {
                taken_back.insert(id, Some(before.clone()));
            }
        }
        // As they were, they need no room that they do not have.
        self.start_over(taken_back, now);
    }

    /// Makes each proposed version the one after the old plan's, as of now.
    fn stamp(&mut self, now: Timestamp) {
        for (id, Provisional { repair, .. }) in &mut self.provisional {
            // With the agenda's reference out of the way, the version changes without being copied.
            let mut listed = self.next.agenda.get_mut(*id);
            if let Some(listed) = &mut listed {
                **listed = repair.before.clone();
            }
            let proposed = Arc::make_mut(&mut repair.reservation);
            proposed.version = repair.before.version + 1;
            proposed.updated_at = now;
            if let Some(listed) = listed {
                *listed = repair.reservation.clone();
            }
        }
    }
}

impl Provisional {
    fn of(repair: Repair, now: Timestamp) -> Self {
        let Repair { before, reservation, .. } = &repair;
        let stays_put = before.series.is_none() && before.allocation == reservation.allocation;
        let good_until = if stays_put {
            before.span.end - Duration::TICK
        } else {
            first_start(before, now).min(first_start(reservation, now))
        };
        Self {
            good_until,
            is_gift: matches!(
                repair.event,
                ReservationEvent::Admitted | ReservationEvent::Restored
            ),
            repair,
        }
    }

    /// The new version, if it has been given a time that it did not have.
    fn retimed(&self) -> Option<&Reservation> {
        let Repair { before, reservation, is_hit, .. } = &self.repair;
        let is_retimed = (self.is_gift || *is_hit) && before.allocation != reservation.allocation;
        is_retimed.then_some(&**reservation)
    }

    /// Its owner is told of the first repair, unless the later one is graver.
    fn followed_by(&mut self, later: Repair, now: Timestamp) -> &mut Self {
        self.good_until = self.good_until.min(first_start(&later.reservation, now));
        let repair = &mut self.repair;
        let had_room = repair.before.status == Status::Granted || repair.before.series.is_some();
        let is_graver =
            later.event == ReservationEvent::AtRisk || (had_room && later.is_hit && !repair.is_hit);
        let reason = repair.reservation.reason.clone();
        repair.reservation = later.reservation;
        if is_graver {
            repair.event = later.event;
            repair.is_hit |= had_room && later.is_hit;
        } else {
            Arc::make_mut(&mut repair.reservation).reason = reason;
        }
        let is_back_at_its_time = repair.before.series.is_none()
            && repair.event == ReservationEvent::Moved
            && has_same_times(&repair.before.allocation, &repair.reservation.allocation);
        if repair.is_hit && is_back_at_its_time {
            repair.is_hit = false;
            Arc::make_mut(&mut repair.reservation).reason = Some(ON_OTHER_NODES.into());
        }
        self
    }
}

/// Of the first occurrence that is not over.
fn first_start(reservation: &Reservation, now: Timestamp) -> Timestamp {
    if reservation.series.is_none() && reservation.status.was_placed() {
        return reservation.span.start;
    }
    let mut coming = reservation.occurrences_in_order(Interval::ALWAYS.since(now));
    coming.next().map_or(Timestamp::MAX, |one| one.span().start)
}

/// Many intervals, of which it is quick to ask whether any overlaps another.
struct Times(Timeline);

impl Times {
    fn of(intervals: impl IntoIterator<Item = Interval>) -> Self {
        let mut timeline = Timeline::new(1);
        for interval in intervals {
            timeline.add(interval, &smallvec![(0, 1)], -1);
        }
        Self(timeline)
    }

    fn overlap(&self, interval: Interval) -> bool {
        !interval.is_empty() && self.0.least(interval, 0) < 0
    }
}
