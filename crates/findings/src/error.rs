//! Why a report or a findings file could not be read or written.

use std::fmt::{self, Display};
use std::io;

/// Causes end up in a Scan's status and Events, and may quote names from the report.
const MAX_CAUSE_CHARS: usize = 300;

pub(crate) type Result<T = (), E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The input is truncated, malformed, of another format or past a limit.
    #[error("{cause}{}", position.map(|position| format!(" at {position}")).unwrap_or_default())]
    Invalid { cause: String, position: Option<Position> },
    /// A setting of the parser cannot be used.
    #[error("parser setting {name}: {cause}")]
    Setting { name: &'static str, cause: String },
    /// The findings outgrew the limit given to the writer.
    #[error("the findings take more than {limit} bytes")]
    OutputTooLarge { limit: u64 },
    /// The reader or the writer failed, which says nothing about the input.
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl Error {
    /// Bad input. The reader it passes through adds the position.
    pub(crate) fn invalid(cause: impl Display) -> Self {
        let printable = |c: char| if c.is_control() { ' ' } else { c };
        let cause = cause.to_string().chars().take(MAX_CAUSE_CHARS).map(printable).collect();
        Self::Invalid { cause, position: None }
    }

    /// Sets the position, unless a more exact one is already known.
    pub(crate) fn at(mut self, here: impl FnOnce() -> Position) -> Self {
        if let Self::Invalid { position, .. } = &mut self {
            position.get_or_insert_with(here);
        }
        self
    }
}

/// A place in the input. Both count from 1, and columns count bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    pub line: usize,
    pub column: usize,
}

impl Position {
    pub(crate) const START: Self = Self { line: 1, column: 1 };

    /// Where a reader that stands here is after `text`.
    pub(crate) fn after(self, text: &[u8]) -> Self {
        match memchr::memrchr(b'\n', text) {
            Some(last) => {
                Self { line: self.line + memchr::memchr_iter(b'\n', text).count(), column: text.len() - last }
            }
            None => Self { column: self.column + text.len(), ..self },
        }
    }
}

impl Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}, column {}", self.line, self.column)
    }
}
