//! The `scanmill` command: the operator and its store, and the tools that people use with them.

mod commands;
mod logging;

use std::process::ExitCode;

use clap::Parser;

fn main() -> ExitCode {
    commands::Command::parse().run().unwrap_or_else(|error| {
        eprintln!("scanmill: {error:#}");
        ExitCode::FAILURE
    })
}
