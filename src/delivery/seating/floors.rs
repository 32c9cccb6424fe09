//! What will be on each node when a party starts, and what it would cost to clear.

use std::cell::{OnceCell, RefCell};

use foldhash::{HashMap, HashSet};

use super::chart::{Chart, Move, NodeId, Party};
use crate::{
    delivery::{
        losses::{Lot, work_lost},
        workload::{Work, Workload},
    },
    model::{Duration, ReservationId, Resources, Timestamp},
    plan::Plan,
};

/// A target may take this long to learn of a booking that has started at once.
const UNSEEN: Duration = Duration::SECOND;
/// Work that is stopping loses only some of its grace. That is next to nothing, but not nothing.
const HASTENED: f64 = 1e-9;

pub type GangId = u64;

/// One node.
#[derive(Debug, Default)]
pub struct Floor {
    /// What is left if nobody leaves. It is negative where somebody must.
    pub idle: Resources,
    /// Who could leave, the cheapest first.
    pub gangs: Vec<(GangId, Lot<Resources>)>,
    /// What they hold here.
    pub borrowed: Resources,
    /// What they would all lose, and the part of that which is on this node.
    pub loss: f64,
    pub own_loss: f64,
    /// The reservations whose work is here.
    pub at_work: Vec<ReservationId>,
}

impl Floor {
    /// Roughly what one container of a party would cost on this node, unless it cannot go there. It
    /// is quick, and a gang's loss is shared among the containers that it would make room for.
    pub fn guess_loss(&self, party: &Party, node: NodeId) -> Option<f64> {
        let mut part_to_clear = 0.0_f64;
        for (resource, amount) in party.size().iter().filter(|(_, amount)| *amount > 0) {
            let idle = self.idle.get(resource) + amount * i64::from(party.containers_on(node));
            let borrowed = self.borrowed.get(resource);
            if amount > idle + borrowed {
                return None;
            } else if amount > idle {
                part_to_clear = part_to_clear.max((amount - idle) as f64 / borrowed as f64);
            }
        }
        Some(part_to_clear * self.own_loss.max(self.loss / f64::from(party.stage.containers)))
    }
}

pub struct Floors<'a> {
    plan: &'a Plan,
    workload: &'a Workload,
    /// The scale of all losses.
    whole: Resources,
    now: Timestamp,
    /// When the party starts whose turn it is.
    start: Timestamp,
    /// Whether it is new, and so should not cut short the grace of work that is stopping anyway.
    minds_stopping: bool,
    /// Those that leave for a party that has been seated.
    doomed: HashSet<GangId>,
    /// Each is worked out when it is first needed.
    floors: Vec<OnceCell<Floor>>,
    worked_out: RefCell<Vec<NodeId>>,
    /// For each gang, the floors that count it.
    homes: RefCell<HashMap<GangId, Vec<NodeId>>>,
}

impl<'a> Floors<'a> {
    pub fn new(plan: &'a Plan, workload: &'a Workload, now: Timestamp) -> Self {
        Self {
            plan,
            workload,
            whole: plan.settings().nominal(),
            now,
            start: Timestamp::MIN,
            minds_stopping: false,
            doomed: HashSet::default(),
            floors: plan.settings().nodes.iter().map(|_| OnceCell::new()).collect(),
            worked_out: RefCell::default(),
            homes: RefCell::default(),
        }
    }

    pub fn look_at(&mut self, party: &Party) {
        if (party.interval.start, party.is_fresh) != (self.start, self.minds_stopping) {
            self.start = party.interval.start;
            self.minds_stopping = party.is_fresh;
            for node in self.worked_out.get_mut().drain(..) {
                self.floors[node].take();
            }
            self.homes.get_mut().clear();
        }
    }

    pub fn start(&self) -> Timestamp {
        self.start
    }

    pub fn counts(&self, party: &Party) -> bool {
        party.interval.contains(self.start)
    }

    pub fn of(&self, node: NodeId, chart: &Chart) -> &Floor {
        self.floors[node].get_or_init(|| self.work_out(node, chart))
    }

    /// To be called for each move that is made or undone.
    pub fn note(&mut self, step: Move, chart: &Chart) {
        if self.counts(&chart.parties[step.party]) {
            self.floors[step.from].take();
            self.floors[step.to].take();
        }
    }

    pub fn doom(&mut self, gangs: &[GangId]) {
        for gang in gangs {
            self.doomed.insert(*gang);
            for node in self.homes.get_mut().remove(gang).unwrap_or_default() {
                self.floors[node].take();
            }
        }
    }

    fn work_out(&self, node: NodeId, chart: &Chart) -> Floor {
        let settings = &chart.nodes()[node];
        let there = self.workload.get(&settings.name);
        let capacity = there.map_or(&settings.capacity, |there| &there.capacity);
        let mut floor = Floor { idle: capacity.clone(), ..Floor::default() };

        self.worked_out.borrow_mut().push(node);

        // A slot that is opening takes all of its room. One that has long been open takes only what
        // its work has or awaits, and so does that of another plan.
        let mut opening = Vec::new();
        let mut open = Vec::new();
        for (_, party, seats) in chart.on(node).filter(|(_, party, _)| self.counts(party)) {
            if party.interval.start >= self.now - UNSEEN {
                floor.idle.add_times(party.size(), -i64::from(seats.containers));
                opening.push(party.reservation);
            } else {
                open.push(party.reservation);
            }
        }
        let is_open =
            |id: &ReservationId| open.contains(id) || self.plan.reservation(*id).is_none();
        for work in there.iter().flat_map(|there| &there.work) {
            floor.at_work.extend(work.reservation);
            let booked = work.reservation.filter(|_| work.leaves_at.is_none());
            if booked.as_ref().is_some_and(is_open) {
                floor.idle -= &work.size;
            } else if booked.is_none_or(|id| !opening.contains(&id)) {
                self.add_borrower(&mut floor, work, node);
            }
        }
        let awaited = there.iter().flat_map(|there| &there.awaited);
        for (_, size) in awaited.filter(|(id, _)| is_open(id)) {
            floor.idle -= size;
        }
        floor.gangs.sort_by(|(_, one), (_, other)| one.loss.total_cmp(&other.loss));
        floor
    }

    fn add_borrower(&self, floor: &mut Floor, work: &Work, node: NodeId) {
        let start = self.start;
        let Some(stake) = &work.stake else { return };
        let is_gone = work.leaves_at.is_some_and(|end| end <= start || !self.minds_stopping);
        if is_gone || self.doomed.contains(&stake.gang) {
            return;
        }
        let loss_of = |held| match work.leaves_at {
            Some(_) => HASTENED,
            None => work_lost(held, &self.whole, stake.since, start),
        };
        floor.idle -= &work.size;
        floor.borrowed += &work.size;
        floor.own_loss += loss_of(&work.size);
        match floor.gangs.last_mut() {
            Some((gang, lot)) if *gang == stake.gang => lot.size += &work.size,
            _ => {
                let loss = loss_of(&stake.held);
                floor.loss += loss;
                floor.gangs.push((stake.gang, Lot { size: work.size.clone(), loss }));
                self.homes.borrow_mut().entry(stake.gang).or_default().push(node);
            }
        }
    }
}
