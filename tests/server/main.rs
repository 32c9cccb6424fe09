//! The built program, as its users meet it. Each test has a server and a database of its own.

mod access;
mod booking;
mod cli;
mod cluster;
#[cfg(not(feature = "testcontainers"))]
mod embedded;
mod field_reports;
mod history;
mod planner;
mod plans;
mod protocol;
mod queues;
mod store;
#[path = "../support/mod.rs"]
mod support;
mod web;
