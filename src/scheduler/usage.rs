//! What becomes of each slot: how much of it is wanted and held, and whether it lies idle.

use super::{Scheduler, Timer, amounts::Vector};
use crate::model::{
    Duration, Event, Reminder, ReservationId, Resources, Timestamp, UserName, cluster::Delivery,
};

#[derive(Debug, Default)]
pub struct Usage {
    /// What was last put on record as asked for and delivered, if anything.
    recorded: Option<(Vector, Vector)>,
    /// The plan's idle rule.
    pub limit: Option<Duration>,
    idle_since: Option<Timestamp>,
    is_warned: bool,
}

impl Scheduler {
    /// How much of its entitlement a slot's applications want, and how much they hold.
    fn asked_and_delivered(&self, id: ReservationId) -> (Vector, Vector) {
        let (slot, mut asked, mut held) = (&self.slots[&id], Vector::default(), Vector::default());
        for app in self.tree[slot.leaf].members.iter().map(|member| &self.apps[member]) {
            app.wanted().for_each(|ask| asked.add(&app.wants[ask].size, app.pending(ask).into()));
            held.add_vector(&app.usage, 1);
        }
        asked.add_vector(&held, 1);
        (slot.owed.above(&slot.owed.above(&asked)), slot.owed.above(&slot.owed.above(&held)))
    }

    pub(super) fn note_usage(&mut self, id: ReservationId) {
        if !self.slots.contains_key(&id) {
            return;
        }
        let (now, present) = (self.now, self.asked_and_delivered(id));
        let slot = self.slots.get_mut(&id).expect("it was there above");
        let (usage, leaf) = (&mut slot.usage, &self.tree[slot.leaf]);
        if usage.recorded.as_ref().map_or(slot.owed.has_any(), |recorded| *recorded != present) {
            let (asked, delivered) =
                (self.columns.resources(&present.0), self.columns.resources(&present.1));
            self.changes.rows.deliveries.push(Delivery {
                reservation: id,
                at: now,
                asked,
                delivered,
            });
            usage.recorded = Some(present.clone());
        }
        let Some(limit) = usage.limit.filter(|_| slot.owed.has_any() && !present.0.has_any())
        else {
            return (usage.idle_since, usage.is_warned) = (None, false);
        };
        let since = *usage.idle_since.get_or_insert(now);
        let (warning, release) = (since + Duration::from_millis(limit.millis() / 2), since + limit);
        if warning <= now && !std::mem::replace(&mut usage.is_warned, true) {
            let plan = leaf.plan.clone().expect("a slot's queue belongs to a plan");
            let event =
                Event::Reminder { what: Reminder::Idle, plan, reservation: id, at: release };
            self.changes.events.push((UserName::SERVER, event));
        }
        self.changes.has_idle |= release <= now;
        [warning, release]
            .into_iter()
            .filter(|at| *at > now)
            .for_each(|at| self.wake(at, Timer::Slot(id)));
    }

    /// The slots that their plans' idle rules release.
    pub fn idle(&self) -> Vec<ReservationId> {
        let is_due = |usage: &Usage| {
            usage
                .idle_since
                .zip(usage.limit)
                .is_some_and(|(since, limit)| since + limit <= self.now)
        };
        self.slots.iter().filter(|(_, slot)| is_due(&slot.usage)).map(|(id, _)| *id).collect()
    }

    /// What reservations are owed and want, but do not hold. It names every resource.
    pub fn undelivered(&self) -> Resources {
        let mut short = Vector::default();
        for (asked, delivered) in
            self.slots.values().filter_map(|slot| slot.usage.recorded.as_ref())
        {
            short.add_vector(&asked.above(delivered), 1);
        }
        (0..self.columns.count())
            .map(|column| (self.columns.name(column), short.get(column)))
            .collect()
    }

    /// What one reservation is owed and wants, but does not hold, if anything.
    pub fn undelivered_to(&self, id: ReservationId) -> Option<Resources> {
        let (asked, delivered) = self.slots.get(&id)?.usage.recorded.as_ref()?;
        let short = asked.above(delivered);
        short.has_any().then(|| self.columns.resources(&short))
    }

    /// When a slot next needs attention, if that is the next thing to do.
    pub fn next_change_point(&self) -> Timestamp {
        self.timers
            .first()
            .filter(|(_, timer)| matches!(timer, Timer::Slot(_)))
            .map_or(Timestamp::MAX, |(due, _)| *due)
    }
}
