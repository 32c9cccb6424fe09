//! How changes become rows, and rows one statement.
//!
//! A row is a struct whose fields are named as its table's columns. The small commits that bookings
//! make and the very large ones write the same rows in the same way.

mod allocations;
pub mod cluster;
pub mod events;
pub mod reservations;
pub mod settings;
pub mod statement;

pub use self::statement::Statement;
pub(super) use self::statement::row;
