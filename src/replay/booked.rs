//! The replay in which every job books, and only the planner takes part.

use std::time::Instant;

use serde::Serialize;

use super::{log::Job, processors};
use crate::{
    model::{
        Duration, Groups, Interval, Invalid, PlanName, PlanSettings, PlanVersion, Request,
        ReservationId, ResourceName, Timestamp, UserName,
    },
    plan::{Moment, Outcome, Petition, Plan},
};

/// How much later than asked a job may run.
const SLACK: Duration = Duration::HOUR.times(12);
/// Requests are made in batches, off the clock, so that memory does not follow the log's length.
const BATCH: usize = 1024;

impl Job {
    pub fn duration(&self) -> Duration {
        self.run_time.round_up(Duration::MINUTE)
    }

    /// It opens 1 to 24 hours after the job was submitted.
    pub fn window(&self, origin: Timestamp) -> Interval {
        let lead = Duration::HOUR.times(self.number.rem_euclid(24) + 1);
        Interval::starting(
            origin + self.submitted.round_up(Duration::MINUTE) + lead,
            self.duration() + SLACK,
        )
    }

    /// `origin` stands for the start of the log.
    pub fn request(&self, plan: &PlanName, origin: Timestamp) -> Request {
        let window = self.window(origin);
        Request {
            plan: Some(plan.clone()),
            owner: Some(self.user.clone()),
            earliest_start: Some(window.start),
            deadline: Some(window.end),
            ..Request::new(processors(1), self.processors, self.duration())
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Report {
    pub requests: usize,
    pub accepted: usize,
    pub refused: usize,
    /// Of the accepted requests, to the nearest hour.
    pub processor_hours: u64,
    /// The share of the capacity that is booked, from the first start to the last end.
    pub utilisation: f64,
    pub admissions_per_second: u64,
    /// Only if some request needed others to move.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub moves: Option<Moves>,
}

/// How many reservations were moved for each request that needed moves.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Moves {
    pub admissions: usize,
    pub median: usize,
    pub mean: f64,
    pub most: usize,
}

/// Counts outcomes as they come.
#[derive(Debug, Default)]
pub struct Tally {
    requests: usize,
    accepted: usize,
    processor_millis: i128,
    span: Option<Interval>,
    moves: Vec<usize>,
}

impl Tally {
    /// `slot` is what the job got, if anything.
    pub fn count(&mut self, job: &Job, slot: Option<Interval>) {
        self.requests += 1;
        if let Some(slot) = slot {
            self.accepted += 1;
            self.processor_millis +=
                i128::from(job.processors) * i128::from(slot.length().millis());
            self.span = Some(self.span.map_or(slot, |span| span.hull(slot)));
        }
    }

    pub fn report(&self, settings: &PlanSettings, time: std::time::Duration) -> Report {
        let processors = settings.nominal().get(&ResourceName::CPU) as f64 / 1000.0;
        let booked = self.processor_millis as f64;
        let mut moves = self.moves.clone();
        moves.sort_unstable();
        Report {
            moves: moves.last().map(|most| Moves {
                admissions: moves.len(),
                median: moves[moves.len() / 2],
                mean: moves.iter().sum::<usize>() as f64 / moves.len() as f64,
                most: *most,
            }),
            requests: self.requests,
            accepted: self.accepted,
            refused: self.requests - self.accepted,
            processor_hours: (booked / Duration::HOUR.millis() as f64).round() as u64,
            utilisation: self
                .span
                .map_or(0.0, |span| booked / processors / span.length().millis() as f64),
            admissions_per_second: (self.requests as f64 / time.as_secs_f64()) as u64,
        }
    }
}

/// Runs the jobs through the planner on the log's own clock. `progress` is told of each batch.
pub fn in_process(
    jobs: &[Job],
    settings: &PlanSettings,
    groups: &Groups,
    movable: bool,
    mut progress: impl FnMut(usize),
) -> Result<Report, Invalid> {
    settings.check()?;
    let name = PlanName::default();
    let origin = Timestamp::from_millis(0);
    let version = PlanVersion {
        name: name.clone(),
        version: 1,
        updated_at: origin,
        settings: settings.clone().into(),
    };
    let mut plan = Plan::new(version, groups);
    let mut tally = Tally::default();
    let mut time = std::time::Duration::ZERO;
    let mut now = origin;
    for batch in jobs.chunks(BATCH) {
        let requests: Vec<_> =
            batch.iter().map(|job| Request { movable, ..job.request(&name, origin) }).collect();
        let began = Instant::now();
        for (job, request) in batch.iter().zip(&requests) {
            now = now.max(origin + job.submitted);
            plan.advance(now);
            let terms = request.settle(settings, &UserName::SERVER, now).ok();
            let id = ReservationId(tally.requests as i64);
            let outcome = terms
                .and_then(|terms| plan.decide(Petition::book(id, terms), Moment::at(now)).ok());
            tally.count(job, outcome.as_ref().map(|outcome| outcome.reservation.span));
            if let Some(Outcome { repairs, .. }) = &outcome
                && !repairs.is_empty()
            {
                tally.moves.push(repairs.len());
            }
        }
        time += began.elapsed();
        progress(batch.len());
    }
    Ok(tally.report(settings, time))
}
