//! The figures of one scenario as rows of text.

use std::collections::BTreeSet;

use quick_xml::escape::escape;

use super::{Comparison, Series, figure};
use crate::measures::Measures;

/// The first row is the heading.
pub struct Table(Vec<Vec<String>>);

impl Table {
    pub fn of_measures(comparison: &Comparison) -> Self {
        let all = &comparison.series;
        let compared = || all.iter().filter(|series| !series.ratios.0.is_empty());
        let mut heading = row(&comparison.name, all, |series| series.subject.name().into());
        heading.extend(compared().map(|series| format!("scanmill / {}", series.subject.name())));
        let runs = |series: &Series| match series.reused_runs {
            0 => series.runs.len().to_string(),
            reused => format!("{} ({reused} reused)", series.runs.len()),
        };
        let faults =
            |series: &Series| series.runs.iter().map(|run| run.faults.len()).sum::<usize>().to_string();
        let mut rows = vec![heading, row("Runs", all, runs), row("Faults", all, faults)];

        let medians: Vec<_> = all.iter().map(|series| &series.medians).collect();
        for (name, _) in Measures::medians(&medians).0 {
            let mut cells =
                row(&name, all, |series| series.medians.get(&name).map(figure).unwrap_or_default());
            let ratio = |series: &Series| series.ratios.get(&name).map(|ratio| figure(ratio) + "x");
            cells.extend(compared().map(|series| ratio(series).unwrap_or_default()));
            rows.push(cells);
        }
        Self(rows)
    }

    /// What the requests of the plotted runs consist of.
    pub fn of_requests(comparison: &Comparison) -> Self {
        let all = &comparison.series;
        let per_scan = |series: &Series, kind: &str| {
            let run = series.typical()?;
            Some(run.requests.0.get(kind)? / run.measures.get("Scans")?).filter(|share| *share >= 0.01)
        };
        let kinds: BTreeSet<_> =
            all.iter().filter_map(Series::typical).flat_map(|run| run.requests.0.keys()).collect();
        let mut rows = vec![row("Requests per scan, from 0.01", all, |series| series.subject.name().into())];
        for kind in kinds.into_iter().filter(|kind| all.iter().any(|series| per_scan(series, kind).is_some()))
        {
            rows.push(row(kind, all, |series| per_scan(series, kind).map(figure).unwrap_or_default()));
        }
        Self(rows)
    }

    pub fn text(&self) -> String {
        let width =
            |column| self.0.iter().filter_map(|row| row.get(column)).map(String::len).max().unwrap_or(0);
        let pad = |(column, cell): (usize, &String)| match (column, width(column)) {
            (0, width) => format!("{cell:width$}"),
            (_, width) => format!("  {cell:>width$}"),
        };
        self.0.iter().map(|row| row.iter().enumerate().map(pad).collect::<String>() + "\n").collect()
    }

    pub fn html(&self) -> String {
        let tr = |(index, row): (usize, &Vec<String>)| {
            let tag = if index == 0 { "th" } else { "td" };
            let cells: Vec<_> = row.iter().map(|cell| format!("<{tag}>{}</{tag}>", escape(cell))).collect();
            format!("<tr>{}</tr>\n", cells.concat())
        };
        format!("<table>{}</table>", self.0.iter().enumerate().map(tr).collect::<Vec<_>>().concat())
    }
}

fn row(name: &str, all: &[Series], cell: impl Fn(&Series) -> String) -> Vec<String> {
    [name.into()].into_iter().chain(all.iter().map(cell)).collect()
}
