//! Every decision, as pure functions of objects and a time.
//!
//! Nothing here reads a clock, a file or a socket. The operator and the cluster-free `scanmill run`
//! both carry out what this crate decides.

pub mod admission;
pub mod cascade;
pub mod catalog;
pub mod counts;
pub mod discovery;
pub mod exception;
pub mod finalizer;
pub mod home;
pub mod job;
pub mod lifecycle;
pub mod links;
mod matcher;
pub mod names;
pub mod notice;
pub mod owner;
pub mod patch;
pub mod pool;
pub mod runner;
pub mod schedule;
pub mod series;
mod time;
mod toleration;
pub mod workload;
