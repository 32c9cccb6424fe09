//! Documents as people and their programs write them. The server and the command line share this,
//! so that they take the same ones.

pub mod json;
mod numbers;
mod text;

pub use self::{
    numbers::{AnyNumbers, whole_number},
    text::decoded,
};
