//! What the scheduler keeps: plain structures, each with the sums that concern it alone.
//!
//! Nothing here knows of the scheduler, and the files above know of each other only through it.

mod amounts;
mod app;
mod booking;
mod desk;
mod free_index;
mod grant;
mod host;
mod ids;
mod line;
mod mailbox;
mod tags;
mod tree;

pub use self::{
    amounts::{Columns, Parts, Size, Vector},
    app::{App, Refusal, SetAside, Timed, Want},
    booking::{Booking, Holder, JobBooking, JobProgress},
    desk::{Desk, OpenBid, Round},
    free_index::{BegunIndex, FreeIndex},
    grant::Grant,
    host::Host,
    ids::{NodeId, QueueId, UserId},
    line::{Class, Rank},
    mailbox::{Answer, DRIVER_TIMEOUT, Mailbox},
    tags::{Place, Tags},
    tree::{Load, Queue, ROOT, Tree},
};
