//! Masks the credentials that stand in a URL, a request's body or a message.
//!
//! Masking twice gives the same text, so a finding has one identity whether or not it was stored masked.

use std::borrow::Cow;
use std::ops::Range;

use super::MASK;

/// Whether a parameter of that name holds a credential.
pub(crate) fn is_secret_name(name: &str) -> bool {
    const PARTS: [&str; 8] =
        ["passw", "passphrase", "secret", "token", "credential", "authorization", "sessid", "sessionid"];
    const ENDINGS: [&str; 6] = ["pwd", "apikey", "accesskey", "privatekey", "signature", "cookie"];
    const LAST_WORDS: [&str; 7] = ["pass", "pw", "key", "auth", "sig", "session", "jwt"];
    let name = name.to_ascii_lowercase();
    let last_word = name.rsplit(|it: char| !it.is_ascii_alphabetic()).find(|word| !word.is_empty());
    PARTS.iter().any(|part| name.contains(part))
        || last_word
            .is_some_and(|word| LAST_WORDS.contains(&word) || ENDINGS.iter().any(|it| word.ends_with(it)))
}

/// Masks logins in URLs, JSON web tokens, and the values of parameters with a secret's name.
pub(crate) fn text(text: &str) -> Cow<'_, str> {
    template(text, &[])
}

/// Like [`text`], but a value that is one of the `placeholders` stays.
pub(crate) fn template<'a>(text: &'a str, placeholders: &[&str]) -> Cow<'a, str> {
    let values = secret_values(text).filter(|value| !placeholders.contains(&&text[value.clone()]));
    mask(text, login_spans(text).chain(web_tokens(text)).chain(values))
}

/// Masks only the logins in URLs.
pub(crate) fn logins(text: &str) -> Cow<'_, str> {
    mask(text, login_spans(text))
}

fn mask(text: &str, secrets: impl Iterator<Item = Range<usize>>) -> Cow<'_, str> {
    let mut secrets: Vec<_> = secrets.filter(|it| !matches!(&text[it.clone()], "" | MASK)).collect();
    if secrets.is_empty() {
        return text.into();
    }
    secrets.sort_by_key(|secret| secret.start);
    let (mut masked, mut copied) = (String::new(), 0);
    for secret in secrets {
        if masked.is_empty() || secret.start > copied {
            masked.extend([&text[copied..secret.start], MASK]);
        }
        copied = copied.max(secret.end);
    }
    (masked + &text[copied..]).into()
}

/// The span from `start` up to the first character that `ends` it.
fn span(text: &str, start: usize, ends: impl FnMut(char) -> bool) -> Range<usize> {
    start..text[start..].find(ends).map_or(text.len(), |length| start + length)
}

fn login_spans(text: &str) -> impl Iterator<Item = Range<usize>> {
    // A target may be given without its scheme.
    let starts = text.match_indices("://").map(|(at, separator)| at + separator.len()).chain([0]);
    starts.filter_map(|start| {
        let authority = &text[span(text, start, |it| it.is_whitespace() || "/?#\"<>{".contains(it))];
        let (login, _) = authority.rsplit_once('@')?;
        (start > 0 || login.contains(':')).then(|| start..start + login.len())
    })
}

/// Each starts with `{"` in Base64, and has three parts.
fn web_tokens(text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut searched = 0;
    let candidates = std::iter::from_fn(move || {
        let start = searched + text[searched..].find("eyJ")?;
        let token = span(text, start, |it| !is_name_character(it));
        searched = token.end;
        Some(token)
    });
    candidates.filter(|token| text[token.clone()].contains('.'))
}

fn is_name_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '-' | '.')
}

fn secret_values(text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut searched = 0;
    std::iter::from_fn(move || {
        loop {
            let start = searched + text[searched..].find(is_name_character)?;
            let name = span(text, start, |it| !is_name_character(it));
            searched = name.end;
            if let Some(value) =
                value_after(text, &name).filter(|_| is_secret_name(&text[name])).map(Value::span)
            {
                searched = value.end;
                return Some(value);
            }
        }
    })
}

/// A value whose end has not been looked for yet.
struct Value<'a> {
    text: &'a str,
    start: usize,
    /// What ends it, unless it is quoted.
    ends: &'static str,
}

/// The value that a name is given in a query, a form, JSON, XML or a sentence.
fn value_after<'a>(text: &'a str, name: &Range<usize>) -> Option<Value<'a>> {
    const LINE: &str = "\r\n";
    let after = &text[name.end..];
    // A form writes `user[password]`, and may encode the brackets.
    let bare = after.trim_start_matches("%5D").trim_start_matches([']', '\\', '"', '\'']);
    let is_quoted = bare.len() < after.len();
    let (value, ends) = if let Some(value) = bare.strip_prefix('=') {
        (value, "&\"<> \t\r\n")
    } else if let Some(value) = bare.strip_prefix(" = ") {
        (value, LINE)
    } else if let Some(value) = bare.trim_start_matches(' ').strip_prefix(':').filter(|_| is_quoted) {
        (Some(value.trim_start()).filter(|value| !value.starts_with(['{', '[']))?, ",}\r\n")
    } else if let Some(value) = after.strip_prefix(": ").or(after.strip_prefix("\"\r\n\r\n")) {
        (value, LINE)
    } else if let Some(value) = after.strip_prefix('>').filter(|_| !text[..name.start].ends_with('/')) {
        (value, "<\r\n")
    } else {
        (after.strip_prefix(" [")?, "]\r\n")
    };
    Some(Value { text, start: text.len() - value.len(), ends })
}

impl Value<'_> {
    fn span(self) -> Range<usize> {
        let Self { text, start, ends } = self;
        match text.as_bytes()[start..] {
            // JSON inside a JSON string.
            [b'\\', b'"', ..] => {
                start + 2..text[start + 2..].find("\\\"").map_or(text.len(), |it| start + 2 + it)
            }
            [quote @ (b'"' | b'\''), ..] => {
                let mut is_escaped = false;
                span(text, start + 1, |character| {
                    let is_end = character == char::from(quote) && !is_escaped;
                    is_escaped = character == '\\' && !is_escaped;
                    is_end
                })
            }
            _ => span(text, start, |character| ends.contains(character)),
        }
    }
}
