//! Requests that wait for room, by priority and then age.
//!
//! One that does not fit has a lien, all through its window, on what it would take of an empty
//! plan. Those behind it get only what is left, so a stream of small ones cannot starve a large one.

use std::{collections::BTreeMap, sync::Arc};

use super::{
    Plan,
    admit::Cause,
    agenda::{FIRST_RANK, Rank, rank, rank_after},
    decision::{Decision, Moment},
    demand::Demand,
    search::{Effort, Search},
    timeline::Timeline,
};
use crate::model::{
    Duration, Interval, Invalid, PlanSettings, PlanVersion, RefusalCode, Rejection, Reservation,
    ReservationEvent, Status, UserName,
};

/// Each of them is tried again whenever room appears.
pub(super) const MOST_WAITING: usize = 1000;
/// What a turn costs besides its searches, in looks at a timeline.
const WORK_PER_TURN: usize = 100;

/// Room that is kept from those who wait behind: when, how much, and on which node.
pub(super) type Lien = Arc<[(Interval, Demand, Option<usize>)]>;

impl Plan {
    /// Those of all who wait ahead of that rank.
    pub(super) fn liens_before(&self, own: Rank) -> Vec<Lien> {
        let seniors = self.agenda.waiting(FIRST_RANK).take_while(|other| rank(other) < own);
        let liens = seniors.filter_map(|senior| self.liens.get(&senior.id));
        liens.filter(|lien| !lien.is_empty()).cloned().collect()
    }

    pub(super) fn impose_liens(&mut self, liens: &[Lien]) {
        for (window, peak, node) in liens.iter().flat_map(|lien| lien.iter()) {
            self.free.add(*window, peak, -1, *node);
        }
    }

    pub(super) fn lift_liens(&mut self, liens: &[Lien]) {
        for (window, peak, node) in liens.iter().flat_map(|lien| lien.iter()) {
            self.free.add(*window, peak, 1, *node);
        }
    }

    /// The plan as it would be for an owner once others have left, maintenance is over and time has
    /// passed.
    fn at_its_best(&mut self, owner: &UserName) -> Self {
        let accounts = self.quotas.accounts(owner);
        let lasting = self.quotas.rules(&accounts).filter(|rule| rule.beyond.is_none());
        let mut settings = PlanSettings {
            quota: None,
            rules: lasting.cloned().collect(),
            ..self.settings().clone()
        };
        settings.capacity_changes.retain(|change| !change.add.is_empty());
        let groups = settings.rules.iter().filter_map(|rule| rule.group.clone());
        let groups = groups.map(|group| (group, [owner.clone()].into())).collect();
        Self::new(PlanVersion { settings: settings.into(), ..self.version.clone() }, &groups)
    }
}

