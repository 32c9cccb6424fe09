//! Resources by position rather than by name, which is how timelines hold them.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::model::{Amount, MAX_AMOUNT, ResourceName, Resources};

/// Amounts by column. A column that is not listed plays no part.
pub type Demand = SmallVec<[(usize, Amount); 3]>;

/// So many of `size`. What is too large for any plan stays so, without overflowing.
#[inline]
pub fn times(size: &Demand, count: u32) -> Demand {
    let mut total = Demand::from_slice(size);
    multiply(&mut total, count);
    total
}

/// The same in place.
#[inline]
pub fn multiply(size: &mut Demand, count: u32) {
    for (_, amount) in size {
        *amount = amount.saturating_mul(count.into()).min(MAX_AMOUNT + 1);
    }
}

/// The resources of one plan, in the order of its timelines' columns.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Columns(Arc<[ResourceName]>);

impl Columns {
    pub fn of(resources: &Resources) -> Self {
        Self(resources.iter().map(|(name, _)| name.clone()).collect())
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn includes(&self, other: &Self) -> bool {
        other.0.iter().all(|resource| self.0.contains(resource))
    }

    pub fn name(&self, column: usize) -> &ResourceName {
        &self.0[column]
    }

    pub fn find(&self, resource: &ResourceName) -> Option<usize> {
        self.0.iter().position(|name| name == resource)
    }

    /// Leaves out zeros, and whatever the plan does not have.
    pub fn known(&self, resources: &Resources) -> Demand {
        let asked = resources.iter().filter(|(_, amount)| *amount != 0);
        asked.filter_map(|(name, amount)| Some((self.find(name)?, amount))).collect()
    }

    /// Fails if some of it is a resource that the plan does not have.
    #[inline]
    pub fn demand(&self, resources: &Resources) -> Option<Demand> {
        let mut demand = Demand::new();
        for (name, amount) in resources.iter().filter(|(_, amount)| *amount != 0) {
            demand.push((self.find(name)?, amount));
        }
        Some(demand)
    }

    pub fn resources(&self, amounts: &[Amount]) -> Resources {
        self.0.iter().cloned().zip(amounts.iter().copied()).collect()
    }
}
