//! What one reservation is owed, on which nodes and when.
//!
//! Delivery looks one grace period ahead, which is how long it takes to clear a node.

use crate::model::{Duration, Interval, NodeName, Placement, Reservation, Resources, Timestamp};

/// A reservation as a target has to see it at one instant.
#[derive(Debug)]
pub struct Slot {
    /// Those that are open, or open within the grace period.
    pub berths: Vec<Berth>,
    /// Whether an occurrence is under way, be it between two stages or at risk.
    pub is_under_way: bool,
    /// When it has to be worked out again.
    pub next_change: Timestamp,
}

/// The room of one placement: so many containers of one size on one node.
#[derive(Debug, Clone)]
pub struct Berth {
    pub node: Option<NodeName>,
    pub size: Resources,
    pub containers: u32,
    pub interval: Interval,
    /// Until then it is kept free, whether or not its owner has asked for it.
    pub kept_until: Timestamp,
}

impl Slot {
    /// `linger` is how long the target may take to bring work to a berth that has opened.
    pub fn of(
        reservation: &Reservation,
        grace: Duration,
        linger: Duration,
        now: Timestamp,
    ) -> Self {
        let near = Interval::starting(now, grace + Duration::TICK);
        // A series may have no end, so what is further off is found on the day.
        let midnight = now.round_down(Duration::DAY) + Duration::DAY;
        let mut next_change = midnight;
        let mut berths = Vec::new();
        for placement in reservation.owed_during(Interval::new(now, midnight + grace)) {
            let Interval { start, end } = placement.interval();
            let kept_until = kept_until(reservation, &placement, linger);
            let changes = [start - grace, start, kept_until, end - grace, end];
            next_change =
                changes.into_iter().filter(|at| *at > now).fold(next_change, Timestamp::min);
            if placement.interval().overlaps(near) {
                berths.push(Berth {
                    size: placement.size(&reservation.terms).clone(),
                    containers: placement.containers,
                    interval: placement.interval(),
                    node: placement.node,
                    kept_until,
                });
            }
        }
        let is_under_way = reservation.occurrences(near).any(|one| one.span().contains(now));
        Self { berths, is_under_way, next_change }
    }
}

/// Room that a reservation got only once it was open was not cleared ahead. It is called back like
/// any that was lent, so the borrowers there keep their grace.
fn kept_until(reservation: &Reservation, placement: &Placement, linger: Duration) -> Timestamp {
    let was_open = reservation.version > 1 && placement.start <= reservation.updated_at;
    if was_open { Timestamp::MIN } else { placement.start + linger }
}
