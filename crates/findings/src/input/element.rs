//! One XML record in memory.

use std::borrow::Cow;

use quick_xml::XmlVersion;
use quick_xml::events::BytesStart;
use quick_xml::events::attributes::{Attribute, Attributes};

use crate::Error;
use crate::error::Result;

/// Elements in document order. Each has its tag, then its text, in one shared string.
#[derive(Default)]
pub(super) struct Tree {
    text: String,
    nodes: Vec<Node>,
    open: Vec<usize>,
}

/// Offsets are 32 bits wide because a record has up to a million nodes.
struct Node {
    start: u32,
    name_end: u32,
    tag_end: u32,
    /// The index after this element's last descendant.
    next: u32,
}

fn narrow(offset: usize) -> u32 {
    u32::try_from(offset).unwrap_or(u32::MAX)
}

impl Tree {
    pub fn root(&self) -> Element<'_> {
        Element { tree: self, index: 0 }
    }

    pub fn clear(&mut self) {
        self.text.clear();
        self.nodes.clear();
        self.open.clear();
    }

    pub fn bytes(&self) -> usize {
        self.text.len() + size_of_val(self.nodes.as_slice())
    }

    pub fn open(&mut self, tag: &BytesStart) {
        let start = self.text.len();
        self.text.push_str(tag);
        let name_end = narrow(self.text.len() - tag.attributes_raw().len());
        self.open.push(self.nodes.len());
        self.nodes.push(Node { start: narrow(start), name_end, tag_end: narrow(self.text.len()), next: 0 });
    }

    pub fn close(&mut self) {
        if let Some(index) = self.open.pop() {
            self.nodes[index].next = narrow(self.nodes.len());
        }
    }

    /// Keeps only text that comes before an element's first child: reports have no mixed content.
    pub fn add_text(&mut self, text: &str) {
        if self.open.last().is_some_and(|index| index + 1 == self.nodes.len()) {
            self.text.push_str(text);
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Element<'a> {
    tree: &'a Tree,
    index: usize,
}

impl<'a> Element<'a> {
    fn node(self) -> &'a Node {
        &self.tree.nodes[self.index]
    }

    pub fn name(self) -> &'a str {
        &self.tree.text[self.node().start as usize..self.node().name_end as usize]
    }

    pub fn text(self) -> &'a str {
        let end =
            self.tree.nodes.get(self.index + 1).map_or(self.tree.text.len(), |next| next.start as usize);
        &self.tree.text[self.node().tag_end as usize..end]
    }

    /// The values of the named attributes, found in one pass over the tag.
    pub fn attributes<const N: usize>(self, names: [&str; N]) -> Result<[Option<Cow<'a, str>>; N]> {
        let mut values = [const { None }; N];
        let text = &self.tree.text[self.node().name_end as usize..self.node().tag_end as usize];
        for attribute in Attributes::new(text, 0).with_checks(false) {
            let attribute = attribute.map_err(Error::invalid)?;
            if let Some(index) = names.iter().position(|name| *name == attribute.key.0) {
                values[index] = Some(unescape(attribute)?);
                if values.iter().all(Option::is_some) {
                    break;
                }
            }
        }
        Ok(values)
    }

    pub fn attribute(self, name: &str) -> Result<Option<Cow<'a, str>>> {
        self.attributes([name]).map(|[value]| value)
    }

    /// The error for an attribute or child that this element must have.
    pub fn lacks(self, what: &str) -> Error {
        Error::invalid(format_args!("a <{}> lacks its {what}", self.name()))
    }

    pub fn children(self) -> impl Iterator<Item = Self> {
        let at = move |index: usize| (index < self.node().next as usize).then_some(Self { index, ..self });
        std::iter::successors(at(self.index + 1), move |child| at(child.node().next as usize))
    }

    /// The children of that name.
    pub fn all(self, name: &'static str) -> impl Iterator<Item = Self> {
        self.children().filter(move |child| child.name() == name)
    }

    pub fn child(self, name: &'static str) -> Option<Self> {
        self.all(name).next()
    }

    /// The attributes of the first child of that name; all `None` if there is no such child.
    pub fn child_attributes<const N: usize>(
        self,
        child: &'static str,
        names: [&str; N],
    ) -> Result<[Option<Cow<'a, str>>; N]> {
        self.child(child).map_or(Ok([const { None }; N]), |child| child.attributes(names))
    }
}

/// Most values are a few plain bytes, for which this check is far cheaper than quick-xml's search.
fn unescape(attribute: Attribute<'_>) -> Result<Cow<'_, str>> {
    if attribute.value.bytes().all(|byte| byte >= b' ' && byte != b'&') {
        return Ok(attribute.value);
    }
    attribute.normalized_value(XmlVersion::Implicit1_0).map_err(Error::invalid)
}
