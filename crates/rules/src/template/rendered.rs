//! A rendered template, and its safe forms for the places that text goes.

use std::{iter, ops::Range};

const MAX_LABEL_VALUE: usize = 63;

/// Text in which the parts that came from the data are known.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Rendered {
    text: String,
    values: Vec<Range<usize>>,
    item_ends: Vec<usize>,
}

/// Why data cannot be handed to a container.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum UnsafeArgument {
    #[error("a value starts with \"-\" and would be read as a flag")]
    Flag,
    #[error("a value holds a NUL character, which no process can be given")]
    Nul,
}

impl Rendered {
    pub(super) fn push_text(&mut self, text: &str) {
        self.text.push_str(text);
    }

    pub(super) fn push_value(&mut self, value: &str) {
        self.values.push(self.text.len()..self.text.len() + value.len());
        self.text.push_str(value);
    }

    pub(super) fn end_item(&mut self) {
        self.item_ends.push(self.text.len());
    }

    /// The text, verbatim.
    pub fn into_text(self) -> String {
        self.text
    }

    /// The items that list helpers gave, or else the text as one item. A missing value is an empty item.
    pub fn items(&self) -> impl Iterator<Item = &str> {
        let starts = iter::once(0).chain(self.item_ends.iter().copied());
        let ends = self.item_ends.iter().copied().chain([self.text.len()]);
        starts.zip(ends).map(|(start, end)| &self.text[start..end])
    }

    /// The text as a valid label value: other characters become `-`, and the rest is cut to fit.
    pub fn to_label_value(&self) -> String {
        let is_edge = |c: char| !c.is_ascii_alphanumeric();
        let chars = self.text.trim_start_matches(is_edge).chars().take(MAX_LABEL_VALUE);
        let value: String = chars.map(|c| if is_edge(c) && !"_.".contains(c) { '-' } else { c }).collect();
        value.trim_end_matches(is_edge).to_owned()
    }

    /// The text for a container's `command` or `env`.
    ///
    /// Kubernetes expands `$(VAR)` there and reads `$$` as `$`. The template's own text keeps that meaning,
    /// while data reaches the process as it is.
    pub fn to_argument(&self) -> Result<String, UnsafeArgument> {
        if self.text.contains('\0') {
            return Err(UnsafeArgument::Nul);
        }
        let is_special = |offset: usize| self.text[offset..].starts_with(['$', '(']);
        let mut argument = String::with_capacity(self.text.len());
        let mut copied = 0;
        for value in &self.values {
            let (before, from_value) = self.text.split_at(value.start);
            if from_value.starts_with('-') && before.chars().next_back().is_none_or(char::is_whitespace) {
                return Err(UnsafeArgument::Flag);
            }
            let own = &before[copied..];
            argument.push_str(own);
            // A lone `$` of the template's must not pair with what follows it.
            if (own.len() - own.trim_end_matches('$').len()) % 2 == 1 && is_special(value.start) {
                argument.push('$');
            }
            for (offset, c) in self.text[value.clone()].char_indices() {
                argument.push(c);
                if c == '$' && is_special(value.start + offset + 1) {
                    argument.push('$');
                }
            }
            copied = value.end;
        }
        Ok(argument + &self.text[copied..])
    }
}
