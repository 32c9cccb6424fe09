//! The documents of the REST API, in a file for each subject.
//!
//! Every name of a field that the API shows is spelled here, so no renaming in
//! [`model`](crate::model) can change it. The model has only what is spelled as one text or word:
//! times, names, ids, amounts and states. Where it has a struct of the same shape as a document,
//! the two convert into each other. Values are checked by the model, and not here.
//!
//! What a program builds and sends, it builds from the model's values. So a document that is made
//! to be sent on, such as the request of an [`Offer`], holds those.

mod applications;
mod calendar;
mod configuration;
mod containers;
mod convert;
mod heartbeats;
mod history;
mod lists;
mod logs;
mod nodes;
mod offers;
mod people;
mod plans;
mod problem;
mod queues;
mod reports;
mod requests;
mod reservations;
mod series;
mod targets;
mod webhooks;

pub(crate) use self::convert::Convert;
pub use self::{
    applications::*, calendar::*, configuration::*, containers::*, heartbeats::*, history::*,
    lists::*, logs::*, nodes::*, offers::*, people::*, plans::*, problem::*, queues::*, reports::*,
    requests::*, reservations::*, series::*, targets::*, webhooks::*,
};

#[cfg(test)]
mod tests;
