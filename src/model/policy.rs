//! The rules by which a plan is shared.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Duration, GroupName, Invalid, Resources, Share, UserName};

/// A limit on what may be booked. It binds each user alone, unless it names a user or a group.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    /// Binds this user only.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user: Option<UserName>,
    /// Binds the members of this group together.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<GroupName>,
    /// The most at any instant.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub peak: Option<Share>,
    /// The most on average, over every stretch of time as long as `window`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub average: Option<Share>,
    /// What `average` is taken over. Default: 24 hours.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub window: Option<Duration>,
    /// The rule binds only time that lies further ahead than this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub beyond: Option<Duration>,
}

impl Rule {
    pub fn window(&self) -> Duration {
        self.window.unwrap_or(Duration::DAY)
    }

    pub(super) fn check(&self, capacity: &Resources) -> Result<(), Invalid> {
        if self.user.is_some() && self.group.is_some() {
            return Err(Invalid::new("group", "a rule names a user or a group, not both"));
        }
        if self.window == Some(Duration::ZERO) {
            return Err(Invalid::new("window", "must be longer than zero"));
        }
        for (field, share) in [("peak", &self.peak), ("average", &self.average)] {
            if let Some(Share::Amounts(amounts)) = share {
                super::plan::check_known(field, amounts, capacity)?;
            }
        }
        Ok(())
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.user, &self.group) {
            (Some(user), _) => write!(f, "{user} may book")?,
            (_, Some(group)) => write!(f, "group {group} may book")?,
            _ => f.write_str("each user may book")?,
        }
        let peak = self.peak.iter().map(|peak| format!("{peak} at once"));
        let average =
            self.average.iter().map(|most| format!("{most} on average over {}", self.window()));
        match peak.chain(average).collect::<Vec<_>>().join(" and ").as_str() {
            "" => f.write_str(" anything")?,
            limits => write!(f, " {limits}")?,
        }
        self.beyond.map_or(Ok(()), |lead| write!(f, ", more than {lead} ahead"))
    }
}
