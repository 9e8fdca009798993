//! Streaming JSON. A parser walks the outer arrays and objects here, and has serde read each record
//! inside them straight from the window, borrowing its strings.

use std::io::Read;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::truncated;
use super::window::Window;
use crate::error::Result;
use crate::{Error, Position};

pub(crate) const MAX_RECORD_BYTES: usize = 4 << 20;
/// A value takes far more room in memory than `0,` does in a file, so their number has a limit too.
const MAX_RECORD_VALUES: usize = 50_000;
/// Records up to this size cannot pass that limit, and are read in one pass.
const SMALL_RECORD_BYTES: usize = 64 << 10;

pub(crate) struct Json<R> {
    window: Window<R>,
}

impl<R: Read> Json<R> {
    pub fn new(input: R) -> Self {
        Self { window: Window::new(input, Position::START) }
    }

    pub fn locate(&self, error: Error) -> Error {
        error.at(|| self.window.position())
    }

    /// The first byte of the next token.
    fn peek(&mut self) -> Result<Option<u8>> {
        loop {
            self.window.look_ahead(1)?;
            let rest = self.window.rest();
            let token = rest.trim_ascii_start();
            let (first, blanks) = (token.first().copied(), rest.len() - token.len());
            self.window.advance(blanks);
            if first.is_some() || blanks == 0 {
                return Ok(first);
            }
        }
    }

    fn eat(&mut self, token: u8) -> Result<bool> {
        let is_next = self.peek()?.ok_or_else(truncated)? == token;
        self.window.advance(usize::from(is_next));
        Ok(is_next)
    }

    fn expect(&mut self, token: u8, what: &str) -> Result {
        if self.eat(token)? { Ok(()) } else { Err(Error::invalid(format_args!("expected {what}"))) }
    }

    /// Steps into an array or past a comma, and says whether an item follows.
    pub fn next_item(&mut self, is_first: bool) -> Result<bool> {
        if is_first {
            self.expect(b'[', "a JSON array")?;
        }
        if self.eat(b']')? {
            return Ok(false);
        }
        if !is_first {
            self.expect(b',', "`,` or `]`")?;
        }
        Ok(true)
    }

    /// Reads the next value whole.
    pub fn record<'a, T: Deserialize<'a>>(&'a mut self) -> Result<T> {
        self.peek()?;
        self.window.look_ahead(MAX_RECORD_BYTES)?;
        self.window.take(|text| match read_record(text) {
            Ok((record, length)) => (Ok(record), length),
            Err((error, offset)) => (Err(error), offset),
        })
    }

    pub fn end(&mut self) -> Result {
        self.peek()?.map_or(Ok(()), |_| Err(Error::invalid("more text follows the end of the JSON")))
    }
}

/// A value and its length, or an error and its offset.
type Measured<T> = Result<(T, usize), (Error, usize)>;

fn read_record<'a, T: Deserialize<'a>>(text: &'a str) -> Measured<T> {
    if let Some(record) = read_within(text, SMALL_RECORD_BYTES)? {
        return Ok(record);
    }
    let Some((IgnoredAny, length)) = read_within(text, MAX_RECORD_BYTES)? else {
        return Err(if text.len() < MAX_RECORD_BYTES {
            (truncated(), text.len())
        } else {
            (Error::invalid(format_args!("a record is larger than {} MiB", MAX_RECORD_BYTES >> 20)), 0)
        });
    };
    if count_values(&text[..length]) > MAX_RECORD_VALUES {
        return Err((Error::invalid(format_args!("a record has more than {MAX_RECORD_VALUES} values")), 0));
    }
    read_within(text, MAX_RECORD_BYTES)?.ok_or_else(|| (truncated(), length))
}

/// Reads the value that starts `text`, or gives `None` if it does not end within `limit` bytes.
fn read_within<'a, T: Deserialize<'a>>(
    text: &'a str,
    limit: usize,
) -> Result<Option<(T, usize)>, (Error, usize)> {
    let text = &text[..text.floor_char_boundary(limit)];
    let mut values = serde_json::Deserializer::from_str(text).into_iter();
    match values.next() {
        Some(Ok(value)) => Ok(Some((value, values.byte_offset()))),
        Some(Err(error)) if !error.is_eof() => {
            let lines_before = text.split_inclusive('\n').take(error.line().saturating_sub(1));
            let offset = lines_before.map(str::len).sum::<usize>() + error.column().saturating_sub(1);
            Err((describe(&error), offset.min(text.len())))
        }
        _ => Ok(None),
    }
}

/// serde's message, without its position in the record and without the string it may quote, which
/// could be a secret that the scanner found.
fn describe(error: &serde_json::Error) -> Error {
    let message = error.to_string();
    let message = message.rsplit_once(" at line ").map_or(message.as_str(), |(cause, _)| cause);
    match (message.split_once(" \""), message.rsplit_once('"')) {
        (Some((before, _)), Some((_, after))) => Error::invalid(format_args!("{before}{after}")),
        _ => Error::invalid(message),
    }
}

/// About how many values well-formed `json` holds: each follows a bracket or a comma.
fn count_values(json: &str) -> usize {
    let (mut count, mut in_string) = (0, false);
    let mut bytes = json.bytes();
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => drop(bytes.next()),
            b'"' => in_string = !in_string,
            b',' | b'[' | b'{' if !in_string => count += 1,
            _ => {}
        }
    }
    count
}
