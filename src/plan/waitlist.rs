//! Requests that wait for room, by priority and then age.
//!
//! One that does not fit lays claim, all through its window, to what it would take of an empty
//! plan. Those behind it get only what is left, so a stream of small ones cannot starve a large one.

use std::{cmp::Reverse, collections::BTreeMap};

use super::{
    Plan, Repair,
    demand::Demand,
    search::{Effort, Search},
    timeline::Timeline,
};
use crate::model::{
    Duration, Interval, Invalid, PlanSettings, PlanVersion, RefusalCode, Rejection, Reservation,
    ReservationEvent, Status, Timestamp,
};

/// Each of them is tried again whenever room appears.
const MOST_WAITING: usize = 1000;
/// After this much work, the rest of the list waits for the next round.
const MOST_WORK: usize = 2_000_000;

/// Room that is kept from those who wait behind.
pub(super) type Claim = Vec<(Interval, Demand, Option<usize>)>;

impl Plan {
    pub(super) fn allocate_or_wait(
        &mut self,
        draft: &mut Reservation,
        now: Timestamp,
    ) -> Result<(), Rejection> {
        let rank = |one: &Reservation| (Reverse(one.terms.priority), one.id);
        let seniors = self.agenda.waiting().take_while(|other| rank(other) < rank(draft));
        let claims: Claim =
            seniors.filter_map(|senior| self.claims.get(&senior.id)).flatten().cloned().collect();
        self.set_aside(&claims, 1);
        let effort = if claims.is_empty() { Effort::Full } else { Effort::Quick };
        let outcome = self.allocate(draft, Interval::ALWAYS, effort, now);
        self.set_aside(&claims, -1);
        match outcome {
            Err(Rejection::Refused(mut refusal))
                if refusal.code != RefusalCode::ExceedsCapacity =>
            {
                self.check_could_be_admitted(draft, now)?;
                if self.agenda.waiting().len() >= MOST_WAITING {
                    refusal.detail += &format!("; the waitlist is full, at {MOST_WAITING}");
                    return Err(Rejection::Refused(refusal));
                }
                self.keep_waiting(draft, refusal.code, now);
                draft.reason = Some(refusal.detail.into());
                Ok(())
            }
            outcome => outcome,
        }
    }

    /// Waiting helps only what fits once others have left, maintenance is over and time has passed.
    fn check_could_be_admitted(
        &mut self,
        draft: &Reservation,
        now: Timestamp,
    ) -> Result<(), Rejection> {
        let owner = &draft.terms.owner;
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
        let version = PlanVersion { settings: settings.into(), ..self.version.clone() };
        let mut empty = Self::new(version, &groups);
        match empty.allocate(&mut draft.clone(), Interval::ALWAYS, Effort::Full, now) {
            Err(Rejection::Refused(mut refusal)) => {
                refusal.detail += "; that is so even in an empty plan, so waiting would not help";
                Err(Rejection::Refused(refusal))
            }
            outcome => outcome,
        }
    }

    /// Admits those for which there is room, and lets go of those whose time has passed.
    pub(super) fn serve_waitlist(&mut self, now: Timestamp) {
        let waiting: Vec<_> = self.agenda.waiting().cloned().collect();
        let (floor, mut claims) = (self.floor, Claim::new());
        let (stop_at, mut known) = (self.work + MOST_WORK, std::mem::take(&mut self.claims));
        self.floor = self.soonest(now);
        for (place, old) in waiting.iter().enumerate() {
            if self.work > stop_at && now < old.span.end {
                self.claims.extend(known.remove_entry(&old.id));
                continue;
            }
            let mut next = old.next_version(now);
            let effort = if place == 0 { Effort::Full } else { Effort::Quick };
            let (event, reason) = match self.allocate(&mut next, Interval::ALWAYS, effort, now) {
                Ok(()) => (ReservationEvent::Admitted, "room has appeared for it".into()),
                Err(Rejection::Invalid(Invalid { field, detail })) => {
                    next.status = Status::Withdrawn;
                    (
                        ReservationEvent::Expired,
                        format!("it can wait no longer ({field}: {detail})"),
                    )
                }
                Err(Rejection::Refused(refusal)) => {
                    let claim = self.keep_waiting(old, refusal.code, now);
                    self.set_aside(&claim, 1);
                    claims.extend(claim);
                    continue;
                }
            };
            next.reason = Some(reason.into());
            let reservation = self.keep(next, now);
            self.repairs.push(Repair { event, before: old.clone(), reservation, is_hit: false });
            self.seal(now);
        }
        self.set_aside(&claims, -1);
        self.floor = floor;
    }

    /// One that only its own quota holds back needs none of the others' room.
    fn keep_waiting(&mut self, waiter: &Reservation, why: RefusalCode, now: Timestamp) -> Claim {
        let first = self.first_search(&waiter.terms, now).ok();
        let last_start = first.as_ref().map_or(now, |search| {
            search.window.end - self.lengths(&waiter.terms).0 - (self.bookable(now).start - now)
        });
        self.retry_by((last_start + Duration::TICK).max(now + Duration::SECOND), now);
        let claim = first.filter(|_| why != RefusalCode::QuotaExceeded);
        let claim = claim.map(|search| self.claim(waiter, search, now)).unwrap_or_default();
        self.claims.insert(waiter.id, claim.clone());
        claim
    }

    fn claim(&mut self, waiter: &Reservation, search: Search, now: Timestamp) -> Claim {
        let alone = Search { shifts: None, effort: Effort::Quick, ..search.ignoring_policy() };
        std::mem::swap(&mut self.free, &mut self.capacity);
        let holds = self.probe(&alone, &waiter.terms, now).unwrap_or_default();
        std::mem::swap(&mut self.free, &mut self.capacity);
        let (columns, mut taken) = (self.columns.count(), BTreeMap::new());
        for hold in holds {
            let on_node = taken.entry(hold.node).or_insert_with(|| Timeline::new(columns));
            on_node.add(hold.interval, &hold.size, -i64::from(hold.containers));
        }
        let peak = |taken: &Timeline| {
            (0..columns).map(|column| (column, -taken.least(Interval::ALWAYS, column))).collect()
        };
        taken.iter().map(|(node, taken)| (search.reach(), peak(taken), *node)).collect()
    }

    fn set_aside(&mut self, claim: &Claim, sign: i64) {
        claim.iter().for_each(|(window, peak, node)| self.free.add(*window, peak, -sign, *node));
    }
}
