//! gitleaks' JSON report. The aliases are the field names of version 7 and before.

use std::io::Read;

use serde::Deserialize;

use super::fields::OneOrMany;
use crate::draft::Output;
use crate::error::Result;
use crate::gap::Gap;
use crate::input::Report;
use crate::secrets::{MASK, without_login};
use crate::{Context, Severity};

/// A report does not say which repository was scanned, so the Scan may.
const REPOSITORY_ANNOTATION: &str = "metadata.scan.securecodebox.io/git-repo-url";
/// The rule under which the shipped ScanType reports what gitleaks logged that it skipped.
const NOT_SCANNED: &str = "not-scanned";

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Leak {
    #[serde(rename = "RuleID", alias = "rule")]
    rule: String,
    description: Option<String>,
    #[serde(alias = "file")]
    file: String,
    #[serde(alias = "lineNumber")]
    start_line: Option<i64>,
    entropy: Option<f32>,
    /// The shipped ScanType writes it in place of the secret.
    secret_digest: Option<String>,
    #[serde(alias = "line")]
    r#match: Option<String>,
    #[serde(alias = "offender")]
    secret: Option<String>,
    #[serde(default, alias = "commit")]
    commit: String,
    #[serde(alias = "author")]
    author: Option<String>,
    #[serde(alias = "email")]
    email: Option<String>,
    #[serde(alias = "date")]
    date: Option<String>,
    #[serde(alias = "tags")]
    tags: Option<OneOrMany>,
}

pub(super) fn parse(report: &mut dyn Read, context: &Context, out: &mut Output) -> Result {
    let repository = context.annotations.get(REPOSITORY_ANNOTATION).map(|url| url.trim_end_matches('/'));
    Report::document(report, |json| json.items(|json| emit(&json.record()?, repository, out)))
}

fn emit(leak: &Leak, repository: Option<&str>, out: &mut Output) -> Result {
    if leak.rule == NOT_SCANNED && leak.file.is_empty() {
        return out.not_scanned("code", &Gap::unbounded(), leak.description.as_deref().unwrap_or_default());
    }
    // Of a secret that gitleaks has redacted, only the entropy is left to tell it from another.
    let is_hidden =
        leak.secret_digest.is_none() && leak.secret.as_deref().is_none_or(|secret| secret == MASK);
    let shape = leak.entropy.filter(|_| is_hidden).map(|entropy| format!("{entropy:.2}"));
    let tags = leak.tags.as_ref().map(|tags| tags.split(',')).unwrap_or_default();
    let is_tagged = |severity: &Severity| tags.iter().any(|tag| Severity::named(tag) == Some(*severity));
    let severity = [Severity::High, Severity::Low].into_iter().find(is_tagged).unwrap_or(Severity::Medium);
    let commit = match repository {
        Some(url) if !leak.commit.is_empty() => {
            &format!("{}/commit/{}", without_login(url).trim_end_matches(".git"), leak.commit)
        }
        _ => &leak.commit,
    };
    out.finding(&leak.rule, "Potential Secret", severity)
        .field("description", format_args!("The name of the rule which triggered the finding: {}", leak.rule))
        .field("location", &leak.file)
        .field("osi_layer", "APPLICATION")
        .attribute("commit", commit)
        .attribute("description", &leak.description)
        .attribute("offender", &leak.secret)
        .attribute("author", &leak.author)
        .attribute("email", &leak.email)
        .attribute("date", &leak.date)
        .attribute("file", &leak.file)
        .in_file(&leak.file)
        .attribute("line_number", leak.start_line)
        .attribute("tags", &tags)
        .attribute("line", &leak.r#match)
        .optional_attribute("secret_digest", leak.secret_digest.as_ref())
        .optional_attribute("secret_shape", shape)
        .emit()
}
