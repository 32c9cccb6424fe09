//! A bound on one search. It counts work and not time, so that equal inputs give equal results.

/// In looks at a timeline.
#[derive(Debug)]
pub struct Budget {
    spent: usize,
    most: usize,
}

impl Default for Budget {
    /// A fraction of a second: one hard request must not hold up everyone else's.
    fn default() -> Self {
        Self::of(2_000_000)
    }
}

impl Budget {
    pub fn of(most: usize) -> Self {
        Self { spent: 0, most }
    }

    /// Returns whether the search may go on.
    #[inline]
    pub fn spend(&mut self, work: usize) -> bool {
        self.spent += work;
        !self.is_spent()
    }

    pub fn spent(&self) -> usize {
        self.spent
    }

    pub fn is_spent(&self) -> bool {
        self.spent >= self.most
    }

    pub fn grant(&mut self, work: usize) {
        self.most += work;
    }

    pub fn use_up(&mut self) {
        self.most = self.most.min(self.spent);
    }

    /// Allows no more than this from here on.
    pub fn cap(&mut self, work: usize) {
        self.most = self.most.min(self.spent + work);
    }
}
