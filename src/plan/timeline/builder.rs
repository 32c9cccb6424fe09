//! Writing a timeline from left to right, which needs no search and no split.

use std::sync::Arc;

use itertools::Itertools;

use super::{Tree, USUAL_WIDTH, node::Node};
use crate::model::{Amount, Timestamp};

pub type Builder = TreeBuilder<USUAL_WIDTH>;

pub struct TreeBuilder<const WIDTH: usize> {
    /// The step that may still change.
    since: Timestamp,
    amounts: Vec<Amount>,
    leaf: Node<WIDTH>,
    full_leaves: Vec<Arc<Node<WIDTH>>>,
}

impl<const WIDTH: usize> TreeBuilder<WIDTH> {
    /// Nodes keep some slack, so that the first bookings do not split them all.
    const FILLED: usize = WIDTH * 13 / 16;

    pub fn new(columns: usize) -> Self {
        Self {
            since: Timestamp::MIN,
            amounts: vec![0; columns],
            leaf: Node::empty(columns),
            full_leaves: Vec::new(),
        }
    }

    /// Adds the amounts so many times, from that instant on for ever. Instants must come in order.
    #[inline]
    pub fn add_from(&mut self, instant: Timestamp, amounts: &[Amount], count: i64) {
        if instant != self.since {
            self.write_step();
            self.since = instant;
        }
        for (sum, each) in self.amounts.iter_mut().zip(amounts) {
            *sum += each * count;
        }
    }

    fn write_step(&mut self) {
        if self.leaf.ends_with(&self.amounts) {
            return;
        }
        if self.leaf.len() == Self::FILLED {
            let full = std::mem::replace(&mut self.leaf, Node::empty(self.amounts.len()));
            self.full_leaves.push(full.into());
        }
        self.leaf.push_step(self.since, &self.amounts);
    }

    pub fn finish(mut self) -> Tree<WIDTH> {
        self.write_step();
        let mut level = self.full_leaves;
        level.push(self.leaf.into());
        while level.len() > 1 {
            let families = level.into_iter().chunks(Self::FILLED);
            level =
                families.into_iter().map(|family| Node::above(family.collect()).into()).collect();
        }
        Tree { root: level.remove(0) }
    }
}
