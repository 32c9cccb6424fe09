//! Events and reports, limited to what the caller may see.

use std::{sync::Arc, time::Duration as Wait};

use super::{Error, Result, state::Term};
use crate::{
    model::{
        Caller, Duration, EventFilter, EventId, Interval, Invalid, PlanName, RecordedEvent,
        Timestamp, Zone,
    },
    store::{Report, ReportScope},
    wire::{ReportName, ReportQuery},
};

const WEEK: Duration = Duration::DAY.times(7);
const MOST_BUCKETS: i64 = 10_000;
/// How often series are written out further as their horizons move on.
const EXPANSION_PAUSE: Wait = Wait::from_secs(3600);

pub struct History {
    pub(super) term: Arc<Term>,
}

impl History {
    pub fn last_event(&self) -> EventId {
        *self.term.last_event.borrow()
    }

    /// Also returns the event after which to go on, which passes over those that were left out.
    pub async fn events(
        &self,
        caller: &Caller,
        filter: &EventFilter,
        after: EventId,
        limit: u32,
    ) -> Result<(Vec<RecordedEvent>, EventId)> {
        let shown = self.term.catalog.now().shown_plans(caller);
        let last = self.last_event();
        let viewer = (!caller.is_admin()).then_some((&caller.user, &shown[..]));
        let events = self.term.store.events(filter, viewer, (after, last), limit).await?;
        let reached = match events.last() {
            Some(event) if events.len() == limit as usize => event.id,
            _ => last.max(after),
        };
        Ok((events, reached))
    }

    /// Waits a while for a later event. It fails once the server is stopping.
    pub async fn wait_for_event(&self, after: EventId) -> Result<()> {
        let mut last = self.term.last_event.subscribe();
        let later = async { last.wait_for(|last| *last > after).await.is_ok() };
        self.term.wait_for(later, self.term.deadline(Duration::SECOND.times(10))).await;
        if self.term.is_stopping() {
            return Err(Error::unavailable("the server is stopping"));
        }
        Ok(())
    }

    pub async fn report(
        &self,
        caller: &Caller,
        name: ReportName,
        query: &ReportQuery,
    ) -> Result<Report> {
        let catalog = self.term.catalog.now();
        let interval = interval_of(query, self.term.now());
        let bucket = query.bucket.unwrap_or(Duration::DAY);
        let time_zone = query.time_zone.as_ref().map_or("UTC", |zone| zone.as_str());
        let is_load = name == ReportName::Load;
        let mut plan = query.plan.clone();
        let wrong = |field, detail: &str| Err(Invalid::new(field, detail).into());
        if interval.is_empty() {
            return wrong("to", "must be after `from`");
        }
        if is_load && interval.length().millis() > bucket.millis().saturating_mul(MOST_BUCKETS) {
            return wrong("bucket", &format!("a report may have at most {MOST_BUCKETS} buckets"));
        }
        if time_zone.parse::<Zone>().is_err() {
            return wrong("time_zone", "is not a zone such as Europe/Berlin");
        }
        if name == ReportName::Waiting && plan.is_some() {
            return wrong("plan", "this report is by queue, and takes no plan");
        }
        if is_load {
            catalog.plan_for(caller, plan.get_or_insert_with(PlanName::default))?;
        }
        let shown = catalog.shown_plans(caller);
        let viewer = (!caller.is_admin()).then_some((&caller.user, &shown[..]));
        write_out_series(&self.term).await?;
        let scope = ReportScope { interval, plan: plan.as_ref(), viewer, bucket, time_zone };
        self.term.store.report(name, &scope).await?.ok_or_else(|| {
            let most = format!("{} rows or {} MiB", Report::MOST_ROWS, Report::MOST_BYTES >> 20);
            Invalid::new("to", format!("the report has over {most}; ask for less time")).into()
        })
    }
}

/// A week, unless it is given: the last one, or that from a start in the future.
fn interval_of(query: &ReportQuery, now: Timestamp) -> Interval {
    let to = match (query.from, query.to) {
        (_, Some(to)) => to,
        (Some(from), None) if from >= now => from + WEEK,
        _ => now,
    };
    Interval::new(query.from.unwrap_or(to - WEEK), to)
}

async fn write_out_series(term: &Term) -> Result<()> {
    let _alone = term.writing_series.lock().await;
    Ok(term.fenced.write_out_series(term.now()).await?)
}

pub async fn keep_series_written_out(term: Arc<Term>) -> anyhow::Result<()> {
    loop {
        write_out_series(&term).await?;
        let _ = tokio::time::timeout(EXPANSION_PAUSE, term.series_changed.notified()).await;
    }
}
