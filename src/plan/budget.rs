//! A bound on one search. It counts work and not time, so that equal inputs give equal results.

/// What is left, in looks at a timeline.
#[derive(Debug)]
pub struct Budget(usize);

impl Default for Budget {
    /// A fraction of a second: one hard request must not hold up everyone else's.
    fn default() -> Self {
        Self(2_000_000)
    }
}

impl Budget {
    /// Returns whether the search may go on.
    #[inline]
    pub fn spend(&mut self, work: usize) -> bool {
        self.0 = self.0.saturating_sub(work);
        !self.is_spent()
    }

    pub fn is_spent(&self) -> bool {
        self.0 == 0
    }
}
