//! Who sits on which node, while that is being tried out.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashSet;

use crate::{
    delivery::Amounts,
    model::{
        Allocation, Duration, Interval, NodeSettings, Placement, ReservationId, Resources, Stage,
        Timestamp,
    },
    plan::{Calendar, MOST_RESIDENTS, Plan, Resident, ResidentName},
};

/// A plan may get to a seating this late. Those whose grace began meanwhile are still not final.
const LATE: Duration = Duration::from_millis(100);

pub type PartyId = usize;
/// The position of a node in the plan.
pub type NodeId = usize;

/// The containers of one stage of one resident that run at the same time.
pub struct Party {
    pub reservation: ReservationId,
    pub stage: Stage,
    pub interval: Interval,
    /// Whether it may still change nodes for the sake of another.
    pub makes_way: bool,
    /// Its reservation has only just got a version, which may have brought it here.
    pub is_fresh: bool,
    pub nodes: BTreeMap<NodeId, Seats>,
    resident: usize,
    stage_number: u16,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Seats {
    pub containers: u32,
    /// How many of them have come in the present search. None moves twice.
    pub arrived: u32,
}

/// One container that changes nodes.
#[derive(Debug, Clone, Copy)]
pub struct Move {
    pub party: PartyId,
    pub from: NodeId,
    pub to: NodeId,
}

pub struct Chart<'a> {
    plan: &'a Plan,
    /// From now until the last start whose grace has begun.
    soon: Interval,
    /// It counts all residents, also those that the chart does not know.
    pub calendar: Calendar,
    pub parties: Vec<Party>,
    /// For each node, the parties that are there or have been.
    by_node: Vec<Vec<PartyId>>,
    residents: Vec<Resident>,
    known: HashSet<ResidentName>,
    known_until: Timestamp,
    may_get_to_know: usize,
    moved: BTreeSet<PartyId>,
}

/// Whether containers of a stage are about to start. Those that a resize has just cut in two on a node
/// are not, and a job's booking keeps the nodes that its scheduler has approved.
fn is_due(resident: &Resident, stage: u16, interval: Interval, soon: Interval) -> bool {
    let own = || resident.allocation.iter().filter(|placement| placement.stage == stage);
    let goes_on =
        |part: &Placement| own().any(|past| past.end == part.start && past.node == part.node);
    let is_resized = || {
        interval.start == soon.start
            && own().filter(|part| part.interval() == interval).all(goes_on)
    };
    soon.contains(interval.start) && resident.terms.application.is_none() && !is_resized()
}

impl<'a> Chart<'a> {
    /// There is none if nobody is due.
    pub fn new(plan: &'a Plan, guest: Option<Resident>, soon: Interval) -> Option<Self> {
        let near = plan.near().flat_map(|near| plan.residents_of(near, soon));
        let mut residents: Vec<_> = near.filter(|one| !one.status.is_at_risk()).collect();
        residents.extend(guest.clone());
        let has_due = |one: &Resident| {
            one.allocation.iter().any(|piece| is_due(one, piece.stage, piece.interval(), soon))
        };
        if !residents.iter().any(has_due) {
            return None;
        }
        let mut chart = Self {
            plan,
            soon,
            calendar: plan.calendar(),
            parties: Vec::new(),
            by_node: vec![Vec::new(); plan.settings().nodes.len()],
            residents: Vec::new(),
            known: HashSet::default(),
            known_until: soon.end,
            may_get_to_know: MOST_RESIDENTS,
            moved: BTreeSet::new(),
        };
        for resident in residents {
            chart.add(resident);
        }
        let of_guest =
            |party: &&Party| guest.as_ref().is_some_and(|one| one.id == party.reservation);
        for party in chart.parties.iter().filter(of_guest) {
            for (node, seats) in &party.nodes {
                let count = seats.containers.into();
                chart.calendar.take(*node, party.interval, &party.stage.resources, count);
            }
        }
        Some(chart)
    }

    fn add(&mut self, resident: Resident) {
        if !self.known.insert(resident.name()) {
            return;
        }
        let now = self.soon.start;
        let mut own = BTreeMap::new();
        for placement in resident.allocation.iter().filter(|one| one.end > now) {
            let node = placement.node.as_ref().and_then(|node| self.calendar.position(node));
            let Some(node) = node else { continue };
            let party = *own.entry((placement.stage, placement.interval())).or_insert_with(|| {
                self.parties.push(Party {
                    reservation: resident.id,
                    stage: resident.terms.stages[usize::from(placement.stage)].clone(),
                    interval: placement.interval(),
                    makes_way: resident.terms.application.is_none()
                        && placement.start >= self.soon.end - LATE,
                    is_fresh: resident.updated_at >= now - LATE,
                    nodes: BTreeMap::new(),
                    resident: self.residents.len(),
                    stage_number: placement.stage,
                });
                self.parties.len() - 1
            });
            self.seats_mut(party, node).containers += placement.containers;
        }
        self.residents.push(resident);
    }

    /// Gets to know who could make way before that instant, as far as there are not too many.
    pub fn look_until(&mut self, instant: Timestamp) {
        if instant <= self.known_until {
            return;
        }
        // Each look goes through all series, so it goes at least twice as far as the last.
        let until = instant.max(self.known_until + (self.known_until - self.soon.start));
        let unknown = Interval::new(self.known_until, until);
        self.known_until = until;
        let later = self.plan.flexible_residents(unknown, unknown.start, true);
        for resident in later.take(self.may_get_to_know) {
            self.may_get_to_know -= 1;
            self.add(resident);
        }
    }

