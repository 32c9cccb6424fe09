//! What holds room and is seated, moved or put at risk as one: a one-off reservation, or one
//! occurrence of a series.

use std::{collections::BTreeMap, ops::Deref, sync::Arc};

use super::{
    Plan,
    agenda::{Rank, rank},
    agent::{Agent, Hold, Holds},
    counting::tidy,
    decision::Decision,
    search::Search,
    task::Pin,
};
use crate::model::{
    Allocation, Interval, Occurrence, Placement, Reservation, ReservationId, Timestamp,
};

/// The most that are considered for one move. It bounds the work in a very large plan.
pub const MOST_RESIDENTS: usize = 4000;
/// What it costs to take a placement off its node and put it back, in looks at a timeline.
const WORK_PER_LIFT: usize = 20;

#[derive(Debug, Clone)]
pub struct Resident {
    /// An occurrence is seen as a one-off in its own window.
    pub view: Arc<Reservation>,
    pub occurrence: Option<Timestamp>,
}

pub type ResidentName = (ReservationId, Option<Timestamp>);

impl Deref for Resident {
    type Target = Reservation;

    fn deref(&self) -> &Reservation {
        &self.view
    }
}

impl Resident {
    pub fn whole(reservation: &Arc<Reservation>) -> Self {
        Self { view: reservation.clone(), occurrence: None }
    }

    pub fn of(series: &Reservation, occurrence: Occurrence) -> Self {
        Self { occurrence: Some(occurrence.key), view: series.alone(occurrence).into() }
    }

    pub fn name(&self) -> ResidentName {
        (self.id, self.occurrence)
    }

    /// Smaller for whoever gets room first.
    pub(super) fn seniority(&self) -> (bool, Rank, Option<Timestamp>) {
        (self.status.is_at_risk(), rank(self), self.occurrence)
    }
}

/// Whether two allocations differ only in their nodes, if at all.
pub(super) fn has_same_times(one: &Allocation, other: &Allocation) -> bool {
    let off_nodes = |allocation: &Allocation| {
        tidy(allocation.iter().map(|one| Placement { node: None, ..one.clone() }).collect())
    };
    off_nodes(one) == off_nodes(other)
}

/// A placement that is still to come, and wants its room.
struct Wanted<'a> {
    placement: &'a Placement,
    pin: Pin,
    /// Its node is still there, and has the labels and the rack.
    suits: bool,
    /// It runs, so it cannot leave its node.
    is_bound: bool,
    shares_rack: bool,
}

impl Plan {
    /// The reservation itself, or those of its counted occurrences that lie in the interval.
    pub fn residents_of(
        &self,
        reservation: &Arc<Reservation>,
        interval: Interval,
    ) -> Vec<Resident> {
        if reservation.series.is_some() {
            let counted = self.counted(reservation, interval).into_iter();
            counted.map(|one| Resident::of(reservation, one)).collect()
        } else if reservation.status.was_placed() && reservation.span.overlaps(interval) {
            vec![Resident::whole(reservation)]
        } else {
            Vec::new()
        }
    }

    /// Those that hold room in the interval and start no sooner than `since`, less the one-offs
    /// that can change neither time nor node.
    pub fn flexible_residents(
        &self,
        interval: Interval,
        since: Timestamp,
        with_series: bool,
    ) -> impl Iterator<Item = Resident> {
        let one_offs = self.agenda.flexible(interval, since).map(Resident::whole);
        let series = with_series.then(|| self.rolling.series()).into_iter().flatten();
        let occurrences = series.flat_map(move |(id, keys)| {
            let series = self.agenda.listed(id);
            let held = series.occurrences_among(keys, interval).filter(|one| !one.at_risk);
            held.map(|one| Resident::of(series, one)).filter(move |one| since <= one.span.start)
        });
        one_offs.chain(occurrences)
    }

    /// What is still to come of a resident, at its own times. Containers that run keep their node.
    pub(super) fn pins(&self, resident: &Reservation, now: Timestamp) -> Option<Vec<Pin>> {
        let mut pins = Vec::new();
        for placement in resident.allocation.iter().filter(|placement| placement.end > now) {
            let task = self.task(&resident.terms, placement.stage.into())?;
            let slot = placement.interval().since(now);
            let containers = placement.containers;
            if self.is_bound_to_node(placement, now) {
                pins.push(Pin { task, slot, containers, node: Some(self.position(placement)?) });
            } else {
                Pin::gather(&mut pins, &task, slot, containers);
            }
        }
        Some(pins)
    }

    /// The search for other nodes at the same times, which no policy can object to.
    pub(super) fn same_time(&self, resident: &Reservation, now: Timestamp) -> Option<Search> {
        Some(Search { obeys_policy: false, ..Search::of(self.pins(resident, now)?) })
    }

    fn is_bound_to_node(&self, placement: &Placement, now: Timestamp) -> bool {
        placement.start < now && placement.node.is_some() && self.free.has_nodes()
    }

