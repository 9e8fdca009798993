//! ssh-audit prints its errors as coloured text, in the middle of its JSON. This turns each into a string.

use std::io::{self, BufRead, BufReader, Cursor, Read};

pub(super) const MARK: &str = "[exception]";
const ESCAPE: u8 = 0x1b;
const MAX_PIECE_BYTES: u64 = 1 << 20;

pub(super) struct QuotedExceptions<R> {
    input: BufReader<R>,
    ready: Cursor<Vec<u8>>,
    open_arrays: usize,
    in_string: bool,
    is_escaped: bool,
    follows_object: bool,
}

impl<R: Read> QuotedExceptions<R> {
    pub fn new(input: R) -> Self {
        Self {
            input: BufReader::new(input),
            ready: Cursor::default(),
            open_arrays: 0,
            in_string: false,
            is_escaped: false,
            follows_object: false,
        }
    }

    fn rewrite(&mut self, mut rest: &[u8]) -> Vec<u8> {
        let mut json = Vec::with_capacity(rest.len());
        while let Some(&byte) = rest.first() {
            let mut length = 1;
            if !self.in_string && byte == ESCAPE {
                length = rest.iter().position(|byte| *byte == b'm').map_or(rest.len(), |end| end + 1);
            } else if !self.in_string && rest.starts_with(MARK.as_bytes()) {
                length = self.message_length(rest);
                if std::mem::take(&mut self.follows_object) && self.open_arrays > 0 {
                    json.push(b',');
                }
                json.extend(
                    serde_json::Value::from(String::from_utf8_lossy(&rest[..length])).to_string().bytes(),
                );
            } else {
                self.follow(byte);
                json.push(byte);
            }
            rest = &rest[length..];
        }
        json
    }

    /// A message ends with its colour or its line, or else with its item of the array.
    fn message_length(&self, text: &[u8]) -> usize {
        let is_end = |at: &usize| match text[*at..] {
            [ESCAPE | b'\r' | b'\n', ..] => true,
            [b',', b' ', b'{' | b'[', ..] | [b']'] | [b']', b'\r' | b'\n', ..] => self.open_arrays > 0,
            _ => false,
        };
        (MARK.len()..text.len()).find(is_end).unwrap_or(text.len())
    }

    fn follow(&mut self, byte: u8) {
        match byte {
            _ if self.is_escaped => self.is_escaped = false,
            b'\\' => self.is_escaped = self.in_string,
            b'"' => self.in_string = !self.in_string,
            b'[' if !self.in_string => self.open_arrays += 1,
            b']' if !self.in_string => self.open_arrays = self.open_arrays.saturating_sub(1),
            _ => {}
        }
        if !byte.is_ascii_whitespace() {
            self.follows_object = byte == b'}';
        }
    }
}

impl<R: Read> Read for QuotedExceptions<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.ready.fill_buf()?.is_empty() {
            // A piece that ends with an object holds whole messages.
            let mut piece = Vec::new();
            if self.input.by_ref().take(MAX_PIECE_BYTES).read_until(b'}', &mut piece)? == 0 {
                break;
            }
            self.ready = Cursor::new(self.rewrite(&piece));
        }
        self.ready.read(buffer)
    }
}
