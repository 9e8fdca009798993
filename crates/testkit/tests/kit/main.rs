//! The test kit against the real programs that it starts.
#![cfg(test)]

mod proxy;
mod servers;
