//! Which nodes have room for a container at sampled instants, as bit sets.
//!
//! Where a large plan is nearly full, a search would have to ask every node. But a node that lacks
//! room at one instant of a slot lacks it for the slot, so a few bit sets rule out almost all of
//! them. A set is made when a search first needs it, and is kept up to date from then on. It never
//! changes what a search finds.

use std::{cell::RefCell, collections::BTreeMap};

use super::{demand::Demand, timeline::Timeline};
use crate::model::{Amount, Duration, Interval, Timestamp};

/// Beyond this many bits, all sets are dropped.
const MOST_BITS: usize = 1 << 28;
/// Each sample makes bookings over it a little slower, so short slots go without.
const SHORTEST_STEP: Duration = Duration::from_millis(1 << 16);

/// A bit for each node, by position.
#[derive(Debug, Clone)]
pub struct Nodes(Box<[u64]>);

impl Nodes {
    pub fn none(count: usize) -> Self {
        Self(vec![0; count.div_ceil(64)].into())
    }

    pub fn has(&self, node: usize) -> bool {
        self.0[node / 64] >> (node % 64) & 1 == 1
    }

    pub fn set(&mut self, node: usize, is_in: bool) {
        let word = &mut self.0[node / 64];
        *word = *word & !(1 << (node % 64)) | u64::from(is_in) << (node % 64);
    }

    fn keep(&mut self, others: &Self) {
        self.0.iter_mut().zip(&others.0).for_each(|(word, other)| *word &= other);
    }

    pub fn iter(&self) -> impl Iterator<Item = usize> {
        self.0.iter().enumerate().flat_map(|(index, word)| {
            let left = |word: u64| Some(word).filter(|word| *word != 0);
            let words = std::iter::successors(left(*word), move |word| left(word & (word - 1)));
            words.map(move |word| 64 * index + word.trailing_zeros() as usize)
        })
    }
}

#[derive(Debug, Clone, Default)]
pub struct Vacancy(RefCell<Samples>);

#[derive(Debug, Clone, Default)]
struct Samples {
    sets: BTreeMap<Timestamp, Vec<(Demand, Nodes)>>,
    bits: usize,
}

/// How far apart the samples for slots of that length lie, if they have any.
pub fn step(length: Duration) -> Option<Duration> {
    let step = Duration::from_millis(1 << (length.millis() / 4).checked_ilog2()?);
    (step >= SHORTEST_STEP).then_some(step)
}

fn has_room(amounts: &[Amount], size: &Demand) -> bool {
    size.iter().all(|&(column, need)| amounts[column] >= need)
}

impl Vacancy {
    /// Those that have room at each sampled instant of a slot, which must be `step` long or more.
    pub fn during(
        &self,
        nodes: &[Timeline],
        size: &Demand,
        slot: Interval,
        step: Duration,
    ) -> Nodes {
        let Samples { sets, bits } = &mut *self.0.borrow_mut();
        if *bits > MOST_BITS {
            (*sets, *bits) = (BTreeMap::new(), 0);
        }
        let mut found = Nodes(vec![u64::MAX; nodes.len().div_ceil(64)].into());
        let mut instant = slot.start.round_up(step);
        while instant < slot.end {
            let known = sets.entry(instant).or_default();
            let index = known.iter().position(|(other, _)| other == size).unwrap_or_else(|| {
                let (mut set, moment) =
                    (Nodes::none(nodes.len()), Interval::starting(instant, Duration::TICK));
                for (node, timeline) in nodes.iter().enumerate() {
                    set.set(node, timeline.how_many(moment, size) > 0);
                }
                // A set's bookkeeping weighs about as much as a thousand bits.
                *bits += nodes.len() + 1000;
                known.push((size.clone(), set));
                known.len() - 1
            });
            found.keep(&known[index].1);
            instant = instant + step;
        }
        found
    }

    /// The same from the sets that there are already, if there are any.
    pub fn known_during(&self, size: &Demand, slot: Interval) -> Option<Nodes> {
        let samples = self.0.borrow();
        let step = step(slot.length()).filter(|_| !samples.sets.is_empty())?;
        let instants = (0..).map(|index| slot.start.round_up(step) + step.times(index));
        let known = instants.take_while(|at| *at < slot.end).filter_map(|at| samples.sets.get(&at));
        let mut sets = known.flatten().filter(|(other, _)| other == size).map(|(_, set)| set);
        let mut found = sets.next()?.clone();
        sets.for_each(|set| found.keep(set));
        Some(found)
    }

    /// Takes in a change to one node.
    pub fn refresh(&mut self, node: usize, timeline: &Timeline, changed: Interval) {
        let sets = &mut self.0.get_mut().sets;
        if changed.is_empty() || sets.range(changed.start..changed.end).next().is_none() {
            return;
        }
        for (step, amounts) in timeline.steps(changed, usize::MAX) {
            for (size, set) in sets.range_mut(step.start..step.end).flat_map(|(_, known)| known) {
                set.set(node, has_room(&amounts, size));
            }
        }
    }

    pub fn forget_before(&mut self, instant: Timestamp) {
        let sets = &mut self.0.get_mut().sets;
        *sets = sets.split_off(&instant);
    }
}
