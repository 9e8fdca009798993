//! The `scanmill` command: the operator and its store, and the tools that people use with them.

mod cluster;
mod commands;
mod downloads;
mod exit;
mod family;
mod local;
mod logging;
mod manifest;
mod marker;
mod output;
mod present;
mod progress;
mod report;
mod results;
mod terminal;
mod wait;
mod when;

use std::process::ExitCode;

use clap::Parser;

/// musl's own allocator takes one lock for all threads.
#[cfg(target_env = "musl")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    commands::Command::parse().run().unwrap_or_else(|error| exit::Exit::after(&error)).into()
}
