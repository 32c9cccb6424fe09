//! What the plans have booked further ahead, which bears on where unbooked work may go and should.

use std::{collections::BTreeMap, sync::Arc};

use super::{
    Scheduler,
    state::{App, Host, NodeId, Parts, ROOT, Round, Vector, Want},
};
use crate::{
    delivery::{Amounts, Outlook},
    model::{Duration, Interval, PlanName, Timestamp, cluster::Waiting},
    plan::Calendar,
};

/// Room that is promised to a job is not lent for so long before. Were it longer, one wide job with a
/// far start could keep a cluster idle.
const WITHHELD_FOR: Duration = Duration::DAY;

pub type Calendars = BTreeMap<PlanName, Arc<Calendar>>;

impl Scheduler {
    /// Takes in the calendars of all plans. They must be no older than what is followed next.
    pub fn see(&mut self, calendars: &Calendars) {
        let old = std::mem::replace(&mut self.calendars, calendars.clone());
        let mut is_all_new = old.keys().any(|plan| !calendars.contains_key(plan));
        for (plan, calendar) in calendars {
            let before = old.get(plan);
            match before {
                Some(before) if Arc::ptr_eq(before, calendar) => continue,
                Some(before) if Arc::ptr_eq(&before.settings, &calendar.settings) => {
                    for changed in calendar.changed_since(before) {
                        if let Some(node) =
                            self.host_ids.get(&calendar.settings.nodes[changed].name)
                        {
                            self.hosts[*node].outlook.take();
                        }
                    }
                }
                _ => {
                    is_all_new = true;
                    self.forget_refusals(plan);
                }
            }
            if before.is_none_or(|before| calendar.may_have_more_room_than(before)) {
                self.stir(|stirred| stirred == plan);
            }
        }
        if is_all_new {
            for host in &self.hosts {
                host.outlook.take();
            }
        }
    }

    /// Whether a change of a calendar might let something start.
    pub fn awaits_calendars(&self) -> bool {
        let has_promises = self.desks.values().any(|desk| !desk.promises.is_empty());
        has_promises || (!self.desks.is_empty() && self.tree[ROOT].wanting > 0)
    }

    /// The calendar of a plan, and the position of a node in it.
    pub(super) fn place_in(&self, plan: &PlanName, host: &Host) -> Option<(&Calendar, usize)> {
        let calendar = self.calendars.get(plan)?;
        Some((calendar, calendar.position(&host.record.name)?))
    }

    /// When a node's borrowers are first in the way, if one more of that size joins them.
    pub(super) fn life_on(&self, node: NodeId, size: &Parts) -> Timestamp {
        let host = &self.hosts[node];
        let mut outlook = host.outlook.borrow_mut();
        outlook.take_if(|outlook| !outlook.is_good_at(self.now));
        let mut borrowed = host.borrowed();
        borrowed.add(size, 1);
        outlook.get_or_insert_with(|| self.outlook_of(host)).lasts_until(&borrowed)
    }

    fn outlook_of(&self, host: &Host) -> Outlook<Vector> {
        let mut rises = Vec::new();
        let mut good_until = Timestamp::MAX;
        for (calendar, node) in self.calendars.keys().filter_map(|plan| self.place_in(plan, host)) {
            let own = calendar.rises(node, self.now).into_iter();
            rises.extend(own.map(|(at, more)| (at, Vector::of(&self.columns.known(&more), 1))));
            good_until = good_until.min(calendar.next_change(node, self.now));
        }
        Outlook::new(&host.balance.nominal, rises, good_until)
    }

    /// Why a container may not have a node's free room, for the sake of jobs with time limits.
    #[inline]
    pub(super) fn obstacle_ahead(&self, app: &App, want: &Want, node: NodeId) -> Option<Waiting> {
        if self.desks.is_empty() {
            return None;
        }
        let host = &self.hosts[node];
        let mut out = self.desks.iter().filter(|(_, desk)| desk.round == Round::Out);
        if out.any(|(plan, _)| self.place_in(plan, host).is_some()) {
            return Some(Waiting::BeingBooked);
        }
        if let Some((plan, interval)) = self.slot_from_now(app) {
            let Some((calendar, position)) = self.place_in(plan, host) else {
                return Some(Waiting::NoRoom);
            };
            let mut needed = host.held.clone();
            needed.add(&want.size, 1);
            if calendar.room(position, interval, &self.columns.resources(&needed)) == 0 {
                return Some(Waiting::BookedAhead);
            }
        }
        let until = self.spares_promises_until(app);
        self.is_promised(node, &want.size, until).then_some(Waiting::BookedAhead)
    }

    /// What it starts now must not be in the way of the promises before this instant.
    pub(super) fn spares_promises_until(&self, app: &App) -> Timestamp {
        self.slot_from_now(app).map_or(self.now + WITHHELD_FOR, |(_, interval)| interval.end)
    }

    /// The plan of a job that is booked, and the time that it needs if it starts now.
    fn slot_from_now<'a>(&self, app: &'a App) -> Option<(&'a PlanName, Interval)> {
        let plan = &app.timed.as_ref()?.plan;
        Some((plan, Interval::starting(self.now, app.record.request.time_limit?)))
    }

    /// Whether one more container would make a job that starts before `until` evict borrowers.
    fn is_promised(&self, node: NodeId, size: &Parts, until: Timestamp) -> bool {
        let host = &self.hosts[node];
        if host.promises.is_empty() {
            return false;
        }
        // Whoever has to leave for an earlier booking is not in the job's way.
        let life = self.life_on(node, size);
        let until = if life > self.now { until.min(life + Duration::TICK) } else { until };
        let mut borrowed = host.borrowed();
        borrowed.add(size, 1);
        host.promises.iter().any(|id| {
            let (plan, start) = self.promised_start(*id);
            start < until && !self.has_room_at(plan, host, start, &borrowed)
        })
    }

    /// Whether so much of a node is booked in no plan at an instant, going by one plan's calendar.
    pub(super) fn has_room_at(
        &self,
        plan: &PlanName,
        host: &Host,
        instant: Timestamp,
        amounts: &Vector,
    ) -> bool {
        let Some((calendar, position)) = self.place_in(plan, host) else { return true };
        let mut free = calendar.free_at(position, instant.max(self.now));
        free -= &calendar.settings.nodes[position].capacity;
        let mut unbooked = Vector::of(&self.columns.known(&free), 1);
        unbooked += &host.balance.nominal;
        amounts.fits_in(&unbooked)
    }

    /// Whether a job that is booked could start on a node now, if the jobs of other queues were not
    /// booked there, nor those of its own that run.
    pub(super) fn could_last_on(&self, app: &App, node: NodeId) -> bool {
        let Some((plan, interval)) = self.slot_from_now(app) else { return true };
        let host = &self.hosts[node];
        let Some((calendar, position)) = self.place_in(plan, host) else { return false };
        let claimed = host.balance.claims.iter().map(|claim| &claim.reservation);
        let mut others = Vec::new();
        for id in claimed.filter(|id| !host.promises.contains(id)).chain(&host.promises) {
            let booking = &self.bookings[id];
            let Some((job, booked)) = booking.job().zip(booking.reservation.as_ref()) else {
                continue;
            };
            if host.promises.contains(id) && self.apps[&job.application].queue == app.queue {
                continue;
            }
            let here =
                booked.allocation.iter().filter(|one| one.node.as_ref() == Some(&host.record.name));
            others
                .extend(here.map(|one| (one.interval(), one.size(&booked.terms), one.containers)));
        }
        calendar.room_without(position, interval, &app.wants[0].ask.resources, others) > 0
    }
}
