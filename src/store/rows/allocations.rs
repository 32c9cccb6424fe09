//! The rows of placements. Each holds for a run of versions, so that a small change to a large
//! reservation writes little.
//!
//! They are replaced by parts. One part is the allocation of a one-off or the pattern of a series,
//! and each occurrence that differs from the pattern is another.

use std::{collections::BTreeSet, ops::Range};

use foldhash::HashMap;

use super::{Statement, row};
use crate::{
    model::{NodeName, Placement, Reservation, ReservationId, Resources, Timestamp},
    store::Result,
};

/// It has no join with the table, so no plan can read all of that.
const END_PARTS: &str = ", ended as (
        select until_version, unnest(case when occurrence is null
            then array(
                select ctid from allocations a
                where a.reservation = given.reservation and a.occurrence is null and a.until_version is null
            ) else array(
                select ctid from allocations a
                where (a.reservation, a.occurrence) = (given.reservation, given.occurrence) and a.until_version is null
            ) end) as row
        from given
    )
    update allocations
    set until_version = ((select jsonb_object_agg(row::text, until_version) from ended) ->> ctid::text)::integer
    where ctid = any(array(select row from ended))";

row! {
    struct PlacementRow<'a> {
        reservation: ReservationId,
        version: i32,
        until_version: Option<i32>,
        position: i32,
        stage: i16,
        starts_at: Timestamp,
        ends_at: Timestamp,
        containers: i32,
        node: Option<&'a NodeName>,
        resources: Option<&'a Resources>,
        occurrence: Option<Timestamp>,
        occurrence_at_risk: Option<bool>,
    }
}

row! {
    /// A part whose stored rows no longer hold.
    struct EndedPart {
        reservation: ReservationId,
        occurrence: Option<Timestamp>,
        until_version: i32,
    }
}

/// What one statement adds, and what it ends.
#[derive(Default)]
pub struct Allocations<'a> {
    added: Vec<PlacementRow<'a>>,
    ended: Vec<EndedPart>,
    /// For each part that has been replaced: which of the added rows hold now.
    holding: HashMap<(ReservationId, Option<Timestamp>), Range<usize>>,
}

impl<'a> Allocations<'a> {
    pub fn add(&mut self, before: Option<&Reservation>, after: &'a Reservation) {
        let first = self.added.len();
        // An empty one is told by `has_allocation`, which makes cancelling cheap.
        if !after.allocation.is_empty()
            && before.is_none_or(|old| old.allocation != after.allocation)
        {
            self.replace(after, None, &after.allocation, first);
        }
        let keys = before.into_iter().flat_map(Reservation::apart).chain(after.apart());
        for key in keys.map(|one| one.key).collect::<BTreeSet<_>>() {
            let occurrence = after.apart_at(key);
            if occurrence != before.and_then(|old| old.apart_at(key)) {
                let placements = occurrence.map_or(&[][..], |one| &one.allocation);
                self.replace(after, Some(key), placements, first);
            }
        }
    }

    /// Positions count from the `first` row that was added for this version.
    fn replace(
        &mut self,
        new: &Reservation,
        occurrence: Option<Timestamp>,
        placements: &'a [Placement],
        first: usize,
    ) {
        let version = new.version as i32;
        let range = self.added.len()..self.added.len() + placements.len();
        if let Some(replaced) = self.holding.insert((new.id, occurrence), range) {
            for row in &mut self.added[replaced] {
                row.until_version = Some(version);
            }
        } else if version > 1 {
            self.ended.push(EndedPart { reservation: new.id, occurrence, until_version: version });
        }
        let at_risk = occurrence.and_then(|key| new.apart_at(key)).map(|one| one.at_risk);
        for placement in placements {
            self.added.push(PlacementRow {
                reservation: new.id,
                version,
                until_version: None,
                position: (self.added.len() - first) as i32,
                stage: placement.stage as i16,
                starts_at: placement.start,
                ends_at: placement.end,
                containers: placement.containers as i32,
                node: placement.node.as_ref(),
                resources: placement.resources.as_deref(),
                occurrence,
                occurrence_at_risk: at_risk,
            });
        }
    }

    pub fn add_to(self, statement: &mut Statement) -> Result<()> {
        statement.insert("allocations", &self.added)?;
        statement.update(END_PARTS, &self.ended)
    }
}
