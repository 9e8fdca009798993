//! `scanmill tree`.

use anyhow::Result;
use clap::Args;
use serde_json::{Value, json};

use crate::cluster::{Connection, Name, Selection};
use crate::family::Family;
use crate::output::{self, Output};
use crate::progress;

#[derive(Debug, Args)]
pub struct Tree {
    /// Scans, or scheduledscan/NAME for all its runs [default: all Scans]
    #[arg(value_name = "SCAN")]
    names: Vec<Name>,
    /// The form of the output [default: a tree]
    #[arg(short, long, value_name = "FORMAT", value_parser = Output::of_objects())]
    output: Option<Output>,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    connection: Connection,
}

impl Tree {
    pub async fn run(self) -> Result<()> {
        let cluster = self.connection.open().await?;
        let mut scans =
            if self.names.is_empty() { self.selection.scans(&cluster).await? } else { Vec::new() };
        for name in &self.names {
            match name {
                Name::Scan(name) => scans.push(cluster.get(name).await?),
                Name::Schedule(name) => scans.extend(cluster.runs(&cluster.get(name).await?).await?),
            }
        }
        let scans = cluster.with_cascades(scans).await?;
        let families = Family::all(&scans);
        if let Some(output) = self.output {
            return output::print(&families.iter().map(object).collect::<Vec<_>>(), output);
        }

        let mut rows = vec![["NAME", "TYPE", "STATE", "DETAIL"].map(String::from)];
        for family in &families {
            let namespace = family.scan.namespace_name();
            let lead = if self.selection.all_namespaces { format!("{namespace}/") } else { String::new() };
            draw(family, &lead, "", &mut rows);
        }
        output::print_lines(output::columns(&rows))
    }
}

/// `lead` goes before this Scan's name, and `indent` before the branches to its children.
fn draw(family: &Family, lead: &str, indent: &str, rows: &mut Vec<[String; 4]>) {
    let scan = family.scan;
    let (state, detail) = (format!("{:?}", scan.state()), progress::detail(scan).unwrap_or_default());
    rows.push([format!("{lead}{}", scan.name()), scan.spec.scan_type.clone(), state, detail]);
    for (index, child) in family.children.iter().enumerate() {
        let (branch, trunk) =
            if index + 1 == family.children.len() { ("└─ ", "   ") } else { ("├─ ", "│  ") };
        draw(child, &format!("{indent}{branch}"), &format!("{indent}{trunk}"), rows);
    }
}

fn object(family: &Family) -> Value {
    let scan = family.scan;
    json!({
        "name": scan.name(),
        "namespace": scan.namespace_name(),
        "scanType": scan.spec.scan_type,
        "state": scan.state(),
        "detail": progress::detail(scan),
        "findings": scan.status.as_ref().and_then(|status| status.findings.as_ref()),
        "children": family.children.iter().map(object).collect::<Vec<_>>(),
    })
}
