//! Nodes, applications and delivery.
