//! `replay`, in this process or against a server.

mod on_server;
mod reports;

use std::{io::BufReader, num::NonZeroU32, path::PathBuf};

use anyhow::Result;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use self::reports::Outcome;
use super::{
    error::Usage,
    files::{open, read_configuration, unreadable},
    globals::Globals,
    plans::PolicyFlags,
};
use crate::{
    model::{Configuration, Duration, Groups, PlanName, PlanSettings},
    replay::{
        self, booked,
        log::Log,
        mixed::{self, Mix},
    },
};

#[derive(clap::Args)]
pub struct Replay {
    /// The log, plain or gzip: the Standard Workload Format, or `sacct --parsable2`; - is standard input
    log: PathBuf,
    /// Take only so many of its jobs
    #[arg(long, value_name = "N")]
    first: Option<NonZeroU32>,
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
    mix: MixFlags,
    #[command(flatten)]
    policy: PolicyFlags,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Booked and unbooked jobs together")]
struct MixFlags {
    /// Run the jobs on so many simulated nodes of 8 processors
    #[arg(
        long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=20_000),
        conflicts_with_all = ["movable", "server", "processors"]
    )]
    nodes: Option<u32>,
    /// Of so many jobs one books, and the others run unbooked
    #[arg(long, value_name = "N", default_value = "3", requires = "nodes")]
    book_every: NonZeroU32,
    /// Have those others state the time that the log says they requested
    #[arg(long, requires = "nodes")]
    time_limits: bool,
}

impl Replay {
    pub async fn run(self, globals: &Globals) -> Result<()> {
        let log = self.read_log()?;
        let (configured, groups) = self.configured()?;
        let mut policy = policy_of(configured);
        self.policy.apply(&mut policy);
        let bar = progress_bar(log.jobs.len())?;
        let skipped = log.skipped;

        if let MixFlags { nodes: Some(nodes), book_every, time_limits } = self.mix {
            let mix = Mix { nodes, book_every, has_time_limits: time_limits };
            let report = mixed::replay(&log.jobs, mix, policy, &groups, || bar.inc(1));
            let report = report.map_err(|invalid| Usage(invalid.to_string()))?;
            drop(bar);
            return globals
                .output()
                .show(&Outcome { report, skipped, plan: None }, reports::of_mixed);
        }

        let unknown = || Usage("the log has no MaxProcs line; give --processors or --nodes".into());
        let processors = self.processors.or(log.processors).ok_or_else(unknown)?;
        let settings = PlanSettings { capacity: Some(replay::processors(processors)), ..policy };
        let mut plan = None;
        let report = if let Some(url) = self.server {
            on_server::check_policy(&settings)?;
            let mut globals = globals.clone();
            if !url.is_empty() {
                globals.url = Some(url);
            }
            let client = globals.client()?;
            let name = plan.insert(on_server::unused_name(&client, self.plan).await?);
            on_server::replay(&client, name, settings, &log.jobs, self.movable, &bar).await?
        } else {
            let progress = |done| bar.inc(done as u64);
            let report = booked::in_process(&log.jobs, &settings, &groups, self.movable, progress);
            report.map_err(|invalid| Usage(invalid.to_string()))?
        };
        drop(bar);
        globals.output().show(&Outcome { report, skipped, plan }, reports::of_booked)
    }

    fn read_log(&self) -> Result<Log, Usage> {
        let log = Log::read(BufReader::new(open(&self.log)?));
        let mut log = log.map_err(|error| unreadable(&self.log, &error))?;
        if log.jobs.is_empty() {
            return Err(unreadable(&self.log, &"it has no job with processors and a run time"));
        }
        if let Some(first) = self.first {
            log.jobs.truncate(first.get() as usize);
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

fn progress_bar(jobs: usize) -> Result<ProgressBar> {
    let style =
        ProgressStyle::with_template("{wide_bar} {human_pos} of {human_len} jobs, {eta} left")?;
    Ok(ProgressBar::new(jobs as u64).with_style(style).with_finish(ProgressFinish::AndClear))
}

/// A plan with no capacity, which takes only its policy from the other.
fn policy_of(other: PlanSettings) -> PlanSettings {
    PlanSettings {
        freeze: other.freeze,
        granularity: other.granularity,
        time_zone: other.time_zone,
        notice: other.notice,
        max_length: other.max_length,
        default_time_limit: other.default_time_limit,
        max_time_limit: other.max_time_limit,
        quota: other.quota,
        rules: other.rules,
        horizon: Duration::LONGEST,
        ..PlanSettings::default()
    }
}
