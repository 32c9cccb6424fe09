//! What changes a series from outside: new rules for its zone, and a size that no plan can hold.

use std::{collections::BTreeMap, sync::Arc};

use crate::{
    model::{
        Clocks, Duration, Interval, Invalid, Label, MAX_OCCURRENCES, Occurrence, PlanSettings,
        Reservation, ReservationEvent, Schedule, Timestamp,
    },
    plan::{Plan, cost::counted_time, decision::Decision},
};

/// How soon series follow new zone data.
const REVIEW_EVERY: Duration = Duration::MINUTE.times(5);

impl Plan {
    /// Refuses settings under which a series that is booked would be too large.
    pub fn check_series(&self, settings: &PlanSettings, now: Timestamp) -> Result<(), Invalid> {
        let stretch = counted_time(settings);
        if stretch <= counted_time(self.settings()) {
            return Ok(());
        }
        let mut all = self.rolling.series().map(|(id, _)| self.agenda.listed(id));
        match all.find(|series| series.is_live(now) && series.is_too_dense(stretch, now)) {
            Some(series) => Err(Invalid::new(
                "horizon",
                format!(
                    "reservation {} would have too many occurrences in it; give that series an end first",
                    series.id
                ),
            )),
            None => Ok(()),
        }
    }

    /// Such a series was accepted before there was a limit. It keeps as much as the limit allows.
    fn curtailed(&self, old: &Reservation, now: Timestamp) -> Option<Reservation> {
        if !old.is_too_dense(counted_time(self.settings()), now) {
            return None;
        }
        let schedule = &old.series.as_ref()?.schedule;
        let most = (self.most_placements() / old.allocation.len()).clamp(1, MAX_OCCURRENCES);
        let last = schedule.keys(Interval::ALWAYS.since(now)).take(most).last()?;
        let mut next = old.next_version(now);
        let recurrence = next.terms.recurrence.as_mut()?;
        recurrence.forget_end();
        recurrence.until = Some(last);
        recurrence.skip.retain(|key| *key <= last);
        recurrence.moves.retain(|key, _| *key <= last);
        let shorter =
            Schedule::new(recurrence, old.terms.earliest_start, schedule.clocks().cloned());
        next.set_schedule(shorter.ok()?.into());
        for one in old.apart().filter(|one| one.key > last) {
            next.forget_occurrence(one.key);
        }
        let reason =
            format!("it is too large for a plan to hold, so it ends with occurrence {last}");
        Some(Reservation { reason: Some(reason.into()), ..next })
    }
}

impl Decision<'_> {
    #[cold]
    pub(in crate::plan) fn review_series(&mut self) {
        let now = self.now;
        self.plan.review_due = now + REVIEW_EVERY;
        let all = self.rolling.series().map(|(id, _)| self.agenda.listed(id));
        let live: Vec<_> = all.filter(|series| series.is_live(now)).cloned().collect();
        let mut zones = BTreeMap::new();
        for series in live {
            let id = series.id;
            if let Some(next) = self.curtailed(&series, now) {
                self.recount(series, next, ReservationEvent::Updated);
            }
            let Some(series) = self.agenda.get(id).cloned() else { continue };
            if let Some(next) = following_its_zone(&series, &mut zones, now) {
                self.recount(series, next, ReservationEvent::Moved);
            }
        }
    }

    /// Takes out the occurrences from now on. Rolling then counts those of the next version, and
    /// mends or marks whatever they meet.
    fn recount(&mut self, old: Arc<Reservation>, mut next: Reservation, event: ReservationEvent) {
        let now = self.now;
        let counted = self.rolling.keys(old.id);
        for one in old.occurrences_among(counted.since(now), Interval::ALWAYS) {
            self.plan.strike_out(&old.terms, &one, now);
        }
        self.plan.rolling.set(old.id, counted.end.min(now));
        next.sum_up(now);
        self.keep_repaired(event, old, next, true);
    }
}

/// The next version, if the zone's data no longer agrees with the clocks that it was planned by.
/// Each occurrence to come keeps its time by the clock, unless the owner moved it.
fn following_its_zone(
    old: &Reservation,
    zones: &mut BTreeMap<Label, Option<Clocks>>,
    now: Timestamp,
) -> Option<Reservation> {
    let series = old.series.as_ref()?;
    let was = series.schedule.clocks()?;
    let recurrence = old.terms.recurrence.as_ref()?;
    let zone = recurrence.time_zone.as_ref()?;
    let present = zones
        .entry(zone.clone())
        .or_insert_with(|| Some(Clocks::of(&recurrence.zone().ok()?, now)));
    let present = present.as_ref()?;
    let first = old.terms.earliest_start;
    let life = Interval::new(first.max(now), old.span.end.min(first.min(now) + Duration::LONGEST));
    if was.agree(present, life) {
        return None;
    }
    let clocks = was.followed_by(present, now);
    let rekeyed = |key: Timestamp| match series.schedule.shown(key) {
        Some(shown) if key >= now => clocks.instant(shown),
        _ => key,
    };

    let mut next = old.next_version(now);
    next.terms.earliest_start = rekeyed(first);
    next.terms.deadline = if old.terms.is_exact() {
        rekeyed(first) + old.terms.window().length()
    } else {
        clocks.instant(was.shown(old.terms.deadline))
    };
    let rule = next.terms.recurrence.as_mut()?;
    rule.rekey(rekeyed);
    rule.until = rule.until.map(|until| clocks.instant(was.shown(until)));
    let schedule = Schedule::new(rule, next.terms.earliest_start, Some(clocks.clone())).ok()?;
    let carried = |one: &Occurrence| {
        if old.terms.is_regular(one.key) {
            one.repeated_at(rekeyed(one.key))
        } else {
            Occurrence { key: rekeyed(one.key), ..one.clone() }
        }
    };
    let pattern = old.by_pattern(series.since).repeated_at(rekeyed(series.since));
    // Those whose windows are open stay where they are.
    let open = old.occurrences_among(Interval::ALWAYS.until(now), Interval::ALWAYS.since(now));
    next.set_pattern(Arc::new(schedule), pattern, old.apart().map(carried).chain(open));
    let reason =
        format!("the rules for the clocks of {zone} have changed, and it keeps its times by them");
    Some(Reservation { reason: Some(reason.into()), ..next })
}
