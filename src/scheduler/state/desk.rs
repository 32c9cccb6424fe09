//! The scheduler's dealings with one plan, over the bookings of jobs with time limits.
//!
//! It bids in rounds, of which one at a time is out. Meanwhile the plan's nodes are not lent, so
//! that what the plan was told of them stays true.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::{
    amounts::Vector,
    ids::{NodeId, UserId},
};
use crate::model::{ReservationId, Timestamp, cluster::ApplicationId};

#[derive(Debug)]
pub struct Desk {
    /// The bookings whose gangs have yet to start, by start.
    pub promises: BTreeSet<(Timestamp, ReservationId)>,
    /// Those and the bids for more: how many, and the resource-minutes that they take.
    pub promised_gangs: i32,
    pub promised_minutes: Vector,
    pub spent: BTreeSet<ReservationId>,
    pub bidders: HashMap<UserId, Bidder>,
    /// Those of the next round, or of the one that is out. One that is no longer wanted is `None`.
    pub bids: Vec<Option<OpenBid>>,
    pub round: Round,
    /// How often room may have come free, and how often it had when promises last tried to move up.
    pub stirs: u64,
    pub stirs_tried: u64,
    /// When those that were declined try again, though nothing has stirred.
    pub retry_at: Timestamp,
}

/// It goes from `None` to `Out`, to one of the other two, and with the next pass back to `None`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Round {
    None,
    Out,
    /// The last has just been answered, and a pass comes before the next.
    Answered,
    /// The plan did not answer the last.
    NotBefore(Timestamp),
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Bidder {
    /// With those that have been bid for.
    pub promises: i32,
    /// The plan has declined room that was held for this user. Until then they only bid for promises,
    /// or a sweep that is at its quota would hold all free room again and again.
    pub wary_until: Option<Timestamp>,
}

#[derive(Debug)]
pub struct OpenBid {
    pub application: ApplicationId,
    /// The room that is held for a gang to start now. With none, it is a bid for a promise.
    pub held: Vec<NodeId>,
}

impl Desk {
    pub fn new() -> Self {
        Self {
            promises: BTreeSet::new(),
            promised_gangs: 0,
            promised_minutes: Vector::default(),
            spent: BTreeSet::new(),
            bidders: HashMap::default(),
            bids: Vec::new(),
            round: Round::None,
            stirs: 0,
            stirs_tried: 0,
            retry_at: Timestamp::MIN,
        }
    }

    pub fn takes_bids(&self, now: Timestamp) -> bool {
        match self.round {
            Round::None | Round::Answered => true,
            Round::Out => false,
            Round::NotBefore(instant) => instant <= now,
        }
    }

    pub fn has_hopes(&self) -> bool {
        self.stirs_tried < self.stirs && !self.promises.is_empty()
    }

    pub fn bidder(&self, user: UserId) -> Bidder {
        self.bidders.get(&user).copied().unwrap_or_default()
    }
}
