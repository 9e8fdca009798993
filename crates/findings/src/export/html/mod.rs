//! One HTML file that needs nothing else.
//!
//! The markup, style and script are constants. Whatever varies is JSON in data blocks, and the content
//! security policy lets nothing run or load but that style and that script.

use std::io::{self, Write};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use ring::digest::{SHA256, digest};
use serde::Serialize;
use serde_json::json;

use super::entry::Standing;
use super::{Entry, Layout, Options, Output, caveats, json};
use crate::diff::Change;
use crate::{Finding, Severity, Summary};

const BODY: &str = include_str!("report.html");
const STYLE: &str = include_str!("report.css");
const SCRIPT: &str = include_str!("report.js");

/// A browser's strings have a size limit, so no block holds all findings.
const FINDINGS_PER_BLOCK: u64 = 100;
const OPEN_BLOCK: &str = r#"<script type="application/json" class="findings">["#;
const CLOSE_BLOCK: &str = "]</script>\n";

pub(super) struct Html {
    options: Options,
}

/// A finding with all that the script shows of it in the list.
#[derive(Serialize)]
struct Row<'a> {
    /// Its place in the chart: the severity, unless it is a gap, excepted or suppressed.
    severity: &'a str,
    change: &'a str,
    title: &'a str,
    rule: &'a str,
    dependency: &'a str,
    place: &'a str,
    fix: Option<&'a str>,
    category: &'a str,
    scan: &'a str,
    finding: &'a Finding,
}

impl Html {
    pub fn open(output: &mut Output, options: &Options) -> io::Result<Self> {
        let (style, script) = (source_hash(STYLE), source_hash(SCRIPT));
        write!(
            output,
            r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src '{style}'; script-src '{script}'; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'">
<meta http-equiv="x-dns-prefetch-control" content="off">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Findings</title>
<style>{STYLE}</style>
{BODY}{OPEN_BLOCK}"#
        )?;
        Ok(Self { options: options.clone() })
    }
}

impl Layout for Html {
    fn entry(&mut self, output: &mut Output, entry: &Entry) -> io::Result<()> {
        if entry.index > 0 && entry.index.is_multiple_of(FINDINGS_PER_BLOCK) {
            write!(output, "{CLOSE_BLOCK}{OPEN_BLOCK}")?;
        } else {
            output.write_all(json::separator(entry.index))?;
        }
        let (finding, facts) = (entry.finding, entry.finding.facts());
        let fix = entry.exception().map(Into::into).or(facts.fix());
        let row = Row {
            severity: match entry.standing() {
                Standing::Gap => "INCOMPLETE",
                Standing::Open => finding.severity().map_or("UNKNOWN", Severity::as_str),
                Standing::Excepted => "EXCEPTED",
                Standing::Suppressed => "SUPPRESSED",
            },
            change: entry.change.map(Change::as_str).unwrap_or_default(),
            title: &facts.title,
            rule: facts.rule.as_deref().unwrap_or_default(),
            dependency: &facts.dependency().unwrap_or_default(),
            place: &entry.place(&facts),
            fix: fix.as_deref(),
            category: finding.category(),
            scan: entry.scan("name"),
            finding,
        };
        json::write(output, &row)
    }

    /// The script comes last, so a file that was cut off shows no findings count at all.
    fn close(&mut self, output: &mut Output, written: &Summary) -> io::Result<()> {
        let Options { title, subtitle, scans, diff, .. } = &self.options;
        let title = if title.is_empty() { "Findings" } else { title };
        let caveats = caveats::all(&self.options, written);
        let about =
            json!({"title": title, "subtitle": subtitle, "scans": scans, "caveats": caveats, "diff": diff});
        write!(output, r#"{CLOSE_BLOCK}<script type="application/json" id="about">"#)?;
        json::write(output, &about)?;
        writeln!(output, r#"</script><script type="module">{SCRIPT}</script>"#)
    }
}

/// A browser hashes the text after it has turned CRLF into LF.
fn source_hash(source: &str) -> String {
    let hash = digest(&SHA256, source.replace("\r\n", "\n").as_bytes());
    format!("sha256-{}", BASE64_STANDARD.encode(hash))
}