impl Decision<'_> {
    pub(super) fn place_or_wait(&mut self, draft: &mut Reservation) -> Result<(), Rejection> {
        let liens = self.liens_before(rank(draft));
        let effort = if liens.is_empty() { Effort::Full } else { Effort::Quick };
        self.plan.impose_liens(&liens);
        let outcome = self.place(draft, Interval::ALWAYS, effort);
        self.plan.lift_liens(&liens);

        let Err(Rejection::Refused(mut refusal)) = outcome else { return outcome };
        if refusal.code == RefusalCode::ExceedsCapacity || self.gives_up() {
            return Err(Rejection::Refused(refusal));
        }
        self.check_waiting_could_help(draft)?;
        if self.agenda.count_waiting() >= MOST_WAITING {
            refusal.detail += &format!("; the waitlist is full, at {MOST_WAITING}");
            return Err(Rejection::Refused(refusal));
        }
        self.keep_waiting(draft, refusal.code);
        draft.reason = Some(refusal.detail.into());
        Ok(())
    }

    fn check_waiting_could_help(&mut self, draft: &Reservation) -> Result<(), Rejection> {
        let mut empty = self.plan.at_its_best(&draft.terms.owner);
        let mut decision = Decision::new(&mut empty, Moment::at(self.now));
        let mut outcome = decision.place(&mut draft.clone(), Interval::ALWAYS, Effort::Full);
        if let Err(Rejection::Refused(refusal)) = &mut outcome {
            refusal.detail += "; that is so even in an empty plan, so waiting would not help";
        }
        outcome
    }

    /// Gives each a turn from that rank on, until the decision has done so much work. Returns the
    /// rank that it did not get to.
    pub(super) fn serve_waitlist(
        &mut self,
        first: Rank,
        for_head: Effort,
        most_work: usize,
    ) -> Option<Rank> {
        let mut next = Some(self.agenda.waiting(first).next()?.clone());
        self.not_before = self.soonest(self.now);
        let mut effort = if first == FIRST_RANK { for_head } else { Effort::Quick };
        let mut liens = self.liens_before(first);
        self.plan.impose_liens(&liens);
        while self.work < most_work
            && let Some(waiter) = next
        {
            if let Some(lien) = self.take_turn(&waiter, effort) {
                self.plan.impose_liens(std::slice::from_ref(&lien));
                liens.push(lien);
            }
            effort = Effort::Quick;
            next = self.agenda.waiting(rank_after(&waiter)).next().cloned();
        }
        self.plan.lift_liens(&liens);
        let rest = next.as_deref().map(rank)?;
        // The head of the list keeps its right to have others moved.
        Some(if effort == for_head { FIRST_RANK } else { rest })
    }

    /// Admits it if there is room, or lets it go if its time has passed. If it waits on, this
    /// returns its lien.
    fn take_turn(&mut self, waiter: &Arc<Reservation>, effort: Effort) -> Option<Lien> {
        self.work += WORK_PER_TURN;
        let admitted = self.admit(waiter.terms.clone(), Cause::Waitlist { old: waiter, effort });
        let (event, next, reason) = match admitted {
            Ok(next) => (
                ReservationEvent::Admitted,
                Arc::unwrap_or_clone(next),
                "room has appeared for it".into(),
            ),
            Err(Rejection::Invalid(Invalid { field, detail })) => {
                let next =
                    Reservation { status: Status::Withdrawn, ..waiter.next_version(self.now) };
                (
                    ReservationEvent::Expired,
                    next,
                    format!("it can wait no longer ({field}: {detail})"),
                )
            }
            Err(Rejection::Refused(refusal)) => {
                return Some(self.keep_waiting(waiter, refusal.code));
            }
        };
        let next = Reservation { reason: Some(reason.into()), ..next };
        self.keep_repaired(event, waiter.clone(), next, false);
        self.seal();
        None
    }

    /// Notes when its time runs out, and its lien.
    fn keep_waiting(&mut self, waiter: &Reservation, why: RefusalCode) -> Lien {
        let now = self.now;
        let search = self.first_search(&waiter.terms).ok();
        let last_start = search.as_ref().map_or(now, |search| {
            search.window.end - self.lengths(&waiter.terms).0 - (self.bookable().start - now)
        });
        let expires_at = (last_start + Duration::TICK).max(now + Duration::SECOND);
        self.plan.retries.no_later_than(expires_at, now);
        let lien = match search {
            // One that only its own quota holds back needs none of the others' room.
            Some(search) if why != RefusalCode::QuotaExceeded => self.lien(waiter, &search),
            _ => Lien::default(),
        };
        self.plan.liens.insert(waiter.id, lien.clone());
        lien
    }

    fn lien(&mut self, waiter: &Reservation, search: &Search) -> Lien {
        let alone = Search { shifts: None, effort: Effort::Quick, ..search.ignoring_policy() };
        std::mem::swap(&mut self.plan.free, &mut self.plan.capacity);
        let holds = self.probe(&alone, &waiter.terms).unwrap_or_default();
        std::mem::swap(&mut self.plan.free, &mut self.plan.capacity);

        let columns = self.columns.count();
        let mut taken = BTreeMap::new();
        for hold in holds {
            let on_node = taken.entry(hold.node).or_insert_with(|| Timeline::new(columns));
            on_node.add(hold.interval, &hold.size, -i64::from(hold.containers));
        }
        let peak = |taken: &Timeline| {
            (0..columns).map(|column| (column, -taken.least(Interval::ALWAYS, column))).collect()
        };
        taken.iter().map(|(node, taken)| (search.reach(), peak(taken), *node)).collect()
    }
}
