//! The lifecycle against a simulated cluster.

mod cluster;
mod faults;
mod restraint;
mod stories;
