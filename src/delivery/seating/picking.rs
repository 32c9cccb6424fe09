//! Which nodes a party would take, and who would leave them.
//!
//! A gang frees room on all of its nodes at once, so no node can be priced alone. The search adds
//! victims a node at a time, the best bargain first, and then tries the other orders for a while.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::{
    Seating,
    chart::{NodeId, PartyId},
    floors::GangId,
    untangling::lacks,
};
use crate::{
    delivery::{
        Amounts,
        losses::{CLEARLY_LESS, Lot, cheapest},
    },
    model::Resources,
};

/// So many nodes are compared, besides two for each container. Once the work is spent, it is a few.
const COMPARED: usize = 64;
const FEW: usize = 4;
/// The most work that one search spends after its first answer.
const MOST_BACKTRACKING: usize = 2000;
/// While more containers than this lack a seat, half of them get one in each step.
const ONE_BY_ONE: u32 = 16;
/// What pricing a node costs, in looks at one.
const WORK_PER_PRICE: usize = 10;

#[derive(Debug, Default)]
pub struct Pick {
    /// How many containers go on each node.
    pub nodes: BTreeMap<NodeId, u32>,
    pub victims: Vec<GangId>,
    pub loss: f64,
}

/// A node that the party might take.
struct Place {
    node: NodeId,
    /// The most containers that the calendar lets it have there.
    allowed: u32,
    /// What is left without the party, once the victims so far have gone.
    idle: Resources,
    /// By their positions in the search, the cheapest first.
    gangs: Vec<(usize, Resources)>,
}

struct Gang {
    id: GangId,
    loss: f64,
    is_taken: bool,
    /// The positions of its places, each with what it holds there.
    homes: Vec<(usize, Resources)>,
}

struct Search<'a> {
    size: &'a Resources,
    wanted: u32,
    places: Vec<Place>,
    gangs: Vec<Gang>,
    taken: Vec<usize>,
    best: Option<(f64, Vec<usize>)>,
    work: usize,
    most_work: usize,
}

