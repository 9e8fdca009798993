//! The `scanmill` command: the operator and its store, and the tools that people use with them.

mod commands;
mod exit;
mod family;
mod local;
mod logging;
mod manifest;
mod progress;
mod report;
mod terminal;

use std::process::ExitCode;

use clap::Parser;

fn main() -> ExitCode {
    commands::Command::parse().run().unwrap_or_else(|error| exit::Exit::after(&error)).into()
}
