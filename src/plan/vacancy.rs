//! Roughly how much each node has free at sampled instants.
//!
//! Where a large plan is nearly full, a search would have to ask every node. But a node that lacks
//! room at one instant of a slot lacks it for the slot, so a few samples rule out almost all of
//! them. A sample is made when a search first needs it, serves containers of every size, and is
//! kept up to date from then on. It never changes what a search finds.

use std::collections::BTreeMap;

use parking_lot::Mutex;

use super::{
    demand::Demand,
    timeline::{Amounts, Timeline},
};
use crate::model::{Amount, Duration, Interval, Timestamp};

/// Beyond this, all samples are dropped.
const MOST_BYTES: usize = 64 << 20;
/// Each sample makes bookings over it a little slower, so short slots go without.
const SHORTEST_STEP: Duration = Duration::from_millis(1 << 16);

/// For each node by position, whether it may have room.
pub type NodeMask = Vec<bool>;

/// Column after column, the grade of what each node has free.
type Sample = Box<[u8]>;

#[derive(Debug, Default)]
pub struct Vacancy(Mutex<BTreeMap<Timestamp, Sample>>);

/// A snapshot makes the few samples that it needs sooner than it could copy them all.
impl Clone for Vacancy {
    fn clone(&self) -> Self {
        Self::default()
    }
}

/// How far apart the samples for slots of that length lie, if they have any.
pub fn step(length: Duration) -> Option<Duration> {
    let step = Duration::from_millis(1 << (length.millis() / 4).checked_ilog2()?);
    (step >= SHORTEST_STEP).then_some(step)
}

fn instants(slot: Interval, step: Duration) -> impl Iterator<Item = Timestamp> {
    let all = (0..).map(move |index| slot.start.round_up(step) + step.times(index));
    all.take_while(move |instant| *instant < slot.end)
}

/// Never less for a larger amount, and different for each up to 8: a float's exponent, and the
/// first two bits of its fraction.
fn grade(amount: Amount) -> u8 {
    let bits = |amount: f32| amount.to_bits() >> 21;
    bits(amount.max(0) as f32).saturating_sub(bits(1.0) - 1) as u8
}

fn note(sample: &mut [u8], node: usize, amounts: &Amounts) {
    let columns = sample.chunks_exact_mut(sample.len() / amounts.len());
    columns.zip(amounts).for_each(|(grades, amount)| grades[node] = grade(*amount));
}

fn narrow(nodes: &mut NodeMask, sample: &[u8], size: &Demand) {
    for &(column, need) in size {
        let grades = &sample[column * nodes.len()..];
        let need = grade(need);
        nodes.iter_mut().zip(grades).for_each(|(has_room, free)| *has_room &= *free >= need);
    }
}

impl Vacancy {
    /// Those that may have room at each sampled instant of a slot that is `step` long or more.
    pub fn during(
        &self,
        nodes: &[Timeline],
        size: &Demand,
        slot: Interval,
        step: Duration,
    ) -> NodeMask {
        let mut samples = self.0.lock();
        let bytes = nodes.len() * nodes[0].columns();
        if samples.len() * bytes > MOST_BYTES {
            samples.clear();
        }
        let mut found = vec![true; nodes.len()];
        for instant in instants(slot, step) {
            let sample = samples.entry(instant).or_insert_with(|| {
                let mut sample = Sample::from(vec![0; bytes]);
                for (node, timeline) in nodes.iter().enumerate() {
                    note(&mut sample, node, &timeline.amounts_at(instant));
                }
                sample
            });
            narrow(&mut found, sample, size);
        }
        found
    }

    /// The same from the samples that there are already, if there are any.
    pub fn known_during(&self, nodes: usize, size: &Demand, slot: Interval) -> Option<NodeMask> {
        let samples = self.0.lock();
        let mut found = None;
        if samples.is_empty() {
            return None;
        }
        let step = step(slot.length())?;
        for sample in instants(slot, step).filter_map(|instant| samples.get(&instant)) {
            narrow(found.get_or_insert_with(|| vec![true; nodes]), sample, size);
        }
        found
    }

    /// Takes in a change to one node.
    pub fn refresh(&mut self, node: usize, timeline: &Timeline, changed: Interval) {
        let samples = self.0.get_mut();
        if changed.is_empty() || samples.range(changed.start..changed.end).next().is_none() {
            return;
        }
        for (step, amounts) in timeline.steps(changed, usize::MAX) {
            let during = samples.range_mut(step.start..step.end);
            during.for_each(|(_, sample)| note(sample, node, &amounts));
        }
    }

    pub fn forget_before(&mut self, instant: Timestamp) {
        let samples = self.0.get_mut();
        *samples = samples.split_off(&instant);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn grades_keep_the_order_of_amounts() {
        let edges = (0..63).flat_map(|bit| [(1 << bit) - 1, 1 << bit, (1 << bit) + 1]);
        let mut amounts: Vec<Amount> = (-3..5000).chain(edges).chain([Amount::MAX]).collect();
        amounts.sort_unstable();
        assert!(amounts.into_iter().map(grade).is_sorted());
        assert!((0..=8).map(grade).is_sorted_by(|a, b| a < b));
    }
}
