//! `report`.

use anyhow::Result;

use crate::{
    cli::{
        output::Output,
        when::{self, Bounds, Clock, When},
    },
    client::Client,
    model::{Duration, PlanName},
    wire::{ReportName, ReportQuery},
};

#[derive(clap::Args)]
pub struct Report {
    /// reservations, users, groups, plans, load, refusals, waiting or preemptions
    #[arg(default_value = "users")]
    name: ReportName,
    /// Such as thursday, "last month" or 30d [default: a week ago]
    #[arg(long, value_name = "TIME")]
    from: Option<When>,
    /// A day or a month counts in full [default: now]
    #[arg(long, value_name = "TIME")]
    to: Option<When>,
    /// Only this plan
    #[arg(long)]
    plan: Option<PlanName>,
    /// For load: the length of each row [default: 1d]
    #[arg(long, value_name = "DURATION")]
    bucket: Option<Duration>,
    /// Print CSV, safe to open in a spreadsheet
    #[arg(long)]
    csv: bool,
}

impl Report {
    pub async fn run(self, client: &Client, output: Output) -> Result<()> {
        let Self { name, from, to, plan, bucket, csv } = self;
        let clock = Clock::read();
        let Bounds { from, to } = clock.look_back(from.as_ref(), to.as_ref())?;
        let mut time_zone = None;
        if name == ReportName::Load {
            time_zone = Some(clock.zone_name()?);
        }
        let table = client
            .report(name, ReportQuery { from, to, plan, bucket, time_zone, format: None })
            .await?;
        super::table::show(&table, csv, output, when::localise)
    }
}
