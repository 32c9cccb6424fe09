//! Runs what decides, and makes its decisions durable. It knows nothing of what they are about.
//!
//! Each piece of state has an [`Owner`], which runs commands on it one by one. It decides, changes
//! its memory and moves on, while the reply waits for the [`Committer`]. Memory is never rolled
//! back: an owner whose command panics, or whose changes the database refuses, is loaded again,
//! and no other owner notices. Only when the database or the lease is lost does the whole term of
//! the [`Lead`] end.

mod chore;
mod clock;
mod committer;
mod lead;
mod line;
mod locks;
mod owner;
mod steward;
mod tasks;
mod threads;
mod work;

pub use self::{
    chore::Chore,
    clock::Clock,
    committer::{Committer, Listener},
    lead::{Failure, Lead, NotLeading, Running},
    locks::{Lock, Locks},
    owner::{Owner, Pause, Phase},
    steward::{State, Steward},
    tasks::Tasks,
    threads::{at_leisure, discard, off_thread},
    work::{Turn, Unanswered},
};
