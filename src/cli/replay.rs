//! `replay`, in this process or against a server.

use std::{io::BufReader, path::PathBuf, time::Instant};

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;

use super::{
    error::Usage,
    files::{open, read_configuration, unreadable},
    globals::Globals,
    output::{cell, facts},
    plans::PolicyFlags,
};
use crate::{
    client::{self, Client},
    model::{
        Configuration, Duration, Groups, Interval, PlanName, PlanSettings, Request, Timestamp,
    },
    replay::{
        self, Moves, Report, Tally,
        swf::{Job, Log},
    },
};

#[derive(clap::Args)]
pub struct Replay {
    /// The log, plain or gzip; - is standard input
    log: PathBuf,
    /// Let requests be moved within their windows to make room for later ones
    #[arg(long)]
    movable: bool,
    /// Book in a new plan on a running server, with times shifted into the future
    #[arg(long, value_name = "URL", num_args = 0..=1, default_missing_value = "")]
    server: Option<String>,
    /// The plan to take from --config, and to make on the server [default: replay]
    #[arg(long)]
    plan: Option<PlanName>,
    /// The size of the machine [default: the log's MaxProcs]
    #[arg(long, value_name = "N")]
    processors: Option<u32>,
    /// Take the policy and groups from a file for `apply`; the log's user 7 is u7
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    #[command(flatten)]
    policy: PolicyFlags,
}

#[derive(Serialize)]
struct Outcome {
    #[serde(flatten)]
    report: Report,
    skipped: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    plan: Option<PlanName>,
}

impl Replay {
    pub async fn run(self, globals: &Globals) -> Result<()> {
        let log = self.read_log()?;
        let processors = self.processors.or(log.processors);
        let processors = processors
            .ok_or_else(|| Usage("the log has no MaxProcs line; give --processors".into()))?;
        let (configured, groups) = self.configured()?;
        let mut settings = machine_with_policy(processors, configured);
        self.policy.apply(&mut settings);

        let style = ProgressStyle::with_template(
            "{wide_bar} {human_pos} of {human_len} requests, {eta} left",
        )?;
        let bar = ProgressBar::new(log.jobs.len() as u64)
            .with_style(style)
            .with_finish(indicatif::ProgressFinish::AndClear);
        let mut plan = None;
        let report = if let Some(url) = self.server {
            check_for_server(&settings)?;
            let mut globals = globals.clone();
            if !url.is_empty() {
                globals.url = Some(url);
            }
            let client = globals.client()?;
            let name = plan.insert(unused_name(&client, self.plan).await?);
            on_server(&client, name, settings, &log.jobs, self.movable, &bar).await?
        } else {
            let progress = |done| bar.inc(done as u64);
            let report = replay::in_process(&log.jobs, &settings, &groups, self.movable, progress);
            report.map_err(|invalid| Usage(invalid.to_string()))?
        };
        drop(bar);
        globals.output().show(&Outcome { report, skipped: log.skipped, plan }, describe)
    }

    fn read_log(&self) -> Result<Log, Usage> {
        let log = Log::read(BufReader::new(open(&self.log)?));
        let log = log.map_err(|error| unreadable(&self.log, &error))?;
        if log.jobs.is_empty() {
            return Err(unreadable(&self.log, &"it has no job with processors and a run time"));
        }
        Ok(log)
    }

    fn configured(&self) -> Result<(PlanSettings, Groups)> {
        let Some(path) = &self.config else { return Ok(Default::default()) };
        let Configuration { groups, mut plans, .. } = read_configuration(path)?;
        let chosen = match &self.plan {
            Some(name) => plans.remove(name),
            None if plans.len() == 1 => plans.into_values().next(),
            None => None,
        };
        let unnamed = || Usage(format!("name one of the plans of {} with --plan", path.display()));
        Ok((chosen.ok_or_else(unnamed)?, groups))
    }
}

/// A plan of the log's machine, which takes only its policy from the other.
fn machine_with_policy(processors: u32, other: PlanSettings) -> PlanSettings {
    PlanSettings {
        freeze: other.freeze,
        granularity: other.granularity,
        time_zone: other.time_zone,
        notice: other.notice,
        max_length: other.max_length,
        quota: other.quota,
        rules: other.rules,
        horizon: Duration::LONGEST,
        ..PlanSettings::with_capacity(replay::processors(processors))
    }
}

fn check_for_server(settings: &PlanSettings) -> Result<(), Usage> {
    if settings.notice.is_some() || settings.all_rules().any(|rule| rule.beyond.is_some()) {
        let why = "on a server all requests are made today, so `notice` and `beyond` would \
                   not act as they should; replay this policy without --server";
        return Err(Usage(why.into()));
    }
    Ok(())
}

/// A replay never touches a plan that exists.
async fn unused_name(client: &Client, wanted: Option<PlanName>) -> Result<PlanName> {
    let plans = client.plans().await?;
    let stem = wanted.map_or("replay".into(), |name| name.to_string());
    let mut names =
        std::iter::once(stem.clone()).chain((2..).map(|number| format!("{stem}-{number}")));
    Ok(names
        .find(|name| plans.iter().all(|plan| plan.name.as_str() != name))
        .unwrap_or(stem)
        .parse()?)
}

/// One request at a time, since their order decides who is refused.
async fn on_server(
    client: &Client,
    plan: &PlanName,
    mut settings: PlanSettings,
    jobs: &[Job],
    movable: bool,
    bar: &ProgressBar,
) -> Result<Report> {
    let now = Timestamp::from(chrono::Utc::now());
    let first = jobs.iter().map(|job| job.submitted).min().unwrap_or_default();
    let origin = (now + Duration::DAY - first).round_up(Duration::DAY);
    let last = jobs.iter().map(|job| job.window(origin).end).fold(now, Timestamp::max);
    settings.horizon = (last - now).round_up(Duration::DAY).min(Duration::LONGEST);
    client.set_plan(plan, &settings, Some(0), false).await?;
    let mut tally = Tally::default();
    let began = Instant::now();
    for job in bar.wrap_iter(jobs.iter()) {
        let slot = match client.book(&Request { movable, ..job.request(plan, origin) }).await {
            Err(client::Error::Problem(problem)) if matches!(problem.status, 409 | 422) => None,
            booked => Some(booked.map(|booked| Interval::new(booked.start, booked.end))?),
        };
        tally.count(job, slot);
    }
    Ok(tally.report(&settings, began.elapsed()))
}

fn describe(Outcome { report, skipped, plan }: &Outcome) -> String {
    let count = |count: usize| indicatif::HumanCount(count as u64).to_string();
    facts([
        ("Plan", cell(plan)),
        ("Requests", count(report.requests)),
        ("Accepted", count(report.accepted)),
        (
            "Refused",
            format!(
                "{} ({:.2}%)",
                count(report.refused),
                100.0 * report.refused as f64 / report.requests as f64
            ),
        ),
        (
            "Skipped",
            cell(
                &(*skipped > 0)
                    .then(|| format!("{}, with no processors or run time", count(*skipped))),
            ),
        ),
        (
            "Needed moves",
            cell(&report.moves.as_ref().map(|Moves { admissions, median, mean, most }| {
                format!(
                    "{}: {median} at the median, {mean:.1} on average, {most} at most",
                    count(*admissions)
                )
            })),
        ),
        ("Processor-hours", count(report.processor_hours as usize)),
        ("Utilisation", format!("{:.1}%", 100.0 * report.utilisation)),
        ("Admissions a second", count(report.admissions_per_second as usize)),
    ])
}
