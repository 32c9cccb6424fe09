//! Boils a plan's reservations down to what a calendar can draw.

use std::{cmp::Reverse, sync::Arc};

use foldhash::HashMap;
use smallvec::SmallVec;

use crate::{
    model::{
        Amount, Duration, Interval, Invalid, NodeName, NodeSettings, PlanVersion, Reservation,
        ResourceName, Timestamp, UserName,
    },
    plan::past_availability,
    wire::{Block, Calendar, CalendarQuery, Level, NodeRow},
};

/// A browser draws this many at once, and more could not be told apart.
const MOST_BLOCKS: usize = 400;
const MOST_ROWS: usize = 32;
/// These divide a day, a week and a month into round parts of a few pixels.
const PLAN_LEVELS: usize = 720;
const NODE_LEVELS: usize = 120;
/// Bounds the work where series have short periods.
const MOST_PIECES: usize = 1_000_000;

pub struct Viewer<'a> {
    pub user: &'a UserName,
    pub sees_others: bool,
}

/// The placements of one occurrence that have the same times.
struct Piece<'a> {
    of: &'a Reservation,
    interval: Interval,
    amount: Amount,
    at_risk: bool,
    is_own: bool,
    /// Its amounts by row.
    rows: SmallVec<[(usize, Amount); 1]>,
}

/// `versions` are those of the plan in the interval, oldest first, and `nodes` its present ones.
pub fn calendar(
    query: &CalendarQuery,
    (versions, nodes): (&[PlanVersion], &[NodeSettings]),
    reservations: &[Arc<Reservation>],
    viewer: &Viewer,
    now: Timestamp,
) -> Result<Calendar, Invalid> {
    let resource = &query.resource;
    let interval = Interval::new(query.from, query.to);
    let wanted = query.node.as_ref().map_or("", NodeName::as_str);
    let matching = nodes.iter().filter(|node| {
        node.capacity.named(resource).is_some() && node.name.as_str().contains(wanted)
    });
    let rows: Vec<_> =
        matching.clone().skip(query.skip_nodes.unwrap_or(0)).take(MOST_ROWS).collect();
    let mut pieces = pieces(reservations, resource, interval, &rows, viewer.user)?;

    let mut reserved = Load::default();
    let mut own = Load::default();
    let mut on_rows = vec![Load::default(); rows.len()];
    for piece in pieces.iter().filter(|piece| !piece.at_risk) {
        let held = piece.interval.within(interval);
        reserved.add(held, piece.amount);
        own.add(held, if piece.is_own { piece.amount } else { 0 });
        piece.rows.iter().for_each(|(row, amount)| on_rows[*row].add(held, *amount));
    }
    let mut capacity = Load::default();
    for step in past_availability(versions, &[], interval) {
        capacity.add(step.interval, step.capacity.get(resource));
    }

    pieces.retain(|piece| piece.is_own || viewer.sees_others);
    let blocks_left_out = keep_the_largest(&mut pieces, interval);

    let levels = |load: Load, most| -> Vec<Level> {
        let level = |(Interval { start, end }, amount)| Level {
            start,
            end,
            amount: resource.number(amount),
        };
        load.outline(interval, most).into_iter().map(level).collect()
    };
    let row = |(node, load): (&&NodeSettings, Load)| NodeRow {
        name: node.name.clone(),
        capacity: resource.number(node.capacity.get(resource)),
        reserved: levels(load, NODE_LEVELS),
    };
    Ok(Calendar {
        now,
        capacity: levels(capacity, PLAN_LEVELS),
        reserved: levels(reserved, PLAN_LEVELS),
        own: levels(own, PLAN_LEVELS),
        blocks: pieces.iter().map(|piece| piece.block(resource, &rows)).collect(),
        blocks_left_out,
        nodes: rows.iter().zip(on_rows).map(row).collect(),
        node_count: matching.count(),
    })
}

/// Keeps as many as can be drawn, the viewer's own first, in order of time. Returns how many go.
fn keep_the_largest(pieces: &mut Vec<Piece>, interval: Interval) -> usize {
    let left_out = pieces.len().saturating_sub(MOST_BLOCKS);
    if left_out > 0 {
        pieces.select_nth_unstable_by_key(MOST_BLOCKS, |piece| {
            let length = piece.interval.within(interval).length().millis();
            let area = i128::from(length) * i128::from(piece.amount);
            (!piece.is_own, Reverse(area), piece.interval.start, piece.of.id)
        });
        pieces.truncate(MOST_BLOCKS);
    }
    pieces.sort_by_key(|piece| (piece.interval, piece.of.id));
    left_out
}