impl Seating<'_> {
    pub(super) fn pick_where_it_is(&mut self, party: PartyId) -> Pick {
        let own = &self.chart.parties[party];
        let is_clear = |(node, _)| !lacks(&self.floors.of(node, &self.chart).idle, own.size());
        if own.seated().all(is_clear) {
            return Pick::default();
        }
        let seated: Vec<_> = own.seated().collect();
        self.pick_among(party, &seated).unwrap_or_else(|| self.pick_everyone(party))
    }

    /// For where the work of other reservations leaves too little, whoever goes.
    fn pick_everyone(&self, party: PartyId) -> Pick {
        let own = &self.chart.parties[party];
        let floors = own.seated().map(|(node, _)| self.floors.of(node, &self.chart));
        let short = floors.filter(|floor| lacks(&floor.idle, own.size()));
        let gangs: BTreeMap<_, _> =
            short.flat_map(|floor| &floor.gangs).map(|(gang, lot)| (*gang, lot.loss)).collect();
        Pick {
            nodes: own.seated().collect(),
            loss: gangs.values().sum(),
            victims: gangs.into_keys().collect(),
        }
    }

    /// The cheapest that it finds. Others make way only on the nodes for which `may_displace` says so.
    pub(super) fn pick(
        &mut self,
        party: PartyId,
        may_displace: impl Fn(NodeId) -> bool,
    ) -> Option<Pick> {
        let own = &self.chart.parties[party];
        let is_at_work =
            |(node, _)| self.floors.of(node, &self.chart).at_work.contains(&own.reservation);
        // The work of an earlier stage may be running on into this one.
        if own.seated().any(is_at_work) {
            return None;
        }
        self.chart.look_until(own.interval.end);
        let mut picks = Vec::new();
        for site in self.sites(party) {
            let shortlist = self.shortlist(party, site, &may_displace);
            picks.extend(self.pick_among(party, &shortlist));
        }
        picks.into_iter().min_by(|one, other| one.loss.total_cmp(&other.loss))
    }

    /// Sets of nodes, within one of which it must lie. Several gangs that each keep to a rack have
    /// none, and move only container by container.
    fn sites(&self, party: PartyId) -> Vec<Vec<NodeId>> {
        let stage = &self.chart.parties[party].stage;
        let nodes = self.chart.nodes().iter().enumerate().filter(|(_, node)| node.suits(stage));
        if !stage.same_rack {
            return vec![nodes.map(|(position, _)| position).collect()];
        } else if !stage.is_one_gang() {
            return Vec::new();
        }
        let mut racks = BTreeMap::<_, Vec<_>>::new();
        for (position, node) in nodes {
            racks.entry(node.rack.as_ref().ok_or(position)).or_default().push(position);
        }
        racks.into_values().collect()
    }

    /// The nodes of a site that look the cheapest, with how many containers each may get. Of equals,
    /// those come first that disturb nobody, and then the fullest, which leaves whole nodes free.
    fn shortlist(
        &mut self,
        party: PartyId,
        site: Vec<NodeId>,
        may_displace: impl Fn(NodeId) -> bool,
    ) -> Vec<(NodeId, u32)> {
        let own = &self.chart.parties[party];
        let containers = own.containers();
        let guess = |node| Some((self.floors.of(node, &self.chart).guess_loss(own, node)?, node));
        let mut guesses: Vec<_> = site.into_iter().filter_map(guess).collect();
        guesses.sort_unstable_by(|(one_loss, one), (other_loss, other)| {
            let own_first = |node: &NodeId| (own.containers_on(*node) == 0, *node);
            one_loss.total_cmp(other_loss).then_with(|| own_first(one).cmp(&own_first(other)))
        });

        let most = 2 * containers as usize + if self.work_left > 0 { COMPARED } else { FEW };
        let mut places = Vec::new();
        for (_, node) in guesses.into_iter().take(4 * most) {
            let here = own.containers_on(node);
            let plain = self.chart.room(party, node).min(containers);
            let room = if may_displace(node) && here + plain < containers {
                self.chart.most_room(party, node).min(containers)
            } else {
                plain
            };
            if here + room > 0 {
                let idle = self.floors.of(node, &self.chart).idle.part_of(own.size());
                let (is_new, displaces) = (here == 0, plain == 0);
                places.push(((is_new, displaces, idle as i64), node, here + room));
            }
            if places.len() == most {
                break;
            }
        }
        self.spend(WORK_PER_PRICE * places.len());
        places.sort_by_key(|(order, ..)| *order);
        places.into_iter().map(|(_, node, allowed)| (node, allowed)).collect()
    }

    /// Of those with room, it fills the first.
    fn pick_among(&mut self, party: PartyId, nodes: &[(NodeId, u32)]) -> Option<Pick> {
        let own = &self.chart.parties[party];
        let mut search = Search {
            size: own.size(),
            wanted: own.containers(),
            places: Vec::new(),
            gangs: Vec::new(),
            taken: Vec::new(),
            best: None,
            work: 0,
            most_work: self.work_left.min(MOST_BACKTRACKING),
        };
        let mut positions = HashMap::default();
        for (place, &(node, allowed)) in nodes.iter().enumerate() {
            let floor = self.floors.of(node, &self.chart);
            let mut idle = floor.idle.clone();
            idle.add_times(own.size(), own.containers_on(node).into());
            let mut gangs = Vec::new();
            for (id, Lot { size, loss }) in &floor.gangs {
                let position = *positions.entry(*id).or_insert_with(|| {
                    search.gangs.push(Gang {
                        id: *id,
                        loss: *loss,
                        is_taken: false,
                        homes: Vec::new(),
                    });
                    search.gangs.len() - 1
                });
                search.gangs[position].homes.push((place, size.clone()));
                gangs.push((position, size.clone()));
            }
            search.places.push(Place { node, allowed, idle, gangs });
        }
        search.go_on(0.0);
        let work = search.work;
        let pick = search.into_pick();
        self.spend(work);
        pick
    }
}

impl Place {
    fn seats(&self, size: &Resources) -> u32 {
        let needs = size.iter().filter(|(_, amount)| *amount > 0);
        let counts = needs.map(|(resource, amount)| self.idle.get(resource).max(0) / amount);
        counts.fold(i64::from(self.allowed), i64::min) as u32
    }
}

