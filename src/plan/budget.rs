//! A bound on one search. It counts work and not time, so that equal inputs give equal results.

/// In looks at a timeline.
#[derive(Debug)]
pub struct Budget {
    spent: usize,
    most: usize,
    /// What the whole decision has left. Nothing raises it, so a search that stays below it has
    /// run just as it would have without it.
    ceiling: usize,
}

impl Default for Budget {
    /// A fraction of a second: one hard request must not hold up everyone else's.
    fn default() -> Self {
        Self::of(2_000_000)
    }
}

impl Budget {
    pub fn of(most: usize) -> Self {
        Self { spent: 0, most, ceiling: usize::MAX }
    }

    pub fn allow(&mut self, most: usize) {
        self.most = most;
    }

    pub fn set_ceiling(&mut self, ceiling: usize) {
        self.ceiling = ceiling;
    }

    /// For work that the decision pays for, but the search does not.
    #[inline]
    pub fn lower_ceiling(&mut self, work: usize) {
        self.ceiling = self.ceiling.saturating_sub(work);
    }

    pub fn left_below_ceiling(&self) -> usize {
        self.ceiling.saturating_sub(self.spent)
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
        self.spent >= self.most.min(self.ceiling)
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
