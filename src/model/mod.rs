//! Plain values, checked once when they are made. Nothing here reads a clock, and the only I/O is
//! looking up a time zone.
//!
//! The checks cover whatever PostgreSQL would refuse, so that no single row can fail a batch.
//!
//! The API's documents are in `wire`. Where a struct here derives serde's traits, that is the form
//! in which it is stored, or hashed for an idempotency key, and later versions must keep it.

mod access;
mod calendar_rule;
mod change;
mod clocks;
pub mod cluster;
mod configuration;
mod digest;
mod event_kind;
mod exceptions;
mod history;
mod id_map;
mod invalid;
mod length;
mod name;
mod plan;
mod policy;
mod quantity;
mod queue;
mod recurrence;
mod refusal;
mod request;
mod reservation;
mod resize;
mod resources;
mod schedule;
mod series;
mod share;
mod target;
mod text;
mod time;
mod time_limits;
mod token;
mod versions;
mod yarn;
mod zone;

pub use access::{Access, Caller, Groups, Members, Principal, Rights, Role};
pub use change::{Change, Event, Idempotency};
pub use clocks::{Clocks, Shown};
pub use configuration::Configuration;
pub(crate) use digest::sha256;
pub use event_kind::{
    ApplicationEvent, EventKind, NodeEvent, Reminder, RequestEvent, ReservationEvent, SettingEvent,
    TokenEvent, WebhookEvent,
};
pub use exceptions::{Counterparts, Replaced};
pub use history::{EventFilter, EventId, RecordedEvent, Webhook, WebhookId, WebhookKey};
pub(crate) use id_map::{IdMap, scatter};
pub use invalid::{Invalid, ParseError};
pub(crate) use length::json_length;
pub use name::{
    AccountName, GroupName, IdempotencyKey, Label, LabelName, Labels, NamespaceName, NodeName,
    PlanName, RackName, ResourceName, RuleText, Tag, UserName, has_labels,
};
pub use plan::{AtEnd, CapacityChange, NodeSettings, PlanSettings, PlanVersion};
pub use policy::Rule;
pub use quantity::{Amount, MAX_AMOUNT};
pub use queue::{
    Policy, QueuePath, QueueSettings, QueueState, Queues, is_above_maximum, part_of_cluster,
};
pub use recurrence::{Recurrence, Window};
pub use refusal::{OfferKind, Refusal, RefusalCode, Rejection, Shortfall};
pub use request::{
    Combine, IfFull, MAX_CONTAINERS, Prefer, Request, Stage, StageRequest, Stages, Terms,
};
pub use reservation::{
    Allocation, MAX_PLACEMENTS, Placement, Reservation, ReservationId, State, Status,
};
pub use resize::Resize;
pub use resources::Resources;
pub use schedule::{MAX_OCCURRENCES, Schedule};
pub use series::{Occurrence, Series};
pub use share::{Percent, Share};
pub use target::{Namespaces, Target, TargetHealth, TargetKind, Undelivered, is_system_namespace};
pub(crate) use text::words;
pub use time::{Duration, Interval, Timestamp};
pub use time_limits::TimeLimits;
pub use token::{Token, TokenHash, TokenId};
pub use versions::Versions;
pub use yarn::YarnId;
pub use zone::Zone;
