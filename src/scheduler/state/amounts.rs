//! Amounts by column number, so that the hot paths compare no names.

use std::{
    ops::{AddAssign, SubAssign},
    sync::Arc,
};

use smallvec::SmallVec;

use crate::{
    delivery::Amounts,
    model::{Amount, Invalid, ResourceName, Resources, Share},
};

/// Each resource is a column of the free index, so their number sets the cost of a grant.
const MOST_COLUMNS: usize = Resources::MAX_NAMES;

/// The columns that something names, with their amounts.
pub type Parts = [(usize, Amount)];
/// The size of one container. It leaves out what is zero.
pub type Size = Arc<Parts>;

#[derive(Debug, Default)]
pub struct Columns(Vec<ResourceName>);

impl Columns {
    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn name(&self, column: usize) -> ResourceName {
        self.0[column].clone()
    }

    pub fn find(&self, resource: &ResourceName) -> Option<usize> {
        self.0.iter().position(|known| known == resource)
    }

    /// Leaves out the resources that have no column, and keeps zeros.
    pub fn known(&self, resources: &Resources) -> Vec<(usize, Amount)> {
        resources
            .iter()
            .filter_map(|(resource, amount)| Some((self.find(resource)?, amount)))
            .collect()
    }

    /// Refuses resources that would need too many new columns.
    pub fn check_count(&self, field: &str, resources: &Resources) -> Result<(), Invalid> {
        let new = resources.iter().filter(|(resource, _)| self.find(resource).is_none());
        if self.count() + new.count() > MOST_COLUMNS {
            let detail = format!("a cluster may have at most {MOST_COLUMNS} resources");
            return Err(Invalid::new(field, detail));
        }
        Ok(())
    }

    /// Gives new resources their columns.
    pub fn size(&mut self, resources: &Resources) -> Size {
        let amounts = resources.iter().filter(|(_, amount)| *amount > 0);
        let mut column = |resource| {
            self.find(resource).unwrap_or_else(|| {
                self.0.push(resource.clone());
                self.0.len() - 1
            })
        };
        amounts.map(|(resource, amount)| (column(resource), amount)).collect()
    }

    pub fn resources(&self, vector: &Vector) -> Resources {
        vector.parts().into_iter().map(|(column, amount)| (self.name(column), amount)).collect()
    }

    /// A percentage names every column.
    pub fn share(&self, share: &Share, whole: &Vector) -> Vec<(usize, Amount)> {
        match share {
            Share::Amounts(amounts) => self.known(amounts),
            Share::Percent(percent) => (0..self.count())
                .map(|column| (column, percent.of(whole.get(column).into()) as Amount))
                .collect(),
        }
    }
}

/// An amount for every column. What lies beyond its length is zero.
#[derive(Debug, Default)]
pub struct Vector(SmallVec<[Amount; 4]>);

impl Vector {
    pub fn of(parts: &Parts, count: i64) -> Self {
        let mut vector = Self::default();
        vector.add(parts, count);
        vector
    }

    #[inline]
    pub fn get(&self, column: usize) -> Amount {
        self.0.get(column).copied().unwrap_or(0)
    }

    #[inline]
    pub fn at(&mut self, column: usize) -> &mut Amount {
        &mut self.columns_mut(column + 1)[column]
    }

    #[inline]
    pub fn add(&mut self, parts: &Parts, count: i64) {
        for &(column, amount) in parts {
            let total = self.at(column);
            *total = total.saturating_add(amount.saturating_mul(count));
        }
    }

    #[inline]
    pub fn subtract(&mut self, parts: &Parts) {
        self.add(parts, -1);
    }

    pub fn iter(&self) -> impl Iterator<Item = (usize, Amount)> {
        self.0.iter().copied().enumerate()
    }

    /// The columns that are above zero.
    pub fn parts(&self) -> Vec<(usize, Amount)> {
        self.iter().filter(|(_, amount)| *amount > 0).collect()
    }

    #[inline]
    fn combined(&self, other: &Self, combine: impl Fn(Amount, Amount) -> Amount) -> Self {
        Self(self.beside(other).map(|(own, others)| combine(own, others)).collect())
    }

    /// Its first so many columns, which it gets if it lacks any.
    #[inline]
    fn columns_mut(&mut self, count: usize) -> &mut [Amount] {
        if self.0.len() < count {
            self.0.resize(count, 0);
        }
        &mut self.0[..count]
    }

    #[inline]
    pub fn covers(&self, size: &Parts) -> bool {
        size.iter().all(|&(column, amount)| amount <= self.get(column))
    }

    /// How many containers of this size it has room for.
    pub fn count(&self, size: &Parts) -> i64 {
        size.iter().map(|&(column, amount)| self.get(column) / amount).min().unwrap_or(0).max(0)
    }

    /// The first column of `size` in which so many more would pass the limit.
    #[inline]
    pub fn would_pass(&self, limit: &Parts, size: &Parts, count: u32) -> Option<usize> {
        let passes = |&&(column, amount): &&(usize, Amount)| {
            limit.iter().any(|&(limited, most)| {
                limited == column && amount.saturating_mul(count.into()) > most - self.get(column)
            })
        };
        size.iter().find(passes).map(|(column, _)| *column)
    }
}

/// The derived one would copy amount by amount, and each grant makes several copies.
impl Clone for Vector {
    #[inline]
    fn clone(&self) -> Self {
        Self(SmallVec::from_slice(&self.0))
    }
}

impl AddAssign<&Self> for Vector {
    #[inline]
    fn add_assign(&mut self, other: &Self) {
        for (own, others) in self.columns_mut(other.0.len()).iter_mut().zip(&other.0) {
            *own += others;
        }
    }
}

impl SubAssign<&Self> for Vector {
    #[inline]
    fn sub_assign(&mut self, other: &Self) {
        for (own, others) in self.columns_mut(other.0.len()).iter_mut().zip(&other.0) {
            *own -= others;
        }
    }
}

impl Amounts for Vector {
    fn beside(&self, other: &Self) -> impl Iterator<Item = (Amount, Amount)> {
        self.iter().map(|(column, amount)| (amount, other.get(column)))
    }

    fn above(&self, other: &Self) -> Self {
        self.combined(other, |own, others| (own - others).max(0))
    }

    fn at_most(&self, other: &Self) -> Self {
        self.combined(other, Amount::min)
    }

    fn only(&self, other: &Self) -> Self {
        self.combined(other, |own, others| if others > 0 { own } else { 0 })
    }
}

impl PartialEq for Vector {
    fn eq(&self, other: &Self) -> bool {
        (0..self.0.len().max(other.0.len())).all(|column| self.get(column) == other.get(column))
    }
}
