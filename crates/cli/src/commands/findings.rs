//! `scanmill findings`.

use anyhow::Result;
use clap::Args;
use jiff::Timestamp;
use scanmill_findings::diff::Change;
use scanmill_findings::series::Head;

use crate::cluster::{Connection, Selection};
use crate::exit::Exit;
use crate::present::{Present, Reach, choosing};
use crate::report::{Form, Reporting};
use crate::results::{Results, Source};
use crate::when;

#[derive(Debug, Args)]
pub struct Findings {
    /// Scans, scheduledscan/NAME for its last run with findings, or findings files [default: what is open now]
    #[arg(value_name = "SCAN|FILE")]
    names: Vec<Source>,
    /// Leave out the Scans that these started
    #[arg(long)]
    no_cascade: bool,
    /// Every finding of every Scan that still exists, in place of what is open now
    #[arg(long, conflicts_with_all = ["names", "Dates"])]
    all_runs: bool,
    #[command(flatten)]
    dates: Dates,
    #[command(flatten)]
    reporting: Reporting,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Clone, Copy, Debug, Args)]
#[command(next_help_heading = "Over time", about = None, long_about = None)]
#[group(conflicts_with = "names")]
struct Dates {
    /// Only findings first seen since then, as in 7d or 2030-01-31
    #[arg(long, value_name = "WHEN", value_parser = when::past)]
    new_since: Option<Timestamp>,
    /// Only findings first seen before then, as in 30d
    #[arg(long, value_name = "WHEN", value_parser = when::past)]
    older_than: Option<Timestamp>,
    /// The findings that were fixed, in place of the open ones
    #[arg(long, conflicts_with = "baseline")]
    fixed: bool,
    /// The same, for those that were fixed since then
    #[arg(long, value_name = "WHEN", value_parser = when::past, conflicts_with = "baseline")]
    fixed_since: Option<Timestamp>,
    /// Also the findings of ScheduledScans and targets that are gone
    #[arg(long)]
    retired: bool,
}

impl Dates {
    fn wants_fixed(&self) -> bool {
        self.fixed || self.fixed_since.is_some()
    }

    fn flags(&self) -> impl Iterator<Item = String> + use<> {
        let times = [
            ("new-since", self.new_since),
            ("older-than", self.older_than),
            ("fixed-since", self.fixed_since),
        ];
        times.into_iter().filter_map(|(name, time)| Some(format!("--{name} {:.0}", time?)))
    }

    fn choose(&self, head: &Head) -> Option<Change> {
        let is_of_age = self.new_since.is_none_or(|since| since.as_second() <= head.first.as_second())
            && self.older_than.is_none_or(|limit| head.first <= limit);
        match (head.fixed, self.wants_fixed()) {
            (None, false) => (is_of_age || head.gap).then_some(Change::New),
            (Some(fixed), true) => (is_of_age
                && self.fixed_since.is_none_or(|since| since.as_second() <= fixed.as_second()))
            .then_some(Change::Fixed),
            _ => None,
        }
    }
}

impl Findings {
    pub async fn run(self) -> Result<Exit> {
        let baseline = self.reporting.baseline()?;
        if self.names.is_empty() && !self.all_runs {
            let reach = Reach { with_retired: self.dates.retired, without_follow_ups: self.no_cascade };
            let (dates, view) = (self.dates, &self.reporting.view);
            let choose = choosing(view.filter(), move |head, _| dates.choose(head));
            let present =
                Present::fetch(&self.connection.open().await?, &self.selection, reach, choose).await?;
            let (title, mut form) = if dates.wants_fixed() {
                ("Fixed findings", Form { changes: &[Change::Fixed], ..Form::default() })
            } else {
                ("Open findings", Form::against(baseline.as_ref()))
            };
            form.filters = dates.flags().collect();
            return present.report(view, title, form, baseline);
        }
        let results = if self.names.is_empty() {
            let cluster = self.connection.open().await?;
            let scans = self.selection.scans(&cluster).await?;
            let mut results = Results::of_scans(&cluster, scans, !self.no_cascade).await?;
            results.filters.extend(self.selection.flag());
            Results { spans_namespaces: self.selection.all_namespaces, ..results }
        } else {
            Results::of_sources(&self.connection, &self.names, !self.no_cascade).await?
        };
        let title: Vec<_> = self.names.iter().map(ToString::to_string).collect();
        results.report(&self.reporting.view, &title.join(", "), baseline)
    }
}
