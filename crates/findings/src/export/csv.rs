//! CSV after RFC 4180, for spreadsheets.

use std::io::{self, Write};

use jiff::Timestamp;
use serde_json::Value;

use super::text::is_control;
use super::{Entry, Layout, Options, Output};
use crate::Sighting;
use crate::diff::Change;

/// Users' sheets and scripts count columns, so a new one goes at the end.
const HEADER: &str = concat!(
    "severity,name,category,location,description,mitigation,references,scan,namespace,scan_type,id,",
    "fingerprint,attributes,rule,package,installed,fixed,file,line,host,port,image,resource,fix,suppressed,",
    "exception,target,first_seen,last_seen,fixed_at",
);

/// Spreadsheets in East Asian locales also take the full-width forms.
const FORMULA_STARTS: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];

pub(super) struct Csv {
    row: String,
}

impl Csv {
    pub fn open(output: &mut Output, options: &Options) -> io::Result<Self> {
        write!(output, "{}{HEADER}\r\n", if options.is_diff() { "change," } else { "" })?;
        Ok(Self { row: String::new() })
    }
}

impl Layout for Csv {
    fn entry(&mut self, output: &mut Output, entry: &Entry) -> io::Result<()> {
        let (finding, facts) = (entry.finding, entry.finding.facts());
        let text = |field| finding.text(field).unwrap_or_default();
        let number = |number: Option<u64>| number.map(|it| it.to_string()).unwrap_or_default();
        let references: Vec<_> = finding.references().map(|(_, value)| value).collect();
        let sighting = finding.sighting();
        let date =
            |of: fn(&Sighting) -> Option<Timestamp>| sighting.as_ref().and_then(of).map(|it| it.to_string());
        let cells = [
            entry.severity(),
            &facts.title,
            finding.category(),
            &entry.place(&facts),
            text("description"),
            text("mitigation"),
            &references.join(" "),
            entry.scan("name"),
            entry.scan("namespace"),
            entry.scan("scan_type"),
            text("id"),
            &entry.fingerprint(),
            &finding.get("attributes").map(Value::to_string).unwrap_or_default(),
            facts.rule.as_deref().unwrap_or_default(),
            facts.package.as_deref().unwrap_or_default(),
            facts.installed.as_deref().unwrap_or_default(),
            facts.fixed.as_deref().unwrap_or_default(),
            facts.file.as_deref().unwrap_or_default(),
            &number(facts.line),
            facts.host.as_deref().unwrap_or_default(),
            &number(facts.port),
            facts.image.as_deref().unwrap_or_default(),
            facts.resource.as_deref().unwrap_or_default(),
            &facts.fix().unwrap_or_default(),
            &finding.is_suppressed().to_string(),
            &entry.exception().unwrap_or_default(),
            &sighting.as_ref().map(|it| it.targets.join(", ")).unwrap_or_default(),
            &date(|it| Some(it.first)).unwrap_or_default(),
            &date(|it| Some(it.last)).unwrap_or_default(),
            &date(|it| it.fixed).unwrap_or_default(),
        ];
        self.row.clear();
        for cell in entry.change.map(Change::as_str).into_iter().chain(cells) {
            if !self.row.is_empty() {
                self.row.push(',');
            }
            push_cell(&mut self.row, cell);
        }
        self.row.push_str("\r\n");
        output.write_all(self.row.as_bytes())
    }
}

/// Puts `'` before what could start a formula. That is also after a semicolon or a line break: where
/// the list separator is `;`, a spreadsheet does not see our quotes and starts a new cell there.
fn push_cell(row: &mut String, text: &str) {
    row.push('"');
    let mut could_start_cell = true;
    for character in text.chars() {
        match character {
            '"' => row.push_str("\"\""),
            '\n' => row.push('\n'),
            '\r' => {}
            '\t' => row.push(' '),
            _ if is_control(character) => row.extend(character.escape_unicode()),
            _ if could_start_cell && FORMULA_STARTS.contains(&character) => row.extend(['\'', character]),
            _ => row.push(character),
        }
        could_start_cell = matches!(character, ';' | '\n')
            || could_start_cell && (character == '"' || character.is_whitespace());
    }
    row.push('"');
}
