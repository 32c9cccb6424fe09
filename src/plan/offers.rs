//! Allocations that would be accepted now, but are not held.

use super::{
    Plan,
    admit::Cause,
    decision::{Decision, Moment},
    search::Effort,
};
use crate::model::{
    Allocation, Combine, Duration, IfFull, Interval, Invalid, MAX_CONTAINERS, OfferKind, Placement,
    Prefer, Refusal, Rejection, Reservation, ResourceName, Schedule, Stage, Terms, Timestamp,
};

/// For how long an offer that starts at once stays good: the time for a person to answer.
const TIME_TO_ANSWER: Duration = Duration::MINUTE.times(5);
/// The work after which the search for the largest smaller request settles for what it has.
const MOST_WORK: usize = 400_000;
/// Into how many parts a container may be split.
const MOST_PARTS: u32 = 64;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Offer {
    pub kind: OfferKind,
    /// What to ask for, and the time within which to book it.
    pub terms: Terms,
    pub within: Interval,
    /// Of the first occurrence, if it recurs.
    pub allocation: Allocation,
    pub span: Interval,
}

/// What a request would get.
#[derive(Debug, Default)]
pub struct Offers {
    pub offers: Vec<Offer>,
    /// Why it would be refused, in which case the offers are its alternatives.
    pub refusal: Option<Box<Refusal>>,
}

impl Plan {
    pub fn offers(&self, terms: &Terms, moment: Moment) -> Result<Offers, Invalid> {
        let mut plan = self.scratch(moment.now);
        let mut decision = Decision::new(&mut plan, moment);
        match decision.admit(terms.clone(), Cause::Question { effort: Effort::Full }) {
            Ok(found) => {
                let allocation = first_occurrence(&found);
                let offer = decision.as_offer(OfferKind::AsAsked, terms.clone(), allocation);
                Ok(Offers { offers: Vec::from_iter(offer), refusal: None })
            }
            Err(Rejection::Invalid(invalid)) => Err(invalid),
            Err(Rejection::Refused(refusal)) => {
                Ok(Offers { offers: decision.alternatives(terms), refusal: Some(refusal) })
            }
        }
    }

    /// The nearest later window and earlier one, the most containers and the longest time that
    /// the window has room for, and smaller containers if no node is large enough.
    pub fn alternatives(&self, terms: &Terms, moment: Moment) -> Vec<Offer> {
        Decision::new(&mut self.scratch(moment.now), moment).alternatives(terms)
    }

    /// Where the terms would go, of a series its first occurrence. Others may be moved for them.
    pub fn preview(&self, terms: &Terms, now: Timestamp) -> Option<Allocation> {
        Decision::new(&mut self.scratch(now), Moment::at(now)).try_out(terms, Effort::Full)
    }

    /// The same, if it takes no more work than [`Self::decide_quickly`] does.
    pub fn preview_quickly(&self, terms: &Terms, now: Timestamp) -> Option<Allocation> {
        Decision::quick(&mut self.scratch(now), Moment::at(now)).try_out(terms, Effort::Full)
    }
}

