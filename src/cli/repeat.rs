//! The flags that make a request recur.

use anyhow::Result;

use super::{
    error::Usage,
    when::{Clock, When},
};
use crate::model::{Duration, Recurrence, RuleText, Timestamp, Zone};

#[derive(Debug, Default, PartialEq, clap::Args)]
pub struct Repeat {
    /// Repeat with this exact period, such as 6h
    #[arg(long, value_name = "DURATION", conflicts_with = "rule")]
    every: Option<Duration>,
    /// Repeat by an iCalendar rule, such as "FREQ=WEEKLY;BYDAY=MO,WE"
    #[arg(long)]
    rule: Option<RuleText>,
    /// The zone whose clocks the rule and this command's times follow [default: yours]
    #[arg(long, value_name = "ZONE")]
    pub time_zone: Option<Zone>,
    /// Repeat so many times in all [default: until cancelled]
    #[arg(long, value_name = "N")]
    count: Option<u32>,
    /// Repeat until then; a day counts in full
    #[arg(long, value_name = "TIME")]
    until: Option<When>,
}

impl Repeat {
    /// `start` is when the series begins, or now if it has.
    pub fn over(
        self,
        old: Option<Box<Recurrence>>,
        clock: &Clock,
        start: Timestamp,
    ) -> Result<Option<Box<Recurrence>>> {
        let has_only_zone = self == Self { time_zone: self.time_zone.clone(), ..Self::default() };
        if has_only_zone && (old.is_none() || self.time_zone.is_none()) {
            return Ok(old);
        }
        let mut new = old.unwrap_or_default();
        // A rule that was booked with no zone follows UTC, and goes on doing so.
        let needs_zone = self.time_zone.is_some() || (self.rule.is_some() && new.rule.is_none());
        // A new end replaces the old one, however either is given.
        if self.count.is_some()
            || self.until.is_some()
            || self.rule.as_ref().is_some_and(RuleText::has_end)
        {
            new.forget_end();
            new.count = self.count;
            new.until = self.until.map(|until| clock.last(&until, start)).transpose()?;
        }
        if self.every.is_some() && new.rule.as_ref().is_some_and(RuleText::has_end) {
            let advice =
                "the end of the series is part of its rule, so give --count or --until too";
            return Err(Usage(advice.into()).into());
        }
        if self.every.is_some() {
            new.every = self.every;
            new.rule = None;
            new.time_zone = None;
        } else if self.rule.is_some() {
            new.every = None;
            new.rule = self.rule;
        }
        if needs_zone {
            new.time_zone = Some(clock.zone_name()?);
        }
        Ok(Some(new))
    }
}
