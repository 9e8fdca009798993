//! Mustache templates over JSON, for text that is not HTML: nothing is escaped, and the result remembers
//! which of its parts came from the data, so that they can be kept from acting as anything but text.

mod parse;
mod render;
mod rendered;
mod slots;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

pub use rendered::{Rendered, UnsafeArgument};
use serde_json::Value;
pub use slots::Slots;

use crate::fault::SyntaxError;

/// The longest template, and the longest result. Linux refuses a longer argument or variable.
pub const MAX_BYTES: usize = 128 * 1024;
/// How deep sections may nest.
pub const MAX_DEPTH: usize = 16;
/// How many tags and list items one rendering may visit. Nested sections multiply, even with no output.
pub const MAX_STEPS: usize = 100_000;

/// Templates that another template uses as `{{$.NAME}}`, by name.
pub type Aliases = BTreeMap<String, Template>;

/// A parsed template.
#[derive(Clone, Debug)]
pub struct Template(Vec<Node>);

#[derive(Clone, Debug)]
enum Node {
    Text(String),
    Variable(String),
    Section {
        path: String,
        inverted: bool,
        body: Vec<Node>,
    },
    /// `asList`, or with a field `getValues`: one item for each member of a list.
    Members {
        list: String,
        field: Option<String>,
    },
    /// `split`: one item for each comma-separated part of the body.
    Split(Vec<Node>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the template gives more than {MAX_BYTES} bytes or takes more than {MAX_STEPS} steps")]
pub struct TooLarge;

impl Template {
    pub fn parse(source: &str) -> Result<Self, SyntaxError> {
        parse::parse(source, parse::Helpers::None).map(Self)
    }

    /// Parses a template in which `asList`, `getValues` and `split` give several [items](Rendered::items).
    pub fn parse_list(source: &str) -> Result<Self, SyntaxError> {
        parse::parse(source, parse::Helpers::Lists).map(Self)
    }

    /// The paths that it reads at its top level. Those within a section may be relative to that.
    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|node| match node {
            Node::Variable(path) | Node::Section { path, .. } | Node::Members { list: path, .. } => {
                Some(&**path)
            }
            Node::Text(_) | Node::Split(_) => None,
        })
    }

    /// Renders over layers of data, of which later ones hide earlier ones. A missing value is empty.
    pub fn render(&self, layers: &[&Value]) -> Result<Rendered, TooLarge> {
        self.render_with(layers, &Aliases::new())
    }

    pub fn render_with(&self, layers: &[&Value], aliases: &Aliases) -> Result<Rendered, TooLarge> {
        render::render(&self.0, layers, aliases)
    }
}
