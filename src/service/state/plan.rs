//! What a plan's owner holds, and what it does as time passes.

use std::{sync::Arc, time::Instant};

use tokio::sync::watch;

use super::{Term, reminders::Reminders};
use crate::{
    delivery::{Owed, seat, seat_outcome},
    model::{
        Duration, Event, Idempotency, Reservation, ReservationEvent, ReservationId, Timestamp,
        UserName,
    },
    plan::{Answers, Bids, Calendar, Declined, Moment, Outcome, Petition, Plan, Repair},
    runtime::{State, Turn, discard},
};

/// How often a plan hears where work runs, if nothing else calls for it.
const BETWEEN_LOOKS: Duration = Duration::from_millis(250);

pub struct PlanState {
    term: Arc<Term>,
    pub plan: Plan,
    /// Tells this load from others, whose snapshots have nothing in common with it.
    pub loaded_at: Instant,
    lull: watch::Receiver<bool>,
    /// As of this command.
    is_in_lull: bool,
    reminders: Reminders,
    /// What its target was last told.
    owed: Option<Arc<Owed>>,
    calendar: Option<Arc<Calendar>>,
    next_look: Timestamp,
}

pub fn event_of(repair: Repair) -> Event {
    let Repair { event, before, reservation, .. } = repair;
    Event::Reservation { what: event, before: Some(before), after: reservation, key: None }
}

impl PlanState {
    pub(super) fn new(
        term: Arc<Term>,
        plan: Plan,
        reminders: Reminders,
        lull: watch::Receiver<bool>,
    ) -> Self {
        Self {
            term,
            plan,
            loaded_at: Instant::now(),
            lull,
            is_in_lull: false,
            reminders,
            owed: None,
            calendar: None,
            next_look: Timestamp::MIN,
        }
    }

    /// Whether it may only add bookings. Time stands still for it meanwhile.
    pub fn is_in_lull(&self) -> bool {
        self.is_in_lull
    }

    /// Comes before every command. Time changes reservations too: series meet, and those who wait are
    /// admitted or give up.
    pub fn pass_time(&mut self, turn: &mut Turn) {
        self.is_in_lull = *self.lull.borrow();
        if self.is_in_lull {
            return;
        }
        if self.next_look <= turn.now {
            self.look_at_work(turn.now);
        }
        let repairs = self.plan.advance(turn.now);
        self.record_repairs(repairs, turn);
    }

    /// Tells the plan which slots their work ties to a node.
    pub fn look_at_work(&mut self, now: Timestamp) {
        self.next_look = now + BETWEEN_LOOKS;
        if let Some(followed) = self.term.targets.of(self.plan.settings().target.kind()) {
            let running = followed.target.node_use().lock().running.clone();
            self.plan.note_running(running.map(Arc::new), now);
        }
    }

    /// Returns the reservation that the decision was about.
    pub fn record(
        &mut self,
        by: &UserName,
        mut outcome: Outcome,
        key: Option<Idempotency>,
        turn: &mut Turn,
    ) -> Arc<Reservation> {
        if self.plan.is_near(outcome.reservation.id) {
            let workload = self.term.targets.workload_of(&self.plan);
            seat_outcome(&mut self.plan, &mut outcome, &workload, turn.now);
        }
        let Outcome { event, before, reservation, mut repairs, recorded_after } = outcome;
        let later = repairs.split_off(recorded_after);
        self.record_repairs(repairs, turn);
        self.reminders.add_changed(&reservation, turn.now);
        turn.record(
            by,
            Event::Reservation { what: event, before, after: reservation.clone(), key },
        );
        self.record_repairs(later, turn);
        reservation
    }

    fn record_repairs(&mut self, repairs: Vec<Repair>, turn: &mut Turn) {
        for repair in repairs {
            self.reminders.add_changed(&repair.reservation, turn.now);
            turn.record(&UserName::SERVER, event_of(repair));
        }
    }

