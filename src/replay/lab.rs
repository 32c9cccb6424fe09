//! One plan and the scheduler that delivers it, joined as a server joins them, but with no I/O.

use std::sync::Arc;

use crate::{
    delivery::{Awaited, Owed, QueuesAndGroups, Snapshot, Workload, seat},
    model::{
        Groups, PlanName, PlanSettings, PlanVersion, QueuePath, Request, Reservation,
        ReservationId, Timestamp, UserName,
        cluster::{Account, ApplicationId, ApplicationRequest, NodeSpec},
    },
    plan::{Moment, Petition, Plan},
    scheduler::{Calendars, Changes, Scheduler},
};

pub struct Lab {
    pub scheduler: Scheduler,
    plan: Plan,
    snapshot: Snapshot,
    followed: Option<Snapshot>,
    calendars: Calendars,
    workload: Workload,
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
        snapshot
            .configure(QueuesAndGroups { groups: groups.clone(), ..QueuesAndGroups::default() });
        let mut lab = Self {
            scheduler,
            plan: Plan::new(version, groups),
            snapshot,
            followed: None,
            calendars: Calendars::new(),
            workload: Workload::default(),
            awaited: Awaited::default(),
            last_reservation: ReservationId(0),
            now,
        };
        lab.follow();
        lab
    }

    pub fn next_due(&self) -> Timestamp {
        self.plan.next_due().min(self.scheduler.next_due()).min(self.awaited.next_due())
    }

    pub fn advance(&mut self, now: Timestamp) {
        self.now = now;
        self.plan.advance(now);
        self.scheduler.advance(now);
    }

    fn follow(&mut self) {
        let name = PlanName::default();
        let told = self.snapshot.plans.get(&name);
        let is_current = told.is_some_and(|owed| owed.is_current(&self.plan, self.now));
        if !is_current {
            seat(&mut self.plan, &self.workload, self.now);
            self.snapshot.post(&name, Some(Owed::by(&self.plan, self.now).into()));
        }
        if !self.calendars.get(&name).is_some_and(|shown| shown.is_current(&self.plan)) {
            self.calendars.insert(name, self.plan.calendar().into());
            self.scheduler.see(&self.calendars);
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
        let petition = Petition::book(self.last_reservation, terms);
        Some(self.plan.decide(petition, Moment::at(self.now)).ok()?.reservation)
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

    /// Returns what has changed since the last step. If nothing has, it first makes a pass, and has
    /// the plan answer its bids. There is `None` once all is at rest.
    pub fn step(&mut self) -> Option<Changes> {
        let changes = self.take_changes();
        if !changes.nodes_used.is_empty() || !changes.rows.is_empty() {
            return Some(changes);
        }
        self.follow();
        self.scheduler.schedule();
        let mut changes = self.take_changes();
        let is_at_rest =
            changes.bids.is_empty() && changes.nodes_used.is_empty() && changes.rows.is_empty();
        for (name, bids) in changes.bids.drain(..) {
            let last = &mut self.last_reservation;
            let new_id = || {
                last.0 += 1;
                *last
            };
            let bookings = self.plan.take_bids(bids, new_id, self.now).bookings;
            self.follow();
            self.scheduler
                .hear(&name, Some(bookings.into_iter().map(|one| one.map(drop)).collect()));
        }
        (!is_at_rest).then_some(changes)
    }

    fn take_changes(&mut self) -> Changes {
        let changes = self.scheduler.take_changes();
        for node in &changes.nodes_used {
            match self.scheduler.work_on(node) {
                Some(work) => self.workload.insert(node.clone(), work.into()),
                None => self.workload.remove(node),
            };
        }
        changes
    }
}
