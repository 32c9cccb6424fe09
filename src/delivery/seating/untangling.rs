//! Making way: whoever is in a party's way goes to another node, and may push others on in turn.
//!
//! Where a node is overdrawn, some container there that has not moved yet must go. Trying each of
//! them on each other node finds any seating that there is, given the time.

use std::cmp::Reverse;

use foldhash::HashSet;

use super::{
    Seating,
    chart::{Move, NodeId, PartyId},
    floors::GangId,
    picking::Pick,
};
use crate::model::{Duration, Resources, Timestamp};

/// The most work on one seating, in looks at a node, and besides so many for each node of the plan.
const MOST_WORK: usize = 4000;
const WORK_PER_NODE: usize = 100;
/// The same where it is only hoped that nobody need leave.
const MOST_WORK_ON_A_HOPE: usize = 2000;
/// The most containers that make way for one party. Each may be a new version of a reservation.
const MOST_MOVES: usize = 256;
/// So many nodes are tried for one container.
const MOST_CHOICES: usize = 4;

struct Untangling<'s, 'a> {
    seating: &'s mut Seating<'a>,
    /// The party whose turn it is.
    own: PartyId,
    /// Those that will have left.
    victims: HashSet<GangId>,
    moves: Vec<Move>,
    /// The seats that may be in conflict, in the order in which they are looked into.
    doubtful: Vec<(PartyId, NodeId)>,
    /// The furthest of those at which it got stuck.
    stuck: usize,
    most_moves: usize,
    work: usize,
    most_work: usize,
}

impl<'a> Seating<'a> {
    /// If others cannot make way, it leaves all as it was, and returns a node on which they cannot.
    pub(super) fn move_to(&mut self, party: PartyId, pick: &Pick) -> Result<(), NodeId> {
        let own = &self.chart.parties[party];
        let beyond = |node, has: u32, keeps: u32| {
            std::iter::repeat_n(node, has.saturating_sub(keeps) as usize)
        };
        let picked = |node| pick.nodes.get(&node).copied().unwrap_or(0);
        let leaving = own.seated().flat_map(|(node, has)| beyond(node, has, picked(node)));
        let arriving = pick
            .nodes
            .iter()
            .flat_map(|(node, gets)| beyond(*node, *gets, own.containers_on(*node)));
        let moves: Vec<_> =
            leaving.zip(arriving).map(|(from, to)| Move { party, from, to }).collect();

        let most_work = MOST_WORK + WORK_PER_NODE * self.chart.nodes().len();
        let mut untangling = Untangling::new(self, party, &pick.victims, most_work);
        untangling.most_moves += moves.len();
        for step in moves {
            untangling.make(step);
        }
        let own_seats = untangling.doubtful.len();
        if untangling.run(false) {
            return Ok(());
        }
        // It has failed, so some container has moved.
        let (_, node) = untangling.doubtful[untangling.stuck.min(own_seats - 1)];
        untangling.give_up();
        Err(node)
    }

    /// Looks for any way in which nobody leaves. That may take others who are due to move too.
    pub(super) fn untangle_without_loss(&mut self, party: PartyId) -> bool {
        let own = &self.chart.parties[party];
        let is_tied =
            |(node, _)| self.floors.of(node, &self.chart).at_work.contains(&own.reservation);
        if self.work_left == 0 || own.seated().any(is_tied) {
            return false;
        }
        let seats = own.seated().map(|(node, _)| (party, node)).collect();
        let mut untangling = Untangling::new(self, party, &[], MOST_WORK_ON_A_HOPE);
        untangling.doubtful = seats;
        let is_done = untangling.run(true);
        if !is_done {
            untangling.give_up();
        }
        is_done
    }
}

impl<'s, 'a> Untangling<'s, 'a> {
    fn new(
        seating: &'s mut Seating<'a>,
        own: PartyId,
        victims: &[GangId],
        most_work: usize,
    ) -> Self {
        Self {
            seating,
            own,
            victims: victims.iter().copied().collect(),
            moves: Vec::new(),
            doubtful: Vec::new(),
            stuck: 0,
            most_moves: MOST_MOVES,
            work: 0,
            most_work,
        }
    }

    /// Keeps the moves if they leave no conflict.
    fn run(&mut self, may_own_move: bool) -> bool {
        let is_done = self.resolve(0, may_own_move);
        self.seating.spend(self.work);
        if is_done {
            for step in self.moves.drain(..) {
                self.seating.chart.keep(step);
            }
        }
        is_done
    }

    fn give_up(mut self) {
        while !self.moves.is_empty() {
            self.undo();
        }
    }

    fn make(&mut self, step: Move) {
        self.seating.chart.make(step);
        self.seating.floors.note(step, &self.seating.chart);
        self.moves.push(step);
        self.doubtful.push((step.party, step.to));
    }