    /// Those whose grace has begun and that have not, the soonest and then the largest first.
    pub fn due(&self) -> Vec<PartyId> {
        let is_due = |party: &PartyId| {
            let Party { resident, stage_number, interval, .. } = &self.parties[*party];
            is_due(&self.residents[*resident], *stage_number, *interval, self.soon)
        };
        let whole = self.plan.settings().nominal();
        let mut due: Vec<_> = (0..self.parties.len()).filter(is_due).collect();
        let size = |party: &Party| party.size().part_of(&whole);
        due.sort_by(|one, other| {
            let (one, other) = (&self.parties[*one], &self.parties[*other]);
            (one.interval.start, one.is_fresh)
                .cmp(&(other.interval.start, other.is_fresh))
                .then(size(other).total_cmp(&size(one)))
        });
        due
    }

    /// Whether it has had its turn, so that others would now get little grace to leave for it.
    pub fn is_final(&self, party: PartyId) -> bool {
        let Party { interval, is_fresh, .. } = &self.parties[party];
        let time_left = interval.start - self.soon.start;
        !is_fresh && time_left.times(2) < self.soon.length()
    }

    pub fn nodes(&self) -> &'a [NodeSettings] {
        &self.plan.settings().nodes
    }

    /// The known parties on a node, with their seats there.
    pub fn on(&self, node: NodeId) -> impl Iterator<Item = (PartyId, &Party, Seats)> {
        let all = self.by_node[node].iter().map(move |id| {
            let party = &self.parties[*id];
            (*id, party, party.nodes[&node])
        });
        all.filter(|(_, _, seats)| seats.containers > 0)
    }

    /// Whether a container of the party may go from one node to another. A node with no rack is a
    /// rack of its own.
    pub fn may_move(&self, party: PartyId, from: NodeId, to: NodeId) -> bool {
        let stage = &self.parties[party].stage;
        let [old, new] = [from, to].map(|node| &self.nodes()[node]);
        new.suits(stage) && (!stage.same_rack || (old.rack.is_some() && old.rack == new.rack))
    }

    /// For how many more of its containers a node has room, as the others sit.
    pub fn room(&self, party: PartyId, node: NodeId) -> u32 {
        let Party { stage, interval, .. } = &self.parties[party];
        self.calendar.room(node, *interval, &stage.resources)
    }

    /// The same, if all made way who still can.
    pub fn most_room(&self, party: PartyId, node: NodeId) -> u32 {
        let Party { stage, interval, .. } = &self.parties[party];
        let others = self.on(node).filter(|(id, other, _)| {
            *id != party && other.makes_way && other.interval.overlaps(*interval)
        });
        let leaving = others.map(|(_, other, seats)| {
            (other.interval, &other.stage.resources, seats.containers - seats.arrived)
        });
        self.calendar.room_without(node, *interval, &stage.resources, leaving)
    }

    fn seats_mut(&mut self, party: PartyId, node: NodeId) -> &mut Seats {
        self.parties[party].nodes.entry(node).or_insert_with(|| {
            self.by_node[node].push(party);
            Seats::default()
        })
    }

    /// It may overdraw the node that it goes to.
    pub fn make(&mut self, step: Move) {
        self.shift(step.party, step.from, step.to);
        self.seats_mut(step.party, step.to).arrived += 1;
    }

    pub fn undo(&mut self, step: Move) {
        self.seats_mut(step.party, step.to).arrived -= 1;
        self.shift(step.party, step.to, step.from);
    }

    /// From here on the container may move again.
    pub fn keep(&mut self, step: Move) {
        self.seats_mut(step.party, step.to).arrived -= 1;
        self.moved.insert(step.party);
    }

    fn shift(&mut self, party: PartyId, from: NodeId, to: NodeId) {
        self.seats_mut(party, from).containers -= 1;
        self.seats_mut(party, to).containers += 1;
        let Party { stage, interval, .. } = &self.parties[party];
        self.calendar.take(from, *interval, &stage.resources, -1);
        self.calendar.take(to, *interval, &stage.resources, 1);
    }

    /// The residents that now sit elsewhere, each with its whole new allocation.
    pub fn changes(self) -> Vec<(Resident, Allocation)> {
        let mut allocations = BTreeMap::new();
        for party in self.moved.iter().map(|party| &self.parties[*party]) {
            let old = &self.residents[party.resident].allocation;
            let is_own = |one: &Placement| {
                (one.stage, one.interval()) == (party.stage_number, party.interval)
            };
            let new: Vec<_> = party.placements(self.nodes()).collect();
            if !new.iter().all(|placement| old.contains(placement)) {
                let allocation = allocations.entry(party.resident).or_insert_with(|| old.clone());
                allocation.retain(|one| !is_own(one));
                allocation.extend(new);
            }
        }
        allocations.into_iter().map(|(index, new)| (self.residents[index].clone(), new)).collect()
    }
}

impl Party {
    pub fn size(&self) -> &Resources {
        &self.stage.resources
    }

    /// The nodes that it is on, with how many containers.
    pub fn seated(&self) -> impl Iterator<Item = (NodeId, u32)> {
        let all = self.nodes.iter().map(|(node, seats)| (*node, seats.containers));
        all.filter(|(_, containers)| *containers > 0)
    }

    pub fn containers(&self) -> u32 {
        self.seated().map(|(_, containers)| containers).sum()
    }

    pub fn containers_on(&self, node: NodeId) -> u32 {
        self.nodes.get(&node).map_or(0, |seats| seats.containers)
    }

    fn placements(&self, nodes: &[NodeSettings]) -> impl Iterator<Item = Placement> {
        self.seated().map(|(node, containers)| Placement {
            stage: self.stage_number,
            start: self.interval.start,
            end: self.interval.end,
            containers,
            node: Some(nodes[node].name.clone()),
            resources: None,
        })
    }
}
