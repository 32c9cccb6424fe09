//! A plan's reservations, and when each next needs attention.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet, BinaryHeap},
    sync::Arc,
};

use crate::model::{
    Duration, IdMap, Interval, PlanVersion, Reservation, ReservationId, Status, Timestamp,
};

#[derive(Debug, Clone)]
pub struct Agenda {
    reservations: IdMap<ReservationId, Arc<Reservation>>,
    /// An entry for an older version stays until it is due, and is then ignored.
    due: BinaryHeap<Reverse<(Timestamp, ReservationId, u32)>>,
    retention: Duration,
    /// For a plan that a target follows: its grace period, and what runs or starts within that.
    near: Option<(Duration, BTreeSet<ReservationId>)>,
    stirred: bool,
    at_risk: BTreeSet<ReservationId>,
    /// In the order in which they are served.
    waiting: BTreeSet<(Reverse<i32>, ReservationId)>,
    /// The end of each one-off that holds room and could change its time or its nodes, by start.
    flexible: BTreeMap<(Timestamp, ReservationId), Timestamp>,
    longest_flexible: Duration,
    /// How many of those are movable.
    movable: usize,
    has_nodes: bool,
}

impl Agenda {
    pub fn new(PlanVersion { settings, .. }: &PlanVersion) -> Self {
        let grace = settings.target.delivers().then_some(settings.grace);
        Self {
            reservations: IdMap::default(),
            due: BinaryHeap::new(),
            retention: settings.retention(),
            near: grace.map(|grace| (grace, BTreeSet::new())),
            stirred: grace.is_some(),
            at_risk: BTreeSet::new(),
            waiting: BTreeSet::new(),
            flexible: BTreeMap::new(),
            longest_flexible: Duration::ZERO,
            movable: 0,
            has_nodes: !settings.nodes.is_empty(),
        }
    }

    /// For a plan with new settings, of which its target must hear.
    pub fn stirred_copy(&self) -> Self {
        Self { stirred: self.near.is_some(), ..self.clone() }
    }

    pub fn get(&self, id: ReservationId) -> Option<&Arc<Reservation>> {
        self.reservations.get(&id)
    }

    pub fn all(&self) -> impl Iterator<Item = &Arc<Reservation>> {
        self.reservations.values()
    }

    pub fn near(&self) -> impl Iterator<Item = &Arc<Reservation>> {
        self.near.iter().flat_map(|(_, ids)| ids).map(|id| &self.reservations[id])
    }

    pub fn at_risk(&self) -> impl Iterator<Item = &Arc<Reservation>> {
        self.at_risk.iter().map(|id| &self.reservations[id])
    }

    pub fn waiting(&self) -> impl ExactSizeIterator<Item = &Arc<Reservation>> {
        self.waiting.iter().map(|(_, id)| &self.reservations[id])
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
        let starting =
            self.flexible.range(first..).take_while(move |((start, _), _)| *start < interval.end);
        starting
            .filter(move |(_, end)| interval.start < **end)
            .map(|((_, id), _)| &self.reservations[id])
    }

    /// A series, to be changed in place and then inserted again.
    pub fn draft(&mut self, id: ReservationId) -> &mut Reservation {
        Arc::make_mut(self.reservations.get_mut(&id).expect("it is on the agenda"))
    }

    pub fn next_due(&self) -> Timestamp {
        self.due.peek().map_or(Timestamp::MAX, |Reverse((due, ..))| *due)
    }

    pub fn take_stirred(&mut self) -> bool {
        std::mem::take(&mut self.stirred)
    }

    /// Adds a reservation, or replaces its last version.
    #[inline]
    pub fn insert(&mut self, reservation: Arc<Reservation>, now: Timestamp) {
        let id = reservation.id;
        if reservation.version > 1
            && let Some(old) = self.reservations.remove(&id)
        {
            self.unlist(&old);
        }
        if !self.schedule(&reservation, now) {
            return;
        }
        self.list(&reservation);
        self.reservations.insert(id, reservation);
        if self.due.len() > 2 * self.reservations.len() + 64 {
            let reservations = &self.reservations;
            self.due.retain(|Reverse((_, id, version))| {
                reservations.get(id).is_some_and(|current| current.version == *version)
            });
        }
    }

    #[inline]
    fn is_flexible(&self, reservation: &Reservation) -> bool {
        let Reservation { terms, status, series, .. } = reservation;
        (terms.movable || self.has_nodes) && *status == Status::Granted && series.is_none()
    }

    #[inline]
    fn list(&mut self, reservation: &Reservation) {
        let Reservation { id, span, .. } = *reservation;
        if reservation.status.is_at_risk() {
            self.at_risk.insert(id);
        } else if reservation.status == Status::Waiting {
            self.waiting.insert((Reverse(reservation.terms.priority), id));
        } else if self.is_flexible(reservation) {
            self.flexible.insert((span.start, id), span.end);
            self.movable += usize::from(reservation.terms.movable);
            self.longest_flexible = self.longest_flexible.max(span.length());
        }
    }

    #[inline]
    fn unlist(&mut self, reservation: &Reservation) {
        let Reservation { id, span, .. } = *reservation;
        if reservation.status.is_at_risk() {
            self.at_risk.remove(&id);
        } else if reservation.status == Status::Waiting {
            self.waiting.remove(&(Reverse(reservation.terms.priority), id));
        } else if self.is_flexible(reservation) {
            self.flexible.remove(&(span.start, id));
            self.movable -= usize::from(reservation.terms.movable);
        }
    }

    /// Returns how many reservations it let go, and names those that were series.
    #[inline]
    pub fn advance(&mut self, now: Timestamp, mut let_go: impl FnMut(ReservationId)) -> usize {
        let before = self.reservations.len();
        while self.next_due() <= now {
            let Some(Reverse((_, id, version))) = self.due.pop() else { break };
            let Some(reservation) = self.reservations.remove(&id) else { continue };
            if reservation.version != version || self.schedule(&reservation, now) {
                self.reservations.insert(id, reservation);
            } else {
                self.unlist(&reservation);
                reservation.series.iter().for_each(|_| let_go(id));
            }
        }
        before - self.reservations.len()
    }

    /// Notes whether it is near and when to look again. Returns whether it is worth keeping.
    #[inline]
    fn schedule(&mut self, reservation: &Reservation, now: Timestamp) -> bool {
        if reservation.status == Status::Waiting {
            return true;
        }
        let mut due = match reservation {
            Reservation { status, span, .. } if !status.is_cancelled() => span.end + self.retention,
            // It held nothing, so no rule looks back on it.
            Reservation { allocation, series: None, .. } if allocation.is_empty() => now,
            Reservation { updated_at, .. } => *updated_at + self.retention,
        };
        if let Some((grace, near)) = &mut self.near {
            let soon = Interval::starting(now, *grace + Duration::TICK);
            let close: Vec<_> = reservation.occurrences(soon).collect();
            if reservation.is_live(now) && !close.is_empty() {
                near.insert(reservation.id);
                self.stirred = true;
            } else {
                self.stirred |= near.remove(&reservation.id);
            }
            let edges = close.iter().flat_map(|one| &one.allocation).flat_map(|piece| {
                [piece.start - *grace, piece.start, piece.end - *grace, piece.end]
            });
            let edges = edges.chain(reservation.next_start(soon.end).map(|start| start - *grace));
            due = edges.filter(|edge| *edge > now).min().unwrap_or(due);
        }
        if due > now {
            self.due.push(Reverse((due, reservation.id, reservation.version)));
        }
        due > now
    }
}
