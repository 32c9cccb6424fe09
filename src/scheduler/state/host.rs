//! A node as the scheduler has it.

use std::cell::RefCell;

use super::amounts::Vector;
use crate::{
    delivery::{Balance, Outlook},
    model::{
        ReservationId, Timestamp,
        cluster::{Account, Ask, ContainerId, Node, NodeState, SharedMemory},
        has_labels,
    },
};

#[derive(Debug)]
pub struct Host {
    pub record: Node,
    pub balance: Balance<Vector>,
    /// For applications that need more than comes free at once.
    pub set_aside: Vector,
    /// The part of its use that is held for jobs while their plan is asked.
    pub held: Vector,
    /// The bookings here of jobs that have yet to start.
    pub promises: Vec<ReservationId>,
    /// It is worked out when it is needed.
    pub outlook: RefCell<Option<Outlook<Vector>>>,
    /// What reservations' containers have of the memory that they do not name.
    pub booked_work_memory: Vector,
    pub containers: Vec<ContainerId>,
    /// False from a restart, or from the stop of its worker, until it reports.
    pub has_reported: bool,
    pub has_left: bool,
    pub lost_at: Timestamp,
    /// Its orders differ from those last handed out, which had this version.
    pub has_news: bool,
    pub version: u64,
    pub told_memory: Option<SharedMemory>,
    pub is_touched: bool,
}

impl Host {
    pub fn new(record: Node) -> Self {
        Self {
            record,
            balance: Balance::default(),
            set_aside: Vector::default(),
            held: Vector::default(),
            promises: Vec::new(),
            outlook: RefCell::new(None),
            booked_work_memory: Vector::default(),
            containers: Vec::new(),
            has_reported: false,
            has_left: false,
            lost_at: Timestamp::MIN,
            has_news: true,
            version: 0,
            told_memory: None,
            is_touched: false,
        }
    }

    pub fn takes_work(&self) -> bool {
        self.has_reported && self.record.state() == NodeState::Ready
    }

    /// What unbooked work may have, with what is set aside. It is negative where some must leave.
    #[inline]
    pub fn spare(&self, now: Timestamp) -> Vector {
        let mut spare = self.balance.lendable(now);
        if self.balance.is_spoken_for() {
            spare -= &self.booked_work_memory;
        }
        spare
    }

    /// What is used other than by the work of reservations.
    pub fn borrowed(&self) -> Vector {
        let mut borrowed = self.balance.used.clone();
        for claim in &self.balance.claims {
            borrowed -= &claim.used;
        }
        borrowed
    }

    /// Whether the ask allows this node, leaving aside room and tags.
    #[inline]
    pub fn suits(&self, ask: &Ask, account: &Account) -> bool {
        let Node { name, spec, .. } = &self.record;
        let is_named = || {
            ask.hosts.contains(name)
                || spec.rack.as_ref().is_some_and(|rack| ask.racks.contains(rack))
        };
        (!ask.strict || is_named())
            && !ask.avoid.contains(name)
            && has_labels(&spec.labels, &ask.labels)
            && (!spec.single_account || *account == Account::Worker || ask.command.is_empty())
    }

    pub fn state(&self, now: Timestamp) -> NodeState {
        let outages = self.balance.outages.iter();
        let mut whole = outages.filter(|outage| outage.part.is_none()).peekable();
        let is_being_cleared = whole.peek().is_some();
        match self.record.state() {
            _ if whole.any(|outage| outage.interval.contains(now)) => NodeState::Maintenance,
            NodeState::Lost => NodeState::Lost,
            _ if self.has_left => NodeState::Stopped,
            _ if is_being_cleared => NodeState::Draining,
            state => state,
        }
    }
}
