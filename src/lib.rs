//! earmark books cluster capacity ahead of time, and then delivers it.

pub mod audit;
pub mod model;
pub mod plan;
#[cfg(test)]
mod testing;
