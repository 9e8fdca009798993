//! The scanmill command.

fn main() {}
