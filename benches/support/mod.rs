//! What the benchmarks of the whole server share.

#![allow(dead_code, reason = "each benchmark uses a part of it")]

pub mod load;
#[path = "../../tests/support/mod.rs"]
mod tests;

pub use tests::*;
