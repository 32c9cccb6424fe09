//! The rows of allocations. Each holds for a run of versions, so that a small change to a large
//! reservation writes little.

use std::{collections::BTreeSet, ops::Range};

use foldhash::HashMap;
use smallvec::SmallVec;

use crate::model::{Occurrence, Placement, Reservation, ReservationId, Timestamp};

pub struct Row<'a> {
    pub of: &'a Reservation,
    pub position: i32,
    /// `None` in a one-off, and in the pattern of a series.
    pub occurrence: Option<&'a Occurrence>,
    pub placement: &'a Placement,
    pub until_version: Option<i32>,
}

/// What one batch adds, and which rows of earlier batches it ends.
#[derive(Default)]
pub struct Rows<'a> {
    pub added: Vec<Row<'a>>,
    /// Versions that end the rows with no occurrence and, where it says so, all others too.
    pub replacing: Vec<(&'a Reservation, bool)>,
    /// Versions that end the rows of one occurrence.
    pub replacing_occurrence: Vec<(&'a Reservation, Timestamp)>,
    /// Where the rows of each reservation lie among those that are added.
    ranges: HashMap<ReservationId, Ranges>,
}

type Ranges = SmallVec<[Range<usize>; 1]>;

/// The parts of an allocation that a version has anew.
enum Differing {
    All,
    Some { allocation: bool, keys: BTreeSet<Timestamp> },
}

impl Differing {
    fn between(old: &Reservation, new: &Reservation) -> Self {
        let differs = |key: &Timestamp| old.apart_at(*key) != new.apart_at(*key);
        let keys = old.apart().chain(new.apart()).map(|one| one.key).filter(differs).collect();
        Self::Some { allocation: old.allocation != new.allocation, keys }
    }

    fn includes(&self, occurrence: Option<&Occurrence>) -> bool {
        match (self, occurrence) {
            (Self::All, _) => true,
            (Self::Some { allocation, .. }, None) => *allocation,
            (Self::Some { keys, .. }, Some(one)) => keys.contains(&one.key),
        }
    }
}

impl<'a> Rows<'a> {
    pub fn add(&mut self, new: &'a Reservation, old: Option<&Reservation>) {
        assert_eq!(old.map_or(0, |old| old.version) + 1, new.version, "versions follow each other");
        let mut ranges = self.ranges.remove(&new.id).unwrap_or_default();
        let differing = old.map_or(Differing::All, |old| Differing::between(old, new));
        match &differing {
            Differing::All => {}
            Differing::Some { allocation, keys } => {
                self.replacing.extend(allocation.then_some((new, false)));
                self.replacing_occurrence.extend(keys.iter().map(|key| (new, *key)));
            }
        }
        for index in ranges.iter().cloned().flatten() {
            let row = &mut self.added[index];
            if differing.includes(row.occurrence) {
                row.until_version.get_or_insert(new.version as i32);
            }
        }

        let first = self.added.len();
        let apart = new.apart().map(|one| (Some(one), &one.allocation));
        let parts = [(None, &new.allocation)].into_iter().chain(apart);
        for (occurrence, allocation) in parts.filter(|(one, _)| differing.includes(*one)) {
            for placement in allocation {
                let position = (self.added.len() - first) as i32;
                self.added.push(Row {
                    of: new,
                    position,
                    occurrence,
                    placement,
                    until_version: None,
                });
            }
        }
        ranges.push(first..self.added.len());
        self.ranges.insert(new.id, ranges);
    }
}
