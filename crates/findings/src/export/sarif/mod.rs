//! SARIF 2.1.0, within what GitHub code scanning accepts. Section numbers are those of the OASIS standard.
//!
//! Results are written as they come. A run's rules and notifications are held, and follow its results.

mod limits;
mod location;
mod message;
mod result;
mod rule;

use std::collections::HashMap;
use std::io::{self, Write};
use std::mem;

use serde_json::{Value, json};

use self::limits::{ENTRIES_PER_RUN, Upload};
use self::rule::Rules;
use super::entry::Standing;
use super::{Entry, Layout, Options, Output, caveats, json};
use crate::Summary;
use crate::diff::Change;
use crate::identity::{Key, hash};

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";

pub(super) struct Sarif {
    upload: Upload,
    run: Run,
    /// Counts from 1.
    run_number: usize,
    /// How often each fingerprint has been written. The limit on results bounds it.
    copies: HashMap<Key, u32>,
    caveats: Vec<String>,
    has_gaps: bool,
}

#[derive(Default)]
struct Run {
    results: u64,
    rules: Rules,
    gaps: Vec<String>,
}

impl Sarif {
    pub fn open(output: &mut Output, options: &Options) -> io::Result<Self> {
        let mut upload = Upload::default();
        write!(upload.to(output), r#"{{"version":"2.1.0","$schema":"{SCHEMA}","runs":[{{"results":["#)?;
        let caveats = caveats::of_scans(options);
        Ok(Self {
            upload,
            run: Run::default(),
            run_number: 1,
            copies: HashMap::new(),
            caveats,
            has_gaps: false,
        })
    }

    fn write_result(&mut self, output: &mut Output, entry: &Entry) -> io::Result<()> {
        let facts = entry.finding.facts();
        let rule_id = self.run.rules.add(entry.finding, &facts);
        let copy = self.copies.entry(hash(entry.fingerprint().as_bytes())).or_default();
        *copy += 1;
        let mut output = self.upload.to(output);
        output.write_all(json::separator(self.run.results))?;
        self.run.results += 1;
        json::write(&mut output, &result::of(entry, &facts, &rule_id, *copy))
    }

    fn next_run(&mut self, output: &mut Output) -> io::Result<()> {
        limits::check_runs(self.run_number + 1)?;
        self.close_run(output)?;
        self.run_number += 1;
        self.upload.to(output).write_all(br#",{"results":["#)
    }

    fn close_run(&mut self, output: &mut Output) -> io::Result<()> {
        let Run { rules, gaps, .. } = mem::take(&mut self.run);
        let notification = |text: &String| json!({"level": "error", "message": message::plain(text)});
        let notifications: Value = gaps.iter().chain(&self.caveats).map(notification).collect();
        let invocation = json!({
            "executionSuccessful": !self.has_gaps && self.caveats.is_empty(),
            "toolExecutionNotifications": notifications,
        });
        let driver =
            json!({"name": "scanmill", "version": env!("CARGO_PKG_VERSION"), "rules": rules.descriptors()});
        let mut members = vec![("tool", json!({"driver": driver})), ("invocations", json!([invocation]))];
        // GitHub refuses two runs of one category. The first keeps the category that the upload gives it.
        if self.run_number > 1 {
            members.push(("automationDetails", json!({"id": format!("scanmill/part-{}/", self.run_number)})));
        }
        let mut output = self.upload.to(output);
        output.write_all(b"\n]")?;
        for (name, value) in members {
            write!(output, r#","{name}":"#)?;
            json::write(&mut output, &value)?;
        }
        output.write_all(b"}")
    }
}

impl Layout for Sarif {
    fn entry(&mut self, output: &mut Output, entry: &Entry) -> io::Result<()> {
        // GitHub does not read `baselineState`. It closes an alert when the result is no longer there.
        if entry.change == Some(Change::Fixed) {
            return Ok(());
        }
        if self.run.results + self.run.gaps.len() as u64 == ENTRIES_PER_RUN {
            self.next_run(output)?;
        }
        if entry.standing() != Standing::Gap {
            return self.write_result(output, entry);
        }
        self.has_gaps = true;
        self.run.gaps.push(message::of_gap(entry));
        Ok(())
    }

    /// A log that is too large is left unfinished, so that it is not taken for a good one.
    fn close(&mut self, output: &mut Output, _: &Summary) -> io::Result<()> {
        self.close_run(output)?;
        self.upload.finish()?;
        output.write_all(b"]}\n")
    }
}