    /// There is none if it names a resource or labels that the plan lacks.
    fn wanted<'a>(&self, resident: &'a Reservation, now: Timestamp) -> Option<Vec<Wanted<'a>>> {
        let coming = resident.allocation.iter().filter(|placement| placement.end > now);
        let wanted = coming.map(|placement| {
            let stage = usize::from(placement.stage);
            let task = self.task(&resident.terms, stage)?;
            let node = self.position(placement);
            let is_there =
                if self.free.has_nodes() { node.is_some() } else { placement.node.is_none() };
            let is_bound = self.is_bound_to_node(placement, now);
            let suits = is_there && (is_bound || self.is_on_site(resident, placement, &task));
            let slot = placement.interval().since(now);
            Some(Wanted {
                placement,
                pin: Pin { task, slot, containers: placement.containers, node },
                suits,
                is_bound,
                shares_rack: resident.terms.stages[stage].same_rack,
            })
        });
        wanted.collect()
    }
}

impl Decision<'_> {
    /// The first so many of the [flexible](Plan::flexible_residents) ones.
    pub(super) fn residents(
        &mut self,
        interval: Interval,
        since: Timestamp,
        with_series: bool,
        most: usize,
    ) -> Vec<Resident> {
        let flexible = self.flexible_residents(interval, since, with_series);
        let seated = flexible.filter(|one| !self.unseated.contains(&one.name()));
        let residents: Vec<_> = seated.take(most).collect();
        self.work += 4 * residents.len() + self.rolling.count();
        residents
    }

    /// Frees a resident's room for a while. It stays charged.
    pub(super) fn lift(&mut self, resident: &Reservation) {
        let on_nodes = resident.allocation.iter().filter(|placement| placement.node.is_some());
        self.work += 1 + WORK_PER_LIFT * on_nodes.count();
        self.plan.free_room(&resident.terms, &resident.allocation, self.now);
    }

    /// Takes room for a resident just where it was, with no charge. Returns whether there is some.
    pub(super) fn seat_where_it_was(&mut self, resident: &Reservation) -> bool {
        let Some(wanted) = self.wanted(resident, self.now) else { return false };
        self.work += wanted.len();
        let mut agent = self.plan.agent_without_accounts(self.now);
        let is_seated =
            agent.attempt(|agent| wanted.iter().all(|one| one.suits && agent.pin(&one.pin)));
        self.work += agent.budget.spent();
        is_seated
    }

    /// Takes room at a resident's own times, with no charge. It keeps as many of its nodes as it can.
    pub(super) fn seat_on_any_nodes(&mut self, resident: &Reservation) -> Option<Allocation> {
        let now = self.now;
        let wanted = self.wanted(resident, now)?;
        let mut agent = self.plan.agent_without_accounts(now);
        let (staying, leaving) = agent.keep_nodes(&wanted);
        let moved = agent.change_nodes(&leaving);
        if moved.is_none() {
            agent.give_back(0);
        }
        self.work += agent.budget.spent() + wanted.len();

        let moved =
            moved?.into_iter().map(|(hold, start)| Placement { start, ..self.placement(&hold) });
        let past = resident.allocation.iter().filter(|placement| placement.end <= now);
        let unchanged = past.chain(staying.iter().map(|one| one.placement)).cloned();
        Some(tidy(unchanged.chain(moved).collect()))
    }

    /// Takes new room, within the policy, for a resident that has not begun and holds none.
    pub(super) fn relocate(
        &mut self,
        resident: &Reservation,
        find: impl FnOnce(&mut Self) -> Option<Holds>,
    ) -> Option<Allocation> {
        self.plan.refund(&resident.terms, &resident.allocation);
        let holds = find(self);
        if holds.is_none() {
            self.plan.charge(&resident.terms, &resident.allocation);
        }
        Some(self.allocation(&holds?))
    }
}

type Placements<'a, 'b> = Vec<&'b Wanted<'a>>;

impl Agent<'_> {
    /// Takes room for those that can stay on their nodes. Returns them, and the others.
    fn keep_nodes<'a, 'b>(
        &mut self,
        wanted: &'b [Wanted<'a>],
    ) -> (Placements<'a, 'b>, Placements<'a, 'b>) {
        let (staying, leaving): (Vec<_>, Vec<_>) =
            wanted.iter().partition(|one| one.suits && self.pin(&one.pin));
        if !leaving.iter().any(|one| one.shares_rack) {
            return (staying, leaving);
        }
        // Part of a gang cannot change racks.
        self.give_back(0);
        wanted
            .iter()
            .partition(|one| one.suits && (one.is_bound || !one.shares_rack) && self.pin(&one.pin))
    }

    /// Takes room on any nodes, with those that run together as one. Returns each hold with the
    /// start of its placement.
    fn change_nodes(&mut self, leaving: &[&Wanted]) -> Option<Vec<(Hold, Timestamp)>> {
        if leaving.iter().any(|one| one.is_bound) {
            return None;
        }
        let mut runs = BTreeMap::new();
        for Wanted { placement, pin, .. } in leaving {
            let run = runs.entry((placement.interval(), placement.stage));
            run.or_insert(Pin { containers: 0, node: None, ..pin.clone() }).containers +=
                pin.containers;
        }
        let mut moved = Vec::new();
        for ((interval, _), pin) in runs {
            let first = self.holds.len();
            if !self.pin(&pin) {
                return None;
            }
            moved.extend(self.holds[first..].iter().map(|hold| (hold.clone(), interval.start)));
        }
        Some(moved)
    }
}
