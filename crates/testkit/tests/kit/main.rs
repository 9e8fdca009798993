//! The test kit against the real programs that it starts.
#![cfg(test)]

mod janitor;
mod proxy;
mod servers;
