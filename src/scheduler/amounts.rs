//! Amounts by column number, so that the hot paths compare no names.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::model::{Amount, Invalid, ResourceName, Resources, Share};

/// Each resource is a column of the room index, so their number sets the cost of a grant.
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

    pub fn check_room(&self, field: &str, resources: &Resources) -> Result<(), Invalid> {
        if self.count()
            + resources.iter().filter(|(resource, _)| self.find(resource).is_none()).count()
            > MOST_COLUMNS
        {
            return Err(Invalid::new(
                field,
                format!("a cluster may have at most {MOST_COLUMNS} resources"),
            ));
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
#[derive(Debug, Clone, Default)]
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
        if self.0.len() <= column {
            self.0.resize(column + 1, 0);
        }
        &mut self.0[column]
    }

    #[inline]
    pub fn add(&mut self, parts: &Parts, count: i64) {
        for &(column, amount) in parts {
            let total = self.at(column);
            *total = total.saturating_add(amount.saturating_mul(count));
        }
    }

    pub fn add_vector(&mut self, other: &Self, count: i64) {
        other.iter().for_each(|(column, amount)| *self.at(column) += amount * count);
    }

    pub fn iter(&self) -> impl Iterator<Item = (usize, Amount)> {
        self.0.iter().copied().enumerate()
    }

    /// The columns that are above zero.
    pub fn parts(&self) -> Vec<(usize, Amount)> {
        self.iter().filter(|(_, amount)| *amount > 0).collect()
    }

    pub fn has_any(&self) -> bool {
        self.0.iter().any(|amount| *amount > 0)
    }

    /// How far this is above `other` in each column, and never below zero.
    pub fn above(&self, other: &Self) -> Self {
        Self(self.iter().map(|(column, amount)| (amount - other.get(column)).max(0)).collect())
    }

    #[inline]
    pub fn holds(&self, size: &Parts) -> bool {
        size.iter().all(|&(column, amount)| amount <= self.get(column))
    }

    /// How many containers of this size it holds.
    pub fn fits(&self, size: &Parts) -> i64 {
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

impl PartialEq for Vector {
    fn eq(&self, other: &Self) -> bool {
        (0..self.0.len().max(other.0.len())).all(|column| self.get(column) == other.get(column))
    }
}
