//! One plan and the scheduler that delivers it, joined as a server joins them, but with no I/O.

use std::sync::Arc;

use crate::{
    delivery::{Awaited, Owed, Settings, Snapshot},
    model::{
        Groups, PlanName, PlanSettings, PlanVersion, QueuePath, Request, Reservation,
        ReservationId, Timestamp, UserName,
        cluster::{Account, ApplicationId, ApplicationRequest, NodeSpec},
    },
    plan::{Ask, Moment, Plan},
    scheduler::{Changes, Scheduler},
};

pub struct Lab {
    pub scheduler: Scheduler,
    plan: Plan,
    snapshot: Snapshot,
    followed: Option<Snapshot>,
    awaited: Awaited,
    last_reservation: ReservationId,
    now: Timestamp,
}

impl Lab {
    /// The plan's nodes have joined, and never fall silent.
    pub fn new(settings: PlanSettings, groups: &Groups, now: Timestamp) -> Self {
        let mut scheduler = Scheduler::new(Timestamp::LAST - now, now);
        for node in &settings.nodes {
            let spec = NodeSpec { capacity: node.capacity.clone(), ..NodeSpec::default() };
            scheduler.register(&node.name, spec).expect("a plan's node is a sound one");
        }
        let name = PlanName::default();
        let version = PlanVersion { name, version: 1, updated_at: now, settings: settings.into() };
        let mut snapshot = Snapshot::default();
        snapshot.configure(Settings { groups: groups.clone(), ..Settings::default() });
        let mut lab = Self {
            scheduler,
            plan: Plan::new(version, groups),
            snapshot,
            followed: None,
            awaited: Awaited::default(),
            last_reservation: ReservationId(0),
            now,
        };
        lab.advance(now);
        lab
    }

    pub fn next_due(&self) -> Timestamp {
        self.plan.next_due().min(self.scheduler.next_due()).min(self.awaited.next_due())
    }

    pub fn advance(&mut self, now: Timestamp) {
        self.now = now;
        self.plan.advance(now);
        self.scheduler.advance(now);
        self.follow();
    }

    fn follow(&mut self) {
        let name = PlanName::default();
        let told = self.snapshot.plans.get(&name);
        let is_current = told.is_some_and(|owed| owed.is_current(&self.plan, self.now));
        if !is_current {
            self.snapshot.post(&name, Some(Owed::by(&self.plan, self.now).into()));
        }
        let over = self.awaited.take_over(self.now, |id| {
            self.plan.reservation(id).map_or(Timestamp::MIN, |found| found.live_until())
        });
        if !is_current || !over.is_empty() {
            self.scheduler.follow(&self.snapshot, self.followed.as_ref(), &over);
            self.followed = Some(self.snapshot.clone());
        }
    }

    /// `None` if it is refused.
    pub fn book(&mut self, request: &Request) -> Option<Arc<Reservation>> {
        let terms = request.settle(self.plan.settings(), &UserName::SERVER, self.now).ok()?;
        self.last_reservation.0 += 1;
        let ask = Ask::book(self.last_reservation, terms);
        Some(self.plan.decide(ask, Moment::at(self.now)).ok()?.reservation)
    }

    /// `None` if it could never run.
    pub fn submit(
        &mut self,
        owner: UserName,
        request: ApplicationRequest,
    ) -> Option<ApplicationId> {
        let request = request.settle().ok()?;
        if let Some(reservation) = request.reservation {
            self.awaited.add(reservation);
        }
        let queue = QueuePath::root().child(PlanName::default());
        let submitted = self.scheduler.submit(owner, Account::Worker, request, &queue, [0; 32]);
        submitted.ok().map(|(id, _)| id)
    }

    /// One pass of the scheduler.
    pub fn schedule(&mut self) -> Changes {
        self.follow();
        self.scheduler.schedule();
        self.scheduler.take_changes()
    }
}
