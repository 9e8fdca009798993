//! `scanmill coverage`.

use anyhow::{Result, ensure};
use clap::Args;
use kube::ResourceExt;
use scanmill_api::CoverageReport;
use serde_json::{Value, json};

use crate::cluster::{Connection, Selection};
use crate::exit::Exit;
use crate::output::{self, Output, columns};

#[derive(Debug, Args)]
pub struct Coverage {
    /// The targets of all namespaces
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// Exit with code 4 unless every target is scanned
    #[arg(long)]
    fail_on_gaps: bool,
    /// The form of the output [default: a table]
    #[arg(short, long, value_name = "FORMAT", value_parser = Output::of_objects(), ignore_case = true)]
    output: Option<Output>,
    #[command(flatten)]
    connection: Connection,
}

impl Coverage {
    pub async fn run(self) -> Result<Exit> {
        let (cluster, selection) =
            (self.connection.open().await?, Selection::of_namespaces(self.all_namespaces));
        let reports: Vec<CoverageReport> = selection.list(&cluster).await?;
        ensure!(!reports.is_empty(), "no discovery policy has a target in {}", selection.place(&cluster));
        match self.output {
            Some(output) => output::print(&reports.iter().map(object).collect::<Value>(), output)?,
            None => output::print_lines(tables(&reports))?,
        }
        let is_whole =
            reports.iter().all(|it| it.spec.scanned == it.spec.discovered && it.spec.halted.is_none());
        Ok(if is_whole || !self.fail_on_gaps { Exit::Success } else { Exit::Incomplete })
    }
}

pub(super) fn object(report: &CoverageReport) -> Value {
    let mut object = json!(report.spec);
    object["namespace"] = json!(report.namespace());
    object
}

fn tables(reports: &[CoverageReport]) -> Vec<String> {
    let mut counts = vec![["NAMESPACE", "POLICY", "SCANNED", "NOT SCANNED"].map(String::from)];
    let mut gaps = vec![["TARGET", "POLICY", "NOT SCANNED"].map(String::from)];
    for report in reports {
        let spec = &report.spec;
        let halted = spec.halted.iter().map(|reason| format!("the policy is halted ({reason})"));
        let reasons =
            halted.chain(spec.not_scanned.iter().map(|(reason, count)| format!("{count} {reason}")));
        let (scanned, reasons) =
            (format!("{} of {}", spec.scanned, spec.discovered), reasons.collect::<Vec<_>>());
        counts.push([
            report.namespace().unwrap_or_default(),
            spec.policy.clone(),
            scanned,
            reasons.join(", "),
        ]);
        gaps.extend(
            spec.gaps.iter().map(|gap| [gap.target.clone(), spec.policy.clone(), gap.reason.clone()]),
        );
    }
    let gaps = if gaps.len() > 1 { [vec![String::new()], columns(&gaps)].concat() } else { Vec::new() };
    [columns(&counts), gaps].concat()
}
