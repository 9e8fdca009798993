//! Tests with real pods. They share one cluster, and each works in a namespace of its own.
#![cfg(test)]

mod cluster;
mod commands;
mod discovery;
mod helm;
mod monitoring;
mod open_findings;
mod pipeline;
mod private_ca;
mod rig;
mod runners;
mod scanners;
mod sidecar;
