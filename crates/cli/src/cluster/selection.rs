//! From what the user typed to Scans.

use std::collections::HashSet;
use std::str::FromStr;

use anyhow::{Context, Result, ensure};
use clap::Args;
use kube::api::ListParams;
use scanmill_api::{Scan, ScanSeries, ScheduledScan};
use scanmill_plan::owner::{owns, parent_scan};

use super::{Cluster, Kind, list, unless_unknown};
use crate::family;
use crate::terminal::say;

/// `NAME`, `scan/NAME` or `scheduledscan/NAME`, also as `kubectl get -o name` prints them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Name {
    Scan(String),
    Schedule(String),
}

impl FromStr for Name {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (kind, name) = text.split_once('/').unwrap_or(("scan", text));
        let is_name = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-.".contains(c));
        match kind.split('.').next().unwrap_or_default().to_lowercase().trim_end_matches('s') {
            "scan" if is_name => Ok(Self::Scan(name.into())),
            "scheduledscan" if is_name => Ok(Self::Schedule(name.into())),
            _ => Err("expected NAME, scan/NAME or scheduledscan/NAME"),
        }
    }
}

impl Name {
    pub fn bare(&self) -> &str {
        let (Self::Scan(name) | Self::Schedule(name)) = self;
        name
    }
}

/// Which Scans to take when none is named.
#[derive(Debug, Default, Args)]
#[command(next_help_heading = "Cluster", about = None, long_about = None)]
pub struct Selection {
    /// The Scans of all namespaces
    #[arg(short = 'A', long, conflicts_with = "names")]
    pub all_namespaces: bool,
    /// The Scans with these labels, as in team=web,env!=test
    #[arg(short = 'l', long, conflicts_with = "names")]
    selector: Option<String>,
}

impl Selection {
    pub fn of_namespaces(all_namespaces: bool) -> Self {
        Self { all_namespaces, selector: None }
    }

    pub async fn scans(&self, cluster: &Cluster) -> Result<Vec<Scan>> {
        let scans = self.list(cluster).await?;
        ensure!(!scans.is_empty(), "no Scan was found in {}", self.place(cluster));
        Ok(scans)
    }

    pub async fn list<K: Kind>(&self, cluster: &Cluster) -> Result<Vec<K>> {
        let params = ListParams { label_selector: self.selector.clone(), ..Default::default() };
        list(if self.all_namespaces { cluster.everywhere() } else { cluster.api() }, params, |_| true).await
    }

    /// Whoever may read only Scans still sees what those have found.
    pub async fn series(&self, cluster: &Cluster) -> Vec<ScanSeries> {
        unless_unknown(self.list(cluster).await).unwrap_or_else(|error| {
            say(format_args!("warning: only the Scans that still exist are read: {error:#}"));
            Vec::new()
        })
    }

    pub fn flag(&self) -> Option<String> {
        self.selector.as_ref().map(|selector| format!("--selector {selector}"))
    }

    pub fn has_labels(&self) -> bool {
        self.selector.is_some()
    }

    pub fn place(&self, cluster: &Cluster) -> String {
        if self.all_namespaces {
            "any namespace".into()
        } else {
            format!("namespace {}", cluster.namespace())
        }
    }
}

impl Cluster {
    /// The Scan of this name, or the latest run of this schedule.
    pub async fn latest(&self, name: &Name) -> Result<Scan> {
        match name {
            Name::Scan(name) => self.get(name).await,
            Name::Schedule(name) => {
                let latest = self.runs(&self.get(name).await?).await?.pop();
                latest.with_context(|| format!("ScheduledScan {name} has no run"))
            }
        }
    }

    /// The Scan of that name, or a schedule's last finished run that has findings.
    pub async fn scan(&self, name: &Name) -> Result<Scan> {
        let Name::Schedule(schedule) = name else { return self.get(name.bare()).await };
        let last = self.runs_with_findings(schedule).await?.pop();
        let last =
            last.with_context(|| format!("ScheduledScan {schedule} has no finished run with findings"))?;
        say(format_args!("The last run of {schedule} that has findings is {}.", last.name()));
        Ok(last)
    }

    /// The oldest first.
    pub async fn runs(&self, schedule: &ScheduledScan) -> Result<Vec<Scan>> {
        let mut runs =
            self.list(ListParams::default(), |it: &Scan| owns(&schedule.metadata, &it.metadata)).await?;
        runs.sort_by_cached_key(|run| (run.metadata.creation_timestamp.clone(), run.name().to_owned()));
        Ok(runs)
    }

    /// It warns if a later run has failed, since these are then out of date.
    pub async fn runs_with_findings(&self, schedule: &str) -> Result<Vec<Scan>> {
        let mut runs = self.runs(&self.get(schedule).await?).await?;
        runs.retain(|run| run.state().is_finished());
        if let Some(failed) = runs.last().filter(|run| !run.has_findings()) {
            let cause = failed.status.as_ref().and_then(|status| status.error_description.as_deref());
            say(format_args!(
                "warning: the latest run, {}, failed: {}",
                failed.name(),
                cause.unwrap_or_default()
            ));
        }
        runs.retain(Scan::has_findings);
        Ok(runs)
    }

    /// `scans`, each once, and all that they started. Without a cascade it takes no right to list.
    pub async fn with_cascades(&self, mut scans: Vec<Scan>) -> Result<Vec<Scan>> {
        if scans.iter().any(|scan| scan.spec.cascades.is_some()) {
            // A child's namespace is its parent's, and only a selection spans several.
            let namespaces: HashSet<_> = scans.iter().map(|scan| scan.namespace_name().to_owned()).collect();
            let is_local = namespaces.iter().all(|namespace| namespace == self.namespace());
            let api = if is_local { self.api() } else { self.everywhere() };
            let children = list(api, ListParams::default(), |it| parent_scan(it).is_some()).await;
            let children = children.context("cannot find the cascade")?;
            let descendants = family::descendants(scans.iter().map(Scan::uid_str), children);
            scans.extend(descendants);
        }
        let mut seen = HashSet::new();
        scans.retain(|scan| seen.insert(scan.uid_str().to_owned()));
        Ok(scans)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_read_as_kubectl_prints_them() {
        for text in ["a.b", "scan/a.b", "Scans/a.b", "scan.execution.securecodebox.io/a.b"] {
            assert_eq!(text.parse(), Ok(Name::Scan("a.b".into())));
        }
        assert_eq!("scheduledscans/a".parse(), Ok(Name::Schedule("a".into())));
        for text in ["", "pod/a", "./a.json", "scan/a/b", "a?watch"] {
            assert!(text.parse::<Name>().is_err(), "{text}");
        }
    }
}
