//! The rows of allocations. Each holds for a run of versions, so that a small change to a large
//! reservation writes little.

use std::{collections::BTreeSet, ops::Range, sync::Arc};

use foldhash::HashMap;
use smallvec::SmallVec;

use crate::model::{
    Change, IdMap, Occurrence, Placement, Reservation, ReservationId, Subject, Timestamp,
};

/// Up to this many placements are quicker to write again than to keep track of.
const FEW: usize = 16;

/// The last written version of each reservation that has more than a few placements.
#[derive(Debug, Default)]
pub struct Large {
    written: IdMap<ReservationId, Arc<Reservation>>,
    sweep_at: usize,
}

impl Large {
    pub fn of<'a>(loaded: impl Iterator<Item = &'a Arc<Reservation>>) -> Self {
        let large = loaded.filter(|one| one.placements() > FEW);
        Self { written: large.map(|one| (one.id, one.clone())).collect(), sweep_at: 0 }
    }

    pub fn learn(&mut self, committed: &[Change]) {
        for change in committed {
            let Subject::Reservation(_, new, _) = &change.subject else { continue };
            if new.is_live(change.at) && new.placements() > FEW {
                self.written.insert(new.id, new.clone());
            } else if new.version > 1 {
                self.written.remove(&new.id);
            }
            if self.written.len() > self.sweep_at {
                self.written.retain(|_, one| one.is_live(change.at));
                self.sweep_at = 2 * self.written.len() + FEW;
            }
        }
    }
}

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
    /// The newest version in this batch, and where the rows of all its versions here lie.
    newest: HashMap<ReservationId, (&'a Reservation, Ranges)>,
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
    pub fn add(&mut self, new: &'a Reservation, large: &'a Large) {
        let (old, mut ranges) = match self.newest.remove(&new.id) {
            Some((old, ranges)) => (Some(old), ranges),
            None => (large.written.get(&new.id).map(Arc::as_ref), SmallVec::new()),
        };
        let differing = old.map_or(Differing::All, |old| Differing::between(old, new));
        match &differing {
            Differing::All if new.version == 1 => {}
            Differing::All => self.replacing.push((new, true)),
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
        self.newest.insert(new.id, (new, ranges));
    }
}
