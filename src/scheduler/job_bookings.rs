//! The bookings of jobs with time limits, from their promise until they are given back.
//!
//! The plan has the only record of them. Each says whose it is, and each container which it started
//! on, so a restart needs nothing more.

use std::sync::Arc;

use super::{
    Scheduler, Timer,
    following::LINGER,
    place::GangNodes,
    state::{Booking, Desk, Holder, JobBooking, JobProgress, NodeId, Timed},
};
use crate::{
    delivery::Owed,
    model::{
        Duration, PlanName, Reservation, ReservationId, Timestamp,
        cluster::{ApplicationId, ContainerId},
    },
};

/// Nodes may be slow to clear, or be looking for a new leader. So a gang may start late by a
/// hundredth of its limit, up to this.
const MOST_LATE: Duration = Duration::MINUTE.times(3);

fn last_start(booking: &Reservation) -> Timestamp {
    let hundredth = Duration::from_millis(booking.span.length().millis() / 100);
    booking.span.start + hundredth.clamp(LINGER, MOST_LATE)
}

impl Scheduler {
    /// Works out whether an application's gangs are booked, and in which plan.
    pub(super) fn review_plan_of(&mut self, id: ApplicationId) {
        let app = &self.apps[&id];
        let record = &app.record;
        let is_bookable = record.request.job.is_some()
            && record.request.time_limit.is_some()
            && record.request.reservation.is_none()
            && !record.state.is_over();
        let plan =
            self.plan_of_leaf(app.queue).filter(|_| is_bookable).map(|(name, _)| name.clone());
        if plan.as_ref() == app.timed.as_ref().map(|timed| &timed.plan) {
            return;
        }
        self.leave_plan(id);
        if let Some(plan) = plan {
            self.desk_mut(&plan);
            let timed = Timed { plan, promises: Default::default(), bids: 0, refusal: None };
            self.app_mut(id).timed = Some(timed.into());
        }
        self.review_place(id);
    }

    /// Gives up its promises and bids. The gangs that run keep their bookings.
    pub(super) fn leave_plan(&mut self, id: ApplicationId) {
        let Some(timed) = &self.apps[&id].timed else { return };
        let promises = timed.promises.clone();
        if timed.bids > 0 {
            self.drop_bids(|bid| bid.application == id);
        }
        for (_, promise) in promises {
            self.spend(promise);
        }
        self.app_mut(id).timed = None;
    }

    pub(super) fn desk_mut(&mut self, plan: &PlanName) -> &mut Desk {
        self.desks.entry(plan.clone()).or_insert_with(Desk::new)
    }

    pub(super) fn timed_mut(&mut self, id: ApplicationId) -> &mut Timed {
        self.app_mut(id).timed.as_mut().expect("only a job that is booked bids")
    }

    fn job_booking(&self, id: ReservationId) -> (&JobBooking, &Arc<Reservation>) {
        let booking = &self.bookings[&id];
        booking.job().zip(booking.reservation.as_ref()).expect("it is the booking of a job")
    }

    fn set_progress(&mut self, id: ReservationId, progress: JobProgress) {
        if let Holder::Job(job) = &mut self.booking_mut(id).holder {
            job.progress = progress;
        }
    }

    pub(super) fn promised_start(&self, id: ReservationId) -> (&PlanName, Timestamp) {
        let (job, reservation) = self.job_booking(id);
        (&job.plan, reservation.span.start)
    }

    /// Each once for each of its containers. A node that is not known is left out.
    fn nodes_of(&self, reservation: &Reservation) -> GangNodes {
        let nodes = reservation.allocation.iter().filter_map(|placement| {
            let node = *self.host_ids.get(placement.node.as_ref()?)?;
            Some(std::iter::repeat_n(node, placement.containers as usize))
        });
        nodes.flatten().collect()
    }