fn pieces<'a>(
    reservations: &'a [Arc<Reservation>],
    resource: &ResourceName,
    interval: Interval,
    rows: &[&NodeSettings],
    user: &UserName,
) -> Result<Vec<Piece<'a>>, Invalid> {
    let row_of: HashMap<_, _> = rows.iter().map(|node| &node.name).zip(0..).collect();
    let mut pieces: Vec<Piece> = Vec::with_capacity(reservations.len());
    for of in reservations {
        for (count, mut one) in of.occurrences(interval).enumerate() {
            if pieces.len().max(count) > MOST_PIECES {
                return Err(Invalid::new("to", "too much is booked to draw; ask for less time"));
            }
            one.allocation.sort_by_key(|placement| placement.interval());
            for together in one.allocation.chunk_by(|a, b| a.interval() == b.interval()) {
                let mut piece = Piece {
                    of,
                    interval: together[0].interval(),
                    amount: 0,
                    at_risk: one.at_risk,
                    is_own: of.terms.owner == *user,
                    rows: SmallVec::new(),
                };
                for placement in together {
                    let each = placement.size(&of.terms).get(resource);
                    let amount = each.saturating_mul(placement.containers.into());
                    piece.amount = piece.amount.saturating_add(amount);
                    let row = placement.node.as_ref().and_then(|node| row_of.get(node));
                    if amount > 0
                        && let Some(row) = row
                    {
                        piece.rows.push((*row, amount));
                    }
                }
                if piece.amount > 0 && piece.interval.overlaps(interval) {
                    pieces.push(piece);
                }
            }
        }
    }
    Ok(pieces)
}

impl Piece<'_> {
    fn block(&self, resource: &ResourceName, rows: &[&NodeSettings]) -> Block {
        let on = |row| self.rows.iter().filter(|on| on.0 == row).map(|on| on.1).sum();
        let nodes =
            self.rows.iter().map(|(row, _)| (rows[*row].name.clone(), resource.number(on(*row))));
        Block {
            reservation: self.of.id,
            name: self.of.terms.name.clone(),
            owner: self.of.terms.owner.clone(),
            start: self.interval.start,
            end: self.interval.end,
            amount: resource.number(self.amount),
            at_risk: self.at_risk,
            nodes: nodes.collect(),
        }
    }
}

/// By how much a sum changes, and when. It is read once, so one sort beats a timeline.
#[derive(Clone, Default)]
struct Load(Vec<(i64, Amount)>);

impl Load {
    fn add(&mut self, interval: Interval, amount: Amount) {
        if amount > 0 {
            self.0.extend([(interval.start.millis(), amount), (interval.end.millis(), -amount)]);
        }
    }

    /// Its steps above zero, or if they are more than `most`, its peaks in so many equal parts.
    fn outline(mut self, whole: Interval, most: usize) -> Vec<(Interval, Amount)> {
        self.0.sort_unstable_by_key(|change| change.0);
        let mut sum = 0;
        let exact = merged(self.0.windows(2).map(|pair| {
            sum += pair[0].1;
            let start = pair[0].0;
            let end = pair[1].0;
            (Interval::new(Timestamp::from_millis(start), Timestamp::from_millis(end)), sum)
        }));
        if exact.len() <= most {
            return exact;
        }
        let part = (whole.length().millis() as u64).div_ceil(most as u64) as i64;
        let index = |instant: Timestamp| ((instant - whole.start).millis() / part) as usize;
        let mut peaks = vec![0; most];
        for (step, amount) in exact {
            for peak in &mut peaks[index(step.start)..=index(step.end - Duration::TICK)] {
                *peak = amount.max(*peak);
            }
        }
        let part = Duration::from_millis(part);
        let parts = (0..).map(|at| Interval::starting(whole.start + part.times(at), part));
        merged(parts.map(|part| part.within(whole)).zip(peaks))
    }
}

fn merged(steps: impl Iterator<Item = (Interval, Amount)>) -> Vec<(Interval, Amount)> {
    let mut steps: Vec<_> =
        steps.filter(|(step, amount)| *amount > 0 && !step.is_empty()).collect();
    steps.dedup_by(|next, kept| {
        let joins = kept.0.end == next.0.start && kept.1 == next.1;
        if joins {
            kept.0.end = next.0.end;
        }
        joins
    });
    steps
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded(300))]

        #[test]
        fn an_outline_is_exact_or_has_the_peak_of_each_part(
            held in prop::collection::vec((0..100_i64, 1..30_i64, 0..5_i64), 0..30),
            most in 1..40_usize,
        ) {
            let at = Timestamp::from_millis;
            let whole = Interval::new(at(0), at(100));
            let held: Vec<_> = held
                .into_iter()
                .map(|(start, length, amount)| (Interval::new(at(start), at(start + length)).within(whole), amount))
                .collect();
            let mut load = Load::default();
            held.iter().for_each(|(interval, amount)| load.add(*interval, *amount));
            let sample = |steps: &[(Interval, Amount)]| -> Vec<Amount> {
                (0..100).map(|t| steps.iter().filter(|step| step.0.contains(at(t))).map(|step| step.1).sum()).collect()
            };
            let outline = load.outline(whole, most);
            let truth = sample(&held);
            let steps = truth.chunk_by(|a, b| a == b).filter(|run| run[0] > 0).count();
            let part = if steps <= most { 1 } else { 100_usize.div_ceil(most) };
            let peaks = truth.chunks(part).flat_map(|part| vec![*part.iter().max().unwrap(); part.len()]);
            prop_assert!(outline.len() <= most);
            prop_assert_eq!(sample(&outline), peaks.collect::<Vec<_>>());
        }
    }
}
