//! Every decision, as pure functions of objects and a time.

pub mod cascade;
pub mod expression;
pub mod fault;
pub mod names;
pub mod owner;
pub mod pattern;
pub mod schedule;
pub mod template;