    fn undo(&mut self) {
        let step = self.moves.pop().expect("a move has been made");
        self.doubtful.pop();
        self.seating.chart.undo(step);
        self.seating.floors.note(step, &self.seating.chart);
    }

    /// Resolves the conflicts of the doubtful seats from that one on.
    fn resolve(&mut self, mut first: usize, may_own_move: bool) -> bool {
        let (node, instant, short) = loop {
            let Some(&(party, node)) = self.doubtful.get(first) else { return true };
            match self.conflict(party, node) {
                Some((instant, short)) => break (node, instant, short),
                None => {
                    first += self.doubtful[first..]
                        .iter()
                        .take_while(|seat| **seat == (party, node))
                        .count()
                }
            }
        };
        self.stuck = self.stuck.max(first);
        if self.moves.len() >= self.most_moves {
            return false;
        }
        self.seating.chart.look_until(instant + Duration::TICK);
        let mut options = Vec::new();
        for party in self.in_the_way(node, instant, &short, may_own_move) {
            options.extend(self.choices(party, node));
        }
        options.sort_by_key(|(displaces, _)| *displaces);
        for (_, step) in options {
            if self.work > self.most_work {
                break;
            }
            self.make(step);
            if self.resolve(first, may_own_move) {
                return true;
            }
            self.undo();
        }
        false
    }

    /// When a party's seats on a node lack room, and of what there is less than nothing then.
    fn conflict(&self, party: PartyId, node: NodeId) -> Option<(Timestamp, Resources)> {
        let Seating { chart, floors, .. } = &*self.seating;
        let party = &chart.parties[party];
        if party.containers_on(node) == 0 {
            return None;
        }
        if let Some(instant) = chart.calendar.first_overdrawn(node, party.interval) {
            return Some((instant, chart.calendar.free_at(node, instant)));
        }
        let idle = floors.counts(party).then(|| self.idle(node))?;
        lacks(&idle, party.size()).then_some((floors.start(), idle))
    }

    /// What is left of a node beside the work that stays.
    fn idle(&self, node: NodeId) -> Resources {
        let floor = self.seating.floors.of(node, &self.seating.chart);
        let mut idle = floor.idle.clone();
        for (_, lot) in floor.gangs.iter().filter(|(gang, _)| self.victims.contains(gang)) {
            idle += &lot.size;
        }
        idle
    }

    /// Those who could leave a node and would help by that, the latest to start first.
    fn in_the_way(
        &self,
        node: NodeId,
        instant: Timestamp,
        short: &Resources,
        may_own_move: bool,
    ) -> Vec<PartyId> {
        let Seating { chart, floors, .. } = &*self.seating;
        let helpful = chart.on(node).filter(|(id, party, seats)| {
            let may_move = if *id == self.own { may_own_move } else { party.makes_way };
            may_move
                && seats.arrived < seats.containers
                && party.interval.contains(instant)
                && lacks(short, party.size())
                && !floors.of(node, chart).at_work.contains(&party.reservation)
        });
        let mut found: Vec<_> = helpful.map(|(id, ..)| id).collect();
        found.sort_by_key(|id| Reverse(chart.parties[*id].interval.start));
        found
    }

    /// Where one container might go, each with whether it displaces others there. Of the nodes with
    /// room it prefers those with the least work at stake, and of the rest those that have it longest.
    fn choices(&mut self, id: PartyId, from: NodeId) -> Vec<(bool, Move)> {
        let end = self.seating.chart.parties[id].interval.end;
        self.seating.chart.look_until(end);
        let Seating { chart, floors, .. } = &*self.seating;
        let party = &chart.parties[id];
        let is_due = floors.counts(party);
        let mut ranked = Vec::new();
        for to in (0..chart.nodes().len()).filter(|to| *to != from && chart.may_move(id, from, *to))
        {
            let floor = floors.of(to, chart);
            let others_due =
                || chart.on(to).any(|(_, other, _)| other.makes_way && floors.counts(other));
            let is_clear =
                !is_due || floor.idle.covers(party.size()) || self.idle(to).covers(party.size());
            if is_clear || others_due() {
                let full_at = chart.calendar.first_full(to, party.interval, party.size());
                let displaces = full_at.is_some() || !is_clear;
                ranked.push((displaces, Reverse(full_at), floor.own_loss.to_bits(), to));
            }
        }
        ranked.sort_unstable();
        self.work += chart.nodes().len();
        let possible = ranked
            .into_iter()
            .take(4 * MOST_CHOICES)
            .filter(|(_, full_at, _, to)| full_at.0.is_none() || chart.most_room(id, *to) > 0);
        let moves = possible.map(|(displaces, _, _, to)| (displaces, Move { party: id, from, to }));
        moves.take(MOST_CHOICES).collect()
    }
}

/// Whether there is less than nothing of a resource that the size names.
pub(super) fn lacks(left: &Resources, size: &Resources) -> bool {
    size.iter().any(|(resource, amount)| amount > 0 && left.get(resource) < 0)
}
