//! A plan's reservations, the lists that they are on, and when each next needs attention.

use std::{cmp::Reverse, sync::Arc};

use itertools::EitherOrBoth;

use super::shared_map::{SharedMap, SharedSet};
use crate::model::{
    Duration, Interval, PlanSettings, Reservation, ReservationId, Status, Timestamp,
};

/// Smaller for whoever gets room first: by priority, and then by age.
pub type Rank = (Reverse<i32>, ReservationId);

pub const FIRST_RANK: Rank = (Reverse(i32::MAX), ReservationId(i64::MIN));

pub fn rank(reservation: &Reservation) -> Rank {
    (Reverse(reservation.terms.priority), reservation.id)
}

/// The next rank that there could be.
pub fn rank_after(reservation: &Reservation) -> Rank {
    (Reverse(reservation.terms.priority), ReservationId(reservation.id.0 + 1))
}

#[derive(Debug, Clone)]
pub struct Agenda {
    entries: SharedMap<ReservationId, Entry>,
    due: SharedSet<(Timestamp, ReservationId)>,
    retention: Duration,
    /// Only where a target follows the plan.
    lookahead: Option<Duration>,
    /// What runs, starts within the lookahead, or is booked for a job.
    near: SharedSet<ReservationId>,
    near_revision: u64,
    revision: Revision,
    at_risk: SharedSet<Rank>,
    waiting: SharedSet<Rank>,
    /// The end of each one-off that holds room and could change its time or its nodes, by start.
    flexible: SharedMap<(Timestamp, ReservationId), Timestamp>,
    longest_flexible: Duration,
    /// How many of those are movable.
    movable: usize,
    has_nodes: bool,
}

/// Counts of the versions that a plan has kept.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Revision {
    pub bookings: u64,
    /// Only these can have freed room.
    pub changes: u64,
}

#[derive(Debug, Clone)]
struct Entry {
    reservation: Arc<Reservation>,
    due: Timestamp,
}

impl Agenda {
    pub fn new(settings: &PlanSettings) -> Self {
        Self {
            entries: SharedMap::default(),
            due: SharedSet::default(),
            retention: settings.retention(),
            lookahead: settings.target.lookahead(settings.grace),
            near: SharedSet::default(),
            near_revision: 0,
            revision: Revision::default(),
            at_risk: SharedSet::default(),
            waiting: SharedSet::default(),
            flexible: SharedMap::default(),
            longest_flexible: Duration::ZERO,
            movable: 0,
            has_nodes: !settings.nodes.is_empty(),
        }
    }

    /// Whether both would keep the same reservations, on the same lists.
    pub fn is_kept_like(&self, other: &Self) -> bool {
        self.retention == other.retention
            && self.lookahead == other.lookahead
            && self.has_nodes == other.has_nodes
    }

    pub fn get(&self, id: ReservationId) -> Option<&Arc<Reservation>> {
        self.entries.get(&id).map(|entry| &entry.reservation)
    }

    /// For an id from one of the lists.
    pub fn listed(&self, id: ReservationId) -> &Arc<Reservation> {
        self.get(id).expect("what is listed is on the agenda")
    }

    /// For a change that bears neither on its lists nor on when it is due, or else is followed by
    /// [`Self::insert`].
    pub fn get_mut(&mut self, id: ReservationId) -> Option<&mut Arc<Reservation>> {
        self.entries.get_mut(&id).map(|entry| &mut entry.reservation)
    }

    /// By id.
    pub fn all(&self) -> impl Iterator<Item = &Arc<Reservation>> {
        self.entries.iter().map(|(_, entry)| &entry.reservation)
    }

    pub fn near(&self) -> impl Iterator<Item = &Arc<Reservation>> {
        self.near.iter().map(|(id, ())| self.listed(*id))
    }

    pub fn is_near(&self, id: ReservationId) -> bool {
        self.near.get(&id).is_some()
    }

    pub fn near_revision(&self) -> u64 {
        self.near_revision
    }

    pub fn revision(&self) -> Revision {
        self.revision
    }

    #[inline]
    pub fn count_version(&mut self, version: u32) {
        if version == 1 { self.revision.bookings += 1 } else { self.revision.changes += 1 }
    }

    /// Gives it a revision that the other has never had.
    pub fn supersede(&mut self, other: &Self) {
        self.near_revision = self.near_revision.max(other.near_revision) + 1;
    }

    /// By rank, from that one on.
    pub fn at_risk(&self, first: Rank) -> impl Iterator<Item = &Arc<Reservation>> {
        self.at_risk.iter_from(first).map(|((_, id), ())| self.listed(*id))
    }

    /// By rank, from that one on.
    pub fn waiting(&self, first: Rank) -> impl Iterator<Item = &Arc<Reservation>> {
        self.waiting.iter_from(first).map(|((_, id), ())| self.listed(*id))
    }

    pub fn count_waiting(&self) -> usize {
        self.waiting.len()
    }

    pub fn has_movable(&self) -> bool {
        self.movable > 0
    }

    /// Those that overlap the interval and start no sooner than `since`, by start.
    pub fn flexible(
        &self,
        interval: Interval,
        since: Timestamp,
    ) -> impl Iterator<Item = &Arc<Reservation>> {
        let first = (since.max(interval.start - self.longest_flexible), ReservationId(i64::MIN));
        self.flexible
            .iter_from(first)
            .take_while(move |((start, _), _)| *start < interval.end)
            .filter(move |(_, end)| interval.start < *end)
            .map(|((_, id), _)| self.listed(*id))
    }