    pub(super) fn take_in_for_job(
        &mut self,
        owed: &Owed,
        reservation: &Arc<Reservation>,
        application: ApplicationId,
    ) {
        let id = reservation.id;
        let mut running = Vec::new();
        if !self.bookings.contains_key(&id) {
            running = self.containers_on(reservation);
            let progress = match running.len() {
                0 => JobProgress::Promised,
                containers => JobProgress::Running { containers },
            };
            let job = JobBooking { application, plan: owed.name.clone(), progress };
            self.bookings.insert(id, Booking::new(Holder::Job(job), owed.settings.grace));
        }
        self.unlist_promise(id);
        let booking = self.booking_mut(id);
        let before = booking.reservation.replace(reservation.clone());
        booking.grace = owed.settings.grace;
        if booking.has_progress(JobProgress::Promised) {
            if self.is_of_use(id, before.as_deref()) {
                self.list_promise(id);
            } else {
                self.spend(id);
            }
        }
        for container in running {
            self.set_time_limit(container);
        }
        self.review_booking(id);
    }

    fn containers_on(&self, reservation: &Reservation) -> Vec<ContainerId> {
        let mut nodes = self.nodes_of(reservation);
        nodes.dedup();
        let there = nodes.into_iter().flat_map(|node| self.grants_on(&self.hosts[node]));
        let own = there.filter(|grant| grant.record.reservation == Some(reservation.id));
        own.map(|grant| grant.record.id).collect()
    }

    /// Whether its job still waits, and may start there. The plan knows nothing of that when it
    /// finds other nodes for one that has lost its own.
    fn is_of_use(&self, id: ReservationId, before: Option<&Reservation>) -> bool {
        let (job, reservation) = self.job_booking(id);
        let Some(app) = self.apps.get(&job.application) else { return false };
        let is_repaired = before.is_some_and(|before| {
            before.span == reservation.span && before.allocation != reservation.allocation
        });
        let suits = |node: NodeId| {
            let host = &self.hosts[node];
            let start = reservation.span.start;
            host.suits(&app.wants[0].ask, &app.record.account)
                && (!is_repaired || self.has_room_at(&job.plan, host, start, &host.borrowed()))
        };
        app.timed.as_ref().is_some_and(|timed| timed.plan == job.plan)
            && !reservation.status.is_at_risk()
            && self.nodes_of(reservation).into_iter().all(suits)
    }

    fn list_promise(&mut self, id: ReservationId) {
        let (job, reservation) = self.job_booking(id);
        let (application, plan) = (job.application, job.plan.clone());
        let start = reservation.span.start;
        let last_start = last_start(reservation);
        for node in self.nodes_of(reservation) {
            let promises = &mut self.hosts[node].promises;
            if promises.last() != Some(&id) {
                promises.push(id);
            }
        }
        self.desk_mut(&plan).promises.insert((start, id));
        self.wake(last_start, Timer::Pass);
        self.touched.pass = true;
        let timed = self.timed_mut(application);
        timed.promises.insert((start, id));
        timed.refusal = None;
        self.drop_set_aside(application);
        self.count_promise(application, 1);

        // After a fault, a job may have bid again for what it had.
        let gangs = self.apps[&application].waiting_gangs() as usize;
        let promises = &self.timed_mut(application).promises;
        if let Some(&(_, surplus)) = promises.iter().nth(gangs) {
            self.spend(surplus);
        }
    }

    /// Does nothing unless it is listed.
    fn unlist_promise(&mut self, id: ReservationId) {
        let booking = &self.bookings[&id];
        let Some((job, reservation)) = booking.job().zip(booking.reservation.clone()) else {
            return;
        };
        let (application, plan) = (job.application, job.plan.clone());
        let entry = (reservation.span.start, id);
        if !self.desk_mut(&plan).promises.remove(&entry) {
            return;
        }
        for node in self.nodes_of(&reservation) {
            self.hosts[node].promises.retain(|other| *other != id);
        }
        self.timed_mut(application).promises.remove(&entry);
        self.count_promise(application, -1);
        self.touched.pass = true;
    }

    /// Counts a gang that is promised a start, or bids for one, against its owner and its queues.
    pub(super) fn count_promise(&mut self, id: ApplicationId, count: i32) {
        let app = &self.apps[&id];
        let user = app.user;
        let size = app.wants[0].size.clone();
        let containers = i64::from(app.wants[0].ask.gang.unwrap_or(1)) * i64::from(count);
        let minutes = app.gang_minutes() * i64::from(count);
        let plan = self.timed_mut(id).plan.clone();
        let desk = self.desk_mut(&plan);
        desk.promised_gangs += count;
        desk.promised_minutes.add(&size, minutes);
        desk.bidders.entry(user).or_default().promises += count;
        self.change_load(id, |load| load.promised.add(&size, containers));
        self.review_place(id);
    }

