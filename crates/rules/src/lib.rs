//! The small languages that users write: CEL expressions, Mustache templates, patterns over findings,
//! cron schedules and `$(VAR)`.
//!
//! This crate says what such a text means, or what is wrong with it and where. What follows from the answer
//! is for `plan` to decide. Nothing here reads a clock, a file or a socket.

pub mod cron;
pub mod expression;
pub mod fault;
pub mod pattern;
pub mod template;
pub mod variables;
