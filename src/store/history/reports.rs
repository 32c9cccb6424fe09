//! The common reports, which read only the `reporting` schema.

use futures_util::TryStreamExt;
use sqlx::AssertSqlSafe;
use tokio::task::coop::consume_budget;

use crate::{
    model::{Duration, Interval, PlanName, UserName},
    store::{Result, Store},
    wire::{ReportName, Table},
};

pub struct ReportScope<'a> {
    pub interval: Interval,
    pub plan: Option<&'a PlanName>,
    /// A viewer sees their own, and all of the plans that come with them.
    pub viewer: Option<(&'a UserName, &'a [PlanName])>,
    pub bucket: Duration,
    pub time_zone: &'a str,
}

/// It keeps each row as the text of a JSON array, which takes a tenth of the room of a [`Table`].
pub struct Report {
    columns: Vec<String>,
    rows: Vec<String>,
}

impl Report {
    pub const MOST_ROWS: usize = 1_000_000;
    pub const MOST_BYTES: usize = 128 << 20;
    const ROWS_PER_PART: usize = 500;

    /// Its columns, with no rows.
    pub fn head(&self) -> Table {
        Table::new(self.columns.clone(), [])
    }

    pub fn into_parts(self) -> impl Iterator<Item = Table> {
        (0..self.rows.len()).step_by(Self::ROWS_PER_PART).map(move |first| {
            let rows = self.rows[first..].iter().take(Self::ROWS_PER_PART);
            let rows =
                rows.map(|row| serde_json::from_str(row).expect("PostgreSQL wrote an array"));
            Table::new(self.columns.clone(), rows)
        })
    }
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

/// Whole days are written as days, which follow a zone's clocks.
fn as_interval(bucket: Duration) -> String {
    let day = Duration::DAY.millis();
    if bucket.millis() % day == 0 {
        format!("{} days", bucket.millis() / day)
    } else {
        format!("{} seconds", bucket.millis() as f64 / 1000.0)
    }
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
    /// `None` if it is too large.
    pub async fn report(
        &self,
        name: ReportName,
        scope: &ReportScope<'_>,
    ) -> Result<Option<Report>> {
        let (keys, figures, source) = definition(name);
        let by =
            (1..=keys.len()).map(|position| position.to_string()).collect::<Vec<_>>().join(", ");
        let columns = [keys, figures].concat();
        let names: Vec<_> =
            columns.iter().map(|column| column.rsplit(' ').next().unwrap_or_default()).collect();
        let list = names.join(", ");
        let select = columns.join(", ");
        let limit = Report::MOST_ROWS + 1;
        // Only the constant text above goes into it.
        let sql = format!(
            "select json_build_array({list})::text from (select {select} from {source} group by {by} order by {by} limit {limit}) report"
        );
        let query = sqlx::query_scalar::<_, String>(AssertSqlSafe(sql))
            .bind(scope.interval.start)
            .bind(scope.interval.end)
            .bind(scope.plan)
            .bind(scope.viewer.map(|(user, _)| user))
            .bind(scope.viewer.map(|(_, plans)| plans))
            .bind(as_interval(scope.bucket))
            .bind(scope.time_zone);
        let mut arriving = query.fetch(&self.readers);
        let mut rows = Vec::new();
        let mut bytes = 0;
        while let Some(row) = arriving.try_next().await? {
            // While rows are ready, sqlx never lets another task run.
            consume_budget().await;
            bytes += row.len();
            rows.push(row);
            if rows.len() > Report::MOST_ROWS || bytes > Report::MOST_BYTES {
                return Ok(None);
            }
        }
        let columns = names.iter().map(|name| name.trim_matches('"').into()).collect();
        Ok(Some(Report { columns, rows }))
    }
}
