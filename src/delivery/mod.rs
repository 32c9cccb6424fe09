//! The one place that knows what plans owe, and how that is delivered.
//!
//! A target only observes and acts. It is handed a [`Snapshot`] of what is owed, describes each
//! node as a [`Balance`] with its [`Occupant`]s, and asks:
//!
//! | Question | Answer |
//! |---|---|
//! | Which plan has which nodes? | [`Dealer`] |
//! | Which nodes does a booking take in the end? | [`seat`], given the [`Workload`] |
//! | How long would unbooked work last on a node? | [`Outlook`] |
//! | What is owed on which node, and when? | [`Slot`], and [`Withdrawal`] for maintenance |
//! | What is kept free, lent or called back? | [`Claim`], [`Balance::lendable`] |
//! | Who must leave, and by when? | [`Balance::departures`], with a [`Choice`] of victims |
//! | What was delivered, and is a slot idle? | [`Usage`], [`History`] |
//!
//! The rules are for one node or one slot, so a target may ask about all or only about what has
//! changed. They keep no record of what was done, so a restart is an ordinary pass.

mod amounts;
mod awaited;
mod balance;
mod claim;
mod dealing;
mod departures;
mod history;
mod losses;
mod maintenance;
mod outlook;
mod seating;
mod slot;
mod snapshot;
#[cfg(test)]
mod tests;
mod totals;
mod usage;
mod victims;
mod workload;

pub use self::{
    amounts::Amounts,
    awaited::Awaited,
    balance::Balance,
    claim::Claim,
    dealing::{Dealer, Inventory, Plans, next_deal, weighs_bookings},
    departures::Departure,
    history::{Entries, History, Sighting},
    losses::work_lost,
    maintenance::{Outage, Withdrawal},
    outlook::Outlook,
    seating::{displaces_borrowers, seat, seat_outcome},
    slot::{Berth, Slot},
    snapshot::{Owed, QueuesAndGroups, Snapshot},
    usage::{Findings, Reading, Record, Usage},
    victims::{Choice, Occupant, Standing},
    workload::{NodeWork, Stake, Work, Workload},
};
