//! What an operator does to a server, by the manual. It needs `pg_dump`, `psql` and `pgbouncer`.

mod backup;
mod disk;
mod pooler;
mod soak;
#[path = "../support/mod.rs"]
mod support;
