//! What `list` is asked, and what it answers.

use std::{borrow::Cow, collections::BTreeMap, sync::Arc};

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::definition::{INTERPRETERS, instant};
use crate::model::{
    Duration, Interval, Invalid, Label, Reservation, ResourceName, Resources, Timestamp, UserName,
    YarnId,
};

/// The list has no pages, and each amount takes some hundred bytes.
const MOST_AMOUNTS: usize = 600_000;

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Selection {
    pub queue: Option<String>,
    pub reservation_id: Option<YarnId>,
    start_time: Option<i64>,
    end_time: Option<i64>,
    include_resource_allocations: Option<String>,
}

impl Selection {
    /// YARN's end is part of its interval.
    pub fn interval(&self) -> Result<Interval, Invalid> {
        let start = self.start_time.unwrap_or(0);
        let end = self.end_time.filter(|end| *end >= 0).unwrap_or(i64::MAX);
        if end < start {
            return Err(Invalid::new("end-time", "must not be before `start-time`"));
        }
        Ok(Interval::new(instant(start), instant(end) + Duration::TICK))
    }

    /// Python writes `True`.
    pub fn with_allocations(&self) -> bool {
        self.include_resource_allocations.as_ref().is_some_and(|is| is.eq_ignore_ascii_case("true"))
    }
}

#[derive(Serialize)]
pub struct Listing<'a> {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    reservations: Vec<Entry<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "kebab-case")]
struct Entry<'a> {
    acceptance_time: i64,
    user: &'a UserName,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    resource_allocations: Vec<Step>,
    reservation_id: YarnId,
    reservation_definition: Definition<'a>,
}

#[derive(Serialize)]
#[serde(rename_all = "kebab-case")]
struct Definition<'a> {
    arrival: i64,
    deadline: i64,
    reservation_requests: Stages,
    #[serde(skip_serializing_if = "Option::is_none")]
    reservation_name: Option<&'a Label>,
    priority: i32,
    recurrence_expression: String,
}

#[derive(Serialize)]
#[serde(rename_all = "kebab-case")]
struct Stages {
    reservation_request_interpreter: Option<usize>,
    reservation_request: Vec<Stage>,
}

#[derive(Serialize)]
#[serde(rename_all = "kebab-case")]
struct Stage {
    capability: Size,
    min_concurrency: u32,
    num_containers: u32,
    duration: i64,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Step {
    resource: Size,
    start_time: i64,
    end_time: i64,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Size {
    memory: u64,
    v_cores: u64,
    resource_informations: Amounts,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Amounts {
    resource_information: SmallVec<[Amount; 2]>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Amount {
    maximum_allocation: i64,
    minimum_allocation: i64,
    name: Cow<'static, str>,
    resource_type: &'static str,
    units: &'static str,
    value: u64,
}

impl<'a> Listing<'a> {
    pub fn of(
        reservations: &'a [Arc<Reservation>],
        with_allocations: bool,
    ) -> Result<Self, Invalid> {
        if reservations.iter().map(|one| amounts(one, with_allocations)).sum::<usize>()
            > MOST_AMOUNTS
        {
            let detail = format!(
                "the list would have over {MOST_AMOUNTS} amounts of resources; ask for less time, or for no allocations"
            );
            return Err(Invalid::new("end-time", detail));
        }
        let entries = reservations.iter().map(|reservation| Entry {
            acceptance_time: reservation.accepted_at.millis(),
            user: &reservation.terms.owner,
            resource_allocations: if with_allocations { steps(reservation) } else { Vec::new() },
            reservation_id: YarnId::of(reservation),
            reservation_definition: Definition::of(reservation),
        });
        Ok(Self { reservations: entries.collect() })
    }
}

impl<'a> Definition<'a> {
    fn of(Reservation { terms, series, .. }: &'a Reservation) -> Self {
        let stages = terms.stages.iter().map(|stage| Stage {
            capability: Size::of(&stage.resources),
            min_concurrency: stage.gang,
            num_containers: stage.containers,
            duration: stage.duration.millis(),
        });
        let period = series.as_ref().and_then(|series| series.schedule.period());
        Self {
            arrival: terms.earliest_start.millis(),
            deadline: terms.deadline.millis(),
            reservation_requests: Stages {
                reservation_request_interpreter: INTERPRETERS
                    .iter()
                    .position(|combine| *combine == terms.combine),
                reservation_request: stages.collect(),
            },
            reservation_name: terms.name.as_ref(),
            priority: terms.priority.saturating_neg(),
            recurrence_expression: period.unwrap_or_default().millis().to_string(),
        }
    }
}

impl Size {
    /// In whole mebibytes and cores, rounded up.
    fn of(resources: &Resources) -> Self {
        let memory = ResourceName::MEMORY;
        let cpu = ResourceName::CPU;
        let whole = |resource, unit| resources.get(resource).unsigned_abs().div_ceil(unit);
        let mebibytes = whole(&memory, 1 << 20);
        let cores = whole(&cpu, 1000);
        let amount = |name, units, value| Amount {
            maximum_allocation: i64::MAX,
            minimum_allocation: 0,
            name,
            resource_type: "COUNTABLE",
            units,
            value,
        };
        let others = resources.iter().filter(|(name, _)| ![&memory, &cpu].contains(name));
        let others =
            others.map(|(name, _)| amount(name.in_yarn().to_owned().into(), "", whole(name, 1)));
        let all = [amount("memory-mb".into(), "Mi", mebibytes), amount("vcores".into(), "", cores)];
        let resource_information = all.into_iter().chain(others).collect();
        Self {
            memory: mebibytes,
            v_cores: cores,
            resource_informations: Amounts { resource_information },
        }
    }
}

/// At most so many are listed for it. Memory and cores always are.
fn amounts(Reservation { terms, allocation, .. }: &Reservation, with_allocations: bool) -> usize {
    let mut named = Resources::default();
    named.add(&ResourceName::MEMORY, 0);
    named.add(&ResourceName::CPU, 0);
    for stage in &terms.stages {
        named.add_times(&stage.resources, 0);
    }
    let steps = if with_allocations { (2 * allocation.len()).saturating_sub(1) } else { 0 };
    (terms.stages.len() + steps) * named.iter().len()
}

/// The sum of all gangs over time. With a fixed period, times count from the period's start.
fn steps(reservation: &Reservation) -> Vec<Step> {
    let Reservation { terms, allocation, series, status, .. } = reservation;
    if series.is_none() && status.is_at_risk() {
        return Vec::new();
    }
    let mut changes = BTreeMap::<Timestamp, Resources>::new();
    for placement in allocation {
        let size = placement.size(terms);
        let count = i64::from(placement.containers);
        changes.entry(placement.start).or_default().add_times(size, count);
        changes.entry(placement.end).or_default().add_times(size, -count);
    }
    changes.retain(|_, change| !change.is_zero());
    let period = terms.recurrence.as_ref().and_then(|recurrence| recurrence.every);
    let origin = period.zip(changes.keys().next()).map(|(period, first)| first.round_down(period));
    let time = |at: &Timestamp| at.millis() - origin.map_or(0, Timestamp::millis);
    let mut held = Resources::default();
    let steps = changes.iter().zip(changes.keys().skip(1)).filter_map(|((start, change), end)| {
        held += change;
        let step =
            || Step { resource: Size::of(&held), start_time: time(start), end_time: time(end) };
        (!held.is_zero()).then(step)
    });
    steps.collect()
}
