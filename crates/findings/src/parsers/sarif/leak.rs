//! Results that are about a secret, whose message and fingerprints may give it away.

use super::catalog::{Catalog, Rule};
use crate::secrets::{MASK, code_digest, secret_digest};

const SCANNERS: [&str; 2] = ["gitleaks", "trufflehog"];
const WORDS: [&str; 7] = ["secret", "password", "credential", "token", "api-key", "private-key", "hardcoded"];
/// Passwords, keys and credentials that are written into code.
const WEAKNESSES: [u32; 3] = [259, 321, 798];
/// A shorter value is as likely to be a word of the message.
const MIN_VALUE_BYTES: usize = 4;
const MAX_VALUES: usize = 16;

pub(super) fn is_secret_scanner(catalog: &Catalog) -> bool {
    SCANNERS.iter().any(|scanner| catalog.is_tool(scanner))
}

pub(super) fn is_leak(catalog: &Catalog, id: Option<&str>, rule: Option<&Rule>) -> bool {
    is_secret_scanner(catalog)
        || id.is_some_and(speaks_of_secrets)
        || rule
            .is_some_and(|it| it.speaks_of_secrets || it.weaknesses.iter().any(|it| WEAKNESSES.contains(it)))
}

pub(super) fn speaks_of_secrets(label: &str) -> bool {
    let label = label.to_ascii_lowercase();
    WORDS.iter().any(|word| label.contains(word))
}

/// The message without the snippet, and without the values that the snippet's first line assigns or quotes.
pub(super) fn masked(message: &str, snippet: &str) -> String {
    let line = snippet.lines().next().unwrap_or_default();
    let values = line.split(['=', ':', '"', '\'', '`']).skip(1).take(MAX_VALUES);
    let secrets = [snippet].into_iter().chain(values).map(str::trim);
    secrets
        .filter(|secret| secret.len() >= MIN_VALUE_BYTES && !MASK.contains(secret))
        .fold(message.to_owned(), |message, secret| message.replace(secret, MASK))
}

/// A secret scanner's snippet is the bare secret, so a short one gets a shorter digest than code does.
pub(super) fn snippet_digest(catalog: &Catalog, snippet: &str) -> Option<String> {
    let digest = if is_secret_scanner(catalog) { secret_digest } else { code_digest };
    (!matches!(snippet.trim(), "" | MASK | "requires login")).then(|| digest(snippet))
}
