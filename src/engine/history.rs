//! Events and reports, limited to what the caller may see.

use std::time::Duration as Wait;

use super::{Engine, Error, Result, term::Term};
use crate::{
    model::{
        Caller, Duration, EventFilter, EventId, Interval, Invalid, PlanName, RecordedEvent,
        ReportName, ReportQuery,
    },
    store::{Report, ReportScope},
};

const WEEK: Duration = Duration::DAY.times(7);
const MOST_BUCKETS: i64 = 10_000;
/// How often series are written out further as their horizons move on.
const EXPANSION_PAUSE: Wait = Wait::from_secs(3600);

impl Engine {
    /// The plans in which the caller may see everyone's reservations.
    pub(super) fn shown_plans(&self, caller: &Caller) -> Result<Vec<PlanName>> {
        let term = self.term()?;
        let directory = term.directory();
        Ok(directory.plans.keys().filter(|plan| directory.shows(plan, caller)).cloned().collect())
    }

    pub fn last_event(&self) -> Result<EventId> {
        Ok(*self.term()?.last_event.borrow())
    }

    /// Also returns the event after which to go on, which passes over those that were left out.
    pub async fn events(
        &self,
        caller: &Caller,
        filter: &EventFilter,
        after: EventId,
        limit: u32,
    ) -> Result<(Vec<RecordedEvent>, EventId)> {
        let (shown, last) = (self.shown_plans(caller)?, self.last_event()?);
        let viewer = (!caller.is_admin()).then_some((&caller.user, &shown[..]));
        let events = self.store().events(filter, viewer, (after, last), limit).await?;
        let reached = events
            .last()
            .filter(|_| events.len() == limit as usize)
            .map_or(last.max(after), |event| event.id);
        Ok((events, reached))
    }

    /// Waits a while for a later event. It fails once the server is stopping.
    pub async fn wait_for_event(&self, after: EventId) -> Result<()> {
        let mut last = self.term()?.last_event.subscribe();
        self.wait_for(
            async { last.wait_for(|last| *last > after).await.is_ok() },
            self.deadline(Duration::SECOND.times(10)),
        )
        .await;
        if *self.0.is_stopping.borrow() {
            Err(Error::Unavailable("the server is stopping"))
        } else {
            Ok(())
        }
    }

    pub async fn report(
        &self,
        caller: &Caller,
        name: ReportName,
        query: &ReportQuery,
    ) -> Result<Report> {
        let now = self.now();
        let to = query
            .to
            .unwrap_or(query.from.filter(|from| *from >= now).map_or(now, |from| from + WEEK));
        let (interval, bucket) = (
            Interval::new(query.from.unwrap_or(to - WEEK), to),
            query.bucket.unwrap_or(Duration::DAY),
        );
        let plan = query.plan.clone().or((name == ReportName::Load).then(PlanName::default));
        let time_zone = query.time_zone.as_ref().map_or("UTC", |zone| zone.as_str());
        if interval.is_empty() {
            return Err(Invalid::new("to", "must be after `from`").into());
        } else if name == ReportName::Load
            && interval.length().millis() > bucket.millis().saturating_mul(MOST_BUCKETS)
        {
            return Err(Invalid::new(
                "bucket",
                format!("a report may have at most {MOST_BUCKETS} buckets"),
            )
            .into());
        } else if time_zone.parse::<crate::model::Zone>().is_err() {
            return Err(Invalid::new("time_zone", "is not a zone such as Europe/Berlin").into());
        } else if name == ReportName::Waiting && plan.is_some() {
            return Err(Invalid::new("plan", "this report is by queue, and takes no plan").into());
        } else if let Some(plan) = plan.as_ref().filter(|_| name == ReportName::Load) {
            self.plan_settings(caller, plan)?;
        }
        let shown = self.shown_plans(caller)?;
        let viewer = (!caller.is_admin()).then_some((&caller.user, &shown[..]));
        self.term()?.write_out_series(self).await?;
        let scope = ReportScope { interval, plan: plan.as_ref(), viewer, bucket, time_zone };
        self.store().report(name, &scope).await?.ok_or_else(|| {
            let most = format!("{} rows or {} MiB", Report::MOST_ROWS, Report::MOST_BYTES >> 20);
            Invalid::new("to", format!("the report has over {most}; ask for less time")).into()
        })
    }
}

impl Term {
    async fn write_out_series(&self, engine: &Engine) -> Result<()> {
        let _turn = self.writing_series.lock().await;
        Ok(self.fenced.write_out_series(engine.now()).await?)
    }

    pub async fn keep_series_written_out(&self, engine: &Engine) {
        loop {
            let pause = if self.write_out_series(engine).await.is_ok() {
                EXPANSION_PAUSE
            } else {
                Wait::from_secs(1)
            };
            let _ = tokio::time::timeout(pause, self.series_changed.notified()).await;
        }
    }
}
