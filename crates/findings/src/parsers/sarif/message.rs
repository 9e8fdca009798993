//! The text of a message, which may be a template with arguments.

use serde::Deserialize;

use super::catalog::{Component, Rule};

/// A message stops growing here, since one argument can fill any number of placeholders.
const MAX_MESSAGE_BYTES: usize = 1 << 20;
/// Any number of results can share a template, so a longer one is left unfilled.
const MAX_TEMPLATE_BYTES: usize = 8 << 10;

#[derive(Default, Deserialize)]
pub(super) struct Message {
    text: Option<String>,
    markdown: Option<String>,
    id: Option<String>,
    arguments: Option<Vec<String>>,
}

impl Message {
    pub fn render(&self, rule: Option<&Rule>, component: &Component) -> String {
        let shared = self.id.as_ref().and_then(|id| {
            rule.and_then(|rule| rule.messages.get(id)).or(component.messages.get(id))?.text.as_ref()
        });
        let template = self.text.as_ref().or(shared).or(self.markdown.as_ref()).or(self.id.as_ref());
        let template = template.map_or("", String::as_str);
        // Tools that give no arguments rarely double their braces.
        let arguments = self.arguments.as_ref().filter(|_| template.len() <= MAX_TEMPLATE_BYTES);
        arguments.map_or_else(|| template.to_owned(), |arguments| fill(template, arguments))
    }
}

/// Replaces `{0}` with the first argument and so on, and `{{` and `}}` with one brace.
fn fill(mut template: &str, arguments: &[String]) -> String {
    let mut text = String::new();
    while let Some(at) = template.find(['{', '}']).filter(|_| text.len() < MAX_MESSAGE_BYTES) {
        let (brace, rest) = template[at..].split_at(1);
        let (digits, after) = rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
        let argument = digits.parse().ok().and_then(|index: usize| arguments.get(index));
        text.push_str(&template[..at]);
        if let ("{", Some(argument), Some(after)) = (brace, argument, after.strip_prefix('}')) {
            text.push_str(argument);
            template = after;
        } else {
            text.push_str(brace);
            template = rest.strip_prefix(brace).unwrap_or(rest);
        }
    }
    text + template
}
