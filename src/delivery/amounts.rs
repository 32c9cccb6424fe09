//! The arithmetic that the rules of delivery need.
//!
//! A target counts in whatever suits it. [`Resources`] will do for most, and the built-in
//! scheduler has a form that compares no names.

use std::ops::{AddAssign, SubAssign};

use crate::model::{Amount, Resources};

/// An amount of each resource.
pub trait Amounts:
    Clone + Default + PartialEq + for<'a> AddAssign<&'a Self> + for<'a> SubAssign<&'a Self>
{
    /// Each of its amounts, with what `other` has of the same resource.
    fn beside(&self, other: &Self) -> impl Iterator<Item = (Amount, Amount)>;

    /// How far it is above `other` in each resource, and never below zero.
    fn above(&self, other: &Self) -> Self;

    /// The smaller amount of each resource.
    fn at_most(&self, other: &Self) -> Self;

    /// Only the resources of which `other` has any.
    fn only(&self, other: &Self) -> Self;

    /// The larger amount of each resource.
    fn at_least(&self, other: &Self) -> Self {
        let mut most = self.clone();
        most += &other.above(self);
        most
    }

    fn has_any(&self) -> bool {
        self.beside(self).any(|(amount, _)| amount > 0)
    }

    /// Whether there is as much as this of each resource in `room`.
    fn fits_in(&self, room: &Self) -> bool {
        self.beside(room).all(|(amount, there)| amount <= there.max(0))
    }

    /// Its fractions of `whole`, added up over the resources. It only orders, so a float will do.
    fn part_of(&self, whole: &Self) -> f64 {
        let counted = self.beside(whole).filter(|(_, whole)| *whole > 0);
        counted.map(|(amount, whole)| amount as f64 / whole as f64).sum()
    }
}

pub(super) fn total<A: Amounts>(parts: impl IntoIterator<Item = A>) -> A {
    let mut total = A::default();
    for part in parts {
        total += &part;
    }
    total
}

impl Amounts for Resources {
    fn beside(&self, other: &Self) -> impl Iterator<Item = (Amount, Amount)> {
        self.iter().map(|(resource, amount)| (amount, other.get(resource)))
    }

    fn above(&self, other: &Self) -> Self {
        Resources::above(self, other)
    }

    fn at_most(&self, other: &Self) -> Self {
        Resources::at_most(self, other)
    }

    fn only(&self, other: &Self) -> Self {
        let shared = self.iter().filter(|(resource, _)| other.get(resource) > 0);
        shared.map(|(resource, amount)| (resource.clone(), amount)).collect()
    }
}
