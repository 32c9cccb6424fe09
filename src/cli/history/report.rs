//! `report`.

use anyhow::Result;

use crate::{
    cli::{Output, when},
    client::Client,
    model::{Duration, PlanName, ReportName, ReportQuery, Timestamp},
};

#[derive(clap::Args)]
pub struct Report {
    /// reservations, users, groups, plans, load, refusals, waiting or preemptions
    #[arg(default_value = "users")]
    name: ReportName,
    /// [default: a week ago]
    #[arg(long, value_name = "TIME", value_parser = when::parse)]
    from: Option<Timestamp>,
    /// [default: now]
    #[arg(long, value_name = "TIME", value_parser = when::parse)]
    to: Option<Timestamp>,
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
        let time_zone = when::zone();
        let table = client
            .report(name, ReportQuery { from, to, plan, bucket, time_zone, format: None })
            .await?;
        super::show(&table, csv, output, when::localise)
    }
}
