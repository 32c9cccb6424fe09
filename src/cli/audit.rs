//! `audit`, which reads the database itself and trusts nothing in the server's memory.

use anyhow::{Result, ensure};
use serde::Serialize;

use super::output::{Output, cell, table};
use crate::{
    audit::{Finding, audit},
    server::{DataDir, Database, DatabaseOptions},
};

#[derive(Serialize)]
struct Report {
    plans: usize,
    reservations: usize,
    findings: Vec<Finding>,
}

pub async fn run(options: &DatabaseOptions, data_dir: &DataDir, output: Output) -> Result<()> {
    let plans =
        Database::with(options, data_dir, async |database| Ok(database.store().audited().await?))
            .await?;
    let report = Report {
        plans: plans.len(),
        reservations: plans.iter().map(|one| one.reservations.len()).sum(),
        findings: plans
            .iter()
            .flat_map(|one| audit(&one.plan, &one.groups, &one.reservations, one.policy_since))
            .collect(),
    };
    output.show(&report, |Report { plans, reservations, findings }| match &findings[..] {
        [] => format!(
            "Nothing is wrong. Plans checked: {plans}. Reservations checked: {reservations}."
        ),
        _ => {
            let rows = findings.iter().map(|found| {
                [found.plan.to_string(), cell(&found.reservation), found.detail.clone()]
            });
            table(["PLAN", "RESERVATION", "FINDING"], rows)
        }
    })?;
    ensure!(report.findings.is_empty(), "the audit failed");
    Ok(())
}
