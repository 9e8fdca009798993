//! The lifecycle against a simulated cluster.

mod cluster;
mod faults;
mod fleet;
mod restraint;
mod runners;
mod stories;
