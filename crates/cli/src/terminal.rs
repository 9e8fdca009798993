//! Text for a person. Names, messages and logs come from other systems, so none may act on the terminal.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};

use scanmill_findings::export::printable;

/// `text` as one line, with its control characters spelt out.
pub fn line(text: impl Display) -> String {
    printable(&text.to_string()).chain(['\n']).collect()
}

/// Writes one line to standard error. That nobody reads it is no reason to stop.
pub fn say(text: impl Display) {
    io::stderr().write_all(line(text).as_bytes()).ok();
}

pub fn wants_colour() -> bool {
    let is_refused = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty())
        || std::env::var_os("TERM").is_some_and(|name| name == "dumb");
    io::stdout().is_terminal() && !is_refused
}

pub fn width() -> Option<usize> {
    terminal_size::terminal_size_of(io::stdout()).map(|(width, _)| width.0.into())
}

/// `1 finding`, `2 findings`.
pub fn counted(count: impl Display, noun: &str) -> String {
    let count = count.to_string();
    format!("{count} {noun}{}", if count == "1" { "" } else { "s" })
}
