//! Finds times at which a set of blocks fits a plan's total, moving few of them.
//!
//! It puts the new blocks in at once and then works the overload off: of the blocks over some
//! overloaded instant, the one that gains most by it goes to its best time. Where none gains, the
//! overloaded instants come to weigh more, until one does. Placing everything anew admits about
//! as much, but moves a hundred reservations for one.

use std::ops::Range;

use crate::{
    model::{Amount, Duration, Interval, Timestamp},
    plan::{budget::Budget, demand::Demand, timeline::Timeline},
};

/// Gangs that move together.
#[derive(Debug, Clone)]
pub struct Block {
    pub need: Demand,
    /// Where it is, or for a new one where it might go.
    pub slot: Interval,
    pub window: Interval,
    /// Whether the timeline does not count it yet.
    pub is_new: bool,
}

pub fn knob(name: &str, default: i64) -> i64 {
    std::env::var(name).map_or(default, |v| v.parse().unwrap())
}

/// Blocks start where a cell does, and count as filling their last cell.
struct Cells {
    /// One more than there are cells.
    edges: Vec<Timestamp>,
    /// By column, then by cell.
    free: Vec<Vec<Amount>>,
    weights: Vec<i64>,
    /// By column: what shift brings its amounts to a scale that all share.
    scales: Vec<u32>,
    /// The running cost of one block over the cells of its window.
    costs: Vec<i64>,
}

struct Piece<'a> {
    block: &'a Block,
    window: Range<usize>,
    home: Range<usize>,
    at: Range<usize>,
}

/// A slot for each block, if it finds a way.
pub fn untangle(
    total: &Timeline,
    blocks: &[Block],
    granularity: Duration,
    budget: &mut Budget,
) -> Option<Vec<Interval>> {
    let mut cells = Cells::new(total, blocks, granularity)?;
    let mut pieces: Vec<_> = blocks.iter().map(|block| cells.piece(block)).collect();
    for piece in pieces.iter_mut().filter(|piece| piece.block.is_new) {
        cells.add(piece, -1);
        piece.at = cells.best_move(piece).map_or(piece.home.clone(), |(_, to)| {
            cells.add(piece, 1);
            cells.add(&Piece { at: to.clone(), window: 0..0, home: 0..0, ..*piece }, -1);
            to
        });
    }
    let (mut overloaded, mut turn) = (Vec::new(), 0_usize);
    let (sample, stick, most, back) = (
        knob("SAMPLE", 1000) as usize,
        knob("STICK", 1),
        knob("MOST", 1000) as usize,
        knob("BACK", 0) as usize,
    );
    let inc = knob("INC", 0);
    loop {
        cells.find_overloaded(&mut overloaded);
        if overloaded.is_empty() {
            break;
        }
        turn += 1;
        let random = (turn as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) as usize >> 32;
        let cell = overloaded[random % overloaded.len()];
        let mut best: Option<(i64, usize, Range<usize>)> = None;
        let mut work = cells.weights.len() + pieces.len();
        let over = (0..pieces.len())
            .map(|i| (i + random) % pieces.len())
            .filter(|i| pieces[*i].at.contains(&cell));
        for index in over.take(sample) {
            let piece = &pieces[index];
            work += 2 * piece.window.len();
            if let Some((gain, to)) = cells.best_move(piece) {
                let gain = if piece.is_settled() { gain / stick } else { gain };
                if best.as_ref().is_none_or(|(most, ..)| gain > *most) {
                    best = Some((gain, index, to));
                }
            }
        }
        if !budget.spend(work / 32) || turn > 64 * pieces.len() {
            return None;
        }
        match best {
            Some((_, index, to)) => cells.relocate(&mut pieces[index], to),
            None => overloaded
                .iter()
                .for_each(|cell| cells.weights[*cell] += 1 + cells.weights[*cell] * inc / 64),
        }
        if back > 0 && turn % back == 0 {
            cells.send_home(&mut pieces);
        }
    }
    while cells.send_home(&mut pieces) {}
    if pieces.iter().filter(|p| !p.block.is_new && p.at != p.home).count() > most {
        return None;
    }
    let slot = |piece: &Piece| Interval::starting(cells.edges[piece.at.start], piece.length());
    Some(pieces.iter().map(slot).collect())
}

impl Piece<'_> {
    fn length(&self) -> Duration {
        self.block.slot.length()
    }

    /// Whether moving it would disturb one more owner.
    fn is_settled(&self) -> bool {
        !self.block.is_new && self.at == self.home
    }
}

