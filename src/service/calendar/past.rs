//! Reading what has passed in a plan. History has no bound, so what one call takes of it must have.

use std::sync::Arc;

use super::Calendars;
use crate::{
    model::{Interval, Invalid, PlanName, PlanSettings, PlanVersion, Reservation, json_length},
    plan::{Availability, past_availability},
    service::{Error, Result},
};

const MOST_RESERVATIONS: u32 = 250_000;
/// For a plan of up to four resources. Each further one makes every placement larger.
const MOST_PLACEMENTS: usize = 1_000_000;
/// So much of a reservation's terms takes about the room of one placement.
const BYTES_PER_PLACEMENT: usize = 200;

fn too_much(limit: String) -> Error {
    Invalid::new("from", format!("this stretch of the past has over {limit}; ask for less time"))
        .into()
}

/// A version for each step of capacity that has only its total, and so none of the nodes.
fn totals(version: &PlanVersion, interval: Interval) -> impl Iterator<Item = PlanVersion> {
    let steps = past_availability(std::slice::from_ref(version), &[], interval);
    steps.into_iter().map(|step| PlanVersion {
        updated_at: step.interval.start,
        settings: PlanSettings { capacity: Some(step.capacity), ..PlanSettings::default() }.into(),
        ..version.clone()
    })
}

impl Calendars {
    /// Versions of the plan, oldest first, that are good only for their capacity in the interval.
    pub(super) async fn capacity_during(
        &self,
        plan: &PlanName,
        interval: Interval,
    ) -> Result<Vec<PlanVersion>> {
        let most = Availability::most_steps(0);
        let mut steps: Vec<PlanVersion> = Vec::new();
        let mut keep = |version: &PlanVersion, in_force: Interval| {
            for step in totals(version, in_force) {
                if steps.len() <= most
                    && steps.last().is_none_or(|last| last.settings != step.settings)
                {
                    steps.push(step);
                }
            }
        };
        let mut left = interval;
        let mut latest = None;
        let reading = self.term.store.each_plan_version(plan, interval, |version| {
            let since = version.updated_at;
            if let Some(before) = latest.replace(version) {
                keep(&before, left.until(since));
                left = left.since(since);
            }
        });
        reading.await?;
        if let Some(last) = latest {
            keep(&last, left);
        }
        if steps.len() > most {
            return Err(too_much(format!("{most} changes of capacity")));
        }
        Ok(steps)
    }

    /// Those that held anything in the interval. `capacity` is the plan's then.
    pub(super) async fn past_reservations(
        &self,
        plan: &PlanName,
        interval: Interval,
        capacity: &[PlanVersion],
    ) -> Result<Vec<Arc<Reservation>>> {
        if interval.is_empty() {
            return Ok(Vec::new());
        }
        if self.term.store.has_more_reservations(plan, interval, MOST_RESERVATIONS).await? {
            return Err(too_much(format!("{MOST_RESERVATIONS} reservations")));
        }
        let resources = capacity.iter().map(|step| step.settings.nominal().iter().len());
        let most = MOST_PLACEMENTS * 4 / resources.fold(4, usize::max);
        let mut found = Vec::new();
        let mut placements = 0;
        let reading = self.term.store.each_reservation(plan, interval, |reservation| {
            if placements > most {
                return;
            }
            placements += json_length(&reservation.terms) / BYTES_PER_PLACEMENT;
            for occurrence in reservation.occurrences(interval) {
                placements += occurrence.allocation.len().max(1);
                if placements > most {
                    break;
                }
            }
            found.push(reservation);
        });
        reading.await?;
        if placements > most {
            return Err(too_much(format!("{most} placements")));
        }
        Ok(found)
    }
}