    /// Gives it back: frees its room at once, and has its plan told in the next round.
    fn spend(&mut self, id: ReservationId) {
        self.unlist_promise(id);
        self.set_progress(id, JobProgress::Spent);
        let plan = self.job_booking(id).0.plan.clone();
        self.desk_mut(&plan).spent.insert(id);
        self.review_booking(id);
    }

    /// For one that is over, or has been cancelled. What still runs on it goes on as a borrower.
    pub(super) fn forget_job_booking(&mut self, id: ReservationId) {
        self.spend(id);
        let plan = self.job_booking(id).0.plan.clone();
        self.desk_mut(&plan).spent.remove(&id);
        self.bookings.remove(&id);
        self.stir(|stirred| *stirred == plan);
    }

    /// A queue's guarantee, which has been set aside on these nodes, comes before other queues' promises.
    pub(super) fn revoke_promises_in_the_way(&mut self, taker: ApplicationId, nodes: &[NodeId]) {
        let app = &self.apps[&taker];
        let (queue, until) = (app.queue, self.spares_promises_until(app));
        for &node in nodes {
            for id in self.hosts[node].promises.clone() {
                let host = &self.hosts[node];
                let (job, booked) = self.job_booking(id);
                let start = booked.span.start;
                let is_in_the_way =
                    start < until && !self.has_room_at(&job.plan, host, start, &host.set_aside);
                if is_in_the_way && self.apps[&job.application].queue != queue {
                    self.spend(id);
                }
            }
        }
    }

    /// Takes note of the end of a container that started on that reservation, or on none.
    pub(super) fn note_end_for_jobs(&mut self, node: NodeId, reservation: Option<ReservationId>) {
        let own = reservation.and_then(|id| Some((id, self.bookings.get(&id)?.job()?.progress)));
        match own {
            Some((id, JobProgress::Running { containers: 1 })) => self.spend(id),
            Some((id, JobProgress::Running { containers })) => {
                self.set_progress(id, JobProgress::Running { containers: containers - 1 });
                self.touched.bookings.insert(id);
            }
            _ => {
                let host = &self.hosts[node];
                let with_node =
                    self.desks.keys().filter(|plan| self.place_in(plan, host).is_some());
                let plans: Vec<_> = with_node.cloned().collect();
                self.stir(|plan| plans.contains(plan));
            }
        }
    }

    /// Grants the gangs whose bookings are open. One that cannot start in time would be stopped short
    /// of its limit, so it gives its booking back and bids again.
    pub(super) fn start_promised(&mut self) {
        let open = self.desks.values().flat_map(|desk| {
            desk.promises.iter().copied().take_while(|(start, _)| *start <= self.now)
        });
        for (_, id) in open.collect::<Vec<_>>() {
            let (job, reservation) = self.job_booking(id);
            let application = job.application;
            let nodes = self.nodes_of(reservation);
            if last_start(reservation) <= self.now {
                self.spend(id);
            } else if self.is_clear_for(id, application, &nodes) {
                self.start_on(id, application, &nodes);
            }
        }
    }

    fn is_clear_for(
        &self,
        id: ReservationId,
        application: ApplicationId,
        nodes: &[NodeId],
    ) -> bool {
        let app = &self.apps[&application];
        let size = &app.wants[0].size;
        let is_clear = |here: &[NodeId]| {
            let host = &self.hosts[here[0]];
            let room = |claim| host.balance.free_for(claim, self.now).count(size);
            host.takes_work() && host.balance.claim(id).map_or(0, room) >= here.len() as i64
        };
        nodes.len() == app.step(0) as usize && nodes.chunk_by(|a, b| a == b).all(is_clear)
    }

    fn start_on(&mut self, id: ReservationId, application: ApplicationId, nodes: &[NodeId]) {
        self.unlist_promise(id);
        self.set_progress(id, JobProgress::Running { containers: nodes.len() });
        let want = &self.apps[&application].wants[0];
        let (size, shape) = (want.size.clone(), want.shape.clone());
        for node in nodes {
            self.occupy(*node, application, &size, &shape, Some(id));
        }
        self.grant(application, 0, nodes, Some(id));
        self.touched.bookings.insert(id);
    }
}
