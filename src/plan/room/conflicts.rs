//! Finds times at which a set of blocks fits a plan's total, moving few of them.
//!
//! It puts the new blocks in at once and then works the overload off: of the blocks over some
//! overloaded instant, the one that gains most by it goes to its best time. Where none gains, the
//! overloaded instants come to weigh more, until one does. Placing everything anew admits about
//! as much, but moves a hundred reservations for one.

use std::ops::Range;

use crate::{
    model::{Amount, Duration, Interval, Timestamp, scatter},
    plan::{budget::Budget, demand::Demand, grid::Grid, timeline::Timeline},
};

/// How many of the blocks over an instant are compared. Comparing all finds less in the same time.
const COMPARED: usize = 4;
/// A block that is still at home moves only if it gains this many times as much as one that is not.
const RELUCTANCE: i64 = 4;
/// No request is worth disturbing more.
const MOST_MOVES: usize = 32;
/// A handful of blocks would take long to use up the budget.
const TURNS_PER_BLOCK: usize = 64;
/// This many cells cost as much as one look at a timeline.
const CELLS_PER_LOOK: usize = 32;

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
    grid: &Grid,
    budget: &mut Budget,
) -> Option<Vec<Interval>> {
    let mut cells = Cells::new(total, blocks, grid)?;
    let mut pieces: Vec<_> = blocks.iter().map(|block| cells.piece(block)).collect();
    for piece in pieces.iter_mut().filter(|piece| piece.block.is_new) {
        cells.put(piece);
        if let Some((_, to)) = cells.best_move(piece) {
            cells.relocate(piece, to);
        }
    }
    for turn in 0.. {
        let overloaded = cells.overloaded();
        if overloaded.is_empty() {
            break;
        }
        let random = scatter(turn as u64);
        let cell = overloaded[random % overloaded.len()];
        let all = (0..pieces.len()).map(|index| (index + random) % pieces.len());
        let over = all.filter(|index| pieces[*index].at.contains(&cell)).take(COMPARED);
        let mut work = cells.weights.len() + pieces.len();
        let moves = over.filter_map(|index| {
            let piece = &pieces[index];
            work += 2 * piece.window.len();
            let (gain, to) = cells.best_move(piece)?;
            Some((if piece.is_at_home() { gain } else { gain * RELUCTANCE }, index, to))
        });
        match moves.max_by_key(|(gain, ..)| *gain) {
            Some((_, index, to)) => cells.relocate(&mut pieces[index], to),
            None => overloaded.iter().for_each(|cell| cells.weights[*cell] += 1),
        }
        cells.send_home(&mut pieces);
        if !budget.spend(work / CELLS_PER_LOOK) || turn > TURNS_PER_BLOCK * pieces.len() {
            return None;
        }
    }
    while cells.send_home(&mut pieces) {}
    let moves = pieces.iter().filter(|piece| piece.is_away()).count();
    let slot = |piece: &Piece| Interval::starting(cells.edges[piece.at.start], piece.length());
    (moves <= MOST_MOVES).then(|| pieces.iter().map(slot).collect())
}

impl Piece<'_> {
    fn length(&self) -> Duration {
        self.block.slot.length()
    }

    /// Whether moving it would disturb one more owner.
    fn is_at_home(&self) -> bool {
        !self.block.is_new && self.at == self.home
    }

    fn is_away(&self) -> bool {
        !self.block.is_new && self.at != self.home
    }
}

impl Cells {
    fn new(total: &Timeline, blocks: &[Block], grid: &Grid) -> Option<Self> {
        let region = blocks.iter().map(|block| block.window).reduce(Interval::hull)?;
        let steps = total.steps(region, usize::MAX);
        let mut edges: Vec<_> = steps.iter().map(|(step, _)| grid.round_up(step.start)).collect();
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
            weights: vec![1; edges.len() - 1],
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

    fn put(&mut self, piece: &Piece) {
        for &(column, need) in &piece.block.need {
            self.free[column][piece.at.clone()].iter_mut().for_each(|free| *free -= need);
        }
    }

    fn lift(&mut self, piece: &Piece) {
        for &(column, need) in &piece.block.need {
            self.free[column][piece.at.clone()].iter_mut().for_each(|free| *free += need);
        }
    }

    fn relocate(&mut self, piece: &mut Piece, to: Range<usize>) {
        self.lift(piece);
        piece.at = to;
        self.put(piece);
    }

    fn overloaded(&self) -> Vec<usize> {
        let cells = self.free.iter().flat_map(|column| column.iter().enumerate());
        cells.filter(|(_, free)| **free < 0).map(|(cell, _)| cell).collect()
    }

    /// Where the piece would cause the least weighted overload, and how much less than now.
    fn best_move(&mut self, piece: &Piece) -> Option<(i64, Range<usize>)> {
        let Range { start: first, end: last } = piece.window;
        self.lift(piece);
        self.costs.clear();
        self.costs.resize(piece.window.len() + 1, 0);
        for &(column, need) in &piece.block.need {
            let scale = self.scales[column];
            let mut sum = 0;
            let cells = self.free[column][first..last].iter().zip(&self.weights[first..last]);
            for ((free, weight), cost) in cells.zip(&mut self.costs[1..]) {
                // Shifting a negative amount rounds away from zero, so no overload is lost.
                sum -= weight * ((free - need).clamp(-need, 0) >> scale);
                *cost += sum;
            }
        }
        self.put(piece);
        let cost =
            |cells: &Range<usize>| self.costs[cells.end - first] - self.costs[cells.start - first];
        let present = cost(&piece.at);
        let mut least = present;
        let mut best = None;
        let mut end = first;
        let mut consider = |cells: Range<usize>| {
            if cost(&cells) < least {
                least = cost(&cells);
                best = Some(cells);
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
        for piece in pieces.iter_mut().filter(|piece| piece.is_away()) {
            self.lift(piece);
            let has_room = |&(column, need): &(usize, Amount)| {
                self.free[column][piece.home.clone()].iter().all(|free| *free >= need)
            };
            if piece.block.need.iter().all(has_room) {
                piece.at = piece.home.clone();
                any = true;
            }
            self.put(piece);
        }
        any
    }
}
