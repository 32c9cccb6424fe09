//! The common reports, which read only the `reporting` schema.

use serde_json::Value;
use sqlx::{AssertSqlSafe, types::Json};

use crate::{
    model::{Duration, Interval, PlanName, ReportName, Table, UserName},
    store::{Result, Store},
};

pub struct ReportScope<'a> {
    pub interval: Interval,
    pub plan: Option<&'a PlanName>,
    /// A viewer sees their own, and all of the plans that come with them.
    pub viewer: Option<(&'a UserName, &'a [PlanName])>,
    pub bucket: Duration,
    pub time_zone: &'a str,
    pub limit: usize,
}

const SHOWN: &str = "($3::text is null or plan = $3) and ($4::text is null or owner = $4 or plan = any($5::text[]))";

fn hours(columns: &[&str]) -> Vec<String> {
    columns
        .iter()
        .map(|column| format!("round(sum({column}), 6)::float8 as {column}_hours"))
        .collect()
}

fn utc(column: &str, name: &str) -> String {
    format!("replace(to_json({column}) #>> '{{}}', '+00:00', 'Z') as {name}")
}

/// The columns to group by, those to work out, and where the rows come from.
fn definition(name: ReportName) -> (Vec<String>, Vec<String>, String) {
    let keys = |columns: &[&str]| columns.iter().map(ToString::to_string).collect::<Vec<_>>();
    let promised = |by: &[&str], join: &str| {
        (
            keys(by),
            hours(&["promised", "asked", "delivered", "idle"]),
            format!("reporting.reservation_hours($1, $2) {join} where {SHOWN}"),
        )
    };
    match name {
        ReportName::Reservations => promised(&["plan", "owner", "reservation::text as reservation", "resource"], ""),
        ReportName::Users => promised(&["owner", "resource"], ""),
        ReportName::Plans => promised(&["plan", "resource"], ""),
        ReportName::Groups => promised(
            &["group_name", "resource"],
            "join reporting.group_members on member = owner and upper_inf(during) and ($4::text is null or group_name in (
                select group_name from reporting.group_members where member = $4 and upper_inf(during)
            ))",
        ),
        ReportName::Load => (
            vec![utc("starts_at", "start"), utc("ends_at", "\"end\""), "resource".into()],
            hours(&["capacity", "reserved", "used"]),
            "reporting.load($3, $1, $2, $6::text::interval, $7)".into(),
        ),
        ReportName::Refusals => {
            (keys(&["plan", "owner", "code"]), keys(&["count(*) as refusals"]), format!("reporting.refusals where $1 <= at and at < $2 and {SHOWN}"))
        }
        ReportName::Waiting => (
            keys(&["queue", "owner"]),
            keys(&[
                "count(*) as applications",
                "extract(epoch from percentile_cont(0.5) within group (order by waited))::float8 as median_seconds",
                "extract(epoch from max(waited))::float8 as longest_seconds",
            ]),
            "reporting.applications where $1 <= submitted_at and submitted_at < $2 and reservation is null and ($4::text is null or owner = $4)".into(),
        ),
        ReportName::Preemptions => (
            keys(&["owner", "resource"]),
            keys(&["count(*) as containers", "round(sum(lost_hours), 6)::float8 as lost_hours"]),
            format!("reporting.preemptions where $1 <= ended_at and ended_at < $2 and {SHOWN}"),
        ),
    }
}

impl Store {
    pub async fn report(&self, name: ReportName, scope: &ReportScope<'_>) -> Result<Table> {
        let (keys, figures, source) = definition(name);
        let by =
            (1..=keys.len()).map(|position| position.to_string()).collect::<Vec<_>>().join(", ");
        let columns = [keys, figures].concat();
        let names: Vec<_> =
            columns.iter().map(|column| column.rsplit(' ').next().unwrap_or_default()).collect();
        let (list, select, limit) = (names.join(", "), columns.join(", "), scope.limit);
        // Only the constant text above goes into it.
        let sql = format!(
            "select json_build_array({list}) from (select {select} from {source} group by {by} order by {by} limit {limit}) report"
        );
        let (days, rest) = (
            scope.bucket.millis() / Duration::DAY.millis(),
            scope.bucket.millis() % Duration::DAY.millis(),
        );
        let bucket = if rest == 0 {
            format!("{days} days")
        } else {
            format!("{} seconds", scope.bucket.millis() as f64 / 1000.0)
        };
        let query = sqlx::query_scalar::<_, Json<Vec<Value>>>(AssertSqlSafe(sql))
            .bind(scope.interval.start)
            .bind(scope.interval.end)
            .bind(scope.plan);
        let query = query
            .bind(scope.viewer.map(|(user, _)| user))
            .bind(scope.viewer.map(|(_, plans)| plans))
            .bind(bucket)
            .bind(scope.time_zone);
        let rows = query.fetch_all(&self.readers).await?;
        Ok(Table::new(
            names.iter().map(|name| name.trim_matches('"').into()),
            rows.into_iter().map(|row| row.0),
        ))
    }
}
