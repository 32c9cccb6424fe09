//! The built program, as its users meet it. Each test has a server and a database of its own.

mod access;
mod booking;
mod builtin;
mod calendar_rules;
mod changes;
mod cli;
mod cluster;
#[path = "../conformance/mod.rs"]
mod conformance;
#[cfg(not(feature = "testcontainers"))]
mod embedded;
#[cfg(not(feature = "testcontainers"))]
mod failover;
mod field_reports;
mod history;
mod large_series;
mod limits;
mod manual;
mod planner;
mod plans;
mod protocol;
mod proxy;
mod queues;
mod roles;
mod sizes;
mod store;
#[cfg(not(feature = "testcontainers"))]
mod storm;
mod strangers;
#[path = "../support/mod.rs"]
mod support;
mod surroundings;
mod tls;
mod tokens;
#[cfg(not(feature = "testcontainers"))]
mod upgrade;
mod web;
mod webhooks;
mod yarn;
mod zones;