impl Decision<'_> {
    /// Where the terms would go. It leaves the plan as it was.
    pub(super) fn try_out(&mut self, terms: &Terms, effort: Effort) -> Option<Allocation> {
        let may_move_others = effort != Effort::Quick && self.work_left.is_none();
        let unmoved = may_move_others.then(|| self.plan.clone());
        let retries = self.retries.clone();
        self.explains = false;
        let found = self.admit(terms.clone(), Cause::Question { effort });
        self.explains = true;
        let found = found.ok()?;
        if self.amended.is_empty() {
            for one in self.counted(&found, Interval::ALWAYS) {
                self.plan.strike_out(terms, &one, self.now);
            }
            self.plan.rolling.remove(found.id);
            self.plan.retries = retries;
        } else {
            *self.plan = unmoved.expect("others may have been moved");
            self.amended.clear();
        }
        Some(first_occurrence(&found))
    }

    fn alternatives(&mut self, terms: &Terms) -> Vec<Offer> {
        let kinds = [Self::later, Self::earlier, Self::fewer, Self::shorter, Self::split];
        kinds.into_iter().filter_map(|kind| kind(self, terms)).collect()
    }

    fn later(&mut self, terms: &Terms) -> Option<Offer> {
        let end = self.bookable().end;
        let schedule = terms.schedule().ok()?;
        let deadline = schedule.as_ref().map_or(end, |schedule| last_deadline(terms, schedule));
        let wide = Terms { deadline, prefer: Prefer::Earliest, ..terms.clone() };
        let span = self.offer(OfferKind::Later, wide)?.span;
        let window = match &schedule {
            // A later start would be another series, with other keys.
            Some(schedule) => {
                let first = first_key(terms, schedule)?;
                let close = schedule.after(terms.earliest_start, schedule.between(first, span.end));
                Interval::new(terms.earliest_start, close)
            }
            // Keeping the window's length keeps the slack that the user gave.
            None => Interval::starting(span.start, terms.window().length()).hull(span).until(end),
        };
        self.offer(OfferKind::Later, terms.within(window))
    }

    fn earlier(&mut self, terms: &Terms) -> Option<Offer> {
        let schedule = terms.schedule().ok()?;
        let key_of = |terms: &Terms| match terms.schedule().ok()? {
            Some(schedule) => first_key(terms, &schedule),
            None => Some(terms.earliest_start),
        };
        // A rule may put the first occurrence well after `earliest_start`.
        let lead = key_of(terms)? - terms.earliest_start;
        let mut soonest = self.bookable().start + TIME_TO_ANSWER - lead;
        if let Some(schedule) = &schedule {
            soonest = soonest.max(first_start(terms, schedule));
        }
        let wide = Terms { earliest_start: soonest, prefer: Prefer::Latest, ..terms.clone() };
        let span = self.offer(OfferKind::Earlier, wide)?.span.shifted(Duration::ZERO - lead);
        let window = Interval::ending(span.end, terms.window().length()).hull(span).since(soonest);
        let earlier = terms.within(window);
        if span.start >= terms.earliest_start || key_of(&earlier)? - window.start != lead {
            return None;
        }
        self.offer(OfferKind::Earlier, earlier)
    }

    /// A single gang gets smaller, and several get fewer.
    fn fewer(&mut self, terms: &Terms) -> Option<Offer> {
        let unit = |stage: &Stage| if stage.is_one_gang() { 1 } else { stage.gang };
        let most = terms.stages.iter().map(|stage| stage.containers / unit(stage)).max()?;
        self.largest(OfferKind::Fewer, terms, most.into(), |stage, part| {
            let units = i64::from(stage.containers / unit(stage)) * part / i64::from(most);
            stage.containers = units.max(1) as u32 * unit(stage);
            stage.gang = stage.gang.min(stage.containers);
        })
    }

    fn shorter(&mut self, terms: &Terms) -> Option<Offer> {
        let longest = terms.stages.iter().map(|stage| stage.duration).max()?;
        let round =
            if longest > Duration::MINUTE.times(10) { Duration::MINUTE } else { Duration::SECOND };
        let step = self.settings().granularity.unwrap_or(round);
        let steps =
            |duration: Duration| i128::from(duration.round_up(step).millis() / step.millis());
        let longest_that_fits = |decision: &mut Self| {
            decision.largest(OfferKind::Shorter, terms, steps(longest) as i64, |stage, part| {
                let scaled = steps(stage.duration) * i128::from(part) / steps(longest);
                stage.duration = stage.duration.min(step.times(scaled.max(1) as i64));
            })
        };
        let tight = longest_that_fits(self)?;
        let answered = self.bookable().start + TIME_TO_ANSWER;
        if tight.span.start >= answered {
            return Some(tight);
        }
        // It fills all the time that is left, so it would be gone within a moment.
        let not_before = std::mem::replace(&mut self.not_before, answered);
        let lasting = longest_that_fits(self);
        self.not_before = not_before;
        lasting.and_then(|lasting| self.offer(OfferKind::Shorter, lasting.terms)).or(Some(tight))
    }

    /// The same in as few equal parts as the largest node can hold.
    fn split(&mut self, terms: &Terms) -> Option<Offer> {
        let nodes = &self.settings().nodes;
        let fits = |stage: &Stage| nodes.iter().any(|node| node.suits(stage));
        let mut smaller = terms.clone();
        for stage in smaller.stages.iter_mut().filter(|stage| !nodes.is_empty() && !fits(stage)) {
            *stage = (2..=MOST_PARTS).filter_map(|parts| in_parts(stage, parts)).find(fits)?;
        }
        if smaller == *terms {
            return None;
        }
        self.offer(OfferKind::Split, smaller)
    }

    /// Bisects for the largest part, of `whole`, to which the stages can be scaled and fit.
    fn largest(
        &mut self,
        kind: OfferKind,
        terms: &Terms,
        whole: i64,
        scale: impl Fn(&mut Stage, i64),
    ) -> Option<Offer> {
        let mut best = None;
        let mut fits = 0;
        let mut too_large = whole;
        let stop_at = self.work + MOST_WORK;
        while fits + 1 < too_large && self.work < stop_at {
            let part = i64::midpoint(fits, too_large);
            let mut smaller = terms.clone();
            smaller.stages.iter_mut().for_each(|stage| scale(stage, part));
            match self.offer(kind, smaller) {
                Some(offer) => {
                    best = Some(offer);
                    fits = part;
                }
                None => too_large = part,
            }
        }
        best
    }

    /// An alternative does not count on others being moved.
    fn offer(&mut self, kind: OfferKind, terms: Terms) -> Option<Offer> {
        let allocation = self.try_out(&terms, Effort::Quick)?;
        self.as_offer(kind, terms, allocation)
    }

    /// Leaves the terms no choice but what is shown.
    fn as_offer(
        &self,
        kind: OfferKind,
        mut terms: Terms,
        mut allocation: Allocation,
    ) -> Option<Offer> {
        terms.if_full = IfFull::Refuse;
        if terms.combine == Combine::Any {
            let chosen = terms.stages.swap_remove(allocation.first()?.stage.into());
            terms.stages = [chosen].into();
            allocation.iter_mut().for_each(|placement| placement.stage = 0);
        }
        let span = Placement::span(&allocation)?;
        let answered = self.bookable().start + TIME_TO_ANSWER;
        let within = span.hull(Interval::starting(answered.max(span.start), span.length()));
        Some(Offer { kind, terms, within, allocation, span })
    }
}

