//! Results that are about a secret, whose message and fingerprints may give it away.

use super::catalog::{Catalog, Rule};
use crate::secrets::{MASK, code_digest, is_secret_weakness, secret_digest, speaks_of_secrets};

const SCANNERS: [&str; 2] = ["gitleaks", "trufflehog"];

pub(super) fn is_secret_scanner(catalog: &Catalog) -> bool {
    SCANNERS.iter().any(|scanner| catalog.is_tool(scanner))
}

pub(super) fn is_leak(catalog: &Catalog, id: Option<&str>, rule: Option<&Rule>) -> bool {
    is_secret_scanner(catalog)
        || id.is_some_and(speaks_of_secrets)
        || rule
            .is_some_and(|it| it.speaks_of_secrets || it.weaknesses.iter().copied().any(is_secret_weakness))
}

/// A secret scanner's snippet is the bare secret, so a short one gets a shorter digest than code does.
pub(super) fn snippet_digest(catalog: &Catalog, snippet: &str) -> Option<String> {
    let digest = if is_secret_scanner(catalog) { secret_digest } else { code_digest };
    (!matches!(snippet.trim(), "" | MASK | "requires login")).then(|| digest(snippet))
}
