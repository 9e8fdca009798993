//! Tests against a real API server and real storage. There is no kubelet: the tests play the pods.
#![cfg(test)]

mod chart;
mod first_scan;
mod guard_rails;
mod processes;
mod scanners;
mod schedules;
mod production;
