//! What it costs to preempt, and the cheapest way to free some room.

use super::amounts::{Amounts, total};
use crate::model::Timestamp;

/// Among more, only the two greedy choices are compared.
const MOST_SEARCHED: usize = 24;
const MOST_STEPS: usize = 1000;
/// Of two choices that lose as much, the one with fewer victims is the better.
const FOR_EACH_VICTIM: f64 = 1e-3;
/// Sums of the same losses may differ in their last bits.
pub(super) const CLEARLY_LESS: f64 = 1.0 - 1e-9;

/// What is freed together, and the work that this destroys.
#[derive(Debug, Clone)]
pub(super) struct Lot<A> {
    pub size: A,
    pub loss: f64,
}

/// The part of the `whole` that is held, times how long it will have run. It only orders, so a float
/// will do.
pub fn work_lost<A: Amounts>(held: &A, whole: &A, since: Timestamp, killed_at: Timestamp) -> f64 {
    held.part_of(whole) * (killed_at - since).millis().max(1) as f64 + FOR_EACH_VICTIM
}

/// The positions of those that free as much of what is `missing` as all would, at the least loss.
/// Of equal choices it takes the earlier lots. Unless it `is_thorough`, it only guesses.
pub(super) fn cheapest<A: Amounts>(lots: &[Lot<A>], missing: &A, is_thorough: bool) -> Vec<usize> {
    let sizes: Vec<_> = lots.iter().map(|lot| lot.size.only(missing)).collect();
    let slack = total(sizes.iter().cloned()).above(missing);
    let last_first: Vec<_> = (0..lots.len()).rev().collect();
    let mut search = Search { lots, sizes, steps: 0, taken: Vec::new(), best: None };
    search.spare_in_turn(&last_first, slack.clone());

    let mut oldest_first = last_first.clone();
    let rate = |index: usize| lots[index].loss / search.sizes[index].part_of(missing);
    oldest_first.sort_by(|one, other| rate(*other).total_cmp(&rate(*one)));
    search.spare_in_turn(&oldest_first, slack.clone());

    if is_thorough && lots.len() <= MOST_SEARCHED {
        search.try_all(&last_first, &slack, 0.0);
    }
    let (_, mut taken) = search.best.unwrap_or_default();
    taken.sort_unstable();
    taken
}

/// All are taken but those that fit into the slack: what they free beyond the need.
struct Search<'a, A> {
    lots: &'a [Lot<A>],
    sizes: Vec<A>,
    steps: usize,
    taken: Vec<usize>,
    best: Option<(f64, Vec<usize>)>,
}

impl<A: Amounts> Search<'_, A> {
    fn is_better(&self, loss: f64) -> bool {
        self.best.as_ref().is_none_or(|(least, _)| loss < least * CLEARLY_LESS)
    }

    fn spare_in_turn(&mut self, order: &[usize], mut slack: A) {
        let mut taken = Vec::new();
        for &index in order {
            if self.sizes[index].fits_in(&slack) {
                slack -= &self.sizes[index];
            } else {
                taken.push(index);
            }
        }
        let loss = taken.iter().map(|index| self.lots[*index].loss).sum();
        if self.is_better(loss) {
            self.best = Some((loss, taken));
        }
    }

    fn try_all(&mut self, rest: &[usize], slack: &A, loss: f64) {
        self.steps += 1;
        if self.steps > MOST_STEPS || !self.is_better(loss) {
            return;
        }
        let Some((&index, rest)) = rest.split_first() else {
            self.best = Some((loss, self.taken.clone()));
            return;
        };
        if self.sizes[index].fits_in(slack) {
            self.try_all(rest, &slack.above(&self.sizes[index]), loss);
        }
        self.taken.push(index);
        self.try_all(rest, slack, loss + self.lots[index].loss);
        self.taken.pop();
    }
}
