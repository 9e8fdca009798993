//! The lines under the table: what it counts, and what it may lack.

use std::io::{self, Write};

use crate::Severities;
use crate::diff::Change;
use crate::export::entry::{Entry, Standing};
use crate::export::{Output, printable};

/// Open findings are counted by severity, or in a diff by their change.
#[derive(Default)]
pub(super) struct Footer {
    severities: Severities,
    unrated: u64,
    changes: [u64; Change::ALL.len()],
    excepted: u64,
    suppressed: u64,
}

impl Footer {
    pub fn count(&mut self, entry: &Entry) {
        match (entry.standing(), entry.change, entry.finding.severity()) {
            (Standing::Gap, ..) => {}
            (Standing::Excepted, ..) => self.excepted += 1,
            (Standing::Suppressed, ..) => self.suppressed += 1,
            (Standing::Open, Some(change), _) => self.changes[change as usize] += 1,
            (Standing::Open, None, Some(severity)) => self.severities[severity] += 1,
            (Standing::Open, None, None) => self.unrated += 1,
        }
    }

    pub fn write(&self, output: &mut Output, caveats: &[String]) -> io::Result<()> {
        let apart = [(self.excepted, "excepted"), (self.suppressed, "suppressed")];
        let more = listing(&[(self.excepted, "more excepted"), (self.suppressed, "more suppressed")]);
        match (self.open(), more.is_empty()) {
            (None, true) if caveats.is_empty() => writeln!(output, "No findings."),
            (None, true) => writeln!(output, "Nothing to list, but the results are not complete."),
            (None, false) => writeln!(output, "{}, and no others", listing(&apart)),
            (Some(open), true) => writeln!(output, "{open}"),
            (Some(open), false) => writeln!(output, "{open}; {more}"),
        }?;
        caveats
            .iter()
            .try_for_each(|it| writeln!(output, "Incomplete: {}", printable(it).collect::<String>()))
    }

    fn open(&self) -> Option<String> {
        let count = self.unrated + self.severities.worst_first().map(|(_, count)| count).sum::<u64>();
        let unrated = listing(&[(self.unrated, "of unknown severity")]);
        let severities = [self.severities.to_string(), unrated].join(", ");
        let severities = severities.trim_matches([',', ' ']);
        let changes = listing(&Change::ALL.map(|change| (self.changes[change as usize], change.as_str())));
        match count {
            0 => Some(changes).filter(|changes| !changes.is_empty()),
            1 => Some(format!("1 finding: {severities}")),
            _ => Some(format!("{count} findings: {severities}")),
        }
    }
}

fn listing(counts: &[(u64, &str)]) -> String {
    let present = counts.iter().filter(|(count, _)| *count > 0);
    present.map(|(count, what)| format!("{count} {what}")).collect::<Vec<_>>().join(", ")
}