impl Cells {
    fn new(total: &Timeline, blocks: &[Block], granularity: Duration) -> Option<Self> {
        let region = blocks.iter().map(|block| block.window).reduce(Interval::hull)?;
        let steps = total.steps(region, usize::MAX);
        let mut edges: Vec<_> =
            steps.iter().map(|(step, _)| step.start.round_up(granularity)).collect();
        for Block { slot, window, .. } in blocks {
            edges.extend([slot.start, slot.end, window.start, window.end]);
            edges.extend([window.start + slot.length(), window.end - slot.length()]);
        }
        edges.sort_unstable();
        edges.dedup();
        let cells = || edges.windows(2).map(|pair| Interval::new(pair[0], pair[1]));
        let columns = 0..steps[0].1.len();
        let mut scales = vec![0; columns.len()];
        for &(column, need) in blocks.iter().flat_map(|block| &block.need) {
            scales[column] = scales[column].max(need.ilog2().saturating_sub(16));
        }
        Some(Self {
            free: columns.map(|c| cells().map(|cell| total.least(cell, c)).collect()).collect(),
            weights: vec![knob("W0", 1); edges.len() - 1],
            scales,
            costs: Vec::new(),
            edges,
        })
    }

    fn piece<'a>(&self, block: &'a Block) -> Piece<'a> {
        let edge = |instant| self.edges.partition_point(|edge| *edge < instant);
        let cells = |interval: Interval| edge(interval.start)..edge(interval.end);
        Piece { block, window: cells(block.window), home: cells(block.slot), at: cells(block.slot) }
    }

    fn add(&mut self, piece: &Piece, sign: i64) {
        for &(column, need) in &piece.block.need {
            self.free[column][piece.at.clone()].iter_mut().for_each(|free| *free += sign * need);
        }
    }

    fn relocate(&mut self, piece: &mut Piece, to: Range<usize>) {
        self.add(piece, 1);
        piece.at = to;
        self.add(piece, -1);
    }

    fn find_overloaded(&self, cells: &mut Vec<usize>) {
        cells.clear();
        for column in &self.free {
            cells.extend((0..column.len()).filter(|cell| column[*cell] < 0));
        }
    }

    /// Where the piece would cause the least weighted overload, and how much less than now.
    fn best_move(&mut self, piece: &Piece) -> Option<(i64, Range<usize>)> {
        let Range { start: first, end: last } = piece.window;
        self.add(piece, 1);
        self.costs.clear();
        self.costs.resize(piece.window.len() + 1, 0);
        for &(column, need) in &piece.block.need {
            let (scale, mut sum) = (self.scales[column], 0);
            let cells = self.free[column][first..last].iter().zip(&self.weights[first..last]);
            for ((free, weight), cost) in cells.zip(&mut self.costs[1..]) {
                // Shifting a negative amount rounds away from zero, so no overload is lost.
                sum -= weight * ((free - need).clamp(-need, 0) >> scale);
                *cost += sum;
            }
        }
        self.add(piece, -1);
        let cost =
            |cells: &Range<usize>| self.costs[cells.end - first] - self.costs[cells.start - first];
        let present = cost(&piece.at);
        let (mut least, mut best, mut end) = (present, None, first);
        let mut consider = |cells: Range<usize>| {
            if cost(&cells) < least {
                (least, best) = (cost(&cells), Some(cells));
            }
        };
        consider(piece.home.clone());
        for start in first..last {
            let ends_at = self.edges[start] + piece.length();
            if ends_at > self.edges[last] {
                break;
            }
            while self.edges[end] < ends_at {
                end += 1;
            }
            consider(start..end);
        }
        Some((present - least, best?))
    }

    /// Undoes each move that has turned out to be needless. Returns whether there was one.
    fn send_home(&mut self, pieces: &mut [Piece]) -> bool {
        let mut any = false;
        for piece in pieces.iter_mut().filter(|p| !p.block.is_new && p.at != p.home) {
            self.add(piece, 1);
            let has_room = |&(column, need): &(usize, Amount)| {
                self.free[column][piece.home.clone()].iter().all(|free| *free >= need)
            };
            if piece.block.need.iter().all(has_room) {
                (piece.at, any) = (piece.home.clone(), true);
            }
            self.add(piece, -1);
        }
        any
    }
}
