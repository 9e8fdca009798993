//! A SARIF tool's own word on which results are the same.

use serde_json::Value;

use crate::secrets::code_digest;

/// These change while the result stays. gitleaks describes the commit, and TruffleHog hashes the line's number.
const FLEETING: [&str; 6] =
    ["author", "commitMessage", "commitSha", "date", "email", "trufflehogFingerprint/v1"];
/// Semgrep writes the second for anyone without an account.
const PLACEHOLDERS: [&str; 2] = ["", "requires login"];

/// A digest of the fingerprints that last. They are often hashes of code, so it is as short as one of code.
pub(crate) fn tool_fingerprint<'a>(sets: impl Iterator<Item = &'a Value>) -> Option<String> {
    let lasting =
        sets.filter_map(Value::as_object).flatten().filter(|(name, _)| !FLEETING.contains(&name.as_str()));
    let mut values: Vec<_> = lasting
        .filter_map(|(_, value)| value.as_str())
        .filter(|value| !PLACEHOLDERS.contains(value))
        .collect();
    values.sort_unstable();
    (!values.is_empty()).then(|| code_digest(&values.join(",")))
}
