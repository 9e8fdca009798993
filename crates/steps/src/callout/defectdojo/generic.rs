//! Findings in DefectDojo's generic format. It refuses a whole file for one unknown or overlong field.

use scanmill_findings::{Error, Finding, Severity};
use scanmill_transfer::Body;
use serde_json::{Value, json};

use crate::callout::draft::Draft;
use crate::callout::shortfall::Shortfall;

pub(super) struct GenericFile {
    draft: Draft,
    separator: &'static str,
}

impl GenericFile {
    pub fn new(limit: u64) -> Result<Self, Error> {
        let mut draft = Draft::new(limit);
        draft.add(r#"{"findings":["#)?;
        Ok(Self { draft, separator: "" })
    }

    pub fn add(&mut self, finding: &Finding) -> Result<(), Error> {
        self.draft.add(std::mem::replace(&mut self.separator, ","))?;
        self.draft.add(&entry(finding).to_string())
    }

    pub fn finish(mut self) -> Result<Body, Error> {
        self.draft.add("]}")?;
        self.draft.finish()
    }
}

/// A file with one finding that says what the Scan fell short of, or with none.
pub(super) fn shortfall_file(shortfall: Option<&Shortfall>) -> Body {
    let entry = shortfall.map(|Shortfall { outcome, cause }| {
        let description =
            format!("Findings may be missing, and none was closed.\n\n{}", storable(cause, 4000));
        json!({"title": format!("Scan {outcome}"), "severity": "Low", "description": description})
    });
    json!({"findings": entry.as_slice()}).to_string().into()
}

pub(super) fn severity_name(severity: Severity) -> &'static str {
    match severity {
        Severity::Informational => "Info",
        Severity::Low => "Low",
        Severity::Medium => "Medium",
        Severity::High => "High",
        Severity::Critical => "Critical",
    }
}

fn entry(finding: &Finding) -> Value {
    let (facts, fingerprint) = (finding.facts(), finding.fingerprint());
    let place = Some(facts.place()).filter(|place| !place.is_empty());
    let place = place.as_deref().or(finding.location()).map(|place| format!("**Location:** {place}"));
    // Findings with the same title, file and description count as one there.
    let identity = format!("**Fingerprint:** {fingerprint}");
    let paragraphs = [finding.description(), place.as_deref(), Some(&identity)];
    let description = paragraphs.into_iter().flatten().collect::<Vec<_>>().join("\n\n");
    let references = |wanted: &'static str| {
        finding.references().filter(move |(kind, _)| kind.eq_ignore_ascii_case(wanted)).map(|(_, it)| it)
    };
    let text = |text: Option<&str>, limit| text.filter(|it| !it.is_empty()).map(|it| storable(it, limit));
    let mut entry = json!({
        "title": text(Some(&facts.title), 511).unwrap_or_else(|| "Finding".into()),
        // An unknown severity may be the worst.
        "severity": severity_name(finding.severity().unwrap_or(Severity::High)),
        "description": storable(&description, usize::MAX),
        "mitigation": text(facts.fix().as_deref(), usize::MAX),
        "references": text(Some(&references("URL").collect::<Vec<_>>().join("\n")), usize::MAX),
        "vulnerability_ids": references("CVE").map(|id| storable(id, 50)).collect::<Vec<_>>(),
        "file_path": text(facts.file.as_deref(), 4000),
        "line": facts.line.and_then(|line| i32::try_from(line).ok()),
        "component_name": text(facts.package.as_deref(), 500),
        "component_version": text(facts.installed.as_deref(), 100),
        "vuln_id_from_tool": text(facts.rule.as_deref(), 500),
        "unique_id_from_tool": storable(&fingerprint, 500),
        "active": !finding.is_suppressed(),
    });
    if let Value::Object(fields) = &mut entry {
        fields.retain(|_, value| !value.is_null());
    }
    entry
}

/// Its database takes no NUL.
fn storable(text: &str, max_chars: usize) -> String {
    text.chars().filter(|character| *character != '\0').take(max_chars).collect()
}
