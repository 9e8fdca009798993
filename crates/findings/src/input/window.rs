//! A sliding window of text over a reader, which knows where in the input it stands.

use std::borrow::Cow;
use std::cell::Cell;
use std::io::{self, Read};

use crate::Position;

const READ_BYTES: usize = 64 << 10;
const BYTE_ORDER_MARK: char = '\u{feff}';

pub(super) struct Window<R> {
    input: R,
    has_ended: bool,
    /// Bytes read but not yet decoded: between reads, the start of a split character.
    undecoded: Vec<u8>,
    text: String,
    /// An offset in `text` and its place in the input, so that no line is counted twice.
    counted: Cell<(usize, Position)>,
    cursor: usize,
}

impl<R: Read> Window<R> {
    pub fn new(input: R, origin: Position) -> Self {
        let counted = Cell::new((0, origin));
        Self { input, has_ended: false, undecoded: Vec::new(), text: String::new(), counted, cursor: 0 }
    }

    /// Makes at least `bytes` available in [`rest`](Self::rest), unless the input ends first.
    #[inline]
    pub fn look_ahead(&mut self, bytes: usize) -> io::Result<()> {
        if self.has_ended || self.text.len() - self.cursor >= bytes { Ok(()) } else { self.slide(bytes) }
    }

    fn slide(&mut self, bytes: usize) -> io::Result<()> {
        let position = self.position();
        let used = self.text.floor_char_boundary(self.cursor);
        self.text.drain(..used);
        self.cursor -= used;
        self.counted.set((self.cursor, position));
        // Reading more than is needed spaces out the slides, each of which moves what is left.
        while !self.has_ended && self.text.len() - self.cursor < bytes + bytes / 2 {
            self.read()?;
        }
        if position == Position::START && self.text.starts_with(BYTE_ORDER_MARK) {
            self.text.remove(0);
        }
        Ok(())
    }

    fn read(&mut self) -> io::Result<()> {
        self.undecoded.reserve(READ_BYTES);
        let read = self.input.by_ref().take(READ_BYTES as u64).read_to_end(&mut self.undecoded)?;
        self.has_ended = read < READ_BYTES;
        let mut whole = self.undecoded.len();
        if !self.has_ended {
            let is_lead_byte = |index: &usize| self.undecoded[*index] >= 0xc0;
            whole = (whole - 3..whole).rfind(is_lead_byte).unwrap_or(whole);
        }
        // Scanners copy bytes from their targets, and one bad byte must not cost the whole report.
        let bytes = &self.undecoded[..whole];
        self.text.push_str(&str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::from));
        self.undecoded.drain(..whole);
        Ok(())
    }

    /// The text from the cursor to the end of the window.
    #[inline]
    pub fn rest(&self) -> &[u8] {
        &self.text.as_bytes()[self.cursor..]
    }

    #[inline]
    pub fn advance(&mut self, bytes: usize) {
        self.cursor += bytes;
    }

    /// Lets `read` take a value from the start of the text, and moves on by the length it returns,
    /// which on failure is the distance to the fault.
    pub fn take<'a, T>(&'a mut self, read: impl FnOnce(&'a str) -> (T, usize)) -> T {
        let (value, length) = read(self.text.get(self.cursor..).unwrap_or_default());
        self.cursor += length;
        value
    }

    pub fn position(&self) -> Position {
        let (counted, position) = self.counted.get();
        let position = position.after(&self.text.as_bytes()[counted..self.cursor]);
        self.counted.set((self.cursor, position));
        position
    }
}
