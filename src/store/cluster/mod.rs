//! The scheduler's rows.

mod read;
mod write;

pub use self::{
    read::{ApplicationFilter, accounts, stored},
    write::write,
};
