//! One node: the seats that the plan has set aside on it, and who is there.

use super::{Occupant, Owed};
use crate::model::{
    Amount, Duration, Interval, NamespaceName, NodeSettings, ReservationId, ResourceName,
    Resources, Timestamp,
};

/// How long empty seats are kept free after their start, before they are lent.
pub const LINGER: Duration = Duration::SECOND.times(10);

/// The containers of one placement. Each takes one occupant that is no larger.
pub struct Seats<'a> {
    pub reservation: ReservationId,
    pub namespace: &'a NamespaceName,
    pub interval: Interval,
    pub kept_until: Timestamp,
    pub size: Resources,
    pub count: usize,
    pub taken: Vec<&'a Occupant>,
}

impl Seats<'_> {
    pub fn empty(&self) -> usize {
        self.count - self.taken.len()
    }

    pub fn is_open_to(&self, tenant: &Occupant, now: Timestamp) -> bool {
        self.interval.contains(now)
            && self.namespace.as_str() == tenant.namespace
            && tenant.reservation.is_none_or(|id| id == self.reservation)
    }

    /// Whether they are kept free, whether or not anyone has asked for them.
    pub fn are_kept(&self, now: Timestamp) -> bool {
        now < self.kept_until
    }

    /// A tenant takes the smallest seat that will do, and so leaves the large ones to the large.
    pub fn bulk(&self) -> [Amount; 3] {
        [ResourceName::GPU, ResourceName::CPU, ResourceName::MEMORY]
            .map(|name| self.size.get(&name))
    }
}

pub struct Room<'a> {
    pub plan: &'a Owed,
    pub node: &'a NodeSettings,
    /// Open now or within the grace period, the smallest first.
    pub seats: Vec<Seats<'a>>,
    /// Who is there without a seat.
    pub others: Vec<&'a Occupant>,
    /// What nobody has, or is about to get.
    pub free: Resources,
}

impl<'a> Room<'a> {
    pub fn new(plan: &'a Owed, node: &'a NodeSettings) -> Self {
        Self { plan, node, seats: Vec::new(), others: Vec::new(), free: node.capacity.clone() }
    }

    /// Finds a seat for a tenant that is on this node. Nothing records who has which, so those
    /// who are seated change places if that makes room: nobody is evicted for an unlucky order.
    pub fn seat(&mut self, tenant: &'a Occupant, now: Timestamp) -> bool {
        self.seat_among(tenant, &mut vec![true; self.seats.len()], now)
    }

    fn seat_among(&mut self, tenant: &'a Occupant, untried: &mut [bool], now: Timestamp) -> bool {
        let suits =
            |seats: &Seats| seats.is_open_to(tenant, now) && seats.size.covers(&tenant.size);
        if let Some(seats) = self.seats.iter_mut().find(|seats| seats.empty() > 0 && suits(seats)) {
            seats.taken.push(tenant);
            return true;
        }
        for index in 0..self.seats.len() {
            if !suits(&self.seats[index]) || !std::mem::take(&mut untried[index]) {
                continue;
            }
            for position in 0..self.seats[index].taken.len() {
                if self.seat_among(self.seats[index].taken[position], untried, now) {
                    self.seats[index].taken[position] = tenant;
                    return true;
                }
            }
        }
        false
    }
}
