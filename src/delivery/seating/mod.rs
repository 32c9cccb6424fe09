//! The final nodes of what is about to start.
//!
//! Until its grace begins, a booking's nodes only prove that it fits. Then it takes those on which
//! the least work is lost, and later bookings change nodes to make way. Nobody's time changes.
//!
//! It keeps no record. Once a booking's victims have been told, its nodes cost nothing, so it stays.
//! Finding the very best is hard, so each search is bounded, and in a small cluster it is complete.

mod chart;
mod floors;
mod picking;
mod untangling;

use self::{
    chart::{Chart, PartyId},
    floors::Floors,
    picking::Pick,
};
use super::{losses::CLEARLY_LESS, workload::Workload};
use crate::{
    model::{Allocation, Duration, Interval, Reservation, ReservationId, Status, Terms, Timestamp},
    plan::{Outcome, Plan, Repair, Resident},
};

/// The work, in looks at a node, that all who are seated at one time may spend on searching further
/// than for the plainest way.
const MOST_WORK: usize = 150_000;
/// How many seatings are tried for one party that need others to make way.
const MOST_TRIES: usize = 8;

/// Seats all whose grace has begun. The plan must have been advanced to `now`.
pub fn seat(plan: &mut Plan, workload: &Workload, now: Timestamp) -> Vec<Repair> {
    let Some(mut seating) = Seating::new(plan, workload, None, now) else { return Vec::new() };
    for party in seating.chart.due() {
        seating.seat(party);
    }
    let changes = seating.chart.changes();
    if changes.is_empty() { Vec::new() } else { plan.change_nodes(changes, now) }
}

/// The same right after a decision, as a part of it.
pub fn seat_outcome(plan: &mut Plan, outcome: &mut Outcome, workload: &Workload, now: Timestamp) {
    let changes = seat(plan, workload, now);
    plan.join(outcome, changes, now);
}

/// Whether a new booking with this allocation would make borrowers leave sooner than their grace
/// allows, on whichever nodes.
pub fn displaces_borrowers(
    plan: &Plan,
    terms: &Terms,
    allocation: Allocation,
    workload: &Workload,
    now: Timestamp,
) -> bool {
    let id = ReservationId(i64::MAX);
    let asked = Reservation::asked(id, terms.clone(), now).with_allocation(allocation);
    let guest = Resident::whole(&Reservation { status: Status::Granted, ..asked }.into());
    let Some(mut seating) = Seating::new(plan, workload, Some(guest), now) else { return false };
    let with_grace = now + plan.settings().grace;
    // One that starts after it on the same node may be the one for which they leave.
    let mut nodes_of_guest = Vec::new();
    for party in seating.chart.due() {
        let is_harmless = seating.seat(party);
        let own = &seating.chart.parties[party];
        if own.reservation == id {
            nodes_of_guest.extend(own.seated().map(|(node, _)| node));
        }
        let is_beside_guest = own.seated().any(|(node, _)| nodes_of_guest.contains(&node));
        if !is_harmless && is_beside_guest && own.interval.start < with_grace {
            return true;
        }
    }
    false
}

struct Seating<'a> {
    chart: Chart<'a>,
    floors: Floors<'a>,
    /// What is left of [`MOST_WORK`].
    work_left: usize,
}

impl<'a> Seating<'a> {
    /// There is none if nobody is due, or nothing runs. A `guest` is not in the plan.
    fn new(
        plan: &'a Plan,
        workload: &'a Workload,
        guest: Option<Resident>,
        now: Timestamp,
    ) -> Option<Self> {
        let settings = plan.settings();
        let ahead = settings.target.lookahead(settings.grace).filter(|_| !workload.is_empty())?;
        let soon = Interval::starting(now, ahead + Duration::TICK);
        let chart = Chart::new(plan, guest, soon)?;
        Some(Self { chart, floors: Floors::new(plan, workload, now), work_left: MOST_WORK })
    }

    /// Returns whether nobody has to leave for it.
    fn seat(&mut self, party: PartyId) -> bool {
        self.floors.look_at(&self.chart.parties[party]);
        let staying = self.pick_where_it_is(party);
        if staying.victims.is_empty() {
            return true;
        }
        let chosen = self.improve_on(party, &staying).unwrap_or(staying);
        let is_harmless = chosen.victims.is_empty() || self.untangle_without_loss(party);
        if !is_harmless {
            self.floors.doom(&chosen.victims);
        }
        is_harmless
    }

    /// Moves the party to where less is lost, if it finds a way.
    fn improve_on(&mut self, party: PartyId, staying: &Pick) -> Option<Pick> {
        // On these nodes, others have turned out not to be able to make way.
        let mut crowded = Vec::new();
        for tries in 0..=MOST_TRIES {
            let may_displace = tries < MOST_TRIES && self.work_left > 0;
            let pick = self.pick(party, |node| may_displace && !crowded.contains(&node))?;
            let is_too_late = self.chart.is_final(party) && !pick.victims.is_empty();
            if is_too_late || pick.loss >= staying.loss * CLEARLY_LESS {
                return None;
            }
            match self.move_to(party, &pick) {
                Ok(()) => return Some(pick),
                Err(node) => crowded.push(node),
            }
        }
        None
    }

    fn spend(&mut self, work: usize) {
        self.work_left = self.work_left.saturating_sub(work);
    }
}
