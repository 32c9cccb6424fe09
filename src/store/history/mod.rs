//! Reading and keeping history. Nothing here is on the path of a booking.

mod events;
mod logins;
mod occurrences;
mod past;
mod prune;
mod reports;
mod usage;
pub(super) mod webhooks;

pub use self::{
    prune::Pruned,
    reports::{Report, ReportScope},
};
