//! Streaming XML. A parser walks the outer elements here, and reads each record inside them into a
//! flat tree whose buffers are used again for the next.

use std::borrow::Cow;
use std::io::{self, BufRead, Read};

use quick_xml::escape::resolve_predefined_entity;
use quick_xml::events::{BytesRef, Event};

use super::element::{Element, Tree};
use super::json::MAX_RECORD_BYTES;
use super::window::Window;
use super::{MAX_DEPTH, too_deep, truncated};
use crate::error::Result;
use crate::{Error, Position};

/// Room for an nmap host with all 65,535 ports open.
const MAX_TREE_BYTES: usize = 16 << 20;

/// Stands just after a start tag.
pub(crate) struct Xml<R> {
    reader: quick_xml::Reader<Metered<R>>,
    event: Vec<u8>,
    tree: Tree,
    depth: usize,
}

impl<R: Read> Xml<R> {
    /// Has `read` walk a document whose root element is named `root`.
    pub fn document(input: R, root: &str, read: impl FnOnce(&mut Self) -> Result) -> Result {
        let window = Window::new(input, Position::START);
        let reader = quick_xml::Reader::from_reader(Metered { window, event_bytes: 0 });
        let mut xml = Self { reader, event: Vec::new(), tree: Tree::default(), depth: 0 };
        xml.read_root(root, read).map_err(|error| error.at(|| xml.reader.get_ref().window.position()))
    }

    fn read_root(&mut self, root: &str, read: impl FnOnce(&mut Self) -> Result) -> Result {
        if !self.next_child()? {
            return Err(truncated());
        }
        if self.tag().name() != root {
            return Err(Error::invalid(format_args!("expected <{root}>, found <{}>", self.tag().name())));
        }
        read(self)?;
        if self.next_child()? {
            return Err(Error::invalid(format_args!("another element follows </{root}>")));
        }
        Ok(())
    }

    /// The current element, without its content.
    pub fn tag(&self) -> Element<'_> {
        self.tree.root()
    }

    /// Calls `visit` at each child of the current element, and skips what it leaves unread.
    pub fn children(&mut self, mut visit: impl FnMut(&mut Self) -> Result) -> Result {
        let depth = self.depth;
        while self.next_child()? {
            visit(self)?;
            while self.depth > depth {
                self.next_child()?;
            }
        }
        Ok(())
    }

    pub fn children_named(&mut self, name: &str, mut visit: impl FnMut(&mut Self) -> Result) -> Result {
        self.children(|xml| if xml.tag().name() == name { visit(xml) } else { Ok(()) })
    }

    /// Reads the current element whole.
    pub fn record(&mut self) -> Result<Element<'_>> {
        let depth = self.depth;
        while self.depth >= depth {
            self.step(true)?;
            if self.tree.bytes() > MAX_TREE_BYTES {
                let (name, limit) = (self.tag().name(), MAX_TREE_BYTES >> 20);
                return Err(Error::invalid(format_args!("a <{name}> is larger than {limit} MiB")));
            }
        }
        Ok(self.tag())
    }

    /// Moves past the next tag, and says whether it was a start tag.
    fn next_child(&mut self) -> Result<bool> {
        self.tree.clear();
        loop {
            if let Some(is_start) = self.step(false)? {
                return Ok(is_start);
            }
        }
    }

    /// Adds one event to the tree. At a tag or the document's end, says whether an element started.
    fn step(&mut self, in_record: bool) -> Result<Option<bool>> {
        self.event.clear();
        self.reader.get_mut().event_bytes = 0;
        // Whoever walks the document sees `<a/>` start and end. Inside a record one event will do.
        self.reader.config_mut().expand_empty_elements = !in_record;
        match self.reader.read_event_into(&mut self.event) {
            Ok(Event::Start(_)) if self.depth == MAX_DEPTH => return Err(too_deep()),
            Ok(Event::Start(tag)) => {
                self.depth += 1;
                self.tree.open(&tag);
                return Ok(Some(true));
            }
            Ok(Event::Empty(tag)) => {
                self.tree.open(&tag);
                self.tree.close();
            }
            Ok(Event::End(_)) => {
                self.depth -= 1;
                self.tree.close();
                return Ok(Some(false));
            }
            Ok(Event::Eof) if self.depth == 0 => return Ok(Some(false)),
            Ok(Event::Text(text)) if self.depth == 0 && !text.trim_ascii().is_empty() => {
                return Err(Error::invalid("expected XML in UTF-8, found other text"));
            }
            Ok(Event::Text(text)) if in_record => self.tree.add_text(&text.xml10_content()),
            Ok(Event::CData(text)) if in_record => self.tree.add_text(&text.xml10_content()),
            Ok(Event::GeneralRef(entity)) if in_record => self.tree.add_text(&resolve(&entity)?),
            Err(quick_xml::Error::Io(_)) if self.reader.get_ref().is_over_limit() => {
                let limit = MAX_RECORD_BYTES >> 20;
                return Err(Error::invalid(format_args!("a tag or text is larger than {limit} MiB")));
            }
            Err(quick_xml::Error::Io(error)) => return Err(io::Error::new(error.kind(), error).into()),
            Ok(Event::Eof) => return Err(truncated()),
            Err(_) if self.reader.get_ref().window.rest().is_empty() => return Err(truncated()),
            Err(error) => return Err(Error::invalid(error)),
            Ok(_) => {}
        }
        Ok(None)
    }
}

/// Entities that a document declares itself are never expanded.
fn resolve(entity: &BytesRef) -> Result<Cow<'static, str>> {
    match entity.resolve_char_ref().map_err(Error::invalid)? {
        Some(character) => Ok(character.to_string().into()),
        None => resolve_predefined_entity(entity)
            .map(Cow::from)
            .ok_or_else(|| Error::invalid("unknown XML entity")),
    }
}

/// Stops quick-xml from buffering an endless tag or text.
struct Metered<R> {
    window: Window<R>,
    event_bytes: usize,
}

impl<R> Metered<R> {
    fn is_over_limit(&self) -> bool {
        self.event_bytes > MAX_RECORD_BYTES
    }
}

impl<R: Read> BufRead for Metered<R> {
    #[inline]
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.is_over_limit() {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.window.look_ahead(1)?;
        Ok(self.window.rest())
    }

    #[inline]
    fn consume(&mut self, bytes: usize) {
        self.event_bytes += bytes;
        self.window.advance(bytes);
    }
}

impl<R: Read> Read for Metered<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.fill_buf()?.read(buffer)?;
        self.consume(read);
        Ok(read)
    }
}
