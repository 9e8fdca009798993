//! Mustache source to nodes.

use super::{MAX_BYTES, MAX_DEPTH, Node};
use crate::fault::SyntaxError;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Helpers {
    None,
    Lists,
}

pub(super) fn parse(source: &str, helpers: Helpers) -> Result<Vec<Node>, SyntaxError> {
    SyntaxError::refuse_longer(source, MAX_BYTES)?;
    Parser { source, helpers, offset: 0, open: "{{", close: "}}" }.nodes(None, 0)
}

struct Tag<'a> {
    start: usize,
    sigil: Option<char>,
    name: &'a str,
}

struct Parser<'a> {
    source: &'a str,
    helpers: Helpers,
    offset: usize,
    open: &'a str,
    close: &'a str,
}

impl<'a> Parser<'a> {
    /// Reads up to the end of `section`, or of the source.
    fn nodes(&mut self, section: Option<&Tag>, depth: usize) -> Result<Vec<Node>, SyntaxError> {
        let mut nodes = Vec::new();
        loop {
            let (text, tag) = self.text_and_tag()?;
            if !text.is_empty() {
                nodes.push(Node::Text(text.to_owned()));
            }
            let Some(tag) = tag else {
                return match section {
                    Some(open) => {
                        Err(self.error(open.start, format!("section {:?} is never closed", open.name)))
                    }
                    None => Ok(nodes),
                };
            };
            match tag.sigil {
                Some('!') => {}
                Some('=') => self.set_delimiters(&tag)?,
                Some('>') => return Err(self.error(tag.start, "partials are not supported")),
                _ if tag.name.is_empty() => return Err(self.error(tag.start, "this tag names nothing")),
                Some('/') if section.is_some_and(|open| open.name == tag.name) => return Ok(nodes),
                Some('/') => {
                    return Err(self.error(tag.start, format!("{:?} is not the open section", tag.name)));
                }
                Some('#' | '^') => nodes.push(self.section(&tag, depth + 1)?),
                _ => nodes.push(Node::Variable(tag.name.to_owned())),
            }
        }
    }

    fn text_and_tag(&mut self) -> Result<(&'a str, Option<Tag<'a>>), SyntaxError> {
        let rest = &self.source[self.offset..];
        let Some((mut text, inside)) = rest.split_once(self.open) else { return Ok((rest, None)) };
        let start = self.offset + text.len();
        let inside = inside.trim_start();
        let sigil = inside.chars().next().filter(|&c| "#^/!=>&{".contains(c));
        let close = match sigil {
            Some('{') => format!("}}{}", self.close),
            Some('=') => format!("={}", self.close),
            _ => self.close.to_owned(),
        };
        let (name, mut after) = inside[usize::from(sigil.is_some())..]
            .split_once(&close)
            .ok_or_else(|| self.error(start, format!("this tag is never closed with {close}")))?;

        // A tag that prints nothing and stands alone on its line takes the line with it.
        if !matches!(sigil, None | Some('&' | '{')) {
            let before = self.source[..start].trim_end_matches([' ', '\t']);
            let line_end = after.trim_start_matches([' ', '\t', '\r']);
            let next_line = line_end.strip_prefix('\n').or(line_end.is_empty().then_some(""));
            if let Some(next_line) = next_line.filter(|_| before.is_empty() || before.ends_with('\n')) {
                (text, after) = (text.trim_end_matches([' ', '\t']), next_line);
            }
        }
        self.offset = self.source.len() - after.len();
        Ok((text, Some(Tag { start, sigil, name: name.trim() })))
    }

    fn set_delimiters(&mut self, tag: &Tag<'a>) -> Result<(), SyntaxError> {
        let [open, close] = tag.name.split_whitespace().collect::<Vec<_>>()[..] else {
            return Err(self.error(tag.start, "give two delimiters, as in {{=<% %>=}}"));
        };
        (self.open, self.close) = (open, close);
        Ok(())
    }

    fn section(&mut self, tag: &Tag, depth: usize) -> Result<Node, SyntaxError> {
        if depth > MAX_DEPTH {
            return Err(self.error(tag.start, format!("sections nest deeper than {MAX_DEPTH}")));
        }
        let body = self.nodes(Some(tag), depth)?;
        let inverted = tag.sigil == Some('^');
        let is_helper = self.helpers == Helpers::Lists && !inverted;
        let path = match &body[..] {
            [Node::Text(path) | Node::Variable(path)] => path.trim(),
            _ => "",
        };
        match tag.name {
            "split" if is_helper => Ok(Node::Split(body)),
            "asList" if is_helper => path
                .contains('.')
                .then(|| Node::Members { list: path.to_owned(), field: None })
                .ok_or_else(|| self.error(tag.start, "asList takes a path such as attributes.domains")),
            "getValues" if is_helper => path
                .rsplit_once('.')
                .filter(|(list, _)| list.contains('.'))
                .map(|(list, field)| Node::Members { list: list.to_owned(), field: Some(field.to_owned()) })
                .ok_or_else(|| {
                    self.error(tag.start, "getValues takes a path such as attributes.addresses.ip")
                }),
            name => Ok(Node::Section { path: name.to_owned(), inverted, body }),
        }
    }

    fn error(&self, offset: usize, message: impl Into<String>) -> SyntaxError {
        SyntaxError::at(self.source, offset, message)
    }
}
