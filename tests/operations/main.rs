//! What an operator does to a server, by the manual. It needs `pg_dump` and `psql`.

mod backup;
mod disk;
mod soak;
#[path = "../support/mod.rs"]
mod support;