    /// The versions in an earlier copy and in this one, where they differ. The cost follows the
    /// difference.
    pub fn changes_since<'a>(
        &'a self,
        earlier: &'a Self,
    ) -> impl Iterator<Item = EitherOrBoth<&'a Arc<Reservation>>> {
        let pairs = earlier.entries.unshared(&self.entries);
        pairs
            .map(|pair| pair.map_any(|was| &was.reservation, |is| &is.reservation))
            .filter(|pair| !matches!(pair, EitherOrBoth::Both(was, is) if Arc::ptr_eq(was, is)))
    }

    #[inline]
    pub fn next_due(&self) -> Timestamp {
        self.due.first_key().map_or(Timestamp::MAX, |(due, _)| due)
    }

    /// Adds a reservation, or replaces its last version. Returns whether it was worth keeping.
    #[inline]
    pub fn insert(&mut self, reservation: Arc<Reservation>, now: Timestamp) -> bool {
        let id = reservation.id;
        self.remove(id);
        let (due, is_near) = self.attention(&reservation, now);
        if due <= now {
            return false;
        }
        if is_near {
            self.near.insert(id, ());
            self.near_revision += 1;
        }
        self.due.insert((due, id), ());
        self.list(&reservation);
        self.entries.insert(id, Entry { reservation, due });
        true
    }

    #[inline(always)]
    pub fn remove(&mut self, id: ReservationId) -> Option<Arc<Reservation>> {
        let Entry { reservation, due } = self.entries.remove(&id)?;
        if self.lookahead.is_some() && self.near.remove(&id).is_some() {
            self.near_revision += 1;
        }
        self.due.remove(&(due, id));
        self.unlist(&reservation);
        Some(reservation)
    }

    /// Attends to the next reservation that is due, until one is no longer worth keeping.
    #[inline]
    pub fn retire_next(&mut self, now: Timestamp) -> Option<Arc<Reservation>> {
        while let Some((due, id)) = self.due.first_key()
            && due <= now
        {
            let reservation = self.remove(id).expect("what is due is on the agenda");
            if self.attention(&reservation, now).0 <= now {
                return Some(reservation);
            }
            self.insert(reservation, now);
        }
        None
    }

    #[inline]
    fn is_flexible(&self, reservation: &Reservation) -> bool {
        // A job's booking is on nodes that its scheduler has approved.
        let may_change_nodes = self.has_nodes && reservation.terms.application.is_none();
        reservation.series.is_none() && (reservation.terms.movable || may_change_nodes)
    }

    #[inline]
    fn list(&mut self, reservation: &Reservation) {
        let Reservation { id, span, .. } = *reservation;
        match reservation.status {
            Status::AtRisk => {
                self.at_risk.insert(rank(reservation), ());
            }
            Status::Waiting => {
                self.waiting.insert(rank(reservation), ());
            }
            Status::Granted if self.is_flexible(reservation) => {
                self.flexible.insert((span.start, id), span.end);
                self.movable += usize::from(reservation.terms.movable);
                self.longest_flexible = self.longest_flexible.max(span.length());
            }
            _ => {}
        }
    }

    #[inline]
    fn unlist(&mut self, reservation: &Reservation) {
        let Reservation { id, span, .. } = *reservation;
        match reservation.status {
            Status::AtRisk => {
                self.at_risk.remove(&rank(reservation));
            }
            Status::Waiting => {
                self.waiting.remove(&rank(reservation));
            }
            Status::Granted if self.is_flexible(reservation) => {
                self.flexible.remove(&(span.start, id));
                self.movable -= usize::from(reservation.terms.movable);
            }
            _ => {}
        }
    }

    /// When no rule looks back on it any more.
    #[inline]
    pub fn retires_at(&self, reservation: &Reservation) -> Timestamp {
        match reservation.status {
            Status::Waiting => Timestamp::MAX,
            Status::Granted | Status::AtRisk => reservation.span.end + self.retention,
            // It has held nothing.
            _ if reservation.allocation.is_empty() => Timestamp::MIN,
            _ => reservation.updated_at + self.retention,
        }
    }

    /// When to look at it again, and whether it is near.
    #[inline]
    fn attention(&self, reservation: &Reservation, now: Timestamp) -> (Timestamp, bool) {
        let retires_at = self.retires_at(reservation);
        let Some(ahead) = self.lookahead else { return (retires_at, false) };
        let soon = Interval::starting(now, ahead + Duration::TICK);
        let mut close = Vec::new();
        if reservation.span.overlaps(soon) {
            close.extend(reservation.occurrences(soon));
        }
        let placements = close.iter().flat_map(|one| &one.allocation);
        let edges =
            placements.flat_map(|one| [one.start - ahead, one.start, one.end - ahead, one.end]);
        let nears_at = reservation.next_start(soon.end).map(|start| start - ahead);
        let due = edges.chain(nears_at).filter(|edge| *edge > now).min();
        let is_near = !close.is_empty() || reservation.terms.application.is_some();
        (due.unwrap_or(retires_at), reservation.is_live(now) && is_near)
    }
}
