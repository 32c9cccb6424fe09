//! What a replay prints.

use serde::Serialize;

use crate::{
    cli::output::{cell, facts},
    model::PlanName,
    replay::{
        booked::{self, Moves},
        mixed,
    },
};

#[derive(Serialize)]
pub struct Outcome<R> {
    #[serde(flatten)]
    pub report: R,
    pub skipped: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plan: Option<PlanName>,
}

fn count(count: usize) -> String {
    indicatif::HumanCount(count as u64).to_string()
}

fn hours(hours: f64) -> String {
    count(hours.round() as usize)
}

fn percent(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { 100.0 * part / whole } else { 0.0 }
}

fn refusals(refused: usize, requests: usize) -> String {
    format!("{} ({:.2}%)", count(refused), percent(refused as f64, requests as f64))
}

/// Empty if there are none.
fn left_out(jobs: usize, why: &str) -> String {
    cell(&(jobs > 0).then(|| format!("{}, {why}", count(jobs))))
}

const SKIPPED: &str = "in the whole log, with no processors or run time";

pub fn of_booked(Outcome { report, skipped, plan }: &Outcome<booked::Report>) -> String {
    let moves = report.moves.as_ref().map(|Moves { admissions, median, mean, most }| {
        let admissions = count(*admissions);
        format!("{admissions}: {median} at the median, {mean:.1} on average, {most} at most")
    });
    facts([
        ("Plan", cell(plan)),
        ("Requests", count(report.requests)),
        ("Accepted", count(report.accepted)),
        ("Refused", refusals(report.refused, report.requests)),
        ("Skipped", left_out(*skipped, SKIPPED)),
        ("Needed moves", cell(&moves)),
        ("Processor-hours", count(report.processor_hours as usize)),
        ("Utilisation", format!("{:.1}%", 100.0 * report.utilisation)),
        ("Admissions a second", count(report.admissions_per_second as usize)),
    ])
}

pub fn of_mixed(Outcome { report, skipped, .. }: &Outcome<mixed::Report>) -> String {
    let lost = percent(report.lost_hours, report.unbooked_hours);
    facts([
        ("Requests", count(report.requests)),
        ("Refused", refusals(report.refused, report.requests)),
        ("Booked processor-hours", hours(report.processor_hours)),
        ("Not delivered", hours(report.undelivered_hours)),
        ("Unbooked jobs finished", count(report.unbooked_jobs)),
        ("Their processor-hours", hours(report.unbooked_hours)),
        ("Lost besides", format!("{} ({lost:.1}%)", hours(report.lost_hours))),
        ("Preemptions", count(report.preempted)),
        ("Mean delay", format!("{:.2} hours", report.mean_delay_hours)),
        ("Utilisation", format!("{:.1}%", 100.0 * report.utilisation)),
        ("Unfinished", left_out(report.unfinished, "which do not fit, or reached a time limit")),
        ("Skipped", left_out(*skipped, SKIPPED)),
    ])
}
