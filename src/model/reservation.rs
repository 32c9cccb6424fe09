//! An accepted promise, and where the planner put it.

use smallvec::SmallVec;

use super::{
    Duration, Interval, NodeName, Occurrence, Resources, Series, Terms, Timestamp, text::words,
};

/// A serial number. It is a string in JSON, since nobody should do sums with it.
macro_rules! id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, utoipa::ToSchema)]
        #[schema(value_type = String, example = "42")]
        pub struct $name(pub i64);

        impl std::str::FromStr for $name {
            type Err = $crate::model::ParseError;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                text.parse().map(Self).map_err(|_| Self::Err::new(text, "is not an id"))
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.0.fmt(f)
            }
        }

        $crate::model::text::serde_as_text!($name, "an id in quotes");
    };
}

pub(super) use id;

id!(
    /// The id of a reservation. Later ones have larger ids.
    ReservationId
);

words! {
    /// A reservation is `active` from the start of its first gang to the end of its last, and so
    /// is a series between its occurrences.
    State {
        Waiting = "waiting",
        Scheduled = "scheduled",
        Active = "active",
        Ended = "ended",
        Cancelled = "cancelled",
    }
}

/// What has been decided about a reservation. Its [`State`] also depends on the time.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Status {
    /// It is on the waitlist, and has had no allocation so far.
    Waiting,
    /// It has its allocation, and holds room for it.
    Granted,
    /// Its capacity is gone. It holds no room, but gets its allocation back if room returns. For a
    /// series: that was so of some occurrence when this version was made.
    AtRisk,
    /// It was cancelled, or its time ran out, before it ever had an allocation.
    Withdrawn,
    Cancelled,
    /// It was cancelled by handing back the last of it while that ran.
    Released,
}

impl Status {
    /// For one that has an allocation and is not cancelled.
    pub fn placed(is_at_risk: bool) -> Self {
        if is_at_risk { Self::AtRisk } else { Self::Granted }
    }

    pub fn is_at_risk(self) -> bool {
        self == Self::AtRisk
    }

    /// In any of the three ways.
    pub fn is_cancelled(self) -> bool {
        matches!(self, Self::Withdrawn | Self::Cancelled | Self::Released)
    }

    /// Whether it has ever had an allocation.
    pub fn was_placed(self) -> bool {
        !matches!(self, Self::Waiting | Self::Withdrawn)
    }
}

/// Containers of one stage that run at the same time, on the same node.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Placement {
    /// The stage's position in the request, from 0.
    pub stage: u16,
    pub start: Timestamp,
    pub end: Timestamp,
    pub containers: u32,
    /// Only where the plan has nodes.
    pub node: Option<NodeName>,
    /// Only on what was delivered before the stage was resized: the size of a container then.
    pub resources: Option<Box<Resources>>,
}

impl Placement {
    pub fn interval(&self) -> Interval {
        Interval::new(self.start, self.end)
    }

    pub fn is_running(&self, now: Timestamp) -> bool {
        self.start < now && now < self.end
    }

    /// The size of one container.
    pub fn size<'a>(&'a self, terms: &'a Terms) -> &'a Resources {
        self.resources.as_deref().unwrap_or(&terms.stages[usize::from(self.stage)].resources)
    }

    /// From the first start to the last end, unless there are no placements.
    pub fn span(placements: &[Self]) -> Option<Interval> {
        placements.iter().map(Self::interval).reduce(Interval::hull)
    }
}

/// The most that one reservation may have within a plan's horizon.
pub const MAX_PLACEMENTS: usize = 500_000;

pub type Allocation = SmallVec<[Placement; 1]>;

/// One version of a reservation.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Reservation {
    pub id: ReservationId,
    pub version: u32,
    pub terms: Terms,
    /// In order of start. Cancelling cuts it down to what had been delivered. For a series it is
    /// only the pattern: see [`Self::occurrences`].
    pub allocation: Allocation,
    pub series: Option<Box<Series>>,
    /// What all occurrences span. If it was cancelled before its start, what they would have, and
    /// if it has no allocation yet, its window.
    pub span: Interval,
    pub status: Status,
    /// Why this version differs from the last, if not by the owner's wish.
    pub reason: Option<Box<str>>,
    pub accepted_at: Timestamp,
    pub updated_at: Timestamp,
}

impl Reservation {
    /// A new one, so far with no allocation.
    #[inline]
    pub fn asked(id: ReservationId, terms: Terms, now: Timestamp) -> Self {
        Self {
            id,
            version: 1,
            span: terms.window(),
            terms,
            allocation: Allocation::new(),
            series: None,
            status: Status::Waiting,
            reason: None,
            accepted_at: now,
            updated_at: now,
        }
    }

    pub fn state(&self, now: Timestamp) -> State {
        match self.status {
            Status::Withdrawn | Status::Cancelled | Status::Released => State::Cancelled,
            Status::Waiting => State::Waiting,
            Status::Granted | Status::AtRisk if now < self.span.start => State::Scheduled,
            Status::Granted | Status::AtRisk if now < self.span.end => State::Active,
            Status::Granted | Status::AtRisk => State::Ended,
        }
    }

    /// When it ceases to be live, unless it gets a new version.
    pub fn live_until(&self) -> Timestamp {
        match self.status {
            Status::Waiting => Timestamp::MAX,
            Status::Granted | Status::AtRisk => self.span.end,
            Status::Withdrawn | Status::Cancelled | Status::Released => Timestamp::MIN,
        }
    }

    /// Whether it is running, still to come or waiting.
    pub fn is_live(&self, now: Timestamp) -> bool {
        now < self.live_until()
    }

    /// The placements that hold room at some time in the interval, which a target must deliver.
    pub fn owed_during(&self, interval: Interval) -> impl Iterator<Item = Placement> {
        let held = self.occurrences(interval).filter(|one| !one.at_risk);
        held.flat_map(|one| one.allocation).filter(move |piece| piece.interval().overlaps(interval))
    }

    /// What it is owed at an instant.
    pub fn entitlement(&self, at: Timestamp) -> Resources {
        let mut owed = Resources::default();
        for placement in self.owed_during(Interval::starting(at, Duration::TICK)) {
            owed.add_times(placement.size(&self.terms), placement.containers.into());
        }
        owed
    }

    /// In words, if what it should have at this instant is at risk.
    pub fn risk(&self, at: Timestamp) -> Option<String> {
        let mut running = self.occurrences(Interval::starting(at, Duration::TICK));
        let reason = self.reason.as_deref().unwrap_or("the plan has no room for it");
        running.any(|one| one.at_risk).then(|| format!("it is at risk: {reason}"))
    }

    /// The version after this one, so far with nothing else changed.
    pub fn next_version(&self, now: Timestamp) -> Self {
        Self { version: self.version + 1, reason: None, updated_at: now, ..self.clone() }
    }

    /// The version after this one, with only what has been delivered.
    pub fn cancelled(&self, now: Timestamp) -> Self {
        let status = if self.status.was_placed() { Status::Cancelled } else { Status::Withdrawn };
        let next = Self { status, ..self.next_version(now) };
        if self.series.is_some() {
            let end = if self.span.start < now {
                now
            } else {
                self.by_pattern(self.span.start).span().end
            };
            return Self { span: self.span.until(end), ..next };
        }
        let whole = Occurrence { key: now, allocation: self.allocation.clone(), at_risk: false };
        next.with_allocation(whole.until(now).allocation)
    }

    /// The same with another allocation.
    pub fn with_allocation(self, allocation: Allocation) -> Self {
        Self { span: Placement::span(&allocation).unwrap_or(self.span), allocation, ..self }
    }
}
