//! The files that a Scan keeps in storage.

use scanmill_api::Scan;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum File {
    Report,
    Findings,
    /// A copy of the findings, for as long as a hook's image may replace them.
    EarlierFindings,
    /// Whose the files are and how the Scan ended. A restore goes by it.
    Record,
    /// The end of what the scanner printed.
    Output,
    /// The findings with their dates and exceptions, for a built-in hook that tells of them from a Job.
    MarkedFindings,
}

/// The file of a ScanSeries, whose key is made as those of a Scan's files are.
pub const SERIES_FILE: &str = "scanmill-series.txt";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Get(File),
    Put(File),
}

impl File {
    pub const ALL: [Self; 6] = [
        Self::Report,
        Self::Findings,
        Self::EarlierFindings,
        Self::Record,
        Self::Output,
        Self::MarkedFindings,
    ];

    /// Empty for the report of a Scan that has not started.
    pub fn name(self, scan: &Scan) -> &str {
        self.fixed_name().or_else(|| scan.status.as_ref()?.raw_result_file.as_deref()).unwrap_or_default()
    }

    pub fn fixed_name(self) -> Option<&'static str> {
        match self {
            Self::Report => None,
            Self::Findings => Some("findings.json"),
            Self::EarlierFindings => Some("scanmill-earlier-findings.json"),
            Self::Record => Some("scanmill-record.json"),
            Self::Output => Some("scanmill-output.txt"),
            Self::MarkedFindings => Some("scanmill-marked-findings.json"),
        }
    }
}

/// The name under which a scanner's file is stored, so that no other file overwrites it.
pub fn report_name(file: &str) -> String {
    let is_taken = file == SERIES_FILE || File::ALL.iter().any(|other| other.fixed_name() == Some(file));
    if is_taken { format!("raw-{file}") } else { file.into() }
}
