//! The built-in scheduler's applications, nodes and queues, and who may do what with them.

mod applications;
mod nodes;
mod output;
mod queues;
mod rights;

pub use self::{
    applications::{ApplicationChange, Applications, Described},
    nodes::{NodeLoad, Nodes},
    output::Printed,
    queues::Queues,
};
