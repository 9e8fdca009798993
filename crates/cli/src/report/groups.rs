//! `--by`: findings counted in groups.

use std::cmp::Reverse;
use std::collections::HashMap;

use anyhow::{Result, bail};
use jiff::Timestamp;
use scanmill_findings::export::{Format, age};
use scanmill_findings::{Finding, Severities, Severity, Sighting};
use serde_json::{Value, json};

use crate::output::{self, Output};

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum By {
    Namespace,
    Target,
    Rule,
    Package,
}

pub struct Groups {
    by: By,
    /// `None` for a table.
    output: Option<Output>,
    named: HashMap<String, Group>,
}

#[derive(Default)]
struct Group {
    open: u64,
    severities: Severities,
    excepted: u64,
    oldest: Option<Timestamp>,
}

impl Groups {
    pub fn new(by: By, output: Output) -> Result<Self> {
        let output = match output {
            Output::Export(Format::Table) => None,
            Output::JSON | Output::Yaml => Some(output),
            Output::Export(format) => bail!("--by gives a table, JSON or YAML, and not {format}"),
        };
        Ok(Self { by, output, named: HashMap::new() })
    }

    /// A finding in an image counts for each workload that runs it.
    pub fn add(&mut self, namespace: Option<&str>, finding: &Finding) {
        if finding.is_gap() || finding.is_suppressed() {
            return;
        }
        let (sighting, shown) = (finding.sighting(), finding.without_secrets());
        let scan =
            |field: &str| finding.get("scan").and_then(|scan| scan[field].as_str()).unwrap_or_default();
        let namespace = namespace.unwrap_or(scan("namespace"));
        let names = match (self.by, &sighting) {
            (By::Namespace, _) => vec![namespace.into()],
            (By::Target, Some(Sighting { targets, .. })) => {
                targets.iter().map(|it| within(namespace, it)).collect()
            }
            (By::Target, None) => vec![within(namespace, scan("name"))],
            (By::Rule, _) => vec![shown.facts().rule.unwrap_or(finding.category().into()).into()],
            (By::Package, _) => vec![shown.facts().package.unwrap_or_default().into()],
        };
        for name in names {
            let group = self.named.entry(name).or_default();
            if finding.exception().is_some() {
                group.excepted += 1;
                continue;
            }
            group.open += 1;
            group.oldest = group.oldest.into_iter().chain(sighting.as_ref().map(|it| it.first)).min();
            if let Some(severity) = finding.severity() {
                group.severities[severity] += 1;
            }
        }
    }

    /// The group with the worst findings first.
    pub fn print(self) -> Result<()> {
        let mut groups: Vec<_> = self.named.into_iter().collect();
        let counts =
            |group: &Group| group.severities.worst_first().map(|(_, count)| count).collect::<Vec<_>>();
        groups.sort_by_cached_key(|(name, group)| (Reverse(counts(group)), name.clone()));
        let heading = format!("{:?}", self.by);
        if let Some(output) = self.output {
            let objects = groups.iter().map(|(name, group)| group.object(&heading.to_lowercase(), name));
            return output::print(&objects.collect::<Value>(), output);
        }
        let headings =
            [&heading.to_uppercase(), "FINDINGS", "CRITICAL", "HIGH", "MEDIUM", "LOW", "EXCEPTED", "OLDEST"];
        let rows = groups.iter().map(|(name, group)| group.row(name));
        output::print_lines(output::columns(
            &[headings.map(String::from)].into_iter().chain(rows).collect::<Vec<_>>(),
        ))
    }
}

/// A discovered target names its namespace, and a series' title does not.
fn within(namespace: &str, target: &str) -> String {
    if namespace.is_empty() || target.contains('/') { target.into() } else { format!("{namespace}/{target}") }
}

impl Group {
    fn row(&self, name: &str) -> [String; 8] {
        let [critical, high, medium, low] =
            [Severity::Critical, Severity::High, Severity::Medium, Severity::Low]
                .map(|it| self.severities[it].to_string());
        let name = if name.is_empty() { "(none)" } else { name };
        let oldest = self.oldest.map(|first| age(first, Timestamp::now())).unwrap_or_default();
        [name.into(), self.open.to_string(), critical, high, medium, low, self.excepted.to_string(), oldest]
    }

    fn object(&self, field: &str, name: &str) -> Value {
        let severities = self.severities.worst_first().map(|(severity, count)| (severity.word(), count));
        let severities: Value = severities.collect();
        json!({field: name, "findings": self.open, "severities": severities, "excepted": self.excepted, "oldest": self.oldest})
    }
}