/// Of a series, the first that is not moved.
fn first_occurrence(found: &Reservation) -> Allocation {
    let mut all = found.occurrences_in_order(Interval::ALWAYS);
    let first = all.find(|one| found.terms.is_regular(one.key));
    first.expect("there is an occurrence that is not moved").allocation
}

fn first_key(terms: &Terms, schedule: &Schedule) -> Option<Timestamp> {
    schedule.keys(Interval::ALWAYS).find(|key| terms.is_regular(*key))
}

/// How late a series may end: within one period, and by a rule on the days that it names.
fn last_deadline(terms: &Terms, schedule: &Schedule) -> Timestamp {
    let deadline = terms.deadline + schedule.period().unwrap_or_default();
    let Some(clocks) = schedule.clocks() else { return deadline };
    let last_day = clocks.shown(terms.deadline - terms.least_time()).midnight();
    let last_start = clocks.instant(last_day.after(Duration::DAY)) - Duration::TICK;
    deadline.min(last_start + terms.least_time())
}

/// How early a series may start, likewise.
fn first_start(terms: &Terms, schedule: &Schedule) -> Timestamp {
    let start = terms.deadline - schedule.period().unwrap_or(Duration::DAY);
    let Some(clocks) = schedule.clocks() else { return start };
    start.max(clocks.instant(clocks.shown(terms.earliest_start).midnight()))
}

/// Each container as so many equal ones. Cores and memory are rounded up, but devices must divide.
fn in_parts(stage: &Stage, parts: u32) -> Option<Stage> {
    let part = |(resource, amount): (&ResourceName, i64)| {
        let is_divisible = [ResourceName::CPU, ResourceName::MEMORY].contains(resource);
        let rest = amount % i64::from(parts);
        let part = amount / i64::from(parts) + i64::from(rest > 0);
        (is_divisible || rest == 0).then(|| (resource.clone(), part))
    };
    Some(Stage {
        resources: stage.resources.iter().map(part).collect::<Option<_>>()?,
        containers: Some(stage.containers * parts).filter(|count| *count <= MAX_CONTAINERS)?,
        gang: stage.gang * parts,
        ..stage.clone()
    })
}
