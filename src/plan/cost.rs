//! What a request can cost. Memory, rows and time all follow one measure, its placements: each is
//! some containers of one stage that run at the same time on the same node.

use super::Plan;
use crate::model::{
    Amount, Combine, Duration, Invalid, MAX_OCCURRENCES, MAX_PLACEMENTS, PlanSettings, Resources,
    Schedule, Stage, Terms, Timestamp,
};

/// Each resource is a column of every timeline, so a plan with more than this takes fewer.
const USUAL_RESOURCES: usize = 8;

impl Plan {
    /// The most placements that one reservation may have within the horizon.
    pub(super) fn most_placements(&self) -> usize {
        MAX_PLACEMENTS * USUAL_RESOURCES / self.columns.count().max(USUAL_RESOURCES)
    }

    /// Refuses, before any search, what would have too many even in an empty plan. The search
    /// itself stops if what is booked splits a request into too many.
    #[inline]
    pub(super) fn check_cost(
        &self,
        terms: &Terms,
        schedule: Option<&Schedule>,
        now: Timestamp,
    ) -> Result<(), Invalid> {
        let containers: usize = terms.stages.iter().map(|stage| stage.containers as usize).sum();
        if schedule.is_none() && containers <= self.most_placements() {
            return Ok(());
        }
        self.count_placements(terms, schedule, now)
    }

    #[cold]
    fn count_placements(
        &self,
        terms: &Terms,
        schedule: Option<&Schedule>,
        now: Timestamp,
    ) -> Result<(), Invalid> {
        let settings = self.settings();
        let nominal = settings.nominal();
        let stages = terms.stages.iter().map(|stage| placements(stage, settings, &nominal));
        let each = match terms.combine {
            Combine::Any => stages.max().unwrap_or(1),
            _ => stages.sum(),
        };
        let most = self.most_placements();
        let limit = format!(
            "over the limit of {most} placements (occurrences x stages x gangs in turn x nodes)"
        );
        if each > most {
            return Err(Invalid::new(
                "stages",
                format!("need {each} placements, which is {limit}"),
            ));
        }
        let Some(schedule) = schedule else { return Ok(()) };
        let advice = "give a `count` or an `until`, or a longer period";
        let detail = if schedule.has_more_than(MAX_OCCURRENCES, settings.horizon, now) {
            format!("has over {MAX_OCCURRENCES} occurrences within the plan's horizon; {advice}")
        } else if schedule.has_more_than(most / each, counted_time(settings), now) {
            format!(
                "has {each} placements in each occurrence, and over {} occurrences within the \
                 plan's horizon, which is {limit}; {advice}",
                most / each
            )
        } else {
            return Ok(());
        };
        Err(Invalid::new("recurrence", detail))
    }
}

/// How long a stretch of a series the timelines hold.
pub(super) fn counted_time(settings: &PlanSettings) -> Duration {
    settings.horizon + settings.lookback()
}

/// Of one stage in an empty plan: its turns, times the nodes that one turn takes.
fn placements(stage: &Stage, settings: &PlanSettings, nominal: &Resources) -> usize {
    let room_in = |capacity: &Resources| {
        let sizes = stage.resources.iter().filter(|(_, amount)| *amount > 0);
        let each = sizes.map(|(resource, amount)| capacity.get(resource) / amount);
        each.min().unwrap_or(Amount::MAX) as usize
    };
    let containers = stage.containers as usize;
    let gang = stage.gang as usize;
    let at_once = match settings.nodes.iter().map(|node| room_in(&node.capacity)).max() {
        Some(on_one_node) => on_one_node,
        None => room_in(nominal) / gang * gang,
    };
    // What does not fit at all is refused for that, which says more.
    if at_once == 0 { 1 } else { containers.div_ceil(at_once) }
}
