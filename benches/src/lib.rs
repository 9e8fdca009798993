//! Generated input for the benchmarks and for whole-process measurements.

pub mod reports;
