//! How long the applications of a queue or a plan may run.

use super::{Duration, Invalid};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct TimeLimits {
    pub default: Option<Duration>,
    pub most: Option<Duration>,
}

impl TimeLimits {
    pub fn check(self) -> Result<(), Invalid> {
        Self::check_one("default_time_limit", self.default)?;
        Self::check_one("max_time_limit", self.most)?;
        if self.most.is_some() && self.default > self.most {
            return Err(Invalid::new("default_time_limit", "must not be over `max_time_limit`"));
        }
        Ok(())
    }

    /// A shorter booking might be over before its job had heard of it.
    pub fn check_one(field: &str, limit: Option<Duration>) -> Result<(), Invalid> {
        match limit {
            Some(limit) if limit < Duration::SECOND => {
                Err(Invalid::new(field, "must be at least 1s"))
            }
            _ => Ok(()),
        }
    }

    /// The nearer default counts, and the shorter maximum.
    pub fn within(self, outer: Self) -> Self {
        let most = self.most.into_iter().chain(outer.most).min();
        Self { default: self.default.or(outer.default), most }
    }

    /// The limit of an application that states none.
    pub fn unstated(self) -> Option<Duration> {
        self.default.into_iter().chain(self.most).min()
    }
}
