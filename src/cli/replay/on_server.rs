//! A replay that books through REST.

use std::time::Instant;

use anyhow::Result;
use indicatif::ProgressBar;

use crate::{
    cli::error::Usage,
    client::{self, Client},
    model::{Duration, Interval, PlanName, PlanSettings, Request, Timestamp},
    replay::{
        booked::{Report, Tally},
        log::Job,
    },
};

pub fn check_policy(settings: &PlanSettings) -> Result<(), Usage> {
    if settings.notice.is_some() || settings.all_rules().any(|rule| rule.beyond.is_some()) {
        let why = "on a server all requests are made today, so `notice` and `beyond` would \
                   not act as they should; replay this policy without --server";
        return Err(Usage(why.into()));
    }
    Ok(())
}

/// A replay never touches a plan that exists.
pub async fn unused_name(client: &Client, wanted: Option<PlanName>) -> Result<PlanName> {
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
pub async fn replay(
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
