//! Rules that find secrets in code. Their messages may quote what they found.

use super::MASK;

const WORDS: [&str; 7] = ["secret", "password", "credential", "token", "api-key", "private-key", "hardcoded"];
/// Passwords, keys and credentials that are written into code.
const WEAKNESSES: [u32; 3] = [259, 321, 798];
/// A shorter value is as likely to be a word of the message.
const MIN_VALUE_BYTES: usize = 4;
const MAX_VALUES: usize = 16;
/// A shorter mix of letters and digits is as likely to be a name, such as that of a cipher.
const MIN_TOKEN_BYTES: usize = 20;

pub(crate) fn speaks_of_secrets(label: &str) -> bool {
    let label = label.to_ascii_lowercase();
    WORDS.iter().any(|word| label.contains(word))
}

pub(crate) fn is_secret_weakness(cwe: u32) -> bool {
    WEAKNESSES.contains(&cwe)
}

/// The message without the code, and without the values that the code's first line assigns or quotes.
/// Where the code is not at hand, a token is known by its shape.
pub(crate) fn without_quoted(message: &str, code: Option<&str>) -> String {
    let Some(code) = code else { return without_tokens(message) };
    let line = code.lines().next().unwrap_or_default();
    let values = line.split(['=', ':', '"', '\'', '`']).skip(1).take(MAX_VALUES);
    let secrets = [code].into_iter().chain(values).map(str::trim);
    secrets
        .filter(|secret| secret.len() >= MIN_VALUE_BYTES && !MASK.contains(secret))
        .fold(message.to_owned(), |message, secret| message.replace(secret, MASK))
}

fn without_tokens(message: &str) -> String {
    let is_token = |word: &str| {
        let has = |kind: fn(&u8) -> bool| word.as_bytes().iter().any(kind);
        word.len() >= MIN_TOKEN_BYTES && has(u8::is_ascii_digit) && has(u8::is_ascii_alphabetic)
    };
    let ends_word = |it: char| it.is_whitespace() || "\"'`,;()<>".contains(it);
    let pieces = message.split_inclusive(ends_word).flat_map(|piece| {
        let word = piece.trim_end_matches(ends_word);
        let is_link = word.starts_with("http") && word.contains("://");
        [if is_token(word) && !is_link { MASK } else { word }, &piece[word.len()..]]
    });
    pieces.collect()
}
