//! Every decision, as pure functions of objects and a time.

pub mod pattern;

pub mod names;
