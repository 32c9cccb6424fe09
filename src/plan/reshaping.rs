//! A plan under new settings, prepared on a snapshot while the old one goes on booking.
//!
//! Until it is finished, its repairs are only proposals. So whatever has changed or begun in the old
//! plan meanwhile is simply erased from the new one, and entered again as the old plan has it.

use std::{
    collections::{BTreeMap, btree_map::Entry},
    sync::Arc,
};

use itertools::EitherOrBoth;
use smallvec::smallvec;

use super::{
    Plan,
    agenda::FIRST_RANK,
    decision::{Decision, Moment, Repair},
    repair::{Diligence, Loss},
    resident::Resident,
    timeline::Timeline,
};
use crate::model::{Interval, Reservation, ReservationEvent, ReservationId, Status, Timestamp};

/// What the old plan has of some reservations: a version, or nothing.
type Versions = BTreeMap<ReservationId, Option<Arc<Reservation>>>;

#[derive(Debug)]
pub struct Reshaping {
    /// The old plan when it was last looked at.
    seen: Plan,
    next: Plan,
    proposals: BTreeMap<ReservationId, Proposal>,
}

/// All that the new settings do to one reservation.
#[derive(Debug)]
struct Proposal {
    repair: Repair,
    /// From then on it would change what has been delivered, or what is over.
    good_until: Timestamp,
    /// It gives room to one that waited or was at risk.
    is_gift: bool,
}

impl Reshaping {
    /// The `unseated` are charged in the next plan, but hold no room.
    pub(super) fn new(old: &Plan, next: Plan, unseated: Vec<Resident>, now: Timestamp) -> Self {
        let mut reshaping = Self { seen: old.clone(), next, proposals: BTreeMap::new() };
        reshaping.follow_seen();
        let homeless = reshaping.seat_where_they_were(unseated, now);
        reshaping.repair(homeless, Diligence::FULL, now);
        reshaping.stamp(now);
        reshaping
    }

    /// What the new settings would do, by id: at most one new version of each reservation.
    pub fn repairs(&self) -> Vec<Repair> {
        self.proposals.values().map(|proposal| proposal.repair.clone()).collect()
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
        self.repair(homeless, Diligence::BRIEF, now);
        // Room may have been freed, and the waitlist may have more for which there was no time.
        self.next.retries.no_later_than(now, now);
        self.stamp(now);
        self
    }

    /// The new plan, and the repairs that lead to it from the old one as it was last seen.
    pub fn finish(self) -> (Plan, Vec<Repair>) {
        (self.next, self.proposals.into_values().map(|proposal| proposal.repair).collect())
    }

    fn follow_seen(&mut self) {
        self.next.agenda.supersede(&self.seen.agenda);
        if self.next.settings().target.kind() == self.seen.settings().target.kind() {
            self.next.running = self.seen.running.clone();
        }
    }

    /// Those that the old plan has changed, and those whose proposals time has overtaken.
    fn outdated(&self, current: &Plan, now: Timestamp) -> Versions {
        let soonest = self.next.soonest(now);
        let mut outdated = self.versions_before(|proposal| proposal.good_until < soonest);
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

    fn versions_before(&self, is_wanted: impl Fn(&Proposal) -> bool) -> Versions {
        let wanted = self.proposals.iter().filter(|(_, proposal)| is_wanted(proposal));
        wanted.map(|(id, proposal)| (*id, Some(proposal.repair.before.clone()))).collect()
    }

    /// Puts these versions in place of what the new plan has. Returns who is left without room.
    fn start_over(&mut self, versions: Versions, now: Timestamp) -> Vec<Resident> {
        let mut unseated = Vec::new();
        for (id, version) in versions {
            self.proposals.remove(&id);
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
        if !self.proposals.values().any(|proposal| proposal.is_gift) {
            return Versions::new();
        }
        let mut decision = Decision::new(&mut self.next, Moment::at(now));
        let mut needed = Timeline::new(1);
        let mut seated = Vec::new();
        for promise in homeless.iter().filter(|one| !one.status.is_at_risk()) {
            match decision.seat_on_any_nodes(promise) {
                Some(allocation) => seated.push((&promise.terms, allocation)),
                None => needed.add(promise.span, &smallvec![(0, 1)], -1),
            }
        }
        for (terms, allocation) in seated {
            self.next.free_room(terms, &allocation, now);
        }
        self.versions_before(|one| one.is_gift && needed.least(one.repair.reservation.span, 0) < 0)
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

    /// Joins each repair with the proposal that there is for its reservation, if there is one.
    fn propose(&mut self, repairs: Vec<Repair>, now: Timestamp) {
        let mut taken_back = Versions::new();
        for repair in repairs {
            let id = repair.before.id;
            let proposal = match self.proposals.entry(id) {
                Entry::Vacant(entry) => entry.insert(Proposal::of(repair, now)),
                Entry::Occupied(entry) => entry.into_mut().followed_by(repair, now),
            };
            let Repair { before, reservation, .. } = &proposal.repair;
            if proposal.is_gift && reservation.status.is_at_risk() && reservation.series.is_none() {
                taken_back.insert(id, Some(before.clone()));
            }
        }
        // They need no room to be as they were.
        self.start_over(taken_back, now);
    }

    /// Makes each proposed version the one after the old plan's, as of now.
    fn stamp(&mut self, now: Timestamp) {
        for (id, Proposal { repair, .. }) in &mut self.proposals {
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

impl Proposal {
    fn of(repair: Repair, now: Timestamp) -> Self {
        let Repair { before, reservation, .. } = &repair;
        let stays_put = before.series.is_none() && before.allocation == reservation.allocation;
        let good_until = if stays_put {
            before.span.end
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
