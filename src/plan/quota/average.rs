//! The exact sliding average of one resource.
//!
//! Each stretch `[t, t + span)` has some slack, and so tolerates an overlap of at most `k`
//! milliseconds with a new gang. That forbids the starts between `t + k - length` and
//! `t + span - k`. The slack is linear in `t` between the ledger's steps, so a few values of `t`
//! give all that a piece forbids, and no time step is needed.

use crate::{
    model::{Amount, Duration, Interval, Timestamp},
    plan::{budget::Budget, direction::Direction, timeline::Timeline},
};

pub struct Average<'a> {
    /// What is booked, negated.
    pub ledger: &'a Timeline,
    pub column: usize,
    /// Amount times milliseconds, in any one stretch.
    pub most: i128,
    pub span: Duration,
    /// Stretches that start earlier are not bound.
    pub since: Timestamp,
}

/// The stretches that start within `starts`, whose slack changes by `slope` each millisecond.
struct Piece {
    starts: Interval,
    slack: i128,
    slope: i128,
}

fn millis(duration: Duration) -> i128 {
    duration.millis().into()
}

impl Average<'_> {
    /// The window's first slot if it keeps the average. Otherwise a later one to try.
    pub fn next_candidate(
        &self,
        amount: Amount,
        length: Duration,
        mut window: Interval,
        direction: Direction,
        budget: &mut Budget,
    ) -> Option<Interval> {
        let amount = i128::from(amount);
        let most_added = amount * millis(length.min(self.span));
        if most_added > self.most {
            window = window.until(self.since + Duration::from_millis((self.most / amount) as i64));
        }
        let slot = direction.first_slot(window, length)?;
        let starts = Interval::new(slot.start - self.span, slot.end).since(self.since);
        if starts.is_empty() {
            return Some(slot);
        }
        let seen = Interval::new(starts.start, starts.end + self.span);
        let peak = -i128::from(self.ledger.least(seen, self.column));
        if peak * millis(self.span) + most_added <= self.most {
            return Some(slot);
        }
        let pieces = self.pieces(starts, seen);
        budget.spend(pieces.len());
        let mut forbidden: Vec<_> =
            pieces.iter().filter_map(|piece| self.forbidden_by(piece, amount, length)).collect();
        forbidden.sort_unstable_by_key(|starts| direction.rank(*starts));
        let start = forbidden.iter().fold(slot.start, |start, starts| match direction {
            _ if !starts.contains(start) => start,
            Direction::Forward => starts.end,
            Direction::Backward => starts.start - Duration::TICK,
        });
        Some(Interval::starting(start, length)).filter(|slot| window.covers(*slot))
    }

    /// The most in any stretch that overlaps the slot.
    pub fn most_booked(&self, slot: Interval) -> i128 {
        let starts = Interval::new(slot.start - self.span, slot.end);
        let pieces = self.pieces(starts, Interval::new(starts.start, starts.end + self.span));
        self.most - pieces.iter().map(|piece| piece.slack).min().unwrap_or(self.most)
    }

    fn pieces(&self, starts: Interval, seen: Interval) -> Vec<Piece> {
        let steps = self.ledger.steps(seen, usize::MAX);
        let booked = |index: usize| -i128::from(steps[index].1[self.column]);
        let first = Interval::starting(starts.start, self.span);
        let overlap = |index: usize| millis(steps[index].0.within(first).length()).max(0);
        let mut slack = self.most - (0..steps.len()).map(|i| booked(i) * overlap(i)).sum::<i128>();
        // The steps that the stretch is leaving and entering.
        let mut tail = 0;
        let mut head = steps.partition_point(|(step, _)| step.end <= first.end);
        let mut pieces = Vec::new();
        let mut at = starts.start;
        while at < starts.end {
            let end = steps[tail].0.end.min(steps[head].0.end - self.span);
            let slope = booked(tail) - booked(head);
            pieces.push(Piece { starts: Interval::new(at, end), slack, slope });
            slack += slope * millis(end - at);
            tail += usize::from(steps[tail].0.end == end);
            head += usize::from(steps[head].0.end - self.span == end);
            at = end;
        }
        pieces
    }

    /// The starts of a gang that would overdraw some stretch of the piece.
    fn forbidden_by(&self, piece: &Piece, amount: i128, length: Duration) -> Option<Interval> {
        let Piece { starts, slack, slope } = *piece;
        let enough = amount * millis(length.min(self.span));
        let last = millis(starts.length()) - 1;
        let crossing = |level: i128| if slope == 0 { 0 } else { (level - slack) / slope };
        let near = |at: i128| [at - 1, at, at + 1];
        let offsets = [0, last].into_iter().chain(near(crossing(0))).chain(near(crossing(enough)));
        let tight = offsets.map(|at| at.clamp(0, last)).filter(|at| slack + slope * at < enough);
        let forbidden = tight.map(|offset| {
            let t = starts.start + Duration::from_millis(offset as i64);
            let k = Duration::from_millis(((slack + slope * offset).max(0) / amount) as i64);
            Interval::new(t + k - length + Duration::TICK, t + self.span - k)
        });
        forbidden.reduce(Interval::hull)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use smallvec::smallvec;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded(3000))]

        #[test]
        fn it_finds_the_slot_that_trying_every_one_finds(
            booked in prop::collection::vec((0..80_i64, 1..25_i64, 1..9_i64), 0..8),
            (span, length, amount, most) in (1..30_i64, 1..30_i64, 1..9_i64, 0..150_i64),
            since in -90..60_i64,
            backward: bool,
        ) {
            let at = Timestamp::from_millis;
            let mut ledger = Timeline::new(1);
            for (start, length, amount) in &booked {
                ledger.add(Interval::new(at(*start), at(start + length)), &smallvec![(0, *amount)], -1);
            }
            let used = |t: i64, (start, length, amount): &(i64, i64, i64)| {
                amount * ((t + span).min(start + length) - t.max(*start)).max(0)
            };
            let allowed = |start: &i64| {
                let gang = (*start, length, amount);
                let mut touched = (since.max(start - span + 1))..start + length;
                touched.all(|t| booked.iter().chain([&gang]).map(|b| used(t, b)).sum::<i64>() <= most)
            };
            let mut starts = (0..=100 - length).filter(allowed);
            let expected = if backward { starts.next_back() } else { starts.next() };

            let direction = if backward { Direction::Backward } else { Direction::Forward };
            let span = Duration::from_millis(span);
            let length = Duration::from_millis(length);
            let average = Average { ledger: &ledger, column: 0, most: most.into(), span, since: at(since) };
            let mut window = Interval::new(at(0), at(100));
            let found = loop {
                let next = average.next_candidate(amount, length, window, direction, &mut Budget::default());
                match next {
                    Some(slot) if next != direction.first_slot(window, length) => {
                        window = direction.from(slot, window);
                    }
                    _ => break next,
                }
            };
            prop_assert_eq!(found.map(|slot| slot.start.millis()), expected);
        }
    }
}
