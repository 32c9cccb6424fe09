//! Bookings for jobs with time limits.
//!
//! A scheduler bids for them, a round at a time. They are bound by the quotas like any other, but not
//! by `notice`, `granularity` or `freeze`. They move nobody, and go round the work that borrows the
//! nodes, which has no end that anyone knows.

use std::sync::Arc;

use itertools::Itertools;

use super::{
    Outcome, Petition, Plan,
    admit::Cause,
    decision::{Decision, Moment, Repair},
    grid::Grid,
    node_changes,
    search::{Effort, Search},
    task::{Pin, Task},
};
use crate::model::{
    Duration, Interval, Invalid, NodeName, Refusal, RefusalCode, Rejection, Reservation,
    ReservationEvent, ReservationId, Resources, Status, TargetKind, Terms, Timestamp,
};

/// The work after which a round moves no more starts up, so that the plan can go on booking.
const WORK_ON_HASTENING: usize = 30_000;

/// All that a scheduler asks of one plan at one time, in the order in which it is done.
#[derive(Debug, Default)]
pub struct Bids {
    /// The bookings that their jobs no longer need.
    pub spent: Vec<ReservationId>,
    /// Promised starts that might move up, each with the nodes that it may use.
    pub hopeful: Vec<(ReservationId, Choices)>,
    pub new: Vec<Bid>,
    /// What is not to be promised of each node: it is borrowed, or set aside.
    pub taken: Vec<(NodeName, Resources)>,
}

/// The nodes that a job may use, or `None` for all.
pub type Choices = Option<Vec<NodeName>>;

/// For one gang, as the only stage of its terms.
#[derive(Debug)]
pub struct Bid {
    pub terms: Terms,
    pub start: Start,
}

#[derive(Debug)]
pub enum Start {
    /// The scheduler holds room on these nodes, each named once for each container.
    Now(Vec<NodeName>),
    /// `set_aside` is the part of what is taken that is kept for this very gang, named likewise.
    Soonest { choices: Choices, set_aside: Vec<NodeName> },
}

/// Why a bid gets no booking.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Declined {
    NoRoom,
    Quota,
    Invalid(Invalid),
}

/// What a round has come to.
#[derive(Debug, Default)]
pub struct Answers {
    /// The new versions, in order.
    pub repairs: Vec<Repair>,
    /// For each new bid. These come after the repairs.
    pub bookings: Vec<Result<Arc<Reservation>, Declined>>,
}

impl Plan {
    /// The plan must have been advanced to `now`.
    pub fn take_bids(
        &mut self,
        bids: Bids,
        mut new_id: impl FnMut() -> ReservationId,
        now: Timestamp,
    ) -> Answers {
        let mut repairs = Vec::new();
        for id in bids.spent {
            repairs.extend(self.give_up(id, now));
        }
        let grid = std::mem::replace(&mut self.grid, Grid::FINE);
        let mut decision = Decision::new(self, Moment::at(now));

        // The scheduler has seen for itself that these fit beside the borrowers.
        let mut bookings: Vec<_> = bids.new.iter().map(|_| Err(Declined::NoRoom)).collect();
        let (held, others): (Vec<_>, Vec<_>) =
            bids.new.iter().enumerate().partition(|(_, bid)| matches!(bid.start, Start::Now(_)));
        for (index, bid) in held {
            bookings[index] = decision.book_job(bid, &mut new_id);
        }

        decision.withhold(&bids.taken, 1);
        let stop_at = decision.work + WORK_ON_HASTENING;
        for (id, choices) in bids.hopeful {
            if decision.work < stop_at {
                decision.hasten(id, choices);
            }
        }
        for (index, bid) in others {
            bookings[index] = decision.book_job(bid, &mut new_id);
        }
        decision.withhold(&bids.taken, -1);

        repairs.append(&mut decision.repairs);
        self.grid = grid;
        Answers { repairs, bookings }
    }

    /// For a plan whose target has changed, so that no job will run on them.
    pub fn give_up_jobs(&mut self, now: Timestamp) -> Vec<Repair> {
        let for_jobs = self.reservations().filter(|one| one.terms.application.is_some());
        let ids: Vec<_> = for_jobs.map(|one| one.id).collect();
        ids.into_iter().flat_map(|id| self.give_up(id, now)).collect()
    }

    fn give_up(&mut self, id: ReservationId, now: Timestamp) -> Vec<Repair> {
        let reason = Some("its job no longer needs it".into());
        let is_running = self.reservation(id).is_some_and(|booking| booking.is_running(now));
        let petition = if is_running {
            Petition::Release { id, reason }
        } else {
            Petition::Cancel { id, reason }
        };
        match self.decide(petition, Moment::at(now)) {
            Ok(Outcome {
                event,
                before: Some(before),
                reservation,
                mut repairs,
                recorded_after,
            }) => {
                repairs
                    .insert(recorded_after, Repair { event, before, reservation, is_hit: false });
                repairs
            }
            // It is over already.
            _ => Vec::new(),
        }
    }
}