impl Search<'_> {
    /// How many more seats there are than are wanted. It is negative while some are lacking.
    fn surplus(&self) -> i64 {
        let seats = self.places.iter().map(|place| place.seats(self.size).min(self.wanted));
        seats.map(i64::from).sum::<i64>() - i64::from(self.wanted)
    }

    /// Takes a gang or spares it again. Returns how many seats that gains.
    fn set(&mut self, gang: usize, is_taken: bool) -> i64 {
        let Gang { homes, is_taken: was_taken, .. } = &mut self.gangs[gang];
        if std::mem::replace(was_taken, is_taken) == is_taken {
            return 0;
        }
        let mut gained = 0;
        for (place, held) in homes {
            let place = &mut self.places[*place];
            gained -= i64::from(place.seats(self.size).min(self.wanted));
            place.idle.add_times(held, if is_taken { 1 } else { -1 });
            gained += i64::from(place.seats(self.size).min(self.wanted));
        }
        gained
    }

    fn loss_of(&self, gangs: &[usize]) -> f64 {
        gangs.iter().map(|gang| self.gangs[*gang].loss).sum()
    }

    /// The cheapest victims for so many more seats in a place, or for as many as there could be.
    fn victims_for(&self, place: &Place, more: u32) -> Option<Vec<usize>> {
        let seats = place.seats(self.size);
        if seats == place.allowed {
            return None;
        }
        let missing_for = |seats: u32| {
            let mut needed = Resources::default();
            needed.add_times(self.size, seats.into());
            needed.above(&place.idle).only(self.size)
        };
        let left = place.gangs.iter().filter(|(gang, _)| !self.gangs[*gang].is_taken);
        let lot = |(gang, size): &(usize, Resources)| {
            (*gang, Lot { size: size.clone(), loss: self.gangs[*gang].loss })
        };
        let (gangs, lots): (Vec<_>, Vec<_>) = left.map(lot).unzip();
        let is_thorough = self.work <= self.most_work;
        let chosen = cheapest(&lots, &missing_for(place.allowed.min(seats + more)), is_thorough);
        let mut missing_for_one = missing_for(seats + 1);
        for index in &chosen {
            missing_for_one -= &lots[*index].size;
        }
        (!missing_for_one.has_any()).then(|| chosen.into_iter().map(|index| gangs[index]).collect())
    }

    /// For each place, the victims for more seats there. Those that cost the least for each of
    /// the `lacking` seats that they give come first.
    fn bargains(&mut self, lacking: u32) -> Vec<Vec<usize>> {
        self.work += WORK_PER_PRICE * self.places.len();
        let more = (lacking / 2 / self.places.len().max(1) as u32).max(1);
        let mut all: Vec<_> =
            self.places.iter().filter_map(|place| self.victims_for(place, more)).collect();
        let mut seen = foldhash::HashSet::default();
        all.retain(|victims| seen.insert(victims.clone()));
        let mut priced = Vec::new();
        for victims in all {
            let gained: i64 = victims.iter().map(|gang| self.set(*gang, true)).sum();
            for gang in &victims {
                self.set(*gang, false);
            }
            priced.push((self.loss_of(&victims) / gained.min(lacking.into()) as f64, victims));
        }
        priced.sort_by(|(one, _), (other, _)| one.total_cmp(other));
        priced.into_iter().map(|(_, victims)| victims).collect()
    }

    fn is_better(&self, loss: f64) -> bool {
        self.best.as_ref().is_none_or(|(least, _)| loss < least * CLEARLY_LESS)
    }

    fn go_on(&mut self, loss: f64) {
        let lacking = (-self.surplus()).max(0) as u32;
        if lacking == 0 {
            return self.conclude();
        }
        let mut bargains = self.bargains(lacking);
        if lacking > ONE_BY_ONE && !bargains.is_empty() {
            bargains = vec![self.first_that_give(bargains, lacking / 2)];
        }
        for (tried, victims) in bargains.into_iter().enumerate() {
            // Whatever fails for lack of seats fails in any order.
            if tried > 0 && (self.work > self.most_work || self.best.is_none()) {
                return;
            }
            let loss = loss + self.loss_of(&victims);
            if self.is_better(loss) {
                let before = self.taken.len();
                for gang in victims {
                    self.set(gang, true);
                    self.taken.push(gang);
                }
                self.go_on(loss);
                for gang in self.taken.split_off(before) {
                    self.set(gang, false);
                }
            }
        }
    }

    /// The victims of as many bargains as give so many seats.
    fn first_that_give(&mut self, bargains: Vec<Vec<usize>>, seats: u32) -> Vec<usize> {
        let mut victims = Vec::new();
        let mut gained = 0;
        for bargain in bargains {
            for gang in bargain {
                if !self.gangs[gang].is_taken {
                    gained += self.set(gang, true);
                    victims.push(gang);
                }
            }
            if gained >= seats.into() {
                break;
            }
        }
        for gang in &victims {
            self.set(*gang, false);
        }
        victims
    }

    /// A later victim may have made an earlier one needless. The dearest is spared first.
    fn conclude(&mut self) {
        let mut victims = self.taken.clone();
        victims.sort_by(|one, other| self.gangs[*other].loss.total_cmp(&self.gangs[*one].loss));
        let mut beyond = self.surplus();
        victims.retain(|gang| {
            let lost = -self.set(*gang, false);
            if lost <= beyond {
                beyond -= lost;
            } else {
                self.set(*gang, true);
            }
            self.gangs[*gang].is_taken
        });
        for gang in self.taken.clone() {
            self.set(gang, true);
        }
        let loss = self.loss_of(&victims);
        if self.is_better(loss) {
            self.best = Some((loss, victims));
        }
    }

    fn into_pick(mut self) -> Option<Pick> {
        let (loss, victims) = self.best.take()?;
        for gang in &victims {
            self.set(*gang, true);
        }
        let mut nodes = BTreeMap::new();
        let mut left = self.wanted;
        for place in &self.places {
            let containers = place.seats(self.size).min(left);
            left -= containers;
            nodes.extend((containers > 0).then_some((place.node, containers)));
        }
        Some(Pick {
            nodes,
            victims: victims.iter().map(|gang| self.gangs[*gang].id).collect(),
            loss,
        })
    }
}
