//! Tests against a real API server and real storage. There is no kubelet: the tests play the pods.
#![cfg(test)]

mod accounts;
mod bad_input;
mod budgets;
mod builtin_hooks;
mod builtin_parsers;
mod call_outs;
mod cascades;
mod chart;
mod cluster_wide;
mod code_gates;
mod commands;
mod dashboard;
mod deletion;
mod discovery;
mod failures;
mod first_scan;
mod guard_rails;
mod image_hooks;
mod integrations;
mod jobs;
mod local_run;
mod lost_writes;
mod many_scans;
mod open;
mod placement;
mod processes;
mod production;
mod reference;
mod results;
mod runners;
mod scanners;
mod schedules;
mod sidecar;