    /// Returns the verdict on each new bid, unless it is in a lull.
    pub fn take_bids(&mut self, bids: Bids, turn: &mut Turn) -> Option<Vec<Result<(), Declined>>> {
        self.pass_time(turn);
        if self.is_in_lull {
            return None;
        }
        let Answers { repairs, bookings } =
            self.plan.take_bids(bids, || self.term.index.take_id(), turn.now);
        self.record_repairs(repairs, turn);
        for booking in bookings.iter().flatten() {
            self.reminders.add_changed(booking, turn.now);
            let what = ReservationEvent::Booked;
            let event =
                Event::Reservation { what, before: None, after: booking.clone(), key: None };
            turn.record(&booking.terms.owner, event);
        }
        Some(bookings.into_iter().map(|booking| booking.map(drop)).collect())
    }

    /// Does nothing if the slot has ended meanwhile.
    pub fn release_idle(&mut self, id: ReservationId, turn: &mut Turn) {
        self.pass_time(turn);
        let Some(idle) = self.plan.settings().idle else { return };
        let is_running = self.plan.reservation(id).is_some_and(|slot| slot.is_running(turn.now));
        if !is_running || self.is_in_lull {
            return;
        }
        let reason = Some(format!("nothing ran on it for {idle}").into());
        if let Ok(outcome) =
            self.plan.decide(Petition::Release { id, reason }, Moment::at(turn.now))
        {
            self.record(&UserName::SERVER, outcome, None, turn);
        }
    }

    /// Takes the plan under new settings, which were committed at that time with those changes.
    pub fn replace(&mut self, plan: Plan, changed: &[Arc<Reservation>], at: Timestamp) {
        let old = std::mem::replace(&mut self.plan, plan);
        if old.settings().grace != self.plan.settings().grace {
            self.reminders =
                Reminders::of(&self.plan, at + self.plan.settings().grace + Duration::TICK);
        }
        for reservation in changed {
            self.reminders.add_changed(reservation, at);
        }
        self.owed = None;
        self.calendar = None;
        discard(old);
    }

    /// Returns when what is owed changes by time alone.
    fn tell_target(&mut self, turn: &mut Turn) -> Timestamp {
        if !self.plan.settings().target.delivers() {
            return Timestamp::MAX;
        }
        let owed = match self.owed.take() {
            Some(owed) if owed.is_current(&self.plan, turn.now) => owed,
            _ => {
                // The target must never hear of the nodes that were only a proof.
                let workload = self.term.targets.workload_of(&self.plan);
                for change in seat(&mut self.plan, &workload, turn.now) {
                    self.reminders.add_untold(&change.reservation, turn.now);
                    turn.record(&UserName::SERVER, event_of(change));
                }
                let owed = Arc::new(Owed::by(&self.plan, turn.now));
                let term = self.term.clone();
                let posted = owed.clone();
                turn.publish(move || term.targets.post(&posted.name.clone(), Some(posted)));
                owed
            }
        };
        if !self.calendar.as_ref().is_some_and(|shown| shown.is_current(&self.plan)) {
            let calendar = self.calendar.insert(self.plan.calendar().into()).clone();
            let (term, name) = (self.term.clone(), owed.name.clone());
            turn.publish(move || term.targets.show(&name, calendar));
        }
        let owed = self.owed.insert(owed);
        if owed.has_risk() {
            // Once its work has left, such a slot may go to another node.
            owed.capacity_until.min(turn.now + Duration::SECOND)
        } else {
            owed.capacity_until
        }
    }
}

impl State for PlanState {
    fn end_turn(&mut self, turn: &mut Turn) -> Timestamp {
        self.pass_time(turn);
        if self.is_in_lull {
            return Timestamp::MAX;
        }
        self.reminders.tell(&self.plan, turn);
        let next_owed = self.tell_target(turn);
        self.plan.next_due().min(self.reminders.next_due()).min(next_owed)
    }
}
