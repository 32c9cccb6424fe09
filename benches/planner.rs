//! How the cost of planning grows with the plan.

fn main() {}
