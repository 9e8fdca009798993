//! One HTML file that needs nothing else: the front end, with the findings as JSON in data blocks.

use std::io::{self, Write};

use scanmill_web::Page;
use serde_json::json;

use super::row::{Detail, Row};
use super::{Entry, Layout, Options, Output, caveats, json};
use crate::Summary;

/// A browser's strings have a size limit, so no block holds all findings.
const FINDINGS_PER_BLOCK: u64 = 100;
const OPEN_BLOCK: &str = r#"<script type="application/json" class="findings">["#;
const CLOSE_BLOCK: &str = "]</script>\n";

pub(super) struct Html {
    options: Options,
    doubts: Vec<String>,
}

impl Html {
    pub fn open(output: &mut Output, options: &Options) -> io::Result<Self> {
        write!(output, "{}{OPEN_BLOCK}", Page::Report.opening())?;
        Ok(Self { options: options.clone(), doubts: Vec::new() })
    }
}

impl Layout for Html {
    fn entry(&mut self, output: &mut Output, entry: &Entry) -> io::Result<()> {
        if entry.index > 0 && entry.index.is_multiple_of(FINDINGS_PER_BLOCK) {
            write!(output, "{CLOSE_BLOCK}{OPEN_BLOCK}")?;
        } else {
            output.write_all(json::separator(entry.index))?;
        }
        json::write(output, &Row::of(entry, Detail::Whole))
    }

    fn doubt(&mut self, reason: &str) {
        self.doubts.push(reason.into());
    }

    fn close(&mut self, output: &mut Output, written: &Summary) -> io::Result<()> {
        let Options { title, subtitle, scans, changes, filters, .. } = &self.options;
        let about = json!({
            "title": if title.is_empty() { "Findings" } else { title },
            "subtitle": subtitle,
            "scans": scans,
            "filters": filters,
            "changes": changes.iter().map(|change| change.as_str()).collect::<Vec<_>>(),
            // The doubts say the same as the caveats, and give names.
            "doubts": if self.doubts.is_empty() { caveats::all(&self.options, written) } else { self.doubts.clone() },
        });
        write!(output, r#"{CLOSE_BLOCK}<script type="application/json" id="about">"#)?;
        json::write(output, &about)?;
        write!(output, "</script>{}", Page::Report.closing())
    }
}
