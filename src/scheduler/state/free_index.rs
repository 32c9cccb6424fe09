//! Finds a node with room without looking at every node: a binary tree over the nodes, in which
//! each entry has the most that any node below it has of each resource.

use super::{
    amounts::{Parts, Vector},
    ids::NodeId,
};
use crate::model::Amount;

#[derive(Debug, Default)]
pub struct FreeIndex {
    /// A power of two. Entry 1 is the root, and entry `leaves + n` is node `n`.
    leaves: usize,
    width: usize,
    most: Vec<Amount>,
}

impl FreeIndex {
    pub fn set(&mut self, node: NodeId, room: &Vector) {
        let width = room.iter().count();
        if node >= self.leaves || width > self.width {
            self.grow((node + 1).next_power_of_two().max(self.leaves), width.max(self.width));
        }
        for column in 0..self.width {
            let mut entry = self.leaves + node;
            let mut amount = room.get(column);
            while entry > 0 && self.most[entry * self.width + column] != amount {
                self.most[entry * self.width + column] = amount;
                amount = amount.max(self.most[(entry ^ 1) * self.width + column]);
                entry /= 2;
            }
        }
    }

    fn grow(&mut self, leaves: usize, width: usize) {
        let old =
            std::mem::replace(self, Self { leaves, width, most: vec![0; 2 * leaves * width] });
        for node in 0..old.leaves {
            self.set(node, &old.room(node));
        }
    }

    fn room(&self, node: NodeId) -> Vector {
        let mut room = Vector::default();
        if node < self.leaves {
            let amounts = &self.most[(self.leaves + node) * self.width..][..self.width];
            for (column, amount) in amounts.iter().enumerate() {
                *room.at(column) = *amount;
            }
        }
        room
    }

    #[inline]
    fn may_cover(&self, entry: usize, size: &Parts) -> bool {
        size.iter().all(|&(column, amount)| {
            column < self.width && amount <= self.most[entry * self.width + column]
        })
    }

    pub fn covers(&self, node: NodeId, size: &Parts) -> bool {
        node < self.leaves && self.may_cover(self.leaves + node, size)
    }

    /// The first node from `start` on that has room and is accepted.
    #[inline]
    pub fn find(
        &self,
        size: &Parts,
        start: NodeId,
        mut accepts: impl FnMut(NodeId) -> bool,
    ) -> Option<NodeId> {
        if start >= self.leaves || !self.may_cover(1, size) {
            return None;
        }
        let mut entry = self.leaves + start;
        loop {
            if self.may_cover(entry, size) {
                if entry < self.leaves {
                    entry *= 2;
                    continue;
                } else if accepts(entry - self.leaves) {
                    return Some(entry - self.leaves);
                }
            }
            // On to the subtree that comes next: up past every right child, then one to the right.
            entry >>= entry.trailing_ones();
            if entry == 0 {
                return None;
            }
            entry += 1;
        }
    }
}

/// The same for only the nodes that are in use. It is asked once for each node that would be begun,
/// far less often than it changes, so it catches up only then.
#[derive(Debug, Default)]
pub struct BegunIndex {
    index: FreeIndex,
    changed: Vec<NodeId>,
    has_changed: Vec<bool>,
}

impl BegunIndex {
    #[inline]
    pub fn note_change(&mut self, node: NodeId) {
        if node >= self.has_changed.len() {
            self.has_changed.resize(node + 1, false);
        }
        if !std::mem::replace(&mut self.has_changed[node], true) {
            self.changed.push(node);
        }
    }

    pub fn current(&mut self, all: &FreeIndex, is_in_use: impl Fn(NodeId) -> bool) -> &FreeIndex {
        for node in self.changed.drain(..) {
            self.has_changed[node] = false;
            self.index.set(node, &if is_in_use(node) { all.room(node) } else { Vector::default() });
        }
        &self.index
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded(300))]

        #[test]
        fn it_finds_what_a_scan_finds(steps in prop::collection::vec((0..20_usize, 0..3_usize, -1..5_i64, 1..4_i64), 1..60)) {
            let mut index = FreeIndex::default();
            let mut rooms = vec![Vector::default(); 20];
            for (node, column, amount, wanted) in steps {
                *rooms[node].at(column) = amount;
                index.set(node, &rooms[node]);
                let size = [(0, wanted), (column, 1)];
                let start = node / 2;
                let scanned = (start..20).find(|node| node % 3 != 0 && rooms[*node].covers(&size));
                prop_assert_eq!(index.find(&size, start, |node| node % 3 != 0), scanned);
            }
        }
    }
}
