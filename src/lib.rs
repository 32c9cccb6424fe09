//! earmark books cluster capacity ahead of time, and then delivers it.
//!
//! Programs that call a server need only [`client`], [`model`] and [`wire`].

mod allowance;
pub mod api;
pub mod audit;
pub mod cli;
pub mod client;
pub mod delivery;
mod http;
pub mod import;
mod input;
pub mod model;
pub mod plan;
pub mod replay;
mod runtime;
pub mod scheduler;
pub mod server;
pub mod service;
pub mod store;
mod targets;
#[cfg(test)]
mod testing;
mod web;
pub mod wire;
pub mod worker;
mod xml;

fn random_bytes() -> [u8; 32] {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).expect("the system gives random bytes");
    bytes
}
