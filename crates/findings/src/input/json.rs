//! Streaming JSON: punctuation is read here, and serde reads each record straight from the window,
//! borrowing its strings.

use std::io::{Read, Write};

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::window::Window;
use super::{MAX_DEPTH, too_deep, truncated};
use crate::error::Result;
use crate::{Error, Position};

/// Nuclei keeps 1 MiB of a response, and a binary one is six times as long once escaped.
pub(super) const MAX_RECORD_BYTES: usize = 8 << 20;
/// A value takes far more room in memory than `0,` does in a file, so their number has a limit too.
const MAX_RECORD_VALUES: usize = 50_000;
/// Records up to this size cannot take much memory, and are read in one pass.
const SMALL_RECORD_BYTES: usize = 64 << 10;

pub(crate) struct Json<R> {
    window: Window<R>,
}

impl<R: Read> Json<R> {
    pub fn new(input: R) -> Self {
        Self::starting_at(Position::START, input)
    }

    pub(super) fn starting_at(position: Position, input: R) -> Self {
        Self { window: Window::new(input, position) }
    }

    pub fn locate(&self, error: Error) -> Error {
        error.at(|| self.window.position())
    }

    /// The first byte of the next token.
    pub fn peek(&mut self) -> Result<Option<u8>> {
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

    /// Steps into an object or past a comma, and reads the key that follows, if one does.
    pub(super) fn next_key(&mut self, is_first: bool) -> Result<Option<String>> {
        if is_first {
            self.expect(b'{', "a JSON object")?;
        }
        if self.eat(b'}')? {
            return Ok(None);
        }
        if !is_first {
            self.expect(b',', "`,` or `}`")?;
        }
        let key = self.record()?;
        self.expect(b':', "`:`")?;
        Ok(Some(key))
    }

    /// Copies the next value, of any size, and says where it began. Only strings and brackets are
    /// followed: whoever uses the copy checks the rest.
    pub(super) fn copy_value(&mut self, copy: &mut impl Write) -> Result<Position> {
        let first = self.peek()?;
        let start = self.window.position();
        if !matches!(first, Some(b'[' | b'{' | b'"')) {
            copy.write_all(self.record::<&RawValue>()?.get().as_bytes())?;
            return Ok(start);
        }
        let mut nesting = Nesting::default();
        loop {
            self.window.look_ahead(1)?;
            let rest = self.window.rest();
            if rest.is_empty() {
                return Err(truncated());
            }
            let stop = rest.iter().position(|&byte| !nesting.follow(byte) || nesting.depth > MAX_DEPTH);
            let length = stop.map_or(rest.len(), |last| last + 1);
            copy.write_all(&rest[..length])?;
            self.window.advance(length);
            if stop.is_some() {
                return if nesting.depth == 0 { Ok(start) } else { Err(too_deep()) };
            }
        }
    }

    /// Reads the next value whole.
    pub fn record<'a, T: Deserialize<'a>>(&'a mut self) -> Result<T> {
        self.peek()?;
        self.window.look_ahead(MAX_RECORD_BYTES + 1)?;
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
    let length = match read_within::<IgnoredAny>(text, MAX_RECORD_BYTES)? {
        Some((_, length)) => length,
        None if text.len() <= MAX_RECORD_BYTES => return Err((truncated(), text.len())),
        None => text.len(),
    };
    check_size(&text.as_bytes()[..length], "record").map_err(|error| (error, 0))?;
    read_within(text, MAX_RECORD_BYTES)?.ok_or_else(|| (truncated(), length))
}

/// Refuses JSON that is past the limits of a record.
pub(crate) fn check_size(json: &[u8], what: &str) -> Result {
    if json.len() > MAX_RECORD_BYTES {
        return Err(Error::invalid(format_args!("a {what} is larger than {} MiB", MAX_RECORD_BYTES >> 20)));
    }
    if json.len() > SMALL_RECORD_BYTES && count_values(json) > MAX_RECORD_VALUES {
        return Err(Error::invalid(format_args!("a {what} has more than {MAX_RECORD_VALUES} values")));
    }
    Ok(())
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
pub(crate) fn describe(error: &serde_json::Error) -> Error {
    let message = error.to_string();
    let message = message.rsplit_once(" at line ").map_or(message.as_str(), |(cause, _)| cause);
    match (message.split_once(" \""), message.rsplit_once('"')) {
        (Some((before, _)), Some((_, after))) => Error::invalid(format_args!("{before}{after}")),
        _ => Error::invalid(message),
    }
}

/// About how many values `json` holds. Arrays and objects allocate, so each counts as three.
fn count_values(json: &[u8]) -> usize {
    let mut nesting = Nesting::default();
    let weigh = |&byte: &u8| match (nesting.follow(byte) && !nesting.in_string, byte) {
        (true, b',') => 1,
        (true, b'[' | b'{') => 3,
        _ => 0,
    };
    json.iter().map(weigh).sum()
}

#[derive(Default)]
struct Nesting {
    depth: usize,
    in_string: bool,
    is_escaped: bool,
}

impl Nesting {
    /// Takes one byte, and says whether a string or a bracket is still open.
    #[inline]
    fn follow(&mut self, byte: u8) -> bool {
        match byte {
            _ if self.is_escaped => self.is_escaped = false,
            b'\\' => self.is_escaped = self.in_string,
            b'"' => self.in_string = !self.in_string,
            b'[' | b'{' if !self.in_string => self.depth += 1,
            b']' | b'}' if !self.in_string => self.depth = self.depth.saturating_sub(1),
            _ => {}
        }
        self.in_string || self.depth > 0
    }
}