impl Decision<'_> {
    /// Takes these amounts out of the pool for good, or with a negative count puts them back.
    fn withhold(&mut self, taken: &[(NodeName, Resources)], count: i64) {
        for (node, amounts) in taken {
            let Some(node) = self.free.position(node) else { continue };
            let amounts = self.columns.known(amounts);
            self.plan.free.add_on_node(node, Interval::ALWAYS.since(self.now), &amounts, -count);
        }
    }

    fn book_job(
        &mut self,
        Bid { terms, start }: &Bid,
        new_id: impl FnOnce() -> ReservationId,
    ) -> Result<Arc<Reservation>, Declined> {
        let mut own = Vec::new();
        if let Start::Soonest { set_aside, .. } = start {
            own.extend(
                set_aside.iter().map(|node| (node.clone(), terms.stages[0].resources.clone())),
            );
        }
        self.withhold(&own, -1);
        let terms = terms.within(Interval::starting(self.now, self.settings().horizon));
        let admitted = self.admit(terms, Cause::Job { old: None, start });
        self.withhold(&own, 1);
        match admitted {
            Ok(booking) => {
                let booking = Reservation { id: new_id(), ..Arc::unwrap_or_clone(booking) };
                Ok(self.plan.keep(booking.into(), self.now))
            }
            Err(Rejection::Invalid(invalid)) => Err(Declined::Invalid(invalid)),
            Err(Rejection::Refused(refusal)) if refusal.code == RefusalCode::QuotaExceeded => {
                Err(Declined::Quota)
            }
            Err(Rejection::Refused(_)) => Err(Declined::NoRoom),
        }
    }

    /// Gives a promise an earlier start if there is one, or else other nodes if its own are taken.
    fn hasten(&mut self, id: ReservationId, choices: Choices) {
        let is_promise =
            |one: &&Arc<Reservation>| one.status == Status::Granted && self.now < one.span.start;
        let Some(old) = self.reservation(id).filter(is_promise).cloned() else { return };
        self.lift(&old);
        self.plan.refund(&old.terms, &old.allocation);
        let is_clear = self.seat_where_it_was(&old);
        if is_clear {
            self.lift(&old);
        }
        let deadline = if is_clear { old.span.end - Duration::TICK } else { old.span.end };
        let start = &Start::Soonest { choices, set_aside: Vec::new() };
        match self
            .admit(Terms { deadline, ..old.terms.clone() }, Cause::Job { old: Some(&old), start })
        {
            Ok(next) => {
                let (event, reason) = if next.span == old.span {
                    (ReservationEvent::Seated, node_changes::REASON)
                } else {
                    (ReservationEvent::Moved, "room has come free sooner")
                };
                let next =
                    Reservation { reason: Some(reason.into()), ..Arc::unwrap_or_clone(next) };
                self.plan.retries.note_freed(&old.allocation);
                self.keep_repaired(event, old, next, false);
            }
            Err(_) => {
                self.plan.take_room(&old.terms, &old.allocation, self.now);
                self.plan.charge(&old.terms, &old.allocation);
            }
        }
    }

    /// Takes room for a job's booking, by its deadline.
    pub(super) fn place_job(
        &mut self,
        draft: &mut Reservation,
        start: &Start,
    ) -> Result<(), Rejection> {
        let terms = &draft.terms;
        let is_new = draft.allocation.is_empty();
        let horizon = self.settings().horizon;
        if is_new && terms.stages[0].duration > horizon {
            return Err(Invalid::new(
                "time_limit",
                format!("its limit is beyond the horizon of {horizon}"),
            )
            .into());
        }
        let search = self.search_for_job(terms, start, Interval::new(self.now, terms.deadline));
        let found = search.as_ref().and_then(|search| self.hold(search, terms).ok());
        let Some(holds) = found else {
            let fits_but_for_quota =
                |search: Search| is_new && self.probe(&search.ignoring_policy(), terms).is_ok();
            let is_quota = search.is_some_and(fits_but_for_quota);
            let code = if is_quota { RefusalCode::QuotaExceeded } else { RefusalCode::NoRoom };
            let (terms, detail, shortfall) = (terms.clone(), String::new(), Vec::new());
            return Err(Refusal { terms, code, detail, shortfall, is_proved: false }.into());
        };
        *draft = draft.clone().with_allocation(self.allocation(&holds));
        draft.terms.deadline = draft.span.end;
        draft.status = Status::Granted;
        Ok(())
    }

    /// There is none if the plan lacks what the job names.
    fn search_for_job(&self, terms: &Terms, start: &Start, window: Interval) -> Option<Search> {
        let mut task = Task { length: terms.stages[0].duration, ..self.task(terms, 0)? };
        let search = match start {
            Start::Now(nodes) => {
                let slot = Interval::starting(self.now, task.length);
                let pins = nodes.iter().dedup_with_count().map(|(count, node)| {
                    let node = Some(self.free.position(node)?);
                    Some(Pin { task: task.clone(), slot, containers: count as u32, node })
                });
                Search::of(pins.collect::<Option<_>>()?)
            }
            Start::Soonest { choices, .. } => {
                if let Some(nodes) = choices {
                    let site = nodes.iter().filter_map(|node| self.free.position(node));
                    task.sites = Some([site.sorted_unstable().collect()].into());
                }
                Search { tasks: [task].into(), window, ..Search::of(Vec::new()) }
            }
        };
        let is_delivered = self.settings().target.kind() == TargetKind::Builtin;
        (is_delivered && self.free.has_nodes())
            .then_some(Search { effort: Effort::Quick, ..search })
    }
}
