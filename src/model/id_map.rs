//! A map for serial numbers.

use std::{
    collections::HashMap,
    hash::{BuildHasherDefault, Hasher},
};

pub type IdMap<Id, T> = HashMap<Id, T, BuildHasherDefault<InRuns>>;

/// Stands in for a random number, so that equal inputs give equal results.
pub fn scatter(seed: u64) -> usize {
    (seed.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as usize
}

/// Hashes ids so that runs of eight lie side by side. Ids come in order, so in a large map most
/// then go where the cache has just been.
#[derive(Debug, Default)]
pub struct InRuns(u64);

impl Hasher for InRuns {
    fn write(&mut self, _: &[u8]) {
        unreachable!("an id is one number");
    }

    fn write_i64(&mut self, id: i64) {
        self.0 = id as u64;
    }

    fn finish(&self) -> u64 {
        // The table finds a bucket by the low bits, and tells neighbours apart by the high ones.
        (scatter(self.0) as u64) << 32 | u64::from((scatter(self.0 >> 3) as u32) << 3) | self.0 & 7
    }
}
