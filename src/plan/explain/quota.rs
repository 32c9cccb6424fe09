//! Which rule of the policy a request breaks, and by how much.

use super::refusal;
use crate::{
    model::{
        Amount, Duration, Interval, Occurrence, Refusal, RefusalCode, ResourceName, Rule,
        Shortfall, Terms, Timestamp,
    },
    plan::{
        Plan,
        agent::{Agent, Hold},
        demand::{Columns, Demand, times},
        quota::Excess,
        timeline::Timeline,
    },
};

impl Plan {
    /// The refusal, if the owner could not also book what is to come of these.
    pub(in crate::plan) fn against_policy(
        &mut self,
        terms: &Terms,
        occurrences: &[Occurrence],
        now: Timestamp,
    ) -> Option<Refusal> {
        let coming = occurrences.iter().flat_map(|one| &one.allocation).filter(|one| one.end > now);
        let holds = coming.map(|placement| Hold {
            stage: placement.stage,
            size: self.columns.known(placement.size(terms)),
            interval: placement.interval().since(now),
            containers: placement.containers,
            node: None,
            repeat: 0,
        });
        self.over_quota(terms, &holds.collect::<Vec<_>>(), now)
    }

    /// `holds` ignore the policy. There is no refusal if no rule objects to them.
    pub(super) fn over_quota(
        &mut self,
        terms: &Terms,
        holds: &[Hold],
        now: Timestamp,
    ) -> Option<Refusal> {
        let columns = self.columns.clone();
        let mut agent = self.agent(&terms.owner, now);
        let objection = holds.iter().enumerate().find_map(|(index, hold)| {
            let rule = agent.objection(&times(&hold.size, hold.containers), hold.interval);
            agent.take(hold.clone());
            Some((index, rule?))
        });
        agent.give_back(0);
        let (index, rule) = objection?;
        let slot = holds[index].interval;

        // All that the request has in that slot counts as one, on however many nodes.
        let mut own = Timeline::new(columns.count());
        let (together, apart): (Vec<_>, Vec<_>) =
            holds.iter().enumerate().partition(|(_, hold)| hold.interval.overlaps(slot));
        for (_, hold) in &together {
            own.add(hold.interval, &hold.size, -i64::from(hold.containers));
        }
        let (before, after): (Vec<_>, Vec<_>) = apart.into_iter().partition(|(at, _)| *at < index);
        before.into_iter().for_each(|(_, hold)| agent.take(hold.clone()));
        let shortfall = (0..columns.count()).filter_map(|column| {
            let needed = -own.least(slot, column);
            let free = agent.most_allowed(column, needed, slot);
            (free < needed).then(|| Shortfall::new(columns.name(column), slot, needed, free))
        });
        let shortfall = shortfall.collect();

        together.into_iter().chain(after).for_each(|(_, hold)| agent.take(hold.clone()));
        let excess = agent.quotas.excess(&agent.accounts, &rule, slot);
        agent.give_back(0);
        let how_much = excess.map(|excess| describe(&excess, &rule, &columns)).unwrap_or_default();
        Some(refusal(
            terms,
            RefusalCode::QuotaExceeded,
            format!("over quota: {rule}{how_much}"),
            shortfall,
        ))
    }
}

impl Agent<'_> {
    fn objection(&mut self, need: &Demand, slot: Interval) -> Option<Rule> {
        self.quotas.broken_by(&self.accounts, need, slot, self.now, &mut self.budget).cloned()
    }

    /// How much of one resource the policy allows in the slot, up to `needed`.
    fn most_allowed(&mut self, column: usize, needed: Amount, slot: Interval) -> Amount {
        let mut allowed = 0;
        let mut too_much = needed + 1;
        while allowed + 1 < too_much {
            let middle = Amount::midpoint(allowed, too_much);
            match self.objection(&[(column, middle)].into_iter().collect(), slot) {
                Some(_) => too_much = middle,
                None => allowed = middle,
            }
        }
        allowed
    }
}

fn describe(excess: &Excess, rule: &Rule, columns: &Columns) -> String {
    match *excess {
        Excess::Peak { column, most, booked } => {
            let resource = columns.name(column);
            let [most, booked] = [most, booked].map(|amount| resource.describe(amount));
            format!("; that is {most} {resource} at once, and this would make it {booked}")
        }
        Excess::Average { column, most, booked } => {
            let resource = columns.name(column);
            let [most, booked] = [most, booked].map(|volume| hours(resource, volume));
            let window = rule.window();
            format!(
                "; that is {most} {resource}-hours in any {window}, and this would make it {booked}"
            )
        }
    }
}

/// An amount times milliseconds, as resource-hours for people.
fn hours(resource: &ResourceName, volume: i128) -> String {
    let hours = volume as f64 / Duration::HOUR.millis() as f64;
    if *resource == ResourceName::MEMORY {
        return resource.describe(hours as Amount);
    }
    let whole_units = resource.number(1).as_f64().unwrap_or(1.0);
    ((hours * whole_units * 100.0).round() / 100.0).to_string()
}
